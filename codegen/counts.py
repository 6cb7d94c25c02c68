"""Measurements as integer code takes them: each as a number of counts.

The Python predictor's `encode` and the header's helper do the same with the same numbers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Ints, Model
from plainsvm.model.inputs import grid_tolerance, is_between_counts

NO_INPUT = -(2**31)
"""Stands for a measurement that no count may stand for. It is outside every range."""
LOUD_INPUT = 2**31 - 1
"""Stands for any finite measurement beyond the range, if the model calls that an anomaly."""
BETWEEN_COUNTS = (
    "a value lies between two counts of an input whose training values were all whole counts; to take such values, "
    "train or import with a finer --step, as in --step 'NAME=0.01'"
)


@dataclass(frozen=True)
class Counts:
    steps: Floats
    is_count: NDArray[np.bool_]
    tolerances: Floats
    ranges: Floats
    takes_loud: bool

    @classmethod
    def of(cls, model: Model) -> Self:
        steps = [given.count_value for given in model.row_inputs]
        is_count = np.array([given.is_count for given in model.row_inputs])
        tolerances = np.array([grid_tolerance(step) for step in steps])
        return cls(np.array(steps), is_count, tolerances, model.ranges, model.is_one_class)

    @property
    def per_unit(self) -> Floats:
        return 1 / self.steps

    @property
    def bits(self) -> Ints | None:
        """The fraction bits of each input, if every step is a power of two."""
        return None if self.tolerances.any() else (1 - np.frexp(self.steps)[1]).astype(np.int64)

    def limits(self, ranges: Floats) -> Ints:
        """The least and the greatest count that a value within the ranges gives."""
        scaled = ranges * self.per_unit
        inward = np.array([np.ceil(scaled[0]), np.floor(scaled[1])])
        return np.where(self.between(ranges), inward, np.rint(scaled)).astype(np.int64)

    def between(self, x: Floats) -> NDArray[np.bool_]:
        """The values that are refused because they lie between two counts."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.is_count & is_between_counts(x * self.per_unit, self.tolerances)

    def encode(self, x: Floats) -> NDArray[np.int32]:
        with np.errstate(over="ignore", invalid="ignore"):
            counts, nearest = np.rint(x * self.per_unit), np.clip(x, *self.ranges)
            rounds_into_range = (nearest != x) & (np.rint(nearest * self.per_unit) == counts)
            held = (np.abs(counts) < -NO_INPUT) & ~rounds_into_range & ~self.between(x)
            encoded = np.where(held, counts, NO_INPUT).astype(np.int32)
        if self.takes_loud:
            encoded[(nearest != x) & np.isfinite(x)] = LOUD_INPUT
        return encoded

    def error(self, limits: Ints) -> Floats:
        """How far a value that is accepted can lie from its count, for counts within the limits.

        The tolerance counts twice, since a step that is no power of two also makes the encoding's product round.
        """
        inexact = 2 * self.tolerances * np.maximum(np.abs(limits).max(axis=0), 1)
        return np.asarray(self.steps * (np.where(self.is_count, 0.0, 0.5) + inexact))
