"""A model's inputs: the values that the user has, with their names, their ranges and what one count is worth."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, model_validator

from plainsvm.errors import InputError
from plainsvm.model.arrays import Floats, Value, require, summarise_columns
from plainsvm.model.names import by_feature

ANY_VALUE = 1e9
"""How far an input that was constant in training may stray. It has no say, so this need only fit 32 bits."""
COUNT_BITS = 30
"""Counts stay below 2^30, so that the difference of two fits 32 bits."""
GRID_TOLERANCE = 2.0**-22
"""No binary number is a multiple of 0.1. One that is within this share of a multiple, as a float32 is, counts as it."""


class Input(Value):
    """One measurement. A row with a value outside [low, high] gets no class.

    Integer code takes it as a number of counts. It refuses a value between two counts if the input `is_count`, and
    otherwise rounds it, which its bound allows for.
    """

    name: str
    low: float
    high: float
    usual: tuple[float, float]
    """Where the training data lay. The conditioning of an arithmetic is judged there."""
    whole: bool = False
    """Every training value was a whole number."""
    step: PositiveFloat | None = None
    """What one count is worth, where that is settled. `count_value` always says."""
    on_grid: bool = False
    """The training values were whole numbers of `step`, and of no coarser one."""
    range_is_guessed: bool = False
    """The user declared no range, so compaction may narrow it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(
            self.low <= self.usual[0] <= self.usual[1] <= self.high, "the range is empty or excludes its usual part"
        )
        return self

    @property
    def finest_bits(self) -> int:
        """The most fraction bits with which the range stays below 2^COUNT_BITS."""
        return COUNT_BITS - math.frexp(max(max(-self.low, self.high) * 1.001, 2.0**-200))[1]

    @property
    def count_value(self) -> float:
        """Without a step, 1 for whole numbers and otherwise the finest power of two. Firmware relies on this rule."""
        return self.step or 2.0 ** -(min(self.finest_bits, 0) if self.whole else self.finest_bits)

    @property
    def is_count(self) -> bool:
        """An input that was constant in training says nothing of its grid."""
        return self.on_grid if self.step else self.whole and self.count_value == 1 and self.usual[0] < self.usual[1]

    def with_range(self, low: float, high: float) -> Self:
        """The same input with a range that the user declares."""
        if not (np.isfinite([low, high]).all() and low <= high):
            raise InputError(f"the range of {self.name!r} must be two finite numbers, the lower first")
        usual = (min(max(self.usual[0], low), high), max(min(self.usual[1], high), low))
        return self.replace(low=low, high=high, usual=usual, range_is_guessed=False)

    def narrowed(self, low: float, high: float) -> Self:
        """The same input with a smaller range, and a count that is worth what it was."""
        kept = {"step": self.count_value, "on_grid": self.is_count, "range_is_guessed": self.range_is_guessed}
        return self.with_range(max(low, self.low), min(high, self.high)).replace(**kept)

    def with_step(self, step: float, column: Floats | None = None) -> Self:
        """The same input with a step that the user declares. `column` holds its training values."""
        if not (1e-150 < step < 1e150):
            raise InputError(f"the step of {self.name!r} must be a positive number, not {step:g}")
        if max(-self.low, self.high) * 1.001 / step >= 2**COUNT_BITS:
            raise InputError(
                f"in steps of {step:g}, the range of {self.name!r} ({self.low:g} to {self.high:g}) needs more than "
                f"{COUNT_BITS} bits; give a larger --step or a narrower --range"
            )
        on_grid = self.whole and step == 1
        if column is not None and not on_grid:
            counts = np.clip(column, self.low, self.high) * (1 / step)
            nearest = np.rint(counts)
            # A step finer than the data's own asks for the values between, so those are rounded and not refused.
            is_coarsest = np.gcd.reduce(nearest.astype(np.int64)) == 1
            on_grid = bool(is_coarsest and not is_between_counts(counts, grid_tolerance(step)).any())
        return self.replace(step=float(step), on_grid=on_grid)


def is_power_of_two(step: float) -> bool:
    return math.frexp(step)[0] == 0.5


def grid_tolerance(step: float) -> float:
    """The share of a count's size by which a measurement may miss it and still be that count."""
    return 0.0 if is_power_of_two(step) else GRID_TOLERANCE


def is_between_counts(counts: Floats, tolerance: float | Floats) -> NDArray[np.bool_]:
    nearest = np.rint(counts)
    return np.asarray(np.abs(counts - nearest) > tolerance * np.maximum(np.abs(nearest), 1))


def describe_inputs(
    names: Sequence[str],
    x: Floats,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    steps: Mapping[str, float] | None = None,
) -> tuple[Input, ...]:
    """The ranges of finite training rows, widened. `ranges` and `steps` hold what the user declares."""
    least, most, _, deviation = summarise_columns(x)
    whole = (np.rint(x[:16]) == x[:16]).all(axis=0)  # the first rows settle it for most measurements
    candidates = x if whole.all() else x[:, whole]
    if not (is_whole := np.rint(candidates) == candidates).all():
        whole[whole.copy()] = is_whole.all(axis=0)
    columns = zip(names, least.tolist(), most.tolist(), deviation.tolist(), whole.tolist(), strict=True)
    return declare([_describe(*column) for column in columns], ranges, steps, x)


def declare(
    inputs: Sequence[Input],
    ranges: Mapping[str, tuple[float, float]] | None,
    steps: Mapping[str, float] | None,
    x: Floats | None = None,
) -> tuple[Input, ...]:
    """The inputs with the user's ranges and steps. `x` holds the training rows, where they are known."""
    names, declared = [given.name for given in inputs], list(inputs)
    for j, ends in by_feature(names, ranges or {}, "a range").items():
        declared[j] = declared[j].with_range(*ends)
    for j, step in by_feature(names, steps or {}, "a step").items():
        declared[j] = declared[j].with_step(step, None if x is None else x[:, j])
    return tuple(declared)


def drawn_in(given: Input) -> Input:
    """For a one-class model, to which all beyond a range is an anomaly: a guessed one ends a span beyond the data.

    So an input that was constant may differ by no more than a rounding. The ends are numbers of float32, too.
    """
    if not given.range_is_guessed:
        return given
    least, most = given.usual
    margin = most - least or abs(most) * GRID_TOLERANCE * (not given.whole)
    (low, low_exponent), (high, high_exponent) = math.frexp(least - margin), math.frexp(most + margin)
    low = math.ldexp(math.floor(low * 2**24), low_exponent - 24)
    return given.replace(low=low, high=math.ldexp(math.ceil(high * 2**24), high_exponent - 24))


def _describe(name: str, least: float, most: float, deviation: float, whole: bool) -> Input:
    span = most - least
    if not max(-least, most) < 1e150 or 0 < span < 1e-150:
        raise InputError(f"the values of {name!r} are too large or too close together to square; change their unit")
    # A heavy tail, whose span is many deviations, is the likeliest to be exceeded by new rows.
    margin = span * min(max(span / deviation / 2, 3.0), 50.0) if span else max(ANY_VALUE, 100 * abs(least))
    low, high = least - margin, most + margin
    if whole:
        low, high = float(math.floor(low)), float(math.ceil(high))
    return Input(name=name, low=low, high=high, usual=(least, most), whole=whole, range_is_guessed=True)
