"""The way from a row of inputs to what the kernels see.

inputs ─steps─▶ features ─scaling─▶ z ─projection─▶ u
"""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self, assert_never

import numpy as np
from numpy.typing import ArrayLike
from pydantic import model_validator

from plainsvm.model.arrays import Floats, Matrix, Value, Vector, require, summarise_columns
from plainsvm.model.steps import Step, Warp

ScalingMethod = Literal["standard", "minmax", "none"]


class Scaling(Value):
    """z = (x - offsets) * scales. A feature whose scale is 0 has no say."""

    formula: ClassVar[str] = "(x[j] − offset[j]) × scale[j]"

    offsets: Vector
    scales: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.offsets) == len(self.scales), "there must be as many offsets as scales")
        return self

    @classmethod
    def fit(cls, x: Floats, method: ScalingMethod = "standard", weights: Floats | None = None) -> Self:
        """From finite training rows. A constant column taught nothing, so unless all stay unscaled it has no say."""
        least, most, mean, deviation = summarise_columns(x)
        span = most - least
        match method:
            case "standard":
                offsets, units = np.where(span, mean, least), deviation
                if weights is not None and np.ptp(weights):
                    shares = weights / weights.sum()
                    means = np.einsum("n,nk->k", shares, x)
                    deviations = np.sqrt(np.einsum("n,nk->k", shares, np.square(x - means)))
                    offsets, units = np.where((span > 0) & (deviations > 0), [means, deviations], [offsets, units])
            case "minmax":
                offsets, units = least + span / 2, span / 2
            case "none":
                offsets, units = np.zeros(len(span)), np.ones(len(span))
            case _:
                assert_never(method)
        return cls(offsets=offsets, scales=((span > 0) | (method == "none")) / np.where(span, units, 1.0))

    def take(self, columns: Sequence[int]) -> Self:
        return type(self)(offsets=self.offsets[list(columns)], scales=self.scales[list(columns)])

    def parameters(self) -> list[dict[str, float]]:
        """For each feature, the numbers that `formula` names."""
        return [{"offset": float(a), "scale": float(b)} for a, b in zip(self.offsets, self.scales, strict=True)]

    def apply(self, x: Floats) -> Floats:
        z = x - self.offsets
        z *= self.scales
        return z

    def invert(self, z: Floats) -> Floats:
        return z / np.where(self.scales, self.scales, 1.0) + self.offsets


class Projection(Value):
    """u = matrix @ z + offset"""

    formula: ClassVar[str] = "matrix · z + shift"

    matrix: Matrix
    offset: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(0 < len(self.matrix) == len(self.offset), "a projection has one offset for each row of its matrix")
        return self

    def apply(self, z: Floats) -> Floats:
        """The product keeps the layout of z, which is quickest with the rows along the last axis."""
        return (self.matrix @ z.T).T + self.offset


class Transform(Value):
    """Each method takes one row, or (rows, values)."""

    steps: tuple[Step, ...] = ()
    """In the order in which they are taken."""
    scaling: Scaling
    projection: Projection | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.projection:
            n_columns = self.projection.matrix.shape[1]
            require(n_columns == self.n_features, "the projection needs a column for each feature")
        return self

    @property
    def n_features(self) -> int:
        """The number of values after the steps, and so the length of z."""
        return len(self.scaling.scales)

    @property
    def width(self) -> int:
        """The length of u."""
        return len(self.projection.matrix) if self.projection else self.n_features

    @property
    def final_warps(self) -> tuple[Warp, ...]:
        """The last steps, as far back as they change each value on its own."""
        warps: list[Warp] = []
        for step in reversed(self.steps):
            if not isinstance(step, Warp):
                break
            warps.insert(0, step)
        return tuple(warps)

    def names(self, inputs: Sequence[str]) -> tuple[str, ...]:
        """Of the features, from those of the inputs."""
        for step in self.steps:
            inputs = step.names(inputs)
        return tuple(inputs)

    def step_formulas(self, inputs: Sequence[str]) -> list[tuple[Step, dict[str, str]]]:
        """Each step, with the formula of each value that it changes, by that value's name."""
        described = []
        for step in self.steps:
            formulas, inputs = step.formulas(inputs), step.names(inputs)
            described.append((step, {inputs[place]: formula for place, formula in formulas.items()}))
        return described

    def formulas(self) -> list[str]:
        """For each feature, how z follows from it, with its numbers."""
        return ["(x - {offset:.9g}) × {scale:.9g}".format(**numbers) for numbers in self.scaling.parameters()]

    def features(self, x: Floats) -> Floats:
        """From inputs to what the steps make of them."""
        for step in self.steps:
            x = step.apply(x)
        return x

    def feature_ranges(self, ranges: Floats) -> Floats:
        """(2, features), from (2, inputs)."""
        for step in self.steps:
            ranges = step.image(ranges)
        return ranges

    def scaled(self, x: Floats) -> Floats:
        """From inputs to z, in which novelty is measured and the support vectors of a trained model lie."""
        return self.scaling.apply(self.features(x))

    def projected(self, z: Floats) -> Floats:
        return self.projection.apply(z) if self.projection else z

    def apply(self, x: Floats) -> Floats:
        """From inputs to u."""
        return self.projected(self.scaled(x))

    def inputs_of(self, features: Floats) -> Floats:
        """Inputs that give these features, or else nearly."""
        for step in reversed(self.steps):
            features = step.invert(features)
        return features

    def inputs_at(self, z: Floats) -> Floats:
        """Inputs that are scaled to z, or else nearly."""
        return self.inputs_of(self.scaling.invert(z))

    def rescaled(self, middle: Floats, factors: ArrayLike, projection: Projection | None) -> Self:
        """The transform whose z is (this z − middle) · factors, with another projection."""
        scaling = Scaling(offsets=self.scaling.invert(middle), scales=self.scaling.scales * np.asarray(factors))
        return self.replace(scaling=scaling, projection=projection)
