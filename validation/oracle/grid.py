"""The scores on a grid of inputs, where a Gaussian kernel is a product of a factor for each side.

If u = u₀ + a + b, where a depends on some inputs and b on the others, then

    K(u) = K(u₀ + a) · K(u₀ + b) / K(u₀) · exp(-2γ a·b)

The last factor is the same for every centre, and is 1 unless a projection mixes the inputs.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Expansion, Floats, Model
from plainsvm.model.steps import Warp
from plainsvm.validation.oracle.classifier import scores
from plainsvm.validation.oracle.kernels import squared_distances
from plainsvm.validation.oracle.precision import Numbers, Precision
from plainsvm.validation.oracle.transform import transformed

LARGEST_MIXED_EXPONENT = 100
NEGLIGIBLE_EXPONENT = -340
"""A smaller factor is raised to this, which adds less than 1e-50 to a kernel and keeps slow subnormal numbers out."""


def grid_rows(outer: Floats, inner: Floats, split: int) -> Floats:
    """Each outer row's columns before `split` with each inner row's others."""
    rows = np.tile(inner, (len(outer), 1))
    rows[:, :split] = np.repeat(outer[:, :split], len(inner), axis=0)
    return rows


@dataclass(frozen=True, eq=False)
class _Factors:
    outer: Floats
    """(outer rows, centres)"""
    inner: Floats
    """(centres, inner rows)"""
    coefficients: Floats
    mixed: tuple[Floats, Floats] | None
    """Their matrix product is -2γ a·b."""

    @classmethod
    def of(cls, expansion: Expansion, u_outer: Floats, u_inner: Floats) -> "_Factors | None":
        """Both begin with u₀."""
        factors, gamma = expansion.factors(), expansion.kernel.gamma
        if expansion.kernel.kind != "rbf" or any(len(each) != 1 for each in factors):
            return None
        sides = [u[:, [each[0] for each in factors]] for u in (u_outer, u_inner)]
        a, b = (u - u[0] for u in sides)
        mixed_exponent = 2 * gamma * np.abs(a).max(axis=0) @ np.abs(b).max(axis=0)
        if mixed_exponent > LARGEST_MIXED_EXPONENT:
            return None
        log_outer, log_inner = (-gamma * squared_distances(expansion.centres, u.T) for u in sides)
        peak = log_inner.max(axis=1, keepdims=True)  # moved to the other factor, so that neither overflows
        outer, inner = (
            np.exp(np.maximum(exponent, NEGLIGIBLE_EXPONENT))
            for exponent in (log_outer + (peak - log_inner[:, :1]), log_inner - peak)
        )
        mixed = (-2 * gamma * a, b.T.copy()) if mixed_exponent else None
        return cls(outer.T.copy(), inner, expansion.coefficients.toarray().T, mixed)

    def at(self, rows: slice) -> Floats:
        weights = self.coefficients[:, None, :] * self.outer[rows]
        sums = (weights.reshape(-1, len(self.inner)) @ self.inner).reshape(len(weights), -1)
        if self.mixed:
            sums *= np.exp(self.mixed[0][rows] @ self.mixed[1]).ravel()
        return np.asarray(sums)


class GridScores:
    """For the rows of `grid_rows`. The first outer and the first inner row must be the same."""

    def __init__(self, model: Model, outer: Floats, inner: Floats, split: int, precision: Precision) -> None:
        self.model, self.outer, self.inner, self.split, self.precision = model, outer, inner, split, precision
        self.factors: list[_Factors] = []
        if precision == "double" and all(isinstance(step, Warp) for step in model.transform.steps):
            sides = [transformed(model, rows, precision) for rows in (outer, inner)]
            found = [part for expansion in model.expansions if (part := _Factors.of(expansion, *sides))]
            self.factors = found if len(found) == len(model.expansions) else []

    def at(self, rows: slice) -> Numbers:
        """(scores, rows), for some of the outer rows."""
        if not self.factors:
            return scores(self.model, grid_rows(self.outer[rows], self.inner, self.split), self.precision).T
        total = self.factors[0].at(rows)
        for part in self.factors[1:]:
            total += part.at(rows)
        total += self.model.intercepts[:, None]
        return total
