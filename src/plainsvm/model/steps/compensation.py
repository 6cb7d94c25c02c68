"""Compensation, which takes out of each channel of a cytometer what the other dyes have spilled into it."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from plainsvm.model.arrays import Floats, Matrix, require
from plainsvm.model.steps.base import ColumnStep

MOST_CONDITION = 1e8
"""A spillover matrix of a larger condition number counts as having no inverse."""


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
