"""The problem of two classes that every solver takes, and the solution that it gives.

With signs d = ±1, the primal is: minimise ½‖w‖² + Σ limitᵢ · max(0, 1 − dᵢ(w·φ(pᵢ) + intercept)).
The dual is written in the coefficients a = d·u: minimise ½ aᵀKa − d·a, with Σa = 0 and 0 ≤ dᵢaᵢ ≤ limitᵢ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Kernel

EPSILON = float(np.finfo(np.float64).eps)
ON_MARGIN = 1e-3
"""A support vector whose d·f is this close to 1 counts as on the margin."""


class NotConverged(InputError):
    """No solution within the tolerance was found in the allowed work, or float64 cannot hold one."""


class Infeasible(InputError):
    """The classes overlap by more than the hard margin or the budget allows."""


@dataclass(frozen=True, eq=False)
class Problem:
    kernel: Kernel
    all_points: Floats
    """(rows, inputs), scaled. They may be of further classes too."""
    signs: Floats
    weights: Floats
    """Positive. A row's limit is the cost times its weight."""
    members: Ints | None = None
    """The problem's rows among all points, unless it has them all."""

    @property
    def rows(self) -> Ints:
        return np.arange(len(self.signs)) if self.members is None else self.members

    @cached_property
    def points(self) -> Floats:
        return self.all_points if self.members is None else self.all_points.take(self.members, axis=0)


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
    def offset(self) -> float:
        """g in f(v) = w·v − g."""
        return -self.intercept

    @property
    def duals(self) -> Floats:
        return np.abs(self.coefficients)

    @property
    def slacks(self) -> Floats:
        return np.maximum(1 - self.margins, 0)

    @cached_property
    def support(self) -> Ints:
        return self.coefficients.nonzero()[0]

    @property
    def on_margin(self) -> Ints:
        return self.support[self.margins[self.support] >= 1 - ON_MARGIN]

    @cached_property
    def violators(self) -> Ints:
        """The rows inside the margin or on the wrong side. Their dual values are at their limits."""
        return (self.margins < 1 - ON_MARGIN).nonzero()[0]

    @property
    def margin(self) -> float | None:
        """1 / ‖w‖, from the boundary to either edge. None where w = 0."""
        return self.squared_norm**-0.5 if self.squared_norm > 0 else None

    @property
    def relative_gap(self) -> float:
        return self.duality_gap / max(abs(self.objective), 1e-300)


def dot(first: Floats, second: Floats) -> float:
    """BLAS would split a long sum among threads, and its last bits would depend on their number."""
    return float(np.add.reduce(first * second))


def balanced(duals: Floats, signs: Floats, limits: Floats) -> Floats:
    """Duals that satisfy d·u = 0, by shrinking the heavier class: its free rows if they suffice, otherwise all."""
    excess = dot(signs, duals)
    heavier = signs * excess > 0
    free = heavier & (duals < limits)
    giving = free if duals[free].sum() > abs(excess) else heavier
    return np.where(giving, duals * (1 - abs(excess) / max(duals[giving].sum(), 1e-300)), duals)


def certified(problem: Problem, cost: float | None, coefficients: Floats, sums: Floats, intercept: float) -> Solution:
    """Feasible dual coefficients with their duality gap. `sums` is K @ coefficients."""
    squared_norm = dot(coefficients, sums)
    objective = squared_norm / 2 - dot(problem.signs, coefficients)
    margins = problem.signs * (sums + intercept)
    gap = _primal_bound(problem, cost, squared_norm, margins) + objective
    return Solution(coefficients, intercept, margins, objective, max(gap, 0.0), squared_norm, cost)


def certified_linear(
    problem: Problem, cost: float | None, coefficients: Floats, weights: Floats, intercept: float
) -> Solution:
    """The same where the solver has w itself, which is more exact than the sum of its support vectors."""
    pull, squared_norm = coefficients @ problem.points, dot(weights, weights)
    objective = dot(pull, pull) / 2 - dot(problem.signs, coefficients)
    margins = problem.signs * (problem.points @ weights + intercept)
    gap = _primal_bound(problem, cost, squared_norm, margins) + objective
    return Solution(coefficients, intercept, margins, objective, max(gap, 0.0), squared_norm, cost, weights)


def _primal_bound(problem: Problem, cost: float | None, squared_norm: float, margins: Floats) -> float:
    """The primal objective at a feasible point, which bounds the optimum from above.

    A large cost magnifies the tiny slacks that a tolerance leaves. So the point is the model stretched by the factor
    from 1 to 2 that gives the least objective. That falls while factor · ‖w‖² < Σ limit · margin of the rows inside.
    """
    if cost is None:
        least = float(margins.min())
        return squared_norm / 2 / min(least, 1.0) ** 2 if least >= 0.5 else np.inf
    inside = (margins < 1).nonzero()[0]
    inside = inside[margins[inside].argsort()]
    short, limits = margins[inside], cost * problem.weights[inside]
    factors = np.minimum(1 / np.maximum(short, 0.5), (limits * short).cumsum() / max(squared_norm, 1e-200))
    stretch = (1 + 4 * EPSILON) * float(factors.max(initial=1.0))
    return stretch**2 * squared_norm / 2 + dot(limits, np.maximum(1 - stretch * short, 0))
