"""One fit with fixed settings: a problem for each pair of classes, and the Model that their solutions make."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, count
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from plainsvm.dataset import Dataset
from plainsvm.model import Expansion, Floats, Ints, Kernel, Model, Transform
from plainsvm.parallel import Workers, serial_blas
from plainsvm.progress import advance
from plainsvm.provenance import PairFigures, Provenance, Solver
from plainsvm.trainer.fit.advice import pair_figures
from plainsvm.trainer.fit.rows import TrainingRows, training_rows
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers.problem import Infeasible, NotConverged, Problem, Solution, dot


@dataclass(frozen=True, eq=False)
class _PairFit:
    """What the Model needs of a Solution, which is as long as the pair's rows."""

    support: Ints
    coefficients: Floats
    weights: Floats | None
    intercept: float
    figures: PairFigures


def fit(data: Dataset, settings: Settings, transform: Transform | None = None) -> Model:
    """The plain model, without tuning, probabilities or run checks. A `transform` is kept as it is.

    Classes that have no rows, or no weight, are left out.
    """
    (outcome,) = fit_costs(data, settings, [settings.cost], transform=transform)
    if isinstance(outcome, NotConverged):
        raise outcome
    return outcome


def fit_costs(
    data: Dataset,
    settings: Settings,
    costs: Sequence[float],
    threads: int | None = None,
    transform: Transform | None = None,
) -> list[Model | NotConverged]:
    """A model for each of the rising costs, or the reason why there is none. They share kernel rows and warm starts."""
    assert list(costs) == sorted(costs)
    rows = training_rows(data, settings, transform)
    kernel = settings.kernel_for(rows.transform.n_features)
    if settings.objective == "logistic":
        parts = [_logistic_parts(rows, kernel, cost, settings.seed) for cost in costs]
    else:
        parts = [
            _hinge_parts(rows, kernel, fits, settings) for fits in _fit_pairs(rows, kernel, settings, costs, threads)
        ]
    columns: dict[str, Any] = {"label_column": data.truth.column, "run_column": data.runs.column if data.runs else None}
    columns["fcs_values"] = data.fcs_values
    return [
        part
        if isinstance(part, NotConverged)
        else Model(inputs=rows.inputs, transform=rows.transform, classes=rows.classes, **columns, **part)
        for part in parts
    ]


Solve = Callable[[Problem, Sequence[float], Workers], Iterator[Solution]]
"""Gives a solution for each of the rising costs."""


def solver_for(kernel: Kernel, points: Floats, largest_limit: float, settings: Settings) -> Solve:
    """For problems on some of these points. numba and cvxpy are slow to load, so only one of them is imported."""
    if kernel.is_linear:
        return partial(_solve_linear, settings)
    return _kernel_solver(kernel, points, largest_limit, settings)


def _kernel_solver(kernel: Kernel, points: Floats, largest_limit: float, settings: Settings) -> Solve:
    if settings.uses_cvxpy:
        from plainsvm.trainer.solvers import convex

        return lambda problem, costs, workers: convex.solve(problem, costs, settings)
    from plainsvm.trainer.solvers import fast

    gram = fast.gram_for(kernel, points, largest_limit, settings.tolerance)
    return lambda problem, costs, workers: fast.solve(problem, gram, costs, settings.tolerance, workers)


def _solve_linear(settings: Settings, problem: Problem, costs: Sequence[float], workers: Workers) -> Iterator[Solution]:
    origin = problem.points.mean(axis=0)  # the intercept absorbs a shift, which would otherwise cancel in every sum
    moved = Problem(problem.kernel, problem.points - origin, problem.signs, problem.weights)
    for solution in _kernel_solver(moved.kernel, moved.points, 0.0, settings)(moved, costs, workers):
        assert solution.weights is not None
        yield replace(solution, intercept=solution.intercept - dot(solution.weights, origin))


def pair_problem(rows: TrainingRows, kernel: Kernel, pair: tuple[int, int]) -> tuple[Ints, Problem]:
    """The problem of two classes, of which the first is +1, and the places of its rows."""
    first, second = (np.arange(rows.starts[k], rows.starts[k + 1]) for k in pair)
    members = np.concatenate([first, second])
    signs = np.ones(len(members))
    signs[len(first) :] = -1.0
    return members, Problem(kernel, rows.points, signs, rows.weights[members], members)


def _remedy(settings: Settings) -> str:
    if settings.scale == "none":
        return "scale the features (standard or minmax), or lower the cost"
    if settings.hard_margin or settings.budget:
        return "the classes can hardly be separated, so allow more slack with a larger budget or with a cost"
    degree = " or the degree" if settings.kernel_takes("degree") else ""
    return f"lower the cost{degree}" + (", or use the solver smo" if settings.solver == "cvxpy" else "")


def _fit_pairs(
    rows: TrainingRows, kernel: Kernel, settings: Settings, costs: Sequence[float], threads: int | None
) -> list[list[_PairFit] | NotConverged]:
    """For each cost, the fits of all pairs."""
    pairs, sizes = list(combinations(range(len(rows.classes)), 2)), np.diff(rows.starts)
    failures: dict[int, NotConverged] = {}
    finished, solve = count(1), solver_for(kernel, rows.points, max(costs) * float(rows.weights.max()), settings)

    def fit_pair(pair: tuple[int, int]) -> list[_PairFit]:
        members, problem = pair_problem(rows, kernel, pair)
        fits: list[_PairFit] = []
        try:
            for solution in solve(problem, costs[: min(failures.copy(), default=len(costs))], workers):
                fits.append(_pair_fit(solution, members, problem.weights))
        except (NotConverged, Infeasible) as error:
            first, second = (rows.classes[k] for k in pair)
            message = f"no model for {first!r} against {second!r}: {error}"
            if isinstance(error, Infeasible):
                raise Infeasible(message) from None
            failures[len(fits)] = NotConverged(f"{message}; {_remedy(settings)}")  # larger costs are harder still
        advance("Training pairs of classes", next(finished), len(pairs))
        return fits

    largest_first = sorted(pairs, key=lambda pair: -sizes[pair[0]] * sizes[pair[1]])
    with serial_blas(), Workers(1 if settings.uses_cvxpy else threads) as workers:
        fits = dict(zip(largest_first, workers.map(fit_pair, largest_first), strict=True))
    solved = min(failures, default=len(costs))
    return [[fits[pair][c] for pair in pairs] if c < solved else failures[solved] for c in range(len(costs))]


def _pair_fit(solution: Solution, members: Ints, weights: Floats) -> _PairFit:
    support, figures = solution.support, pair_figures(solution, weights)
    return _PairFit(members[support], solution.coefficients[support], solution.weights, solution.intercept, figures)


def _hinge_parts(
    rows: TrainingRows, kernel: Kernel, fits: list[_PairFit] | NotConverged, settings: Settings
) -> dict[str, Any] | NotConverged:
    if isinstance(fits, NotConverged):
        return fits
    if kernel.is_linear:
        centres = np.array([fit.weights for fit in fits])
        used, values, counts = np.arange(len(fits)), np.ones(len(fits)), [1] * len(fits)
    else:
        support, used = np.unique(np.concatenate([fit.support for fit in fits]), return_inverse=True)
        centres, values = rows.points[support], np.concatenate([fit.coefficients for fit in fits])
        counts = [len(fit.support) for fit in fits]
        if len(support) == 0:  # a budget so large that every score is constant
            centres = np.zeros((1, rows.points.shape[1]))
    coefficients = csc_array((values, used, np.cumsum([0, *counts])), shape=(len(centres), len(fits)))
    solver = Solver.of_pairs("cvxpy" if settings.uses_cvxpy else "smo", PairFigures.joined([f.figures for f in fits]))
    return {
        "intercepts": [fit.intercept for fit in fits],
        "expansions": (Expansion(kernel=kernel, centres=centres, coefficients=coefficients, inputs=rows.products),),
        "provenance": Provenance(solver=solver).stored(),
    }


def _logistic_parts(rows: TrainingRows, kernel: Kernel, cost: float, seed: int) -> dict[str, Any] | NotConverged:
    from plainsvm.trainer.fit.logistic import fit_logistic

    codes = np.repeat(np.arange(len(rows.classes)), np.diff(rows.starts))
    with serial_blas():
        fitted = fit_logistic(rows.points, codes, len(rows.classes), kernel, cost, rows.weights, seed)
    return {
        "head": fitted.head,
        "intercepts": fitted.intercepts,
        "expansions": (fitted.expansion.replace(inputs=rows.products),),
        "provenance": Provenance(solver=Solver(name="logistic")).stored(),
    }
