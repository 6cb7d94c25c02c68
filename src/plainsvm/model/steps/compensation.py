"""Compensation, which takes out of each channel of a cytometer what the other dyes have spilled into it."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from plainsvm.errors import InputError
from plainsvm.model.arrays import Floats, Matrix, Value, require
from plainsvm.model.steps.base import ColumnStep

MOST_CONDITION = 1e8
"""A spillover matrix of a larger condition number counts as having no inverse."""


class Spillover(Value):
    """measured = true @ matrix: row i holds the share of dye i's light that each channel sees."""

    channels: tuple[str, ...] = Field(min_length=1)
    matrix: tuple[tuple[float, ...], ...]
    aliases: tuple[str, ...] = ()
    """A second name for each channel, such as its marker."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        n = len(self.channels)
        require(len(set(self.channels)) == n, "the spillover names a channel twice")
        require(len(self.aliases) in (0, n), "the spillover needs an alias for each channel, or none")
        require(
            {len(self.matrix), *map(len, self.matrix)} == {n}, "a spillover has a row and a column for each channel"
        )
        require(
            np.allclose(np.diag(self.matrix), 1, rtol=0, atol=1e-6),
            "a spillover matrix has 1 on its diagonal; give it, and not its inverse, the compensation matrix",
        )
        require(np.linalg.cond(self.matrix) < MOST_CONDITION, "the spillover has no inverse: two dyes look alike")
        return self

    @classmethod
    def stated_in(cls, source: str, channels: Sequence[str], aliases: Sequence[str], matrix: Floats) -> Self:
        try:
            return cls(channels=tuple(channels), matrix=matrix.tolist(), aliases=tuple(aliases))
        except ValidationError as error:
            raise InputError(f"{source}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


class Compensation(ColumnStep):
    """y[i] = Σ matrix[i][k] · x[k], over its columns. The matrix is the spillover's inverse, transposed."""

    title: ClassVar[str] = "compensation"

    kind: Literal["compensation"] = "compensation"
    matrix: Matrix

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.matrix.shape == (len(self.columns),) * 2, "a compensation has a row and a column for each channel")
        return self

    def forward(self, x: Floats) -> Floats:
        return x @ self.matrix.T

    def backward(self, y: Floats) -> Floats:
        return y @ np.linalg.pinv(self.matrix).T

    def image(self, ranges: Floats) -> Floats:
        terms = ranges[:, None, self.columns] * self.matrix
        return self._with_columns(ranges, np.array([terms.min(axis=0).sum(axis=1), terms.max(axis=0).sum(axis=1)]))

    def formulas(self, given: Sequence[str]) -> dict[int, str]:
        def formula(row: Floats) -> str:
            terms = (f"{weight:.9g} × {given[j]}" for weight, j in zip(row, self.columns, strict=True) if weight)
            return " + ".join(terms).replace(" + -", " − ") or "0"

        return dict(zip(self.columns, map(formula, self.matrix), strict=True))
