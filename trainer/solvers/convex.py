"""The cvxpy formulations behind the interface of the fast solver."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from plainsvm.model import Ints
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers import formulations
from plainsvm.trainer.solvers.formulations import Result
from plainsvm.trainer.solvers.problem import NotConverged, Problem, Solution, certified

FIRST_ROWS = 500
ROUNDS_THAT_DROP = 3


def solve(problem: Problem, costs: Sequence[float], settings: Settings) -> Iterator[Solution]:
    for cost in costs:
        if problem.kernel.is_linear:
            solution: Solution = _solve_rows(problem, np.arange(len(problem.signs)), cost, settings)
        else:
            solution = _solve_by_adding_rows(problem, cost, settings)
        if not solution.relative_gap <= settings.tolerance:
            raise NotConverged(f"cvxpy's solver stopped at a relative duality gap of {solution.relative_gap:.1g}")
        yield solution


def _solve_rows(problem: Problem, rows: Ints, cost: float, settings: Settings) -> Result:
    points, signs, weights = problem.points[rows], problem.signs[rows], problem.weights[rows]
    if settings.hard_margin:
        return formulations.hard_margin(points, signs, problem.kernel)
    if settings.budget:
        return formulations.budget(points, signs, settings.budget, problem.kernel, weights)
    if problem.kernel.is_linear:
        return formulations.primal(points, signs, cost, weights)
    return formulations.dual(points, signs, cost, problem.kernel, weights)


def _solve_by_adding_rows(problem: Problem, cost: float, settings: Settings) -> Solution:
    """The dual takes cubic time, and rows beyond the margin do not change its solution: leave them out until needed."""
    signs, n = problem.signs, len(problem.signs)
    formulations.require_kernel_size(n)
    chosen = np.zeros(n, dtype=bool)
    for sign in (1, -1):
        chosen[np.flatnonzero(signs == sign)[: FIRST_ROWS // 2]] = True
    rounds = 0
    while True:
        rows = np.flatnonzero(chosen)
        result = _solve_rows(problem, rows, cost, settings)
        scores = result.scores(problem.points)
        margins = signs * scores
        missing = np.flatnonzero(~chosen & (margins < 1 - 1e-7))
        if len(missing) == 0:
            coefficients = np.zeros(n)
            coefficients[rows] = result.coefficients
            solution = certified(problem, result.cost, coefficients, scores - result.intercept, result.intercept)
            return replace(solution, margins=margins)
        if (rounds := rounds + 1) <= ROUNDS_THAT_DROP and result.support.size:
            chosen &= margins < 1.1
        chosen[missing[np.argsort(margins[missing], kind="stable")[: max(FIRST_ROWS, len(rows))]]] = True
