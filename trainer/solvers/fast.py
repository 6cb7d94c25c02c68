"""The default solver: decomposition with SMO, and an interior-point method where SMO would crawl."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from plainsvm.model import Floats, Kernel
from plainsvm.parallel import Workers
from plainsvm.trainer.solvers import linear
from plainsvm.trainer.solvers.decomposition import Dual, Effort, optimise
from plainsvm.trainer.solvers.gram import Gram
from plainsvm.trainer.solvers.interior import interior_point
from plainsvm.trainer.solvers.problem import EPSILON, NotConverged, Problem, Solution, balanced, certified, dot

GAP_PER_TOLERANCE = 10
"""Rows within the tolerance give a relative gap of a few tolerances at most. More means that rounding spoiled it."""
NEGLIGIBLE = 1e-3
"""The share of the tolerance by which the quicker form of the Gaussian kernel may move a score."""
NEGLIGIBLE_DRIFT = 1e-6
"""Where scores are rounded by more than this share of the tolerance, the running residuals are computed afresh."""
LEAST_LIMIT, MOST_LIMIT = 1e-100, 1e100
MAX_RANK = 1200
MAX_FACTOR_ENTRIES = 1 << 24


def gram_for(kernel: Kernel, points: Floats, largest_limit: float, tolerance: float) -> Gram:
    """Precise enough for all problems on these points. A score has a term for each, with an independent error."""
    return Gram.of(kernel, points, NEGLIGIBLE * tolerance / max(largest_limit * math.sqrt(len(points)), 1.0))


def solve(
    problem: Problem, gram: Gram, costs: Sequence[float], tolerance: float, workers: Workers
) -> Iterator[Solution]:
    """A solution for each of the rising costs. Each starts from the last, and kernel rows are kept between them."""
    zeros, signed_weights = np.zeros(len(problem.signs)), problem.signs * problem.weights
    dual = Dual(gram, problem.rows, zeros, zeros, zeros.copy(), problem.signs.copy())
    lightest, heaviest, largest_kernel = problem.weights.min(), problem.weights.max(), dual.diagonal.max()
    for cost in costs:
        if not (largest_kernel < MOST_LIMIT and LEAST_LIMIT < cost * lightest <= cost * heaviest < MOST_LIMIT):
            raise NotConverged("the kernel's values, or the cost times the weights, are too extreme for float64")
        _warm_start(dual, problem.signs, cost * signed_weights)
        yield _solve(problem, dual, cost, tolerance, workers)


def _solve(problem: Problem, dual: Dual, cost: float, tolerance: float, workers: Workers) -> Solution:
    n, is_linear = len(dual.rows), problem.kernel.is_linear
    if not (is_linear and problem.points.shape[1] <= min(MAX_RANK, n)):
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
    if _require_precision(dual, tolerance) > NEGLIGIBLE_DRIFT * tolerance:
        _refresh(dual, problem.signs, workers)
        if not optimise(dual, tolerance, Effort(workers, 200_000 + 50 * len(problem.signs))):
            raise NotConverged("rounding keeps the solver from converging")
    return _certified(problem, dual, cost)


def _certified(problem: Problem, dual: Dual, cost: float) -> Solution:
    return certified(problem, cost, dual.coefficients.copy(), problem.signs - dual.residuals, dual.intercept())


def _warm_start(dual: Dual, signs: Floats, bounds: Floats) -> None:
    """Move each bound that is not 0 out to its new place. The last solution moves too if that is the better start."""
    if earlier := dual.upper[0] + dual.lower[0]:
        ratio, sums = bounds[0] / earlier, signs - dual.residuals
        if (ratio + 1) * dot(dual.coefficients, sums) / 2 < dot(signs, dual.coefficients):
            dual.coefficients = dual.coefficients / (dual.upper + dual.lower) * bounds
            dual.residuals = signs - ratio * sums
    dual.lower, dual.upper = np.minimum(bounds, 0), np.maximum(bounds, 0)


def _require_precision(dual: Dual, tolerance: float) -> float:
    """The rounding error to expect in a score, which must be within the tolerance."""
    rounding = EPSILON * math.sqrt(dot(dual.coefficients**2, dual.diagonal) * float(dual.diagonal.max()))
    if not rounding <= tolerance:
        raise NotConverged(f"the scores would be sums of terms so large that float64 rounds them by {rounding:.1g}")
    return rounding


def _refresh(dual: Dual, signs: Floats, workers: Workers) -> None:
    support = np.flatnonzero(dual.coefficients)
    dual.residuals = signs - dual.sums(support, dual.coefficients[support], workers)


def _restart_from_interior(dual: Dual, signs: Floats, limits: Floats, tolerance: float, workers: Workers) -> None:
    factor = _low_rank_factor(dual, 0.1 * tolerance / limits.max(), workers)
    if factor is not None:
        point = interior_point(factor, signs, limits, workers)
        dual.coefficients = signs * balanced(point.rounded, signs, limits)
        _refresh(dual, signs, workers)


def _low_rank_factor(dual: Dual, precision: float, workers: Workers) -> Floats | None:
    """G with K ≈ GGᵀ, by Cholesky's method with pivoting. None if the rank is too high to be of use."""
    n = len(dual.rows)
    factor = np.empty((min(n, MAX_RANK, MAX_FACTOR_ENTRIES // n), n))
    remainder = dual.diagonal.copy()
    noise = 16 * EPSILON * dual.diagonal
    for rank in range(len(factor) + 1):
        pivot = int((remainder - noise).argmax())
        if remainder[pivot] <= precision + noise[pivot]:
            return factor[:rank].T
        if rank < len(factor):
            column = dual.sums(np.array([pivot]), np.ones(1), workers)
            factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(remainder[pivot])
            remainder -= factor[rank] ** 2
            remainder[pivot] = 0.0
    return None
