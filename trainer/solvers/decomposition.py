"""Decomposition on several levels: optimise the share of the rows that matters most, update the rest, repeat.

Only the smallest level keeps kernel rows, so memory grows with the rows and not with their square.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Ints
from plainsvm.parallel import Workers
from plainsvm.progress import advance
from plainsvm.trainer.solvers import loops
from plainsvm.trainer.solvers.lanes import LANES, aligned_empty

PART_ROWS = 2048
"""A part of so many rows goes to SMO. A whole problem may be twice that, which takes at most 128 MB of kernel rows."""
FIRST_CACHE_ENTRIES = 3_900_000
"""Below 32 MB malloc reuses its memory. Fresh pages would cost a small fit as much as its arithmetic."""
LEAST_PART_ROWS = 512
TRIAL_STEPS = 300
"""Most small problems end within so many steps, which take no longer than choosing a part."""
FEW_INPUTS = 12
SHRINK = 8
SLOW_ROWS = 20_000
TASK_OPERATIONS = 1 << 25
CALL_ENTRIES = 1 << 28
"""The most work in one compiled call, so that an interrupt is heard."""


@dataclass
class Effort:
    """Work is counted and not timed, so that a fit ends alike on a busy machine and on an idle one."""

    workers: Workers
    steps_left: int
    """SMO steps. An update of the residuals counts as the steps that would take as long."""


class KernelRows:
    """The tiles, cache and slots of `loops.smo`."""

    def __init__(self, n_rows: int, n_inputs: int) -> None:
        n_tiles = -(-n_rows // LANES)
        self.tiles = aligned_empty(n_tiles, n_inputs, LANES)
        self.cache = aligned_empty(min(n_rows, FIRST_CACHE_ENTRIES // (n_tiles * LANES)), n_tiles * LANES)
        self.slots = np.full(n_rows + 1, -1, dtype=np.int64)
        self.slots[-1] = 0

    def make_room(self, steps: int) -> int:
        """How many of these steps the cache has room for, at two new rows a step."""
        n_rows, used = len(self.slots) - 1, int(self.slots[-1])
        if len(self.cache) < min(n_rows, used + 256):
            smaller, self.cache = self.cache, aligned_empty(n_rows, self.cache.shape[1])
            self.cache[:used] = smaller[:used]
        return steps if len(self.cache) == n_rows else min(steps, (len(self.cache) - used) // 2)


@dataclass(eq=False)
class Dual:
    """The dual over some rows while all others stay fixed. `coefficients` and `residuals` change in place."""

    kernel: loops.KernelTerms
    points: Floats
    diagonal: Floats
    lower: Floats
    upper: Floats
    coefficients: Floats
    residuals: Floats = field(repr=False)

    def take(self, rows: Ints) -> Self:
        vectors = (self.diagonal, self.lower, self.upper, self.coefficients, self.residuals)
        return type(self)(self.kernel, self.points.take(rows, axis=0), *(vector[rows] for vector in vectors))

    @cached_property
    def kernel_rows(self) -> KernelRows:
        return KernelRows(*self.points.shape)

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


def optimise(dual: Dual, tolerance: float, effort: Effort, direct_rows: int = loops.MAX_ROWS) -> bool:
    """Whether the tolerance was reached before the steps ran out."""
    if len(dual.points) <= direct_rows:
        if _smo(dual, tolerance, effort, TRIAL_STEPS):
            return True
        if not _gains_from_parts(dual):
            return _smo(dual, tolerance, effort, effort.steps_left)
    while True:
        rising, falling = dual.extremes()
        violation = float(rising.max() - falling.min())
        if violation <= tolerance or effort.steps_left <= 0:
            return violation <= tolerance
        if direct_rows > PART_ROWS and len(dual.points) > SLOW_ROWS:
            done = math.log(min(violation, 1)) / math.log(tolerance)
            advance(f"Solving a pair of classes with {len(dual.points):,} rows", round(100 * done), 100)
        rows, n_violators = _working_set(dual, rising, falling)
        part = dual.take(rows)
        # While rows that matter are still outside the part, solving it exactly would be wasted.
        nearly_done = violation < 1 and n_violators < len(rows) / 2
        optimise(part, max(0.9 * tolerance, 0 if nearly_done else min(0.2 * violation, 0.5)), effort, PART_ROWS)
        changes = part.coefficients - dual.coefficients[rows]
        changed = np.flatnonzero(changes != 0)
        subtract_expansion(dual, part.points[changed], changes[changed], effort.workers)
        dual.coefficients[rows] = part.coefficients
        effort.steps_left -= len(dual.points) * (len(changed) + 32) // (4 * PART_ROWS)


def _gains_from_parts(dual: Dual) -> bool:
    """A part has quicker steps, but must hold the free rows and computes its kernel rows anew."""
    n, n_inputs = dual.points.shape
    return n > 2 * LEAST_PART_ROWS and n_inputs <= FEW_INPUTS and int(dual.free.sum()) <= LEAST_PART_ROWS // 4


def _working_set(dual: Dual, rising: Floats, falling: Floats) -> tuple[Ints, int]:
    """The free rows, then those that most violate the conditions of optimality or come nearest to doing so."""
    n, top, bottom = len(rising), rising.argmax(), falling.argmin()
    free = np.flatnonzero(rising == falling)
    size = min(max(n // SHRINK, 2 * len(free), LEAST_PART_ROWS), n // 2)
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


def _smo(dual: Dual, tolerance: float, effort: Effort, most_steps: int) -> bool:
    n, rows, converged = len(dual.points), dual.kernel_rows, False
    state = aligned_empty(7, -(-n // LANES) * LANES)
    state[:5, :n] = dual.diagonal, dual.lower, dual.upper, dual.coefficients, dual.residuals
    state[:5, n:] = 0.0
    spared = max(effort.steps_left - most_steps, 0)
    while effort.steps_left > spared and not converged:
        effort.workers.check()
        allowed = rows.make_room(min(effort.steps_left - spared, CALL_ENTRIES // n))
        steps = loops.smo(dual.kernel, dual.points, rows.tiles, rows.cache, rows.slots, state, tolerance, allowed)
        effort.steps_left -= steps
        converged = steps < allowed
    dual.coefficients[:], dual.residuals[:] = state[3:5, :n]
    return converged


def subtract_expansion(dual: Dual, centres: Floats, amounts: Floats, workers: Workers) -> None:
    """residuals −= K(points, centres) @ amounts"""
    n, n_inputs = dual.points.shape
    step = LANES * max(1, TASK_OPERATIONS // (LANES * (len(centres) + 1) * (n_inputs + 16)))

    def update(start: int) -> None:
        rows, tile = slice(start, start + step), aligned_empty(1, n_inputs, LANES)
        loops.subtract_expansion(dual.kernel, centres, amounts, dual.points[rows], dual.residuals[rows], tile)

    workers.map(update, range(0, n, step))
