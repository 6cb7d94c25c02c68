"""The threshold that gives a share of false alarms, from the densities of rows that were held out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints
from plainsvm.progress import advance
from plainsvm.provenance import Split, Threshold
from plainsvm.text import counted
from plainsvm.trainer.tuning.folds import Fold, make_folds

CLEARANCE = 1 - 2.0**-10
"""The threshold lies so far below the row that sets it, so that rounding leaves that row and its copies normal."""


@dataclass(frozen=True, eq=False)
class Folds:
    """Of normal rows."""

    folds: list[Fold]
    weights: Floats
    unit: str
    """What a fold holds out."""

    @classmethod
    def of(cls, data: Dataset, n_folds: int, seed: int, split: Split | None = None) -> "Folds":
        split = split or ("runs" if data.runs and np.ptp(data.runs.codes) else "rows")
        unit = "recordings, or stretches of them" if data.spans and split == "rows" else split
        try:
            folds = make_folds(data, n_folds, seed, split)
        except InputError:
            raise InputError(
                f"the threshold is set on held-out {unit}, and the data has too few that differ; give more normal data"
                + ", or --split rows" * (split == "runs")
            ) from None
        return cls(folds, np.ones(len(data)) if data.weights is None else data.weights, unit)

    def densities(self, of_fold: Callable[[Fold], Floats]) -> "HeldOut":
        """`of_fold` learns from a fold's training rows, and gives the densities of those that it holds out."""
        found = []
        for fold in self.folds:
            found.append(of_fold(fold))
            advance("Setting the threshold", len(found), len(self.folds))
        rows = np.concatenate([fold.held_out for fold in self.folds])
        fold_of = np.repeat(np.arange(len(found)), list(map(len, found)))
        return HeldOut(np.concatenate(found), self.weights[rows], fold_of, self.unit)


@dataclass(frozen=True, eq=False)
class HeldOut:
    densities: Floats
    weights: Floats
    fold_of: Ints
    unit: str

    def threshold(self, share: float) -> float:
        return _threshold(self.densities, self.weights, share)

    def alarms(self, share: float) -> Floats:
        """For each row, 1 if it is an anomaly under the threshold that the other folds alone give."""
        alarms = np.zeros(len(self.densities))
        for own in (self.fold_of == k for k in np.unique(self.fold_of)):
            others = own if own.all() else ~own
            alarms[own] = self.densities[own] < _threshold(self.densities[others], self.weights[others], share)
        return alarms

    def record(self, share: float) -> Threshold:
        alarms = self.alarms(share) * self.weights
        by_fold = np.bincount(self.fold_of, alarms) / np.bincount(self.fold_of, self.weights)
        return Threshold(
            wanted=share,
            rows=len(alarms),
            method=f"{counted(len(by_fold), 'fold')} of {self.unit}",
            false_alarms=float(alarms.sum() / self.weights.sum()),
            worst_fold=float(by_fold.max()),
        )


def _threshold(densities: Floats, weights: Floats, share: float) -> float:
    """A new row falls below the k-th lowest of n with a chance of k / (n + 1). Too few rows give their lowest."""
    order = np.argsort(densities)
    chances = np.cumsum(weights[order]) / (weights.sum() + weights.mean())
    k = max(int(np.searchsorted(chances, share * (1 + 1e-12), "right")), 1)
    return float(densities[order[k - 1]]) * CLEARANCE
