"""Which cases a verification runs, and which of them a slow runner gets."""

from dataclasses import dataclass

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints
from plainsvm.prediction.runs import split_runs
from plainsvm.validation.harness.cases import Cases, Run
from plainsvm.validation.harness.module import Encoded
from plainsvm.validation.mutation.instrumented_build import TRUE
from plainsvm.validation.synthetic.inputs import ORDINARY
from plainsvm.validation.synthetic.search import Pool

BOUNDARY_OPERATIONS = 8e5
BOUNDARY_PAIRS = (8, 128)
PYTHON_OPERATIONS = 2.5e6
PYTHON_ROWS = (16, 5_000)
PYTHON_SYNTHETIC_OPERATIONS = 3e7
"""Only a large model has more synthetic cases than this pays for."""
DEMANDING = 8
BOARD_BYTES = 8_192


@dataclass(frozen=True, eq=False)
class Plan:
    cases: Cases
    """Its rows, and likewise its runs, are the synthetic ones and then the user's."""
    x: Floats
    """The measurements that those rows stand for."""
    synthetic: Ints
    """The synthetic cases, the most telling first."""
    given: Ints
    """The user's cases, shuffled."""
    data: Dataset
    searched_runs: tuple[Run, ...]
    """Every synthetic run that was tried, whether or not it is among the cases."""

    def within(self, predictions: float, share_for_synthetic: float = 1.0) -> Ints:
        """The basics, and as many cases as so many predictions pay for."""
        costs = self.cases.predictions
        synthetic = _affordable(
            self.synthetic[1:], costs, predictions * (share_for_synthetic if len(self.given) else 1)
        )
        return np.sort(
            np.concatenate([[0], synthetic, _affordable(self.given, costs, predictions - costs[synthetic].sum())])
        )

    def for_python(self) -> Ints:
        module, (usual, most) = self.cases.module, PYTHON_ROWS
        least = module.least_count(usual, 2, 4 * PYTHON_OPERATIONS)
        predictions = np.clip(PYTHON_OPERATIONS / module.operations, least, most)
        most_synthetic = max(PYTHON_SYNTHETIC_OPERATIONS / module.operations, usual // 2)
        synthetic = _affordable(self.synthetic[1:], self.cases.predictions, most_synthetic)
        return np.sort(np.concatenate([[0], synthetic, _affordable(self.given, self.cases.predictions, predictions)]))

    def for_board(self) -> Ints:
        return np.sort(_affordable(self.synthetic, 4 * self.cases.request_lengths, BOARD_BYTES))

    def rows_among(self, chosen: Ints) -> Encoded:
        return self.cases.rows[chosen[(chosen >= 1) & (chosen <= len(self.cases.rows))] - 1]

    def given_rows(self, chosen: Ints) -> int:
        """How many of the user's rows are among these cases."""
        return int(((chosen > self.n_synthetic_rows) & (chosen <= len(self.x))).sum())

    @property
    def given_runs(self) -> Ints:
        return np.sort(self.given[self.given >= self.cases.first_run])

    @property
    def n_synthetic_rows(self) -> int:
        return len(self.x) - len(self.data)

    @property
    def ordinary(self) -> Encoded:
        return self.cases.rows[:ORDINARY]


def _affordable(order: Ints, costs: Ints, budget: float) -> Ints:
    order = order[costs[order] <= budget]
    first = np.cumsum(costs[order]) <= budget
    left = budget - costs[order[first]].sum()
    return np.concatenate([order[first], _affordable(order[~first], costs, left)]) if not first.all() else order


def choose_synthetic(pool: Pool, n_starting: int, witnesses: Ints) -> Ints:
    """Cases of the pool, the most telling first. Those with the most true conditions tend to take the longest."""
    cases, rng = pool.trace.cases, np.random.default_rng(4)
    true_conditions = pool.trace.counts[1 : cases.first_run, :, TRUE].sum(axis=1, dtype=np.int64)
    demanding = np.argsort(-true_conditions, kind="stable")[:DEMANDING] + 1
    pairs = int(np.clip(BOUNDARY_OPERATIONS / cases.module.operations, *BOUNDARY_PAIRS))
    rest = rng.permutation(
        np.concatenate(
            [np.arange(n_starting), np.arange(cases.first_run, len(cases))[:1], pool.boundaries[:pairs].ravel()]
        )
    )
    order = np.concatenate([[0], demanding[:2], witnesses, demanding, rest])
    return np.asarray(order[np.sort(np.unique(order, return_index=True)[1])])


def make_plan(searched: Cases, order: Ints, data: Dataset) -> Plan:
    module, chosen = searched.module, np.sort(order)
    program, synthetic = module.program, searched.take(chosen)
    rows = program.encode(data.x)
    by_runs = len(data) and program.has_runs and (program.model.alarm or program.model.alignment)
    runs = [Run.of(module, rows[group]) for group in split_runs(data.runs, len(data)).values()] if by_runs else []
    cases = Cases(module, np.concatenate([synthetic.rows, rows]), (*synthetic.runs, *runs), basics=True)
    places = np.searchsorted(chosen, order)
    places[places >= synthetic.first_run] += len(data)
    given = np.random.default_rng(5).permutation(np.setdiff1d(np.arange(len(cases)), places))
    return Plan(cases, np.concatenate([program.decode(synthetic.rows), data.x]), places, given, data, searched.runs)
