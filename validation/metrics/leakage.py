"""Runs and rows that the test data shares with the training data, which make test figures look too good."""

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Value

DEVIATIONS_BEYOND_CHANCE = 3


class Leakage(Value):
    shared_runs: list[str] | None
    """None unless both sets name their runs."""
    shared_rows: int
    """Test rows whose measurements all equal those of some training row."""
    beyond_chance: bool
    """Coarse measurements repeat by coincidence. These are more than the repeats within each set would explain."""

    @property
    def found(self) -> bool:
        return bool(self.shared_runs) or self.beyond_chance


def run_names(data: Dataset) -> list[str]:
    return [str(data.runs.values[code]) for code in np.unique(data.runs.codes)] if data.runs else []


def row_identities(x: Floats) -> Ints:
    """A number for each row, the same for rows of equal values."""
    rows = np.ascontiguousarray(x + 0.0)  # adding 0 turns -0 into 0
    return np.unique(rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel(), return_inverse=True)[1]


def find_leakage(training: Dataset, test: Dataset) -> Leakage:
    identities = row_identities(np.concatenate([training.x, test.x]))
    copies = np.bincount(identities)
    in_test = np.bincount(identities[len(training) :], minlength=len(copies))
    shared = int(in_test[in_test < copies].sum())
    # Had each row joined the test set by chance, with probability f, then X ~ Binomial(m, f) of the m copies of a
    # value would be there, and they would count as shared unless X = m.
    m, f = copies[copies > 1].astype(np.float64), len(test) / len(identities)
    means = m * f - m * f**m
    variances = m * f * (1 - f) + (m * f) ** 2 - m**2 * f**m - means**2
    most_by_chance = means.sum() + DEVIATIONS_BEYOND_CHANCE * np.sqrt(variances.sum()) + 0.5
    trained_on = set(run_names(training))
    return Leakage(
        shared_runs=[name for name in run_names(test) if name in trained_on] if training.runs and test.runs else None,
        shared_rows=shared,
        beyond_chance=shared > most_by_chance,
    )
