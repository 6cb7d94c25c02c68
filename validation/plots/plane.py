"""Which two features a figure shows, over which limits, and after which steps of the transform."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Input, Model

MOST_TITLE = 50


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


def axis_limits(points: Floats) -> list[list[float]]:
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
