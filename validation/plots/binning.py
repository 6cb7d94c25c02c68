"""What the figures of regions and runs are drawn from: JSON values that hold counts in bins and no single row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Input, Ints, Label, Model
from plainsvm.prediction.rows import predict_rows
from plainsvm.validation.metrics.evaluation import true_classes

Binned = dict[str, Any]

BINS = 56
RUN_BINS = 36
MAX_RUNS = 48
MOST_TITLE = 50


def pack(grid: NDArray[Any]) -> list[int]:
    """A square grid as run lengths: value, count, value, count, …"""
    cells = grid.ravel().astype(np.int64)
    starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
    return list(np.column_stack([cells[starts], np.diff(starts, append=len(cells))]).ravel().tolist())


def unpack(lengths: Sequence[int]) -> Ints:
    """grid[i, j] is the i-th cell upwards and the j-th to the right."""
    cells = np.repeat(np.array(lengths[::2], dtype=np.int64), lengths[1::2])
    return cells.reshape(round(len(cells) ** 0.5), -1)


def choose_axes(names: Sequence[str], data: Dataset | None, features: Sequence[str] | None) -> list[int]:
    """The features that were asked for, or else those two along which the classes' means lie farthest apart."""
    if features:
        for name in features:
            if name not in names:
                raise InputError(f"{name!r} is none of the features: {', '.join(names)}")
        if len(set(features)) != min(2, len(names)) or len(features) > 2:
            raise InputError("a plot takes two different features, such as --axes " + ",".join(names[:2]))
        return [names.index(name) for name in features]
    if len(names) <= 2 or data is None or data.labels is None:
        return list(range(min(2, len(names))))
    finite = np.isfinite(data.x).all(axis=1)
    x, codes = data.x[finite], data.labels.codes[finite]
    x = (x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    chosen: list[int] = []
    for _ in range(2):
        between = sum(x[codes == code].sum(axis=0) ** 2 / np.sum(codes == code) for code in np.unique(codes))
        chosen.append(next(int(j) for j in np.argsort(-between, kind="stable") if j not in chosen))
        first = x[:, chosen[0]]
        x = x - np.outer(first, first @ x / len(x))  # the second should show what the first does not
    return sorted(chosen)


def plane(x: Floats, axes: Sequence[int]) -> Floats:
    """The two plotted columns. A single feature is drawn along the middle of the figure."""
    return x[:, axes] if len(axes) == 2 else np.column_stack([x[:, axes[0]], np.zeros(len(x))])


def _limits(points: Floats) -> list[list[float]]:
    """Round limits that leave out the farthest rows, which would squeeze the rest into a corner."""
    limits = []
    for column in points.T:
        finite = column[np.isfinite(column)]
        if not len(finite):
            raise InputError("there is no complete row to plot")
        low, high = np.quantile(finite, [0.002, 0.998])
        span = high - low or np.ptp(finite) or max(abs(high), 1.0)
        step = 10 ** np.floor(np.log10(span / 10))
        limits.append(
            [float(np.floor((low - span / 16) / step) * step), float(np.ceil((high + span / 16) / step) * step)]
        )
    return limits


def _count(points: Floats, limits: list[list[float]], bins: int, weights: Floats | None = None) -> Floats:
    return np.asarray(np.histogram2d(points[:, 1], points[:, 0], bins, limits[::-1], weights=weights)[0])


def _local_means(x: Floats, axes: list[int], limits: list[list[float]], side: int) -> Floats:
    """Each feature's mean among the rows near each point of the grid; far from all rows, its median."""
    from scipy.ndimage import gaussian_filter, zoom

    def smoothed(weights: Floats | None) -> Floats:
        return np.asarray(gaussian_filter(_count(plane(x, axes), limits, BINS, weights), 2.5, mode="constant"))

    density = smoothed(None) + 1e-4
    means = [middle + smoothed(column - middle) / density for column, middle in zip(x.T, np.median(x, 0), strict=True)]
    return np.column_stack([zoom(mean, side / BINS, order=1).ravel() for mean in means])


def has_margin(model: Model) -> bool:
    """Only under the hinge loss does a score of 1 mean anything."""
    settings = model.provenance.get("settings")
    logistic = isinstance(settings, dict) and settings.get("objective") == "logistic"
    of_pairs = model.head.pairwise and model.head.members == 1 and not model.is_one_class
    return of_pairs and not logistic and "compaction" not in model.provenance


def inside_margin(model: Model, scores: Floats, class_index: Ints, slack: float = 0.0) -> NDArray[np.bool_]:
    """Whether the given class wins some pair by less than 1, or loses it."""
    lead = np.full((len(model.classes), len(scores)), np.inf)
    for score, (first, second) in zip(scores.T, model.pairs, strict=True):
        lead[first], lead[second] = np.minimum(lead[first], score), np.minimum(lead[second], -score)
    return np.asarray(lead[class_index, np.arange(len(scores))] < 1 + slack)


def after_steps(model: Model, data: Dataset | None) -> tuple[Model, Dataset | None, dict[str, str]]:
    """The classifier and the rows from the end of the transform's steps on, where no long tail hides the bulk.

    Also the title of each axis that a step has changed. A row outside the model's ranges becomes NaN.
    """
    model, transform = model.classifier, model.transform
    if not transform.steps:
        return model, data, {}
    titles: dict[str, str] = {}
    for step, formulas in transform.step_formulas(model.feature_names):
        for name, formula in formulas.items():
            is_short = name not in titles and len(formula) <= MOST_TITLE
            titles[name] = formula if is_short else f"{titles.get(name, name + ', after')} {step.title},"
    names = transform.names(model.feature_names)
    ends = zip(
        names, *transform.feature_ranges(model.ranges), transform.feature_ranges(model.usual_ranges).T, strict=True
    )
    inputs = tuple(
        Input(name=name, low=low, high=high, usual=tuple(np.clip(usual, low, high))) for name, low, high, usual in ends
    )
    if data is not None:
        accepted = ((model.ranges[0] <= data.x) & (data.x <= model.ranges[1])).all(axis=1)
        x = np.full((len(data), len(names)), np.nan)
        x[accepted] = transform.features(data.x[accepted])
        data = replace(data, x=x, feature_names=names)
    shorter = model.replace(inputs=inputs, transform=transform.replace(steps=()))
    return shorter, data, {name: title.removesuffix(",") for name, title in titles.items()}


def bin_regions(
    model: Model,
    data: Dataset | None,
    predicted: Ints | None = None,
    features: Sequence[str] | None = None,
    side: int = 240,
) -> Binned:
    """The model's class on a grid over two features, and the counts of rows and of errors in coarser bins.

    `predicted` holds the class indexes whose errors are counted, if they are not the model's own. For a model that
    aligns runs, give the aligned rows.
    """
    model, data, titles = after_steps(model, data)
    axes = choose_axes(model.feature_names, data, features)
    usual = model.usual_ranges
    limits = _limits(plane(usual if data is None else data.x, axes))
    others = len(model.inputs) - len(axes)
    complete = usual[:0] if data is None else data.x[np.isfinite(data.x).all(axis=1)]
    if others and len(complete):
        grid, rest = _local_means(complete, axes, limits, side), "follow their local means in the data"
    else:
        middle = model.middle
        grid, rest = np.tile(middle, (side * side, 1)), "are held at the middle of the training data"
    ticks = (low + (np.arange(side) + 0.5) * (high - low) / side for low, high in limits)
    for axis, values in zip(axes, np.meshgrid(*ticks), strict=False):
        grid[:, axis] = values.ravel()
    on_grid = predict_rows(model, grid)
    binned: Binned = {
        "features": [model.feature_names[axis] for axis in axes],
        "classes": [str(label) for label in model.classes],
        "limits": limits,
        "note": f"Features that are not shown ({others}) {rest}." if others else "",
        "regions": pack(on_grid.class_index),
    }
    if titles:
        binned["titles"] = [titles.get(name, name) for name in binned["features"]]
    if has_margin(model):
        # Free support vectors pin the score to 1 deep inside a class, where that contour would be mere ripples.
        binned["margin"] = pack(inside_margin(model, on_grid.scores, on_grid.class_index, slack=-0.01))
    if data is not None:
        points = plane(data.x, axes)
        binned["rows"] = pack(_count(points, limits, BINS))
        if data.labels:
            predicted = predict_rows(model, data.x).class_index if predicted is None else predicted
            wrong = (predicted != true_classes(model, data.labels)[1]) & (predicted >= 0)
            binned["errors"] = pack(_count(points[wrong], limits, BINS))
    return binned


def bin_runs(
    data: Dataset,
    features: Sequence[str] | None = None,
    notes: Mapping[Label | None, str] | None = None,
    flagged: Sequence[Label | None] = (),
) -> Binned:
    """Each run's counts over two features. `notes` stand under the runs' names.

    Of very many runs only some are kept, the flagged ones first.
    """
    if data.runs is None:
        raise InputError("the data has no runs; name the run column with --run, or give a file for each run")
    axes = choose_axes(data.feature_names, data, features)
    points, names = plane(data.x, axes), data.runs.values
    limits = _limits(points)
    present = np.unique(data.runs.codes).tolist()
    kept = sorted(sorted(present, key=lambda code: names[code] not in flagged)[:MAX_RUNS])
    return {
        "features": [data.feature_names[axis] for axis in axes],
        "limits": limits,
        "n_runs": len(present),
        "all": pack(_count(points, limits, RUN_BINS)),
        "runs": [
            {
                "run": str(names[code]),
                "note": (notes or {}).get(names[code], ""),
                "flagged": names[code] in flagged,
                "rows": pack(_count(points[data.runs.codes == code], limits, RUN_BINS)),
            }
            for code in kept
        ],
    }
