"""Measures of how well some rows suit an imported model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from plainsvm.model import Floats, Ints, Model
from plainsvm.prediction.rows import decide
from plainsvm.prediction.scores import scores_of, squared_distances
from plainsvm.trainer.importers.affine import Extent
from plainsvm.trainer.importers.machines import Machine

MOST_ROWS = 1000
MOST_MATCHED_FEATURES = 2000


def sample(rows: NDArray[Any]) -> NDArray[Any]:
    return rows if len(rows) <= MOST_ROWS else np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)


def radius(points: Floats) -> float:
    """The root of the mean squared distance from their mean."""
    return float(np.sqrt(points.var(axis=0).sum()))


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    machine: Machine
    x: Floats
    truth: Ints | None
    """Each row's class, or -1 for a label that the model lacks."""

    def of(self, x: Floats) -> Self:
        """For another reading of the same rows."""
        return replace(self, x=x)

    @cached_property
    def _scores(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.nan_to_num(scores_of(self.model, self.x), nan=1e100, posinf=1e100, neginf=-1e100)

    @cached_property
    def _classes(self) -> Ints:
        with np.errstate(all="ignore"):
            return decide(self.model, self._scores)[0]

    @property
    def score_size(self) -> float:
        return float(np.median(np.abs(self._scores)))

    @property
    def score_spread(self) -> float:
        return float(self._scores.std(axis=0).max())

    @property
    def one_class_wins(self) -> bool:
        return bool(np.bincount(self._classes).max() >= 0.9 * len(self.x))

    @property
    def n_labelled(self) -> int:
        return 0 if self.truth is None else int(np.sum(self.truth >= 0))

    @property
    def error(self) -> float | None:
        return None if self.truth is None else float(np.mean((self._classes != self.truth)[self.truth >= 0]))

    @property
    def error_of_guessing(self) -> float:
        """Of always giving the commonest class."""
        assert self.truth is not None
        return float(1 - np.bincount(self.truth[self.truth >= 0]).max() / self.n_labelled)

    @property
    def extent(self) -> Extent | None:
        """What the source's scaler states of the training data."""
        extent = self.machine.affine.extent
        return None if extent is None or extent.is_guess else extent

    @cached_property
    def from_scaler(self) -> Floats:
        """For each feature, how unlike the training data the rows are."""
        if self.extent is None:
            return np.zeros(self.x.shape[1])
        return _unlikeness(self.extent, *_own_ends(self.extent.of_moments, self.x))

    @cached_property
    def points(self) -> Floats:
        """The rows as the kernel sees them."""
        return self.machine.as_seen(self.x)

    @cached_property
    def vectors(self) -> Floats:
        assert self.machine.support_vectors is not None
        return sample(self.machine.support_vectors)

    @property
    def vector_radius(self) -> float:
        return radius(self.vectors)

    @cached_property
    def _distances(self) -> Floats:
        return np.sqrt(squared_distances(self.points, self.vectors))

    @property
    def to_vectors(self) -> float:
        """From a typical row to the nearest support vector."""
        return float(np.median(self._distances.min(axis=1)))

    @property
    def from_vectors(self) -> float:
        """From a support vector to the nearest row, on average."""
        return float(self._distances.min(axis=0).mean())


def _own_ends(of_moments: Any, x: Floats) -> tuple[Floats, Floats]:
    """The ends that a scaler of the same kind would find in these rows."""
    mean, reach = x.mean(axis=0), 4 * x.std(axis=0)
    return np.where(of_moments, mean - reach, x.min(axis=0)), np.where(of_moments, mean + reach, x.max(axis=0))


def _unlikeness(extent: Extent, low: Floats, high: Floats) -> Floats:
    """About the shift in deviations plus the logarithm of the ratio of spreads; 0 where the extent is unknown."""
    floor = 1e-9 * (np.abs(extent.high) + np.abs(high)) + 1e-300  # for constant columns
    theirs, ours = extent.high - extent.low + floor, high - low + floor
    shift = np.abs(low + high - extent.low - extent.high) * 4 / np.maximum(theirs, ours)
    return np.asarray(np.nan_to_num(np.log1p(shift) + np.minimum(np.abs(np.log(ours / theirs)), 5)))


def matching_order(extent: Extent, x: Floats) -> list[int]:
    """The order of the columns in which they are most like the extent's features."""
    n = x.shape[1]
    if n > MOST_MATCHED_FEATURES:
        return list(range(n))
    ends = [_own_ends(of_moments, x) for of_moments in (True, False)]
    low, high = (np.where(extent.of_moments, a[:, None], b[:, None]) for a, b in zip(*ends, strict=True))
    costs = _unlikeness(extent, low, high).T - 1e-6 * np.eye(n)  # of equals, a column stays where it is
    return list(linear_sum_assignment(costs)[1].tolist())
