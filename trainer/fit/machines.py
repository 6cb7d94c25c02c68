"""One fit with fixed settings, and the Model that it makes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Kernel, Model, Transform
from plainsvm.parallel import serial_blas
from plainsvm.provenance import Provenance, Solver
from plainsvm.trainer.fit.advice import pair_figures
from plainsvm.trainer.fit.pairs import PairFit, expansion_of, fit_pairs
from plainsvm.trainer.fit.rows import TrainingRows, training_rows
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers.problem import NotConverged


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
        by_cost = fit_pairs(rows, kernel, settings, costs, threads, figures=True)
        parts = [_hinge_parts(rows, kernel, fits, settings) for fits in by_cost]
    columns: dict[str, Any] = {"label_column": data.truth.column, "run_column": data.runs.column if data.runs else None}
    columns |= {"fcs_values": data.fcs_values, "spillover": data.spillover}
    return [
        part
        if isinstance(part, NotConverged)
        else Model(inputs=rows.inputs, transform=rows.transform, classes=rows.classes, **columns, **part)
        for part in parts
    ]


def _hinge_parts(
    rows: TrainingRows, kernel: Kernel, fits: list[PairFit] | NotConverged, settings: Settings
) -> dict[str, Any] | NotConverged:
    if isinstance(fits, NotConverged):
        return fits
    figures = pair_figures([fit.figures for fit in fits if fit.figures])
    solver = Solver.of_pairs("cvxpy" if settings.uses_cvxpy else "smo", figures)
    return {
        "intercepts": [fit.intercept for fit in fits],
        "expansions": (expansion_of(rows, kernel, fits),),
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
