"""One fit with fixed settings: a problem for each pair of classes, and the Model that their solutions make."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from plainsvm.dataset import Dataset
from plainsvm.model import Expansion, Feature, Floats, Ints, Kernel, Model
from plainsvm.parallel import Workers, serial_blas
from plainsvm.progress import advance
from plainsvm.trainer.rows import TrainingRows, training_rows
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers.problem import NotConverged, Problem, Solution


@dataclass(frozen=True, eq=False)
class _PairFit:
    """What the Model needs of a Solution, which is as long as the pair's rows."""

    support: Ints
    coefficients: Floats
    weights: Floats | None
    intercept: float
    record: dict[str, Any]


def fit(data: Dataset, settings: Settings, features: tuple[Feature, ...] | None = None) -> Model:
    """The plain model, without tuning, probabilities or run checks. `features` gives a scaling to keep.

    Classes that have no rows, or no weight, are left out.
    """
    (outcome,) = fit_costs(data, settings, [settings.cost], features=features)
    if isinstance(outcome, NotConverged):
        raise outcome
    return outcome


def fit_costs(
    data: Dataset,
    settings: Settings,
    costs: Sequence[float],
    threads: int | None = None,
    features: tuple[Feature, ...] | None = None,
) -> list[Model | NotConverged]:
    """A model for each of the rising costs, or the reason why there is none. They share kernel rows and warm starts."""
    assert list(costs) == sorted(costs)
    rows = training_rows(data, settings, features)
    kernel = settings.kernel_for(len(rows.features))
    if settings.objective == "logistic":
        parts = [_logistic_parts(rows, kernel, cost, settings.seed) for cost in costs]
    else:
        parts = [
            _hinge_parts(rows, kernel, fits, settings) for fits in _fit_pairs(rows, kernel, settings, costs, threads)
        ]
    columns = {"label_column": data.truth.column, "run_column": data.runs.column if data.runs else None}
    return [
        part
        if isinstance(part, NotConverged)
        else Model(features=rows.features, classes=rows.classes, **columns, **part)
        for part in parts
    ]


def _fit_pairs(
    rows: TrainingRows, kernel: Kernel, settings: Settings, costs: Sequence[float], threads: int | None
) -> list[list[_PairFit] | NotConverged]:
    """For each cost, the fits of all pairs."""
    if settings.uses_cvxpy:
        from plainsvm.trainer.solvers.convex import solve
    else:
        from plainsvm.trainer.solvers.fast import solve
    pairs, sizes = list(combinations(range(len(rows.classes)), 2)), np.diff(rows.starts)
    failures: dict[int, NotConverged] = {}
    finished = count(1)

    def fit_pair(pair: tuple[int, int]) -> list[_PairFit]:
        members = np.concatenate([np.arange(rows.starts[k], rows.starts[k + 1]) for k in pair])
        signs = np.repeat([1.0, -1.0], sizes[list(pair)])
        problem = Problem(kernel, rows.points.take(members, axis=0), signs, rows.weights[members])
        fits: list[_PairFit] = []
        try:
            for solution in solve(problem, costs[: min(failures.copy(), default=len(costs))], settings, workers):
                fits.append(_pair_fit(solution, members, problem.weights, settings.tolerance))
        except NotConverged as error:  # the larger costs are harder still
            first, second = (rows.classes[k] for k in pair)
            failures[len(fits)] = NotConverged(f"no model for {first!r} against {second!r}: {error}")
        advance("Training pairs of classes", next(finished), len(pairs))
        return fits

    largest_first = sorted(pairs, key=lambda pair: -sizes[pair[0]] * sizes[pair[1]])
    with serial_blas(), Workers(1 if settings.uses_cvxpy else threads) as workers:
        fits = dict(zip(largest_first, workers.map(fit_pair, largest_first), strict=True))
    solved = min(failures, default=len(costs))
    return [[fits[pair][c] for pair in pairs] if c < solved else failures[solved] for c in range(len(costs))]


def _pair_fit(solution: Solution, members: Ints, weights: Floats, tolerance: float) -> _PairFit:
    support = np.flatnonzero(solution.coefficients)
    margins, weights = solution.margins[support], weights[support] / weights.sum()
    record = {
        "objective": solution.objective,
        "duality_gap": solution.duality_gap,
        "relative_gap": solution.relative_gap,
        "cost": solution.cost,
        "margin": solution.margin,
        "on_margin": int(np.count_nonzero(np.abs(margins - 1) <= tolerance)),
        "violators": int(np.count_nonzero(margins < 1 - tolerance)),
        "share_inside": float(weights[margins < 1 - tolerance].sum()),
        "share_wrong": float(weights[margins <= 0].sum()),
    }
    return _PairFit(members[support], solution.coefficients[support], solution.weights, solution.intercept, record)


def _hinge_parts(
    rows: TrainingRows, kernel: Kernel, fits: list[_PairFit] | NotConverged, settings: Settings
) -> dict[str, Any] | NotConverged:
    if isinstance(fits, NotConverged):
        return fits
    if kernel.kind == "linear":
        centres = np.array([fit.weights for fit in fits])
        used, values, counts = np.arange(len(fits)), np.ones(len(fits)), [1] * len(fits)
    else:
        support, used = np.unique(np.concatenate([fit.support for fit in fits]), return_inverse=True)
        centres, values = rows.points[support], np.concatenate([fit.coefficients for fit in fits])
        counts = [len(fit.support) for fit in fits]
    coefficients = csc_array((values, used, np.cumsum([0, *counts])), shape=(len(centres), len(fits)))
    record = {
        "name": "cvxpy" if settings.uses_cvxpy else "smo",
        "converged": True,
        "duality_gap": sum(fit.record["duality_gap"] for fit in fits),
        "relative_gap": max(fit.record["relative_gap"] for fit in fits),
        "pairs": {key: [fit.record[key] for fit in fits] for key in fits[0].record},
    }
    return {
        "rule": "votes",
        "intercepts": [fit.intercept for fit in fits],
        "expansions": (Expansion(kernel=kernel, centres=centres, coefficients=coefficients, inputs=rows.inputs),),
        "provenance": {"solver": record},
    }


def _logistic_parts(rows: TrainingRows, kernel: Kernel, cost: float, seed: int) -> dict[str, Any] | NotConverged:
    from plainsvm.trainer.logistic import fit_logistic

    codes = np.repeat(np.arange(len(rows.classes)), np.diff(rows.starts))
    fitted = fit_logistic(rows.points, codes, len(rows.classes), kernel, cost, rows.weights, seed)
    return {
        "rule": fitted.rule,
        "intercepts": fitted.intercepts,
        "expansions": (fitted.expansion.replace(inputs=rows.inputs),),
        "probabilities": fitted.probabilities,
        "provenance": {"solver": {"name": "logistic"}},
    }
