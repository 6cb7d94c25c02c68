"""The warps, scalers and projections in front of a classifier, composed into one map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.errors import InputError
from plainsvm.model import Floats, Projection, Scaling, Transform, require
from plainsvm.model.steps import Asinh, Clip, Log, Warp

Chain = tuple[tuple[type[Warp], tuple[float, ...]], ...]
"""The warps of one feature, in their order, each with its numbers."""


class Unsupported(InputError):
    """A sound model that no Model equals. The message is the reason."""


@dataclass(frozen=True, eq=False)
class Extent:
    """Where the training data is thought to have lain, and how far beyond that a row may reasonably be.

    A feature of which nothing is known has NaN.
    """

    low: Floats
    high: Floats
    margin: Floats
    of_moments: NDArray[np.bool_]
    """The ends are four deviations from the mean. Otherwise they are the least and the greatest value."""
    is_guess: bool = False
    """The source does not say what its scaling does, so rows cannot contradict it."""

    def take(self, columns: Sequence[int]) -> Self:
        low, high, margin, of_moments = (values[list(columns)] for values in self._arrays())
        return replace(self, low=low, high=high, margin=margin, of_moments=of_moments)

    def placed(self, columns: Sequence[int], width: int) -> Self:
        """As these among `width` features, of which the others are unknown."""
        arrays = np.full((4, width), np.nan)
        arrays[:, list(columns)] = self._arrays()
        return replace(self, low=arrays[0], high=arrays[1], margin=arrays[2], of_moments=arrays[3] == 1)

    def filled(self, other: "Extent") -> Self:
        """With `other` for the unknown features."""
        low, high, margin, of_moments = np.where(np.isnan(self.low), other._arrays(), self._arrays())
        return replace(self, low=low, high=high, margin=margin, of_moments=of_moments == 1)

    def including(self, x: Floats) -> Self:
        return replace(self, low=np.minimum(self.low, x.min(axis=0)), high=np.maximum(self.high, x.max(axis=0)))

    def _arrays(self) -> list[NDArray[Any]]:
        return [self.low, self.high, self.margin, self.of_moments]


def around(mean: ArrayLike, deviation: ArrayLike, n_rows: float = 0) -> Extent:
    """As wide as training makes the range of a heavy tail. None of n rows lies over √n deviations from their mean."""
    middle, spread = np.asarray(mean, dtype=np.float64), np.asarray(deviation, dtype=np.float64)
    margin = max(400, np.sqrt(n_rows)) * spread
    return Extent(middle - 4 * spread, middle + 4 * spread, margin, np.full(len(middle), True))


def between(low: ArrayLike, high: ArrayLike, margin: Floats | None = None) -> Extent:
    least, most = np.asarray(low, dtype=np.float64), np.asarray(high, dtype=np.float64)
    return Extent(least, most, 50 * (most - least) if margin is None else margin, np.full(len(least), False))


@dataclass(frozen=True, eq=False)
class Affine:
    """(x - offset) * scale, and then the projection if there is one. x is what the warps make of the raw values."""

    offset: Floats
    scale: Floats
    projection: Projection | None = None
    extent: Extent | None = None
    """Of x, as far as the steps tell it."""
    warps: Mapping[int, Chain] = field(default_factory=dict)
    """By feature."""

    @classmethod
    def identity(cls, n_features: int) -> Self:
        return cls(np.zeros(n_features), np.ones(n_features))

    @classmethod
    def side_by_side(cls, width: int, parts: Sequence[tuple[Sequence[int], "Affine"]]) -> Self:
        """Each part maps its columns, and the results are joined. A column is scaled as its first part scales it."""
        offset, scale, extent = np.zeros(width), np.ones(width), None
        warps: dict[int, Chain] = {}
        for columns, part in reversed(parts):
            for k, column in enumerate(columns):
                if warps.setdefault(column, part.warps.get(k, ())) != part.warps.get(k, ()):
                    raise Unsupported("it uses one column twice, with different nonlinear steps")
            offset[list(columns)], scale[list(columns)] = part.offset, part.scale
            if known := part.extent and part.extent.placed(columns, width):
                extent = known.filled(extent) if extent else known
        maps = [part.after(cls(offset[list(columns)], scale[list(columns)])) for columns, part in parts]
        matrix = np.vstack([m.matrix @ np.eye(width)[list(own)] for m, (own, _) in zip(maps, parts, strict=True)])
        added = np.hstack([m.offset for m in maps])
        is_identity = np.array_equal(matrix, np.eye(width)) and not added.any()
        projection = None if is_identity else Projection(matrix=matrix, offset=added)
        return cls(offset, scale, projection, extent, {column: chain for column, chain in warps.items() if chain})

    @property
    def transform(self) -> Transform:
        """Warps of one kind and one place in their chains become one step."""
        groups: dict[tuple[int, type[Warp]], dict[int, tuple[float, ...]]] = {}
        for column, chain in sorted(self.warps.items()):
            for depth, (kind, numbers) in enumerate(chain):
                groups.setdefault((depth, kind), {})[column] = numbers
        steps = [kind.over(groups[depth, kind]) for depth, kind in sorted(groups, key=lambda key: key[0])]
        scaling = Scaling(offsets=self.offset, scales=self.scale)
        return Transform.model_validate({"steps": steps, "scaling": scaling, "projection": self.projection})

    @property
    def width(self) -> int:
        return len(self.projection.offset if self.projection else self.offset)

    def scaled(self, subtract: ArrayLike = 0.0, multiply: ArrayLike = 1.0, add: ArrayLike = 0.0) -> Self:
        """Followed by (u - subtract) * multiply + add."""
        before, factor, after = (self._for_each(value) for value in (subtract, multiply, add))
        if self.projection or not factor.all():
            return self.projected(np.diag(factor), after - before * factor)
        return replace(self, offset=self.offset + (before - after / factor) / self.scale, scale=self.scale * factor)

    def warped(self, step: Warp) -> Self:
        """Followed by the step, which moves in front of the scaling."""
        if self.projection:
            raise Unsupported(f"its {step.title} follows a projection or a selection of features, and must come before")
        offset, scale, warps = self.offset.copy(), self.scale.copy(), dict(self.warps)
        for j, (a, b) in step.by_column().items():
            o, s = float(offset[j]), float(scale[j])
            if isinstance(step, Clip):
                numbers = tuple(sorted((o + a / s, o + b / s)))
            elif isinstance(step, Asinh):
                numbers, offset[j], scale[j] = (o + a / s, b / abs(s)), 0, np.sign(s)
            elif isinstance(step, Log) and s > 0:
                shift = b / s - o
                numbers, offset[j], scale[j] = (max(o + a / s, abs(shift) * 2**-40 - shift), shift), -np.log(s), 1
            else:
                raise Unsupported(f"its {step.title} follows a scaling by a negative factor")
            warps[j] = (*warps.get(j, ()), (type(step), numbers))
        extent = self.extent
        if extent and not isinstance(step, Clip):
            others = np.setdiff1d(np.arange(len(offset)), step.columns).tolist()
            extent = extent.take(others).placed(others, len(offset)) if others else None
        return replace(self, offset=offset, scale=scale, extent=extent, warps=warps)

    def projected(self, matrix: ArrayLike, add: ArrayLike = 0.0) -> Self:
        """Followed by matrix @ u + add."""
        outer = np.asarray(matrix, dtype=np.float64)
        require(outer.ndim == 2 and outer.shape[1] == self.width, "a step does not fit the step before it")
        offset = np.full(len(outer), add, dtype=np.float64)
        if self.projection:
            outer, offset = outer @ self.projection.matrix, outer @ self.projection.offset + offset
        return replace(self, projection=Projection(matrix=outer, offset=offset))

    def then(self, other: "Affine") -> Self:
        require(len(other.offset) == self.width, "a step does not fit the step before it")
        joined = self
        for step in other.transform.final_warps:
            joined = joined.warped(step)
        joined = joined.knowing(other.extent).scaled(other.offset, other.scale)
        return joined.projected(other.projection.matrix, other.projection.offset) if other.projection else joined

    def of_columns(self, columns: Sequence[int]) -> Self:
        """As a map of these columns alone. The others must have no say."""
        kept = list(columns)
        projection = self.projection and self.projection.replace(matrix=self.projection.matrix[:, kept])
        extent = self.extent and self.extent.take(kept)
        warps = {k: self.warps[column] for k, column in enumerate(kept) if column in self.warps}
        return type(self)(self.offset[kept], self.scale[kept], projection, extent, warps)

    def apply(self, x: Floats) -> Floats:
        """From raw values."""
        return self.transform.apply(x)

    def unscaled(self, scaled: Floats) -> Floats:
        """The x whose values before the projection are these."""
        return scaled / self.scale + self.offset

    def raw_extent(self, extent: Extent) -> Extent:
        """An extent of the scaled features, in raw units."""
        ends = self.unscaled(np.array([extent.low, extent.high]))
        return replace(extent, low=ends.min(axis=0), high=ends.max(axis=0), margin=extent.margin / np.abs(self.scale))

    def knowing(self, extent: Extent | None) -> Self:
        """With what a step knows of its input. The earliest step counts, and none after a projection."""
        if self.projection or not extent:
            return self
        raw = self.raw_extent(extent)
        return replace(self, extent=self.extent.filled(raw) if self.extent else raw)

    def after(self, other: "Affine") -> Projection:
        """The same map, from x as `other` scales it."""
        rescaled = Affine.identity(len(self.scale)).projected(
            np.diag(self.scale / other.scale), (other.offset - self.offset) * self.scale
        )
        if self.projection:
            rescaled = rescaled.projected(self.projection.matrix, self.projection.offset)
        assert rescaled.projection
        return rescaled.projection

    def same_as(self, other: "Affine") -> bool:
        scaling = np.array_equal(self.offset, other.offset) and np.array_equal(self.scale, other.scale)
        return scaling and self.projection == other.projection and self.warps == other.warps

    def _for_each(self, value: ArrayLike) -> Floats:
        return np.broadcast_to(np.asarray(value, dtype=np.float64).ravel(), self.width)


@dataclass(frozen=True, eq=False)
class Scaler:
    """Steps that were saved apart from their classifier."""

    affine: Affine
    feature_names: tuple[str, ...] | None = None
