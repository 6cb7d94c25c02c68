"""The support vector machine in cvxpy, written as in the texts.

The rows of P are the points, d = ±1 their classes, and the boundary is w·p = g. `weights` multiply each row's slack.
A Result is returned only when its duality gap, computed here and not by the solver, is within the tolerance.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cvxpy
import numpy as np
from numpy.typing import ArrayLike

from plainsvm.errors import InputError
from plainsvm.model import Floats, Kernel
from plainsvm.prediction.scores import gram
from plainsvm.trainer.fit.advice import advice_for, figures_of, pair_figures
from plainsvm.trainer.settings import KernelFunction
from plainsvm.trainer.solvers.problem import (
    Infeasible,
    NotConverged,
    Problem,
    Solution,
    balanced,
    certified,
    certified_linear,
    dot,
)

cp: Any = cvxpy  # its annotations do not describe its expressions

LINEAR = Kernel(kind="linear")
TOLERANCE = 1e-3
MAX_KERNEL_ROWS = 6000


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Solution):
    problem: Problem

    def scores(self, points: ArrayLike) -> Floats:
        """f(v) = Σ dᵢuᵢ k(pᵢ, v) − g, which is positive for the class +1."""
        rows, support = np.asarray(points, dtype=np.float64), self.support
        if self.weights is not None:
            return rows @ self.weights + self.intercept
        if len(support) == 0:
            return np.full(len(rows), self.intercept)
        kernels = gram(self.problem.kernel, rows, self.problem.points[support])
        return kernels @ self.coefficients[support] + self.intercept

    @property
    def advice(self) -> str | None:
        """What the slacks suggest about the cost, if anything."""
        return advice_for(pair_figures([figures_of(self, self.problem.weights)]))


def primal(points: ArrayLike, signs: ArrayLike, cost: float, weights: ArrayLike | None = None) -> Result:
    """The soft margin: the widest margin, less `cost` for each unit of slack."""
    problem = _problem(points, signs, weights, LINEAR, cost)
    P, d = problem.points, problem.signs
    w, g, slack = cp.Variable(P.shape[1]), cp.Variable(), cp.Variable(len(P), nonneg=True)
    margins = cp.multiply(d, P @ w - g) + slack >= 1

    _minimise(cp.sum_squares(w) / 2 + cost * problem.weights @ slack, [margins])
    return _from_primal(problem, cost, w.value, g.value, margins.dual_value)


def hard_margin(points: ArrayLike, signs: ArrayLike, kernel: Kernel | KernelFunction = LINEAR) -> Result:
    """The widest margin with no row inside it. Raises Infeasible when the classes overlap."""
    problem = _problem(points, signs, None, kernel)
    P, d = problem.points, problem.signs
    if problem.kernel.is_linear:
        w, g = cp.Variable(P.shape[1]), cp.Variable()
        margins = cp.multiply(d, P @ w - g) >= 1
        if _minimise(cp.sum_squares(w) / 2, [margins], may_be_infeasible=True):
            return _from_primal(problem, None, w.value, g.value, margins.dual_value)
    else:
        K, u = _kernel_matrix(problem), cp.Variable(len(P), nonneg=True)
        balance = d @ u == 0
        with suppress(NotConverged):  # a Gaussian separates any distinct rows, but perhaps beyond float64
            if _minimise(_dual_objective(K, d, u), [balance], may_be_infeasible=True):
                return _from_dual(problem, None, K, u.value, balance.dual_value)
    raise Infeasible(
        "the hard margin is infeasible, because no boundary of this kernel separates the classes measurably; "
        "allow slack with a cost or a budget, or choose a more flexible kernel"
    )


def dual(
    points: ArrayLike,
    signs: ArrayLike,
    cost: float,
    kernel: Kernel | KernelFunction = LINEAR,
    weights: ArrayLike | None = None,
) -> Result:
    """The dual of the soft margin, in which the points appear only through the kernel."""
    problem = _problem(points, signs, weights, kernel, cost)
    K, d = _kernel_matrix(problem), problem.signs
    u = cp.Variable(len(d), nonneg=True)
    balance = d @ u == 0

    _minimise(_dual_objective(K, d, u), [balance, u <= cost * problem.weights])
    return _from_dual(problem, cost, K, u.value, balance.dual_value)


def budget(
    points: ArrayLike,
    signs: ArrayLike,
    total_slack: float,
    kernel: Kernel | KernelFunction = LINEAR,
    weights: ArrayLike | None = None,
) -> Result:
    """The widest margin whose slacks sum to at most `total_slack`. The budget's multiplier is the Result's cost."""
    problem = _problem(points, signs, weights, kernel, total_slack)
    P, d = problem.points, problem.signs
    if total_slack >= problem.weights.sum() - abs(dot(problem.weights, d)):
        return _without_boundary(problem)
    if problem.kernel.is_linear:
        w, g, slack = cp.Variable(P.shape[1]), cp.Variable(), cp.Variable(len(P), nonneg=True)
        margins = cp.multiply(d, P @ w - g) + slack >= 1
        spending = problem.weights @ slack <= total_slack
        if _minimise(cp.sum_squares(w) / 2, [margins, spending], may_be_infeasible=True):
            return _from_primal(problem, float(spending.dual_value), w.value, g.value, margins.dual_value)
        _minimise(problem.weights @ slack, [margins])
        remedy = f"these rows need a budget above {dot(problem.weights, slack.value):.6g}"
    else:
        K, u, cost = _kernel_matrix(problem), cp.Variable(len(P), nonneg=True), cp.Variable(nonneg=True)
        balance = d @ u == 0
        objective = _dual_objective(K, d, u) + total_slack * cost
        with suppress(NotConverged):
            if _minimise(objective, [balance, u <= cost * problem.weights], may_be_infeasible=True):
                return _from_dual(problem, float(cost.value), K, u.value, balance.dual_value)
        remedy = "raise the budget, or choose a more flexible kernel"
    raise Infeasible(
        f"a budget of {total_slack:g} is infeasible, because no measurable margin needs so little; {remedy}"
    )


def _dual_objective(K: Floats, d: Floats, u: Any) -> Any:
    """½ uᵀDKDu − Σu. Rounding gives K tiny negative eigenvalues, which cvxpy's own check would refuse."""
    return cp.quad_form(u, cp.psd_wrap(d[:, None] * K * d)) / 2 - cp.sum(u)


def _minimise(objective: Any, constraints: list[Any], may_be_infeasible: bool = False) -> bool:
    """False if the problem has no solution."""
    options = {"tol_gap_abs": 1e-13, "tol_gap_rel": 1e-12, "tol_feas": 1e-12, "max_iter": 100, "max_threads": 1}
    options["static_regularization_constant"] = 1e-12  # the default stalls where a limit is far above its dual value
    # At its default, Clarabel takes a large solution for none: from a cost of 1e7, or with a thin margin.
    options |= dict.fromkeys(("tol_infeas_abs", "tol_infeas_rel"), 1e-12 if may_be_infeasible else 0.0)
    program = cp.Problem(cp.Minimize(objective), constraints)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the duality gap decides
            program.solve(solver=cp.CLARABEL, accept_unknown=True, **options)
    except cp.SolverError as error:
        raise NotConverged("cvxpy's solver failed on these numbers") from error
    solved = program.status in cp.settings.SOLUTION_PRESENT
    if not (solved or may_be_infeasible):
        raise NotConverged("cvxpy's solver failed on these numbers")
    return solved


def _problem(
    points: ArrayLike, signs: ArrayLike, weights: ArrayLike | None, kernel: Kernel | KernelFunction, amount: float = 1.0
) -> Problem:
    P, d = np.asarray(points, dtype=np.float64), np.asarray(signs, dtype=np.float64)
    row_weights = np.ones(d.shape) if weights is None else np.asarray(weights, dtype=np.float64)
    if P.ndim != 2 or not d.shape == row_weights.shape == P.shape[:1] or not np.isfinite(P).all():
        raise InputError("expected a matrix of finite points, and one sign and one weight for each of its rows")
    if set(d.tolist()) != {-1.0, 1.0}:
        raise InputError("the signs must be +1 and -1, and both must occur")
    if not (0 < amount < np.inf and np.isfinite(row_weights).all() and row_weights.min() > 0):
        raise InputError("a cost, a budget and a weight must be finite and above 0")
    return Problem(kernel if isinstance(kernel, Kernel) else Kernel(kind="custom", function=kernel), P, d, row_weights)


def require_kernel_size(n_rows: int) -> None:
    if n_rows > MAX_KERNEL_ROWS:
        raise InputError(
            f"cvxpy takes a kernel on at most {MAX_KERNEL_ROWS:,} rows of two classes, and these have {n_rows:,}; "
            "use the solver smo with a cost, or fewer rows"
        )


def _kernel_matrix(problem: Problem) -> Floats:
    n = len(problem.points)
    require_kernel_size(n)
    K = gram(problem.kernel, problem.points, problem.points)
    if not np.isfinite(K).all():
        raise NotConverged("the kernel's values are not all finite")
    noise = 1e-9 * max(np.abs(K).max(), 1e-300)
    if np.abs(K - K.T).max() > noise or np.linalg.eigvalsh(K)[0] < -noise * n:
        raise InputError("the kernel is not symmetric and positive semidefinite on these rows, so it has no margin")
    return (K + K.T) / 2


def _from_primal(problem: Problem, cost: float | None, w: Any, g: Any, u: Any) -> Result:
    margins = problem.signs * (problem.points @ w - g)
    return _sparsest(problem, cost, u, margins, lambda a: certified_linear(problem, cost, a, np.asarray(w), -float(g)))


def _from_dual(problem: Problem, cost: float | None, K: Floats, u: Any, intercept: Any) -> Result:
    """The multiplier of d·u = 0 is the intercept, −g."""
    margins = problem.signs * (K @ (problem.signs * u) + intercept)
    result = _sparsest(problem, cost, u, margins, lambda a: certified(problem, cost, a, K @ a, float(intercept)))
    return replace(result, weights=result.coefficients @ problem.points) if problem.kernel.is_linear else result


def _sparsest(
    problem: Problem, cost: float | None, u: Floats, margins: Floats, certify: Callable[[Floats], Solution]
) -> Result:
    """An interior point has no zeros. A row stays where its u exceeds the multiplier of u ≥ 0, which is margin − 1.

    The two have different units, so the comparison is made more lenient until it leaves the duality gap small.
    """
    limits = problem.weights * (np.inf if cost is None else cost)
    u = np.clip(u, 0, limits)
    candidates = []
    for leniency in (1.0, 1e3, 1e6, 1e12, 1e24):
        kept = np.where(u * leniency > u.max() * (margins - 1), u, 0.0)
        candidates.append(certify(problem.signs * balanced(kept, problem.signs, limits)))
    least_gap = min(candidate.relative_gap for candidate in candidates)
    if not least_gap <= TOLERANCE:
        raise NotConverged("cvxpy's solver stopped far from the optimum")
    enough = min(max(10 * least_gap, 1e-8), TOLERANCE)
    return Result(**vars(next(c for c in candidates if c.relative_gap <= enough)), problem=problem)


def _without_boundary(problem: Problem) -> Result:
    """The budget pays for calling every row the heavier class, so w = 0."""
    intercept = 1.0 if dot(problem.weights, problem.signs) >= 0 else -1.0
    w = np.zeros(problem.points.shape[1]) if problem.kernel.is_linear else None
    zeros = np.zeros(len(problem.signs))
    return Result(zeros, intercept, problem.signs * intercept, 0.0, 0.0, 0.0, 0.0, w, problem=problem)
