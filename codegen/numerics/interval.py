"""Real numbers known to lie within a radius of a float64: the arithmetic of the generator itself.

Every operation rounds the radius outward, so the exact result is always enclosed. The order of each sum is fixed and
no BLAS is called, which makes the generated constants the same on every machine.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.model import Floats, Ints

ULP = 2.0**-52
"""Twice the relative error of one float64 operation."""


def _outward(radius: Floats, roundings: ArrayLike = 8) -> Floats:
    """An upper limit for a sum of non-negative terms that was computed with so many roundings."""
    return np.asarray(radius * (1 + (np.asarray(roundings) + 2) * ULP) + 2.0**-500)


def ordered_sum(terms: Floats) -> Floats:
    """Along the last axis, from first to last. The order of numpy's `sum` changes between its versions."""
    return np.asarray(np.cumsum(terms, axis=-1)[..., -1])


@dataclass(frozen=True, eq=False)
class Interval:
    middle: Floats
    radius: Floats

    __array_ufunc__ = None  # numpy then leaves `array * interval` to this class

    @staticmethod
    def of(value: Real) -> Interval:
        if isinstance(value, Interval):
            return value
        middle = np.asarray(value, dtype=np.float64)
        return Interval(middle, np.zeros_like(middle))

    @staticmethod
    def near(value: ArrayLike) -> Interval:
        """A number of which `value` is the rounding."""
        middle = np.asarray(value, dtype=np.float64)
        return Interval(middle, np.abs(middle) * ULP)

    @staticmethod
    def join(parts: Sequence[Interval]) -> Interval:
        """Side by side, along the last axis."""
        return Interval(
            *(np.concatenate(side, axis=-1) for side in zip(*((p.middle, p.radius) for p in parts), strict=True))
        )

    @property
    def upper(self) -> Floats:
        """No absolute value in the interval is greater."""
        return _outward(np.abs(self.middle) + self.radius)

    @property
    def T(self) -> Interval:
        return Interval(self.middle.T, self.radius.T)

    def __getitem__(self, index: Any) -> Interval:
        return Interval(self.middle[index], self.radius[index])

    def __abs__(self) -> Interval:
        return Interval(np.abs(self.middle), self.radius)

    def __neg__(self) -> Interval:
        return Interval(-self.middle, self.radius)

    def __add__(self, other: Real) -> Interval:
        other = Interval.of(other)
        middle = self.middle + other.middle
        return Interval(middle, _outward(self.radius + other.radius + np.abs(middle) * (ULP / 2)))

    def __sub__(self, other: Real) -> Interval:
        return self + -Interval.of(other)

    def __rsub__(self, other: Real) -> Interval:
        return -self + other

    def __mul__(self, other: Real) -> Interval:
        other = Interval.of(other)
        middle = self.middle * other.middle
        spread = np.abs(self.middle) * other.radius + self.radius * (np.abs(other.middle) + other.radius)
        return Interval(middle, _outward(spread + np.abs(middle) * (ULP / 2)))

    __radd__ = __add__
    __rmul__ = __mul__

    def sqrt(self) -> Interval:
        """Of a positive number: |√a - √b| = |a - b| / (√a + √b), and also at most √|a - b|."""
        middle = np.sqrt(self.middle)
        spread = self.radius / np.maximum(middle, np.sqrt(self.radius) + 2.0**-500)
        return Interval(middle, _outward(spread + middle * ULP))

    def reciprocal(self) -> Interval:
        """Of a number that is surely not 0."""
        middle = 1 / self.middle
        spread = np.abs(middle) * self.radius / (np.abs(self.middle) - self.radius)
        return Interval(middle, _outward(spread + np.abs(middle) * ULP))

    def sum(self) -> Interval:
        """Along the last axis."""
        terms = self.middle.shape[-1]
        spread = ordered_sum(self.radius + np.abs(self.middle) * ((terms - 1) * ULP))
        return Interval(ordered_sum(self.middle), _outward(spread, terms + 2))

    def sum_by(self, bins: Ints, n_bins: int) -> Interval:
        """Adds entry i of the last axis into `bins[i]`."""
        terms = np.bincount(bins, minlength=n_bins)

        def total(values: Floats) -> Floats:
            rows = values.reshape(-1, len(bins))
            return np.array([np.bincount(bins, row, n_bins) for row in rows], np.float64).reshape(
                *values.shape[:-1], n_bins
            )

        spread = total(self.radius + np.abs(self.middle) * ((terms[bins] - 1) * ULP))
        return Interval(total(self.middle), _outward(spread, terms + 2))

    def dot(self, rows: Real) -> Interval:
        """result[a, b] = Σⱼ self[a, j] · rows[b, j]"""
        products = [(self[a] * rows).sum()[:, None] for a in range(len(self.middle))]
        return Interval.join(products).T


Real = Interval | ArrayLike

LOG2_E = Interval.near(1.4426950408889634)
