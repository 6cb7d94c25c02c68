"""Decomposition on several levels: optimise the share of the rows that matters most, update the rest, repeat.

Only the smallest level keeps kernel rows, so memory grows with the rows and not with their square.
"""

import math
import sys
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Ints
from plainsvm.parallel import Workers
from plainsvm.progress import advance
from plainsvm.trainer.solvers import smo
from plainsvm.trainer.solvers.gram import LEAST_TASK_OPERATIONS, MOST_TASK_OPERATIONS, Gram, padded
from plainsvm.trainer.solvers.lanes import LANES, aligned_empty

FIRST_CACHE_ENTRIES = 3_900_000
"""Below 32 MB malloc reuses its memory. Fresh pages would cost a small fit as much as its arithmetic."""
LEAST_PART_ROWS = 512
TRIAL_STEPS = 1000
"""Most small problems end within so many steps, which take no longer than choosing a part."""
FEW_INPUTS = 12
WIDE_OPERATIONS = 100
"""A kernel that takes fewer is quicker to compute than to fetch from another core, or to store in a fresh page."""
PART_SHARE = 8
"""A part has one in so many of the rows."""
ENTRIES_PER_STEP = 8192
"""So many kernels take as long as a step."""
STEP_OVERHEAD = 128
"""A step takes as long as if it had so many more rows."""
SLOW_ROWS = 20_000
"""From so many rows on, the progress is shown."""
CALL_ENTRIES = 1 << 28
"""The most work in one compiled call, so that an interrupt is heard."""


@dataclass
class Effort:
    """Work is counted and not timed, so that a fit ends alike on a busy machine and on an idle one."""

    workers: Workers
    steps_left: int
    """SMO steps on all rows of a part. Other work counts as the number of them that would take as long."""


class ActiveSet:
    """The arrays of `smo.smo`. They keep the kernel rows from one call to the next."""

    def __init__(self, gram: Gram, rows: Ints) -> None:
        rows = padded(rows, LANES)
        n, stride = len(rows), len(rows) | LANES  # at a power of two, kernel rows would compete for cache lines
        self.gram, self.tiles, self.size = gram, gram.tiles(rows), 0
        self.state = aligned_empty(len(smo.STATE_ROWS), n)
        self.state[smo.DIAGONAL], self.state[smo.LOWER : smo.RESIDUAL + 1, -LANES:] = gram.diagonal[rows], 0.0
        self.order = np.empty((len(smo.ORDER_ROWS), n), dtype=np.int64)
        self.order[smo.POINT_AT], self.order[smo.ROW_AT : smo.PLACE_OF + 1] = rows, np.arange(n)
        self.lists = gram.room_for_lists(LANES + n // smo.GROWTH)
        self.is_wide = gram.operations >= WIDE_OPERATIONS
        self.cache = aligned_empty(n if self.is_wide else min(n, FIRST_CACHE_ENTRIES // stride & -LANES), stride)

    def step(self, tolerance: float, max_steps: int, workers: Workers) -> tuple[bool, int]:
        """Takes some steps. Returns whether that reached the tolerance, and their number."""
        n, gram = self.state.shape[1], self.gram
        if self.size == len(self.cache) < n:
            smaller, self.cache = self.cache, aligned_empty(n, self.cache.shape[1])
            self.cache[: self.size] = smaller
        most_operations = 2 * LEAST_TASK_OPERATIONS if self.is_wide and workers.has_idle else MOST_TASK_OPERATIONS
        arrays = gram.points, self.tiles, self.state, self.order, self.lists, self.cache
        converged, steps, start, self.size = smo.smo(
            gram.kernel, *arrays, self.size, tolerance, max_steps, most_operations // gram.operations
        )
        if start < self.size:
            fill = partial(gram.fill, self.cache[start:], self.order[smo.POINT_AT, start : self.size], self.tiles)
            gram.share(fill, self.size - start, range(start // LANES, len(self.tiles)), workers)
        return converged, steps


@dataclass(eq=False)
class Dual:
    """The dual over some rows of a Gram matrix, while all others stay fixed."""

    gram: Gram
    rows: Ints
    lower: Floats
    upper: Floats
    coefficients: Floats
    residuals: Floats = field(repr=False)

    def take(self, some: Ints) -> Self:
        vectors = (self.lower, self.upper, self.coefficients, self.residuals)
        return type(self)(self.gram, self.rows[some], *(vector[some] for vector in vectors))

    @cached_property
    def active_set(self) -> ActiveSet:
        return ActiveSet(self.gram, self.rows)

    @cached_property
    def diagonal(self) -> Floats:
        return self.gram.diagonal[self.rows]

    @cached_property
    def _tiles(self) -> Floats:
        return self.gram.tiles(self.rows)

    def sums(self, some: Ints, amounts: Floats, workers: Workers) -> Floats:
        """K[:, some] @ amounts"""
        return self.gram.sums(self._tiles, self.rows[some], amounts, workers)[: len(self.rows)]

    def extremes(self) -> tuple[Floats, Floats]:
        """The residuals of the coefficients that can rise, and of those that can fall."""
        return (
            np.where(self.coefficients < self.upper, self.residuals, -np.inf),
            np.where(self.coefficients > self.lower, self.residuals, np.inf),
        )

    @property
    def free(self) -> NDArray[np.bool_]:
        return (self.lower < self.coefficients) & (self.coefficients < self.upper)

    def intercept(self) -> float:
        free = self.residuals[self.free]
        if len(free):
            return float(free.sum()) / len(free)
        rising, falling = self.extremes()
        return float(rising.max() + falling.min()) / 2


def optimise(dual: Dual, tolerance: float, effort: Effort, is_part: bool = False) -> bool:
    """Whether the tolerance was reached before the steps ran out."""
    if len(dual.rows) <= smo.MAX_ROWS:
        if _smo(dual, tolerance, effort, TRIAL_STEPS):
            return True
        if not _gains_from_parts(dual):
            return _smo(dual, tolerance, effort)
    is_slow = False
    while True:
        rising, falling = dual.extremes()
        violation = float(rising.max() - falling.min())
        if violation <= tolerance or effort.steps_left <= 0:
            return violation <= tolerance
        if not is_part and len(dual.rows) > SLOW_ROWS:
            done = math.log(min(violation, 1)) / math.log(tolerance)
            advance(f"Solving a pair of classes with {len(dual.rows):,} rows", round(100 * done), 100)
        rows, n_violators = _working_set(dual, rising, falling)
        part = dual.take(rows)
        # While rows that matter are still outside the part, solving it exactly would be wasted. That is risked only
        # near the end, and only if no part has been slow to solve.
        is_last = violation < 1 and n_violators < len(rows) / 2 and not is_slow
        steps_before = effort.steps_left
        optimise(part, max(0.9 * tolerance, 0 if is_last else min(0.2 * violation, 0.5)), effort, is_part=True)
        is_slow |= steps_before - effort.steps_left > len(rows)
        changes = part.coefficients - dual.coefficients[rows]
        changed = np.flatnonzero(changes != 0)
        dual.residuals -= dual.sums(rows[changed], changes[changed], effort.workers)
        dual.coefficients[rows] = part.coefficients
        effort.steps_left -= len(dual.rows) * (len(changed) + 32) // ENTRIES_PER_STEP


def _gains_from_parts(dual: Dual) -> bool:
    """A part has quicker steps, but must hold the free rows and computes its kernel rows anew."""
    n, n_inputs = len(dual.rows), dual.gram.points.shape[1] - 1
    return n > 2 * LEAST_PART_ROWS and n_inputs <= FEW_INPUTS and int(dual.free.sum()) <= LEAST_PART_ROWS // 4


def _working_set(dual: Dual, rising: Floats, falling: Floats) -> tuple[Ints, int]:
    """The free rows, then those that most violate the conditions of optimality or come nearest to doing so."""
    n, top, bottom = len(rising), rising.argmax(), falling.argmin()
    free = np.flatnonzero(rising == falling)
    size = min(max(n // PART_SHARE, 2 * len(free), LEAST_PART_ROWS), n // 2)
    if dual.coefficients.any():
        middle = dual.residuals[free].mean() if len(free) else (rising[top] + falling[bottom]) / 2
        urgency = np.maximum(rising - middle, middle - falling)
    else:  # nothing is known yet, so take as many rows of one class as of the other
        positive = dual.upper > 0
        urgency = 1 / np.where(positive, positive.cumsum(), (~positive).cumsum())
    if len(free) <= size * 0.75:
        urgency[free] = np.inf
    urgency[[top, bottom]] = np.inf
    threshold = np.partition(urgency, n - size)[n - size]
    chosen = urgency > threshold
    chosen[np.flatnonzero(urgency == threshold)[: size - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen), int(np.count_nonzero(urgency > 0))


def _smo(dual: Dual, tolerance: float, effort: Effort, most_steps: int = sys.maxsize) -> bool:
    n, active, converged = len(dual.rows), dual.active_set, False
    places = active.order[smo.PLACE_OF, :n]
    for k, vector in enumerate((dual.lower, dual.upper, dual.coefficients, dual.residuals), smo.LOWER):
        active.state[k][places if active.size else slice(n)] = vector
    while effort.steps_left > 0 and most_steps > 0 and not converged:
        effort.workers.check()
        allowed = min(most_steps, effort.steps_left + TRIAL_STEPS, CALL_ENTRIES // n)
        converged, steps = active.step(tolerance, allowed, effort.workers)
        most_steps -= steps
        effort.steps_left -= 1 + steps * (active.size + STEP_OVERHEAD) // (n + STEP_OVERHEAD)
    dual.coefficients, dual.residuals = active.state[smo.COEFFICIENT][places], active.state[smo.RESIDUAL][places]
    return converged
