"""Splits for cross-validation: whole runs where there are runs, otherwise rows, in the proportions of the classes."""

from dataclasses import dataclass

import numpy as np

from plainsvm.copies import find_coincidences, row_identities
from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Ints
from plainsvm.provenance import Split
from plainsvm.windows import pieces


@dataclass(frozen=True, eq=False)
class Fold:
    """Row indexes, in rising order."""

    training: Ints
    held_out: Ints


def default_split(data: Dataset) -> Split:
    """A run can be held out only if other runs have its classes, and it takes two such classes to judge a boundary."""
    if data.runs is None:
        return "rows"
    n_runs = len(data.runs.values)
    runs_of_class = np.bincount(np.unique(data.truth.codes * n_runs + data.runs.codes) // n_runs)
    return "runs" if np.count_nonzero(runs_of_class > 1) > 1 else "rows"


def make_folds(data: Dataset, n_folds: int = 5, seed: int = 0, split: Split | None = None) -> list[Fold]:
    """At most `n_folds` folds, each of which trains on every class. No row is held out twice.

    A class that lies wholly in one fold, such as a class of one row or of one run, is never held out.
    No fold trains on a copy of a row that it holds out: identical rows are dealt together or, where runs hold copies
    of each other's rows, are left out of the training.
    Windows are dealt in whole recordings, or long stretches of them, and none that is trained on overlaps one that is
    held out.
    """
    codes, n_classes = data.truth.codes, len(data.truth.values)
    rng = np.random.default_rng(seed)
    by_run = (split or default_split(data)) == "runs"
    counted = np.ones(len(data), dtype=bool) if data.weights is None else data.weights > 0
    identities = pieces(data, n_folds, n_folds) if data.spans and not by_run else row_identities(data.x)
    fold_of = _deal_runs(data, n_folds, rng) if by_run else _deal_rows(2 * codes + counted, identities, n_folds, rng)
    present = np.zeros((n_classes, n_folds), dtype=bool)
    present[codes[counted], fold_of[counted]] = True
    kept_in = (present.sum(axis=1) < 2)[codes]
    fold_of[kept_in if by_run else np.isin(identities, identities[kept_in])] = -1
    folds = [Fold(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in np.unique(fold_of) if k >= 0]
    if by_run and identities.max() + 1 < len(data):
        folds = [_without_copies(fold, data, identities) for fold in folds]
    if spans := data.spans:
        folds = [Fold(fold.training[~spans.overlapping(fold.training, fold.held_out)], fold.held_out) for fold in folds]
    if spans or (by_run and identities.max() + 1 < len(data)):
        folds = [fold for fold in folds if np.isin(codes[counted], codes[fold.training[counted[fold.training]]]).all()]
    if not folds:
        remedy = "in two runs; split by rows instead (--split rows)" if by_run else "in two rows that differ"
        remedy = (
            "in windows that do not overlap; record more, or shorten the window" if spans and not by_run else remedy
        )
        raise InputError(f"cross-validation needs a class that occurs {remedy}")
    return folds


def _deal_rows(strata: Ints, identities: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Identical rows are dealt as one, the most numerous first."""
    _, first, copies = np.unique(identities, return_index=True, return_counts=True)
    fold_of = np.empty(len(first), dtype=np.int64)
    fold_of[np.lexsort((rng.random(len(first)), -copies, strata[first]))] = np.arange(len(first)) % n_folds
    return fold_of[identities]


def _without_copies(fold: Fold, data: Dataset, identities: Ints) -> Fold:
    """Coarse rows of different runs coincide by chance, and those stay."""
    shared = np.isin(identities[fold.training], identities[fold.held_out])
    if shared.any() and find_coincidences(data.x[fold.training], data.x[fold.held_out]).are_copies:
        return Fold(fold.training[~shared], fold.held_out)
    return fold


def _deal_runs(data: Dataset, n_folds: int, rng: np.random.Generator) -> Ints:
    """Heaviest run first, each to the fold that so far has the least of that run's classes."""
    if data.runs is None:
        raise InputError("a split by runs needs a run column (--run)")
    shares = np.zeros((len(data.runs.values), len(data.truth.values)))
    np.add.at(shares, (data.runs.codes, data.truth.codes), 1)
    shares /= np.maximum(shares.sum(axis=0), 1)
    shuffled = rng.permutation(len(shares))
    loads = np.zeros((n_folds, shares.shape[1]))
    fold_of_run = np.empty(len(shares), dtype=np.int64)
    for run in shuffled[np.argsort(-shares.sum(axis=1)[shuffled], kind="stable")]:
        fold_of_run[run] = np.lexsort((loads.sum(axis=1), loads @ shares[run]))[0]
        loads[fold_of_run[run]] += shares[run]
    return fold_of_run[data.runs.codes]
