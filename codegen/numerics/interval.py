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


@dataclass(frozen=True, eq=False)
class Enclosure:
    middle: Floats
    radius: Floats

    __array_ufunc__ = None  # numpy then leaves `array * enclosure` to this class

    @staticmethod
    def of(value: Real) -> Enclosure:
        if isinstance(value, Enclosure):
            return value
        middle = np.asarray(value, dtype=np.float64)
        return Enclosure(middle, np.zeros_like(middle))

    @staticmethod
    def near(value: ArrayLike) -> Enclosure:
        """A number of which `value` is the rounding."""
        middle = np.asarray(value, dtype=np.float64)
        return Enclosure(middle, np.abs(middle) * ULP)

    @staticmethod
    def join(parts: Sequence[Enclosure]) -> Enclosure:
        """Side by side, along the last axis."""
        return Enclosure(
            *(np.concatenate(side, axis=-1) for side in zip(*((p.middle, p.radius) for p in parts), strict=True))
        )

    @property
    def upper(self) -> Floats:
        """No absolute value in the enclosure is greater."""
        return _outward(np.abs(self.middle) + self.radius)

    @property
    def T(self) -> Enclosure:
        return Enclosure(self.middle.T, self.radius.T)

    def __getitem__(self, index: Any) -> Enclosure:
        return Enclosure(self.middle[index], self.radius[index])

    def __abs__(self) -> Enclosure:
        return Enclosure(np.abs(self.middle), self.radius)

    def __neg__(self) -> Enclosure:
        return Enclosure(-self.middle, self.radius)

    def __add__(self, other: Real) -> Enclosure:
        other = Enclosure.of(other)
        middle = self.middle + other.middle
        return Enclosure(middle, _outward(self.radius + other.radius + np.abs(middle) * (ULP / 2)))

    def __sub__(self, other: Real) -> Enclosure:
        return self + -Enclosure.of(other)

    def __rsub__(self, other: Real) -> Enclosure:
        return -self + other

    def __mul__(self, other: Real) -> Enclosure:
        other = Enclosure.of(other)
        middle = self.middle * other.middle
        spread = np.abs(self.middle) * other.radius + self.radius * (np.abs(other.middle) + other.radius)
        return Enclosure(middle, _outward(spread + np.abs(middle) * (ULP / 2)))

    __radd__ = __add__
    __rmul__ = __mul__

    def sqrt(self) -> Enclosure:
        """Of a positive number: |√a - √b| = |a - b| / (√a + √b), and also at most √|a - b|."""
        middle = np.sqrt(self.middle)
        spread = self.radius / np.maximum(middle, np.sqrt(self.radius) + 2.0**-500)
        return Enclosure(middle, _outward(spread + middle * ULP))

    def reciprocal(self) -> Enclosure:
        """Of a number that is surely not 0."""
        middle = 1 / self.middle
        spread = np.abs(middle) * self.radius / (np.abs(self.middle) - self.radius)
        return Enclosure(middle, _outward(spread + np.abs(middle) * ULP))

    def sum(self) -> Enclosure:
        """Along the last axis."""
        terms = self.middle.shape[-1]
        spread = (self.radius + np.abs(self.middle) * ((terms - 1) * ULP)).sum(axis=-1)
        return Enclosure(self.middle.sum(axis=-1), _outward(spread, terms + 2))

    def sum_by(self, bins: Ints, n_bins: int) -> Enclosure:
        """Adds entry i of the last axis into `bins[i]`."""
        terms = np.bincount(bins, minlength=n_bins)

        def total(values: Floats) -> Floats:
            rows = values.reshape(-1, len(bins))
            return np.array([np.bincount(bins, row, n_bins) for row in rows], np.float64).reshape(
                *values.shape[:-1], n_bins
            )

        spread = total(self.radius + np.abs(self.middle) * ((terms[bins] - 1) * ULP))
        return Enclosure(total(self.middle), _outward(spread, terms + 2))

    def dot(self, rows: Real) -> Enclosure:
        """result[a, b] = Σⱼ self[a, j] · rows[b, j]"""
        products = [(self[a] * rows).sum()[:, None] for a in range(len(self.middle))]
        return Enclosure.join(products).T


Real = Enclosure | ArrayLike

LOG2_E = Enclosure.near(1.4426950408889634)
