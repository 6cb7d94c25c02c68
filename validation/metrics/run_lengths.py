"""Square grids of counts or classes, in the form in which the evidence stores them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Ints


def to_run_lengths(grid: NDArray[Any]) -> list[int]:
    """A square grid as run lengths: value, count, value, count, …"""
    cells = grid.ravel().astype(np.int64)
    starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
    return list(np.column_stack([cells[starts], np.diff(starts, append=len(cells))]).ravel().tolist())


def from_run_lengths(lengths: Sequence[int]) -> Ints:
    """grid[i, j] is the i-th cell upwards and the j-th to the right."""
    cells = np.repeat(np.array(lengths[::2], dtype=np.int64), lengths[1::2])
    return cells.reshape(round(len(cells) ** 0.5), -1)
