"""The scalers and projections in front of a classifier, composed into one map."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.model import Floats, Projection, require


@dataclass(frozen=True, eq=False)
class Extent:
    """Where the training data is thought to have lain, and how far beyond that a row may reasonably be."""

    low: Floats
    high: Floats
    margin: Floats


def around(mean: ArrayLike, deviation: ArrayLike, n_rows: float = 0) -> Extent:
    """As wide as training makes the range of a heavy tail. None of n rows lies over √n deviations from their mean."""
    middle, spread = np.asarray(mean, dtype=np.float64), np.asarray(deviation, dtype=np.float64)
    return Extent(middle - 4 * spread, middle + 4 * spread, max(400, np.sqrt(n_rows)) * spread)


def between(low: ArrayLike, high: ArrayLike) -> Extent:
    least, most = np.asarray(low, dtype=np.float64), np.asarray(high, dtype=np.float64)
    return Extent(least, most, 50 * (most - least))


@dataclass(frozen=True, eq=False)
class Affine:
    """(x - offset) * scale, and then the projection if there is one."""

    offset: Floats
    scale: Floats
    projection: Projection | None = None
    extent: Extent | None = None
    """Of x, as far as the steps tell it."""

    @classmethod
    def identity(cls, n_features: int) -> Self:
        return cls(np.zeros(n_features), np.ones(n_features))

    @property
    def width(self) -> int:
        return len(self.projection.offset if self.projection else self.offset)

    def scaled(self, subtract: ArrayLike = 0.0, multiply: ArrayLike = 1.0, add: ArrayLike = 0.0) -> Self:
        """Followed by (u - subtract) * multiply + add."""
        before, factor, after = (self._for_each(value) for value in (subtract, multiply, add))
        if self.projection or not factor.all():
            return self.projected(np.diag(factor), after - before * factor)
        return replace(self, offset=self.offset + (before - after / factor) / self.scale, scale=self.scale * factor)

    def projected(self, matrix: ArrayLike, add: ArrayLike = 0.0) -> Self:
        """Followed by matrix @ u + add."""
        outer = np.asarray(matrix, dtype=np.float64)
        require(outer.ndim == 2 and outer.shape[1] == self.width, "a step does not fit the step before it")
        offset = np.full(len(outer), add, dtype=np.float64)
        if self.projection:
            outer, offset = outer @ self.projection.matrix, outer @ self.projection.offset + offset
        return replace(self, projection=Projection(matrix=outer, offset=offset))

    def raw_extent(self, extent: Extent) -> Extent:
        """An extent of the scaled features, in raw units."""
        ends = np.array([extent.low, extent.high]) / self.scale + self.offset
        return Extent(ends.min(axis=0), ends.max(axis=0), extent.margin / np.abs(self.scale))

    def knowing(self, extent: Extent | None) -> Self:
        """With what a step knows of its input. The earliest step counts, and none after a projection."""
        return self if self.extent or self.projection or not extent else replace(self, extent=self.raw_extent(extent))

    def after(self, other: "Affine") -> Projection:
        """The same map, from the features as `other` scales them."""
        rescaled = Affine.identity(len(self.scale)).projected(
            np.diag(self.scale / other.scale), (other.offset - self.offset) * self.scale
        )
        if self.projection:
            rescaled = rescaled.projected(self.projection.matrix, self.projection.offset)
        assert rescaled.projection
        return rescaled.projection

    def same_as(self, other: "Affine") -> bool:
        scaling = np.array_equal(self.offset, other.offset) and np.array_equal(self.scale, other.scale)
        return scaling and self.projection == other.projection

    def _for_each(self, value: ArrayLike) -> Floats:
        return np.broadcast_to(np.asarray(value, dtype=np.float64).ravel(), self.width)
