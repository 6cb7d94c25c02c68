"""Merging expansions that have the same kernel, so that a centre which they share is evaluated once."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, vstack

from plainsvm.model import Expansion

Pairs = Sequence[tuple[int, int]]


def merge_expansions(expansions: Sequence[Expansion], pairs: Pairs = ()) -> tuple[Expansion, ...]:
    """The same scores from one expansion for each kernel and inputs, without the centres that are unused.

    With the `pairs` that the scores stand for, the centres are grouped by class, which makes scoring quicker.
    """
    alike: dict[object, list[Expansion]] = {}
    for expansion in expansions:
        if expansion.coefficients.nnz:
            alike.setdefault((expansion.kernel, expansion.inputs), []).append(expansion)
    return tuple(_merged(group, pairs) for group in alike.values()) or (expansions[0],)


def _merged(expansions: Sequence[Expansion], pairs: Pairs) -> Expansion:
    centres = np.vstack([expansion.centres for expansion in expansions])
    entries = coo_array(vstack([expansion.coefficients for expansion in expansions]))
    used = np.flatnonzero(np.bincount(entries.row))
    as_bytes = centres[used].view(f"V{centres[0].nbytes}").ravel()
    _, firsts, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    if pairs:  # a coefficient's sign tells its centre's class
        owners = np.zeros(len(centres), dtype=np.int64)
        owners[entries.row] = np.array(pairs)[entries.col, (entries.data < 0).astype(np.int64)]
        order = np.argsort(owners[used[firsts]], kind="stable")
        firsts, places = firsts[order], np.argsort(order)[places]
    place_of = np.zeros(len(centres), dtype=np.int64)
    place_of[used] = places
    merged = coo_array((entries.data, (place_of[entries.row], entries.col)), shape=(len(firsts), entries.shape[1]))
    return expansions[0].replace(centres=centres[used[firsts]], coefficients=merged)
