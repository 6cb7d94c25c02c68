"""The cells of the shortcut: a grid over the range of the training data, in the numbers that the code takes."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Ints

_ROUNDINGS = 4
"""In floating point, a cell's edge is known to within so many epsilons of the largest input: one rounding is that of
the code's subtraction, and the others are those of finding the edge."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Along input j, x lies in cell floor((x - ends[0, j]) / 2^exponents[j]). The last input counts fastest."""

    ends: NDArray[Any]
    """The least and the greatest encoded inputs that it covers: (2, inputs)."""
    exponents: Ints

    @classmethod
    def finest(cls, ends: NDArray[Any], most_cells: int) -> Self:
        """The cells are halved while they fit, each time along the input that has the fewest."""
        grid = cls(ends, np.frexp(ends[1].astype(np.float64) - ends[0])[1].astype(np.int64))
        while True:
            divisible = (j for j in np.argsort(grid.shape, kind="stable") if grid._is_divisible[j])
            halved = (replace(grid, exponents=grid.exponents - (np.arange(ends.shape[1]) == j)) for j in divisible)
            if not (finer := next((each for each in halved if each.n_cells <= most_cells), None)):
                return grid
            grid = finer

    @property
    def is_whole(self) -> bool:
        return bool(self.ends.dtype.kind != "f")

    @property
    def widths(self) -> Floats:
        return np.asarray(np.ldexp(1.0, self.exponents))

    @property
    def shape(self) -> tuple[int, ...]:
        """The subtraction rounds as the code's does."""
        return tuple(int(last) + 1 for last in (self.ends[1] - self.ends[0]) // self.widths)

    @property
    def n_cells(self) -> int:
        return prod(self.shape)

    @property
    def blur(self) -> Floats:
        return np.asarray(_ROUNDINGS * float(np.finfo(self.ends.dtype).eps) * np.abs(self.ends).max(axis=0), np.float64)

    @property
    def _is_divisible(self) -> NDArray[np.bool_]:
        narrowest = 1 if self.is_whole else np.maximum(self.blur, np.sqrt(np.finfo(self.ends.dtype).tiny))
        return np.asarray((self.widths > narrowest) & (self.ends[1] > self.ends[0]))

    def boxes(self) -> Floats:
        """(cells, 2, inputs): the ends of a box around all encoded inputs for which the code finds that cell."""
        low = self.ends[0] + np.indices(self.shape).reshape(len(self.shape), -1).T * self.widths
        high = low + self.widths
        sides = (low, high - 1) if self.is_whole else (low - self.blur, high + self.blur)
        return np.asarray(np.clip(np.stack(sides, axis=1), *self.ends))
