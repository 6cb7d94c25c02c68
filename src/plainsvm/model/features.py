"""A model's inputs: their names, ranges and scaling."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from plainsvm.errors import InputError
from plainsvm.model.arrays import Floats, Value, require

Scaling = Literal["standard", "minmax", "none"]


class Feature(Value):
    """The kernels see z = (x - offset) * scale. An x outside [low, high] gets no class."""

    name: str
    low: float
    high: float
    usual: tuple[float, float]
    """Where the training data lay. The conditioning of an arithmetic is judged there."""
    offset: float = 0.0
    scale: float = 1.0
    whole: bool = False
    """Every training value was a whole number, so integer arithmetic takes the counts as they are."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(
            self.low <= self.usual[0] <= self.usual[1] <= self.high, "the range is empty or excludes its usual part"
        )
        return self

    def with_range(self, low: float, high: float) -> Self:
        """The same feature with a range that the user declares."""
        if not (np.isfinite([low, high]).all() and low <= high):
            raise InputError(f"the range of {self.name!r} must be two finite numbers, the lower first")
        usual = (min(max(self.usual[0], low), high), max(min(self.usual[1], high), low))
        return self.replace(low=low, high=high, usual=usual)


def describe_features(
    names: Sequence[str],
    x: Floats,
    scaling: Scaling = "standard",
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> tuple[Feature, ...]:
    """Scaling and ranges from finite training rows. `ranges` holds those that the user declares."""
    ranges = ranges or {}
    for name in ranges.keys() - set(names):
        raise InputError(f"a range is given for {name!r}, which is none of the features: {', '.join(names)}")
    features = (_describe(name, column, scaling) for name, column in zip(names, x.T.copy(), strict=True))
    return tuple(f.with_range(*ranges[f.name]) if f.name in ranges else f for f in features)


def _describe(name: str, column: Floats, scaling: Scaling) -> Feature:
    least, most = float(column.min()), float(column.max())
    span = most - least
    if not max(-least, most) < 1e150 or 0 < span < 1e-150:
        raise InputError(f"the values of {name!r} are too large or too close together to square; change their unit")
    if span == 0:  # the deviation of a constant column is rounding noise, so it is left unscaled
        middle, deviation, margin = least, 1.0, 100 * max(abs(least), 1.0)
    else:
        middle, deviation = float(column.mean()), float(column.std())
        # A heavy tail, whose span is many deviations, is the likeliest to be exceeded by new rows.
        margin = span * min(max(span / deviation / 2, 3.0), 50.0)
    offset, scale = {
        "standard": (middle, 1 / deviation),
        "minmax": (least + span / 2, 2 / span if span else 1.0),
        "none": (0.0, 1.0),
    }[scaling]
    whole = bool((column == np.rint(column)).all())
    low, high = least - margin, most + margin
    if whole:
        low, high = float(np.floor(low)), float(np.ceil(high))
    return Feature(name=name, low=low, high=high, usual=(least, most), offset=offset, scale=scale, whole=whole)
