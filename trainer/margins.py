"""The dual value and slack of every training row, for each pair of classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Ints, Label
from plainsvm.parallel import Workers, serial_blas
from plainsvm.trainer.decision.priors_and_costs import with_implied_weights
from plainsvm.trainer.fit.pairs import PairSolver
from plainsvm.trainer.fit.rows import training_rows
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers.problem import Solution


@dataclass(frozen=True, eq=False)
class PairMargins:
    classes: tuple[Label, Label]
    """The first is +1."""
    rows: Ints
    """The pair's rows in the data. The solution's arrays follow them, and its indexes point into them."""
    solution: Solution


def require_margins(settings: Settings) -> None:
    if settings.objective != "hinge":
        raise InputError("only the hinge loss has margins and dual values; logistic regression has none")
    if settings.window:
        raise InputError("margins are of the rows as given, so they cannot be had with windows")
    if settings.runs.align or settings.runs.bad_runs:
        raise InputError("margins are of the rows as given, so they cannot be had with alignment or with bad runs")


def pair_margins(data: Dataset, settings: Settings) -> Iterator[PairMargins]:
    """The plain fit of `train` again, before specialists and bias. Equal rows share their dual value by weight."""
    require_margins(settings)
    settings = with_implied_weights(data, settings)
    rows = training_rows(data, settings)
    kernel = settings.kernel_for(rows.transform.n_features)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    totals = np.bincount(rows.places + 1, weights)[1:]
    solver = PairSolver(rows, kernel, settings, [settings.cost])
    for group in solver.groups():
        with serial_blas(), Workers() as workers:
            solved = [(problem, list(found)) for problem, found in solver.solve(group, 1, workers)]
        for (first, second), (problem, (solution,)) in zip(group, solved, strict=True):
            own = np.flatnonzero(np.isin(rows.places, problem.rows))
            places = np.searchsorted(problem.rows, rows.places[own])
            coefficients = solution.coefficients[places] * (weights[own] / totals[rows.places[own]])
            of_rows = replace(solution, coefficients=coefficients, margins=solution.margins[places])
            yield PairMargins((rows.classes[first], rows.classes[second]), own, of_rows)
