"""Identical rows, and telling copies of a row from coarse measurements that coincide by chance."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Ints

DEVIATIONS_BEYOND_CHANCE = 3
TIMES_BEYOND_CHANCE = 3


def row_identities(x: Floats) -> Ints:
    """A number for each row, the same for rows of equal values. The numbers rise in the order of first occurrence."""
    rows = np.ascontiguousarray(x + 0.0)  # adding 0 turns -0 into 0
    whole_rows = rows.view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()
    _, first, identities = np.unique(whole_rows, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[identities]


@dataclass(frozen=True)
class Coincidences:
    """Of some rows with known ones."""

    rows: int
    beyond_repeats: bool
    """They are more than a random division of all the rows into the two sets would give."""
    are_copies: bool
    """They are more than measurements this fine would give by chance, however often the known rows repeat."""


def find_coincidences(known: Floats, rows: Floats) -> Coincidences:
    both = np.concatenate([known, rows])
    identities = row_identities(both)
    copies = np.bincount(identities)
    in_rows = np.bincount(identities[len(known) :], minlength=len(copies))
    is_known, is_row = in_rows < copies, in_rows > 0
    count = int(in_rows[is_known].sum())
    if not count:
        return Coincidences(0, False, False)
    distinct = both[np.unique(identities, return_index=True)[1]]
    ranks = [np.unique(column, return_inverse=True)[1] for column in distinct.T]
    shared = is_known & is_row
    # Coarse rows miss each other by one step of one feature at least as often as they coincide.
    near_misses = _near_misses(ranks, is_known, is_row)
    beyond_near_misses = shared.sum() > near_misses + DEVIATIONS_BEYOND_CHANCE * math.sqrt(near_misses + 1)
    # A feature that is derived from others leaves no near misses, so a second sign is needed: the shared rows have
    # values that no other row has, or they meet known rows far more often than they meet each other.
    distinctive = np.any([np.bincount(rank)[rank[shared]] == 1 for rank in ranks], axis=0).mean() > 0.5
    chance_of_a_pair = ((in_rows * (in_rows - 1.0)).sum() + 2) / len(rows) ** 2
    frequent = count > TIMES_BEYOND_CHANCE * chance_of_a_pair * is_known.sum() * len(rows)
    return Coincidences(
        rows=count,
        beyond_repeats=count > _most_by_random_division(copies, len(rows) / len(both)),
        are_copies=bool(beyond_near_misses and (distinctive or frequent)),
    )


def _most_by_random_division(copies: Ints, f: float) -> float:
    """Had each row joined the second set with probability f, then X ~ Binomial(m, f) of the m copies of a value would
    be there, and they would count as shared unless X = m."""
    m = copies[copies > 1].astype(np.float64)
    means = m * f - m * f**m
    variances = m * f * (1 - f) + (m * f) ** 2 - m**2 * f**m - means**2
    return float(means.sum() + DEVIATIONS_BEYOND_CHANCE * np.sqrt(variances.sum()) + 0.5)


def _near_misses(ranks: list[Ints], is_known: NDArray[np.bool_], is_row: NDArray[np.bool_]) -> int:
    """The distinct rows that become a known one when one feature takes its next higher or lower value."""
    # A row's key is a random linear hash of its ranks, so that a step in feature j adds weights[j] to it.
    weights = np.random.default_rng(0).integers(1, 1 << 62, len(ranks))
    keys = np.sum([rank * weight for rank, weight in zip(ranks, weights, strict=True)], axis=0)
    known, rows = np.sort(keys[is_known]), np.sort(keys[is_row])
    near = np.zeros(len(rows), dtype=bool)
    for step in (*weights, *-weights):
        near |= known.take(np.searchsorted(known, rows + step), mode="clip") == rows + step
    return int(near.sum())
