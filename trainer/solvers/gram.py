"""Points made ready for `kernels.kernel_block`, and the parts of their Gram matrix that the solver asks for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self, assert_never

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Kernel
from plainsvm.parallel import Workers
from plainsvm.trainer.solvers import kernels
from plainsvm.trainer.solvers.lanes import LANES, aligned_empty
from plainsvm.trainer.solvers.problem import EPSILON

EXP_OPERATIONS = 16
"""An exponential takes as long as the multiplications and additions for so many inputs."""
LEAST_TASK_OPERATIONS, MOST_TASK_OPERATIONS = 1 << 21, 1 << 27
"""Less is not worth waking a thread for, and more would keep an interrupt waiting."""
CACHED_ENTRIES = 1 << 15
"""Points are handled in groups of so many numbers, which stay in the processor's cache."""
SAMPLE_ROWS = 31
_NO_AMOUNTS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Gram:
    """The matrix of the kernels of every two points, of which no more is computed than is asked for."""

    kernel: kernels.KernelTerms
    points: Floats
    """As `kernel_block` takes them."""
    diagonal: Floats

    @classmethod
    def of(cls, kernel: Kernel, points: Floats, precision: float) -> Self:
        """For speed, a Gaussian kernel may err by `precision` on top of its usual rounding."""
        match kernel.kind:
            case "linear":
                return cls._polynomial(points, 1.0, 0.0, 1)
            case "poly":
                return cls._polynomial(points, kernel.gamma, kernel.coef0, kernel.degree)
            case "rbf":
                return cls._gaussian(points, kernel.gamma, precision)
            case "sigmoid" | "custom":
                raise InputError(f"the solver smo has no {kernel.kind} kernel")
            case _:
                assert_never(kernel.kind)

    @classmethod
    def _polynomial(cls, points: Floats, gamma: float, coef0: float, degree: int) -> Self:
        with np.errstate(over="ignore"):
            diagonal = (gamma * np.einsum("nk,nk->n", points, points) + coef0) ** degree
        return cls((kernels.POLYNOMIAL, gamma, coef0, degree), _with_zeros(points), diagonal)

    @classmethod
    def _gaussian(cls, points: Floats, gamma: float, precision: float) -> Self:
        """The origin moves to the median, which changes no distance. A sparse input is then mostly 0, and skipped."""
        sample = np.sort(points[:: 1 + len(points) // SAMPLE_ROWS], axis=0)
        moved = np.empty((len(points), points.shape[1] + 1))
        inputs = np.subtract(points, sample[len(sample) // 2], out=moved[:, :-1])
        moved[:, -1] = 0.0
        with np.errstate(over="ignore"):
            moved *= math.sqrt(2 * gamma / math.log(2))
            squares = np.einsum("nk,nk->n", inputs, inputs)
        if not 2 * EPSILON * squares.max() <= precision:
            return cls((kernels.GAUSSIAN_OF_DIFFERENCES, gamma, 0.0, 0), _with_zeros(points), np.ones(len(points)))
        moved[:, -1] = -0.5 * squares
        return cls((kernels.GAUSSIAN_OF_PRODUCTS, gamma, 0.0, 0), moved, np.ones(len(points)))

    @cached_property
    def operations(self) -> int:
        """About what one entry takes: an operation for each input at which one of two centres is not 0."""
        sample = self.points[:: 1 + len(self.points) // SAMPLE_ROWS] != 0
        return int(np.count_nonzero(sample | sample[::-1])) // len(sample) + EXP_OPERATIONS

    def tiles(self, rows: Ints) -> Floats:
        """Of these points, in their order. Copies of the last fill the last tile."""
        rows, width = padded(rows, LANES).reshape(-1, LANES), self.points.shape[1]
        tiles, step = aligned_empty(len(rows), width, LANES), 1 + CACHED_ENTRIES // (LANES * width)
        for start in range(0, len(rows), step):
            tiles[start : start + step] = self.points.take(rows[start : start + step], axis=0).transpose(0, 2, 1)
        return tiles

    def room_for_lists(self, n_centres: int) -> Ints:
        return np.empty((n_centres // 2, self.points.shape[1]), dtype=np.int64)

    def fill(self, block: Floats, centres: Ints, tiles: Floats, first_tile: int, end_tile: int) -> None:
        """Row c of the block gets the kernels of centres[c], in the columns of these tiles. Centres come in twos."""
        lists = self.room_for_lists(len(centres))
        kernels.kernel_block(self.kernel, self.points, centres, lists, tiles, first_tile, end_tile, block, _NO_AMOUNTS)

    def sums(self, tiles: Floats, centres: Ints, amounts: Floats, workers: Workers) -> Floats:
        """K(the points of the tiles, centres) @ amounts"""
        sums, size = np.zeros(len(tiles) * LANES), 2 * max(CACHED_ENTRIES // self.points.shape[1], LANES)
        centres, amounts = padded(centres, 2), np.append(amounts, np.zeros(len(amounts) % 2))

        def add(group: slice, start: int, end: int) -> None:
            block, some = aligned_empty(3, (end - start) * LANES), centres[group]
            block[2], lists = sums[start * LANES : end * LANES], self.room_for_lists(len(some))
            kernels.kernel_block(
                self.kernel, self.points, some, lists, tiles[start:], 0, end - start, block, amounts[group]
            )
            sums[start * LANES : end * LANES] = block[2]

        for first in range(0, len(centres), size):
            group = slice(first, first + size)
            self.share(partial(add, group), len(centres[group]), range(len(tiles)), workers)
        return sums

    def share(self, work: Callable[[int, int], None], n_centres: int, tiles: range, workers: Workers) -> None:
        """Calls `work` with the start and end of stretches of the tiles, on as many threads as they are worth."""
        operations = n_centres * len(tiles) * LANES * self.operations
        n_tasks = max(min(operations // LEAST_TASK_OPERATIONS, workers.threads), 1)
        n_tasks *= 1 + operations // (n_tasks * MOST_TASK_OPERATIONS)
        step = -(-len(tiles) // n_tasks)
        workers.map(lambda start: work(start, min(start + step, tiles.stop)), tiles[::step])


def padded(rows: Ints, multiple: int) -> Ints:
    """With the last repeated up to a multiple."""
    missing = -len(rows) % multiple
    return np.concatenate([rows, rows[-1:].repeat(missing)]) if missing else rows


def _with_zeros(points: Floats) -> Floats:
    return np.ascontiguousarray(np.column_stack([points, np.zeros(len(points))]))
