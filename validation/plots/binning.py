"""What the figures of regions and runs are drawn from: JSON values that hold counts in bins and no single row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Label, Model
from plainsvm.prediction.rows import predict_rows
from plainsvm.validation.metrics.evaluation import true_classes
from plainsvm.validation.metrics.run_lengths import to_run_lengths
from plainsvm.validation.plots.plane import after_steps, axis_limits, choose_axes, plane

Binned = dict[str, Any]

BINS = 56
RUN_BINS = 36
MAX_RUNS = 48
STRIP_VALUES = 1 << 22
"""The features or scores of the grid that are held at once."""


def _count(points: Floats, limits: list[list[float]], bins: int, weights: Floats | None = None) -> Floats:
    return np.asarray(np.histogram2d(points[:, 1], points[:, 0], bins, limits[::-1], weights=weights)[0])


def _local_means(x: Floats, axes: list[int], limits: list[list[float]]) -> Floats:
    """(BINS, BINS, features): each feature's mean among the rows near each bin; far from all rows, its median."""
    from scipy.ndimage import gaussian_filter

    def smoothed(weights: Floats | None) -> Floats:
        return np.asarray(gaussian_filter(_count(plane(x, axes), limits, BINS, weights), 2.5, mode="constant"))

    density = smoothed(None) + 1e-4
    means = [middle + smoothed(column - middle) / density for column, middle in zip(x.T, np.median(x, 0), strict=True)]
    return np.stack(means, axis=-1)


def _grid_strips(
    model: Model, means: Floats | None, axes: list[int], limits: list[list[float]], side: int
) -> Iterator[Floats]:
    """The points of the grid, some lines at a time. Other features follow `means`, or are held at the middle."""
    from scipy.ndimage import zoom

    interpolation = zoom(np.eye(BINS), (side / BINS, 1), order=1)
    across, up = (low + (np.arange(side) + 0.5) * (high - low) / side for low, high in limits)
    n_strips = 1 + side * side * max(model.n_scores, len(model.inputs)) // STRIP_VALUES
    for lines in np.array_split(np.arange(side), min(n_strips, side)):
        if means is None:
            strip = np.tile(model.middle, (len(lines) * side, 1))
        else:
            strip = (interpolation @ np.tensordot(interpolation[lines], means, 1)).reshape(len(lines) * side, -1)
        for axis, values in zip(axes, np.meshgrid(across, up[lines]), strict=False):
            strip[:, axis] = values.ravel()
        yield strip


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
    limits = axis_limits(plane(usual if data is None else data.x, axes))
    others = len(model.inputs) - len(axes)
    complete = usual[:0] if data is None else data.x[np.isfinite(data.x).all(axis=1)]
    if others and len(complete):
        means, rest = _local_means(complete, axes, limits), "follow their local means in the data"
    else:
        means, rest = None, "are held at the middle of the training data"
    regions, margin = [], []
    for strip in _grid_strips(model, means, axes, limits, side):
        on_strip = predict_rows(model, strip)
        regions.append(on_strip.class_index)
        if has_margin(model):
            # Free support vectors pin the score to 1 deep inside a class, where that contour would be mere ripples.
            margin.append(inside_margin(model, on_strip.scores, on_strip.class_index, slack=-0.01))
    binned: Binned = {
        "features": [model.feature_names[axis] for axis in axes],
        "classes": [str(label) for label in model.classes],
        "limits": limits,
        "note": f"Features that are not shown ({others}) {rest}." if others else "",
        "regions": to_run_lengths(np.concatenate(regions)),
    }
    if titles:
        binned["titles"] = [titles.get(name, name) for name in binned["features"]]
    if margin:
        binned["margin"] = to_run_lengths(np.concatenate(margin))
    if data is not None:
        points = plane(data.x, axes)
        binned["rows"] = to_run_lengths(_count(points, limits, BINS))
        if data.labels:
            predicted = predict_rows(model, data.x).class_index if predicted is None else predicted
            wrong = (predicted != true_classes(model, data.labels)[1]) & (predicted >= 0)
            binned["errors"] = to_run_lengths(_count(points[wrong], limits, BINS))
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
    limits = axis_limits(points)
    present = np.unique(data.runs.codes).tolist()
    kept = sorted(sorted(present, key=lambda code: names[code] not in flagged)[:MAX_RUNS])
    return {
        "features": [data.feature_names[axis] for axis in axes],
        "limits": limits,
        "n_runs": len(present),
        "all": to_run_lengths(_count(points, limits, RUN_BINS)),
        "runs": [
            {
                "run": str(names[code]),
                "note": (notes or {}).get(names[code], ""),
                "flagged": names[code] in flagged,
                "rows": to_run_lengths(_count(points[data.runs.codes == code], limits, RUN_BINS)),
            }
            for code in kept
        ],
    }
