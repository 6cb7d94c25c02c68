"""The default solver: decomposition with SMO, and an interior-point method where SMO would crawl."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model import Floats, Kernel
from plainsvm.parallel import Workers
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers import linear
from plainsvm.trainer.solvers.decomposition import Dual, Effort, optimise, subtract_expansion
from plainsvm.trainer.solvers.interior import interior_point
from plainsvm.trainer.solvers.problem import EPSILON, NotConverged, Problem, Solution, balanced, certified, dot

GAP_PER_TOLERANCE = 10
"""Rows within the tolerance give a relative gap of a few tolerances at most. More means that rounding spoiled it."""
MAX_RANK = 1200
MAX_FACTOR_ENTRIES = 1 << 24


def solve(problem: Problem, costs: Sequence[float], settings: Settings, workers: Workers) -> Iterator[Solution]:
    """A solution for each of the rising costs. Each starts from the last, and kernel rows are kept between them."""
    dual = _dual_at_zero(problem)
    for cost in costs:
        yield _solve(problem, dual, cost, settings.tolerance, workers)


def _dual_at_zero(problem: Problem) -> Dual:
    (n, n_inputs), kernel = problem.points.shape, problem.kernel
    points = np.zeros((n, n_inputs + n_inputs % 2))
    points[:, :n_inputs] = problem.points
    gamma, coef0, degree = terms = _terms(kernel)
    with np.errstate(over="ignore"):
        diagonal = (gamma * np.einsum("nk,nk->n", points, points) + coef0) ** degree if degree else np.ones(n)
    return Dual(terms, points, diagonal, np.zeros(n), np.zeros(n), np.zeros(n), problem.signs.copy())


def _terms(kernel: Kernel) -> tuple[float, float, int]:
    """gamma, coef0 and degree as the compiled loops take them. To them, degree 0 means the Gaussian kernel."""
    match kernel.kind:
        case "linear":
            return 1.0, 0.0, 1
        case "poly":
            return kernel.gamma, kernel.coef0, kernel.degree
        case "rbf":
            return kernel.gamma, kernel.coef0, 0
        case "sigmoid" | "custom":
            raise InputError(f"the solver smo has no {kernel.kind} kernel")
        case _:
            assert_never(kernel.kind)


def _solve(problem: Problem, dual: Dual, cost: float, tolerance: float, workers: Workers) -> Solution:
    n, n_inputs = problem.points.shape
    limits = cost * problem.weights
    if not (dual.diagonal.max() < 1e100 and limits.min() > 1e-100 and limits.max() < 1e100):
        raise NotConverged("the kernel's values, or the cost times the weights, are too extreme for float64")
    _warm_start(dual, problem.signs, limits)
    is_linear = problem.kernel.is_linear
    if not (is_linear and n_inputs <= min(MAX_RANK, n)):
        _converge(problem, dual, cost, tolerance, workers)
        solution = _polished(problem, dual, cost, tolerance, workers)
    elif n <= linear.DIRECT_ROWS // 2 and optimise(dual, tolerance, Effort(workers, 20 * n)):
        solution = _polished(problem, dual, cost, tolerance, workers)
    else:
        solution = linear.solve_linear(problem, cost, workers)
    if not solution.relative_gap <= GAP_PER_TOLERANCE * tolerance:
        raise NotConverged(f"rounding stopped the solver at a relative duality gap of {solution.relative_gap:.1g}")
    if is_linear and solution.weights is None:
        return replace(solution, weights=solution.coefficients @ problem.points)
    return solution


def _converge(problem: Problem, dual: Dual, cost: float, tolerance: float, workers: Workers) -> None:
    """SMO; then a fresh start from the interior; then more SMO for as long as each round halves the duality gap."""
    n = len(problem.signs)
    steps = 100_000 + 50 * n + n * n // 10_000
    if optimise(dual, tolerance, Effort(workers, steps)):
        return
    _restart_from_interior(dual, problem.signs, cost * problem.weights, tolerance, workers)
    _require_precision(dual, tolerance)
    last_share = 1.0
    while not optimise(dual, tolerance, Effort(workers, 1_000_000 + 4 * steps)):
        solution = _certified(problem, dual, cost)
        share = solution.duality_gap / (solution.duality_gap + abs(solution.objective))
        if not EPSILON < share < last_share / 2:
            raise NotConverged("the solver did not converge, because the problem is too ill-conditioned")
        last_share = share


def _polished(problem: Problem, dual: Dual, cost: float, tolerance: float, workers: Workers) -> Solution:
    if _require_precision(dual, tolerance) > 1e-6 * tolerance:  # the running residuals may have drifted
        _refresh(dual, problem.signs, workers)
        if not optimise(dual, tolerance, Effort(workers, 200_000 + 50 * len(problem.signs))):
            raise NotConverged("rounding keeps the solver from converging")
    return _certified(problem, dual, cost)


def _certified(problem: Problem, dual: Dual, cost: float) -> Solution:
    return certified(problem, cost, dual.coefficients.copy(), problem.signs - dual.residuals, dual.intercept())


def _warm_start(dual: Dual, signs: Floats, limits: Floats) -> None:
    """Move the bounds out to the new limits. The last solution moves with them if that is the better start."""
    earlier, coefficients = dual.upper - dual.lower, dual.coefficients
    dual.lower, dual.upper = np.minimum(signs * limits, 0), np.maximum(signs * limits, 0)
    if earlier[0] > 0:
        ratio, sums = limits[0] / earlier[0], signs - dual.residuals
        if (ratio + 1) * dot(coefficients, sums) / 2 < dot(signs, coefficients):
            dual.coefficients = coefficients / earlier * limits
            dual.residuals = signs - ratio * sums


def _require_precision(dual: Dual, tolerance: float) -> float:
    """The rounding error to expect in a score, which must be within the tolerance."""
    rounding = EPSILON * math.sqrt(dot(dual.coefficients**2, dual.diagonal) * float(dual.diagonal.max()))
    if not rounding <= tolerance:
        raise NotConverged(f"the scores would be sums of terms so large that float64 rounds them by {rounding:.1g}")
    return rounding


def _refresh(dual: Dual, signs: Floats, workers: Workers) -> None:
    support = np.flatnonzero(dual.coefficients)
    dual.residuals = signs.copy()
    subtract_expansion(dual, dual.points[support], dual.coefficients[support], workers)


def _restart_from_interior(dual: Dual, signs: Floats, limits: Floats, tolerance: float, workers: Workers) -> None:
    factor = _low_rank_factor(dual, 0.1 * tolerance / limits.max(), workers)
    if factor is not None:
        point = interior_point(factor, signs, limits, workers)
        dual.coefficients = signs * balanced(point.rounded, signs, limits)
        _refresh(dual, signs, workers)


def _low_rank_factor(dual: Dual, precision: float, workers: Workers) -> Floats | None:
    """G with K ≈ GGᵀ, by Cholesky's method with pivoting. None if the rank is too high to be of use."""
    n = len(dual.points)
    factor = np.empty((min(n, MAX_RANK, MAX_FACTOR_ENTRIES // n), n))
    remainder = dual.diagonal.copy()
    noise = 16 * EPSILON * dual.diagonal
    for rank in range(len(factor) + 1):
        pivot = int((remainder - noise).argmax())
        if remainder[pivot] <= precision + noise[pivot]:
            return factor[:rank].T
        if rank < len(factor):
            column = replace(dual, residuals=-factor[:rank, pivot] @ factor[:rank])
            subtract_expansion(column, dual.points[pivot : pivot + 1], np.array([-1.0]), workers)
            factor[rank] = column.residuals / np.sqrt(remainder[pivot])
            remainder -= factor[rank] ** 2
            remainder[pivot] = 0.0
    return None
