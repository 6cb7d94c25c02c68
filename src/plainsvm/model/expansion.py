"""Weighted sums of kernels, from which every score is made."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from plainsvm.model.arrays import Matrix, Sparse, Value, require
from plainsvm.model.kernels import Kernel


class Expansion(Value):
    """Adds Σᵢ coefficients[i, s] · kernel(centres[i], u) to score s."""

    kernel: Kernel
    centres: Matrix
    """(centres, inputs): support vectors, learned centres or, under a linear kernel, weights."""
    coefficients: Sparse
    """(centres, scores)"""
    inputs: tuple[Annotated[tuple[NonNegativeInt, ...], Field(min_length=1, max_length=2)], ...] | None = None
    """u[j] is the product of the scaled (and projected) features inputs[j]. None means each of them, in order.

    ((2,), (0,)) picks two features; ((0,), (0, 0), (0, 1)) is a feature, its square and an interaction.
    """
    looped: bool = False
    """Narrow integer code writes out none of its loops, which takes less flash and more instructions."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.centres.size > 0, "an expansion needs a centre")
        require(len(self.centres) == self.coefficients.shape[0], "there must be a row of coefficients for each centre")
        if self.inputs is not None:
            require(len(self.inputs) == self.centres.shape[1], "the centres must have a column for each input")
            products = any(len(factors) > 1 for factors in self.inputs)
            require(self.kernel.is_linear or not products, "products of features need a linear kernel")
        return self

    def factors(self) -> tuple[tuple[int, ...], ...]:
        """`inputs`, spelled out."""
        return self.inputs or tuple((j,) for j in range(self.centres.shape[1]))
