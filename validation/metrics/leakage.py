"""Rows and runs that the test data shares with the training data or repeats, which make its figures look too good."""

from collections.abc import Iterator

import numpy as np

from plainsvm.copies import find_coincidences, row_identities
from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Model, Value
from plainsvm.prediction.rows import in_range
from plainsvm.prediction.runs import aligned

STORED_PRECISION = 1e-5
"""Other tools store a support vector in float32, or with six digits."""
NEGLIGIBLE_COPIES = 1.02
"""So few copies of a row, on average, would widen an interval by less than 1%."""


class Leakage(Value):
    shared_runs: list[str] | None
    """None unless both sets name their runs."""
    shared_rows: int
    """Test rows whose measurements all equal those of some training row."""
    beyond_chance: bool
    """Coarse measurements repeat by coincidence. These are more than the repeats within each set would explain."""
    copies: bool = False
    """They are more than measurements this fine would give by coincidence, however often rows repeat within a set."""

    @property
    def found(self) -> bool:
        return bool(self.shared_runs) or self.beyond_chance or self.copies


def run_names(data: Dataset) -> list[str]:
    return [str(data.runs.values[code]) for code in np.unique(data.runs.codes)] if data.runs else []


def find_leakage(training: Dataset, test: Dataset) -> Leakage:
    shared, trained_on = find_coincidences(np.asarray(training.x), test.x), set(run_names(training))
    return Leakage(
        shared_runs=[name for name in run_names(test) if name in trained_on] if training.runs and test.runs else None,
        shared_rows=shared.rows,
        beyond_chance=shared.beyond_repeats,
        copies=shared.are_copies,
    )


def count_copies(data: Dataset) -> Ints:
    """How often each row stands in the data, with its label. All 1 where coarse measurements explain the repeats.

    Windows are left to their recordings.
    """
    once, rng = np.ones(len(data), dtype=np.int64), np.random.default_rng(0)
    if data.spans:
        return once
    with np.errstate(invalid="ignore", over="ignore"):  # a sum is far quicker to sort than a whole row
        sums = (data.x * rng.random(data.x.shape[1])).sum(axis=1)
    if np.square(np.unique(sums, return_counts=True, equal_nan=False)[1]).sum() < NEGLIGIBLE_COPIES * len(data):
        return once
    complete = np.flatnonzero(np.isfinite(sums))
    if len(complete) < 2 or not find_coincidences(*np.array_split(data.x[rng.permutation(complete)], 2)).are_copies:
        return once
    identities = row_identities(np.column_stack([data.x, data.truth.codes]))
    return np.where(np.isfinite(sums), np.bincount(identities)[identities], 1)


def rows_in_model(model: Model, data: Dataset) -> int:
    """How many of the rows are support vectors, which shows that the model was trained on them. 0 if chance explains
    them. Weights and learned centres betray no row."""
    x = aligned(model, data).x[in_range(model, data.x)]
    found = (find_coincidences(_snapped(centres, rows), rows) for centres, rows in _spaces(model, x) if len(rows))
    return max((shared.rows for shared in found if shared.are_copies), default=0)


def _spaces(model: Model, x: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Each set of stored points, with the rows in the same coordinates."""
    z = model.transform.scaled(x)
    u = model.transform.projected(z)
    for expansion in model.expansions:
        if all(len(factors) == 1 for factors in expansion.factors()):
            yield expansion.centres, u[:, [factors[0] for factors in expansion.factors()]]
    if model.novelty:
        yield model.novelty.centres, z


def _snapped(centres: Floats, rows: Floats) -> Floats:
    """The centres, with what is a row or a row's value but for rounding replaced by that."""
    from scipy.spatial import KDTree

    # Distances in asinh are relative. They are taken from the middle, lest a large offset make all values alike.
    low, middle, high = np.percentile(rows, [25, 50, 75], axis=0)
    spread = np.where(high > low, high - low, np.where(np.ptp(rows, axis=0), np.ptp(rows, axis=0), 1))
    points, places = (np.arcsinh((part - middle) / spread) for part in (centres, rows))
    snapped = centres.copy()
    # Single values first, so that a centre which coarse rows just miss counts as such.
    for j in range(rows.shape[1]):
        order = np.argsort(places[:, j])
        nearest = order.take(np.searchsorted(places[order, j], points[:, j] - STORED_PRECISION), mode="clip")
        close = np.abs(places[nearest, j] - points[:, j]) <= STORED_PRECISION
        snapped[close, j] = rows[nearest[close], j]
        points[~close, j] = np.nan
    candidates = np.flatnonzero(~np.isnan(points).any(axis=1))
    if len(candidates):
        distances, nearest = KDTree(places).query(points[candidates], p=np.inf, distance_upper_bound=STORED_PRECISION)
        found = np.isfinite(distances)
        snapped[candidates[found]] = rows[nearest[found]]
    return snapped
