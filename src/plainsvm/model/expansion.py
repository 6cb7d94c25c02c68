"""Weighted sums of kernels, from which every score is made."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from plainsvm.model.arrays import Floats, Matrix, Sparse, Value, Vector, require

MAX_DEGREE = 20


class Kernel(Value):
    """
    linear    s·t
    poly      (gamma s·t + coef0) ^ degree
    rbf       exp(-gamma ‖s - t‖²)
    sigmoid   tanh(gamma s·t + coef0)
    custom    function(rows, other rows) gives the Gram matrix; for study, and neither stored nor generated
    """

    kind: Literal["linear", "poly", "rbf", "sigmoid", "custom"]
    gamma: float = Field(default=1.0, gt=0)
    degree: int = Field(default=3, ge=1, le=MAX_DEGREE)
    coef0: float = 0.0
    function: Callable[[Floats, Floats], Floats] | None = Field(default=None, exclude=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.kind == "custom") == (self.function is not None), "only a custom kernel has a function")
        return self


class Projection(Value):
    """Replaces the scaled features z by `matrix @ z + offset` before any kernel sees them."""

    matrix: Matrix
    offset: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(0 < len(self.matrix) == len(self.offset), "a projection has one offset for each row of its matrix")
        return self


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

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.centres.size > 0, "an expansion needs a centre")
        require(len(self.centres) == self.coefficients.shape[0], "there must be a row of coefficients for each centre")
        if self.inputs is not None:
            require(len(self.inputs) == self.centres.shape[1], "the centres must have a column for each input")
            products = any(len(factors) > 1 for factors in self.inputs)
            require(self.kernel.kind == "linear" or not products, "products of features need a linear kernel")
        return self

    def factors(self) -> tuple[tuple[int, ...], ...]:
        """`inputs`, spelled out."""
        return self.inputs or tuple((j,) for j in range(self.centres.shape[1]))
