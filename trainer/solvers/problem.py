"""The problem of two classes that every solver takes, and the solution that it gives.

With signs d = ±1, the primal is: minimise ½‖w‖² + Σ limitᵢ · max(0, 1 − dᵢ(w·φ(pᵢ) + intercept)).
The dual is written in the coefficients a = d·u: minimise ½ aᵀKa − d·a, with Σa = 0 and 0 ≤ dᵢaᵢ ≤ limitᵢ.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model import Floats, Kernel

EPSILON = float(np.finfo(np.float64).eps)


class NotConverged(InputError):
    """No solution within the tolerance was found in the allowed work, or float64 cannot hold one."""


@dataclass(frozen=True, eq=False)
class Problem:
    kernel: Kernel
    points: Floats
    """(rows, inputs), scaled."""
    signs: Floats
    weights: Floats
    """Positive. A row's limit is the cost times its weight."""


@dataclass(frozen=True, eq=False)
class Solution:
    coefficients: Floats
    """dᵢuᵢ, exactly 0 for a row that is no support vector."""
    intercept: float
    margins: Floats
    """dᵢ f(pᵢ): 1 on the margin, and below 0 on the wrong side."""
    objective: float
    """The dual's, in the form to be minimised."""
    duality_gap: float
    """The objective is at most this far above the optimum."""
    squared_norm: float
    cost: float | None
    """The cost that was given, or the one that has the same solution as the budget. The hard margin has none."""
    weights: Floats | None = None
    """w, under the linear kernel."""

    @property
    def margin(self) -> float | None:
        """1 / ‖w‖, from the boundary to either edge. None where w = 0."""
        return self.squared_norm**-0.5 if self.squared_norm > 0 else None

    @property
    def relative_gap(self) -> float:
        return self.duality_gap / max(abs(self.objective), 1e-300)


def dot(first: Floats, second: Floats) -> float:
    """BLAS would split a long sum among threads, and its last bits would depend on their number."""
    return float((first * second).sum())


def primal_bound(squared_norm: float, margins: Floats, limits: Floats, tolerance: float) -> float:
    """The primal objective at a feasible point, which bounds the optimum from above.

    A large cost magnifies the tiny slacks that the tolerance leaves, so the model stretched to clear them is tried too.
    """
    stretches = (1.0, 1 / margins[margins > 1 - 2 * tolerance].min(initial=1.0) * (1 + 4 * EPSILON))
    return min(s * s * squared_norm / 2 + dot(limits, np.maximum(1 - s * margins, 0)) for s in stretches)


def certified(
    problem: Problem, cost: float, coefficients: Floats, sums: Floats, intercept: float, tolerance: float
) -> Solution:
    """Feasible dual coefficients with their duality gap. `sums` is K @ coefficients."""
    signs, limits, squared_norm = problem.signs, cost * problem.weights, dot(coefficients, sums)
    objective = squared_norm / 2 - dot(signs, coefficients)
    margins = signs * (sums + intercept)
    gap = primal_bound(squared_norm, margins, limits, tolerance) + objective
    return Solution(coefficients, intercept, margins, objective, max(gap, 0.0), squared_norm, cost)
