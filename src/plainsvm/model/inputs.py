"""A model's inputs: the values that the user has, with their names and ranges."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from plainsvm.errors import InputError
from plainsvm.model.arrays import Floats, Value, require
from plainsvm.model.names import by_feature

ANY_VALUE = 1e9
"""How far an input that was constant in training may stray. It has no say, so this need only fit 32 bits."""


class Input(Value):
    """One measurement. A row with a value outside [low, high] gets no class."""

    name: str
    low: float
    high: float
    usual: tuple[float, float]
    """Where the training data lay. The conditioning of an arithmetic is judged there."""
    whole: bool = False
    """Every training value was a whole number, so integer arithmetic takes the counts as they are."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(
            self.low <= self.usual[0] <= self.usual[1] <= self.high, "the range is empty or excludes its usual part"
        )
        return self

    def with_range(self, low: float, high: float) -> Self:
        """The same input with a range that the user declares."""
        if not (np.isfinite([low, high]).all() and low <= high):
            raise InputError(f"the range of {self.name!r} must be two finite numbers, the lower first")
        usual = (min(max(self.usual[0], low), high), max(min(self.usual[1], high), low))
        return self.replace(low=low, high=high, usual=usual)


def describe_inputs(
    names: Sequence[str], x: Floats, ranges: Mapping[str, tuple[float, float]] | None = None
) -> tuple[Input, ...]:
    """The ranges of finite training rows, widened. `ranges` holds those that the user declares."""
    declared = by_feature(names, ranges or {}, "a range")
    inputs = (_describe(name, column) for name, column in zip(names, x.T.copy(), strict=True))
    return tuple(given.with_range(*declared[j]) if j in declared else given for j, given in enumerate(inputs))


def _describe(name: str, column: Floats) -> Input:
    least, most = float(column.min()), float(column.max())
    span = most - least
    if not max(-least, most) < 1e150 or 0 < span < 1e-150:
        raise InputError(f"the values of {name!r} are too large or too close together to square; change their unit")
    # A heavy tail, whose span is many deviations, is the likeliest to be exceeded by new rows.
    margin = span * min(max(span / float(column.std()) / 2, 3.0), 50.0) if span else max(ANY_VALUE, 100 * abs(least))
    whole = bool((column == np.rint(column)).all())
    low, high = least - margin, most + margin
    if whole:
        low, high = float(np.floor(low)), float(np.ceil(high))
    return Input(name=name, low=low, high=high, usual=(least, most), whole=whole)
