"""Decomposition on several levels: optimise the quarter of the rows that matters most, update the rest, repeat.

Only the smallest level keeps kernel rows, so memory grows with the rows and not with their square.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from plainsvm.model import Floats, Ints
from plainsvm.parallel import Workers
from plainsvm.trainer.solvers import loops
from plainsvm.trainer.solvers.lanes import LANES, aligned_empty

DIRECT_ROWS = 2048
"""So many rows go to SMO as they are. Their kernel matrix takes at most 32 MB."""
WORKING_ROWS = 512
SHRINK = 4
LOOSE = 0.1
TASK_OPERATIONS = 1 << 25
CALL_ENTRIES = 1 << 28
"""The most work in one compiled call, so that an interrupt is heard."""


@dataclass
class Effort:
    """Work is counted and not timed, so that a fit ends alike on a busy machine and on an idle one."""

    workers: Workers
    steps_left: int = 0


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
    def kernel_rows(self) -> tuple[Floats, Floats, Ints]:
        """The tiles, cache and slots of `loops.smo`."""
        n, n_inputs = self.points.shape
        n_tiles = -(-n // LANES)
        slots = np.full(n + 1, -1, dtype=np.int64)
        slots[-1] = 0
        return aligned_empty(n_tiles, n_inputs, LANES), aligned_empty(n, n_tiles * LANES), slots

    def extremes(self) -> tuple[Floats, Floats]:
        """The residuals of the coefficients that can rise, and of those that can fall."""
        return (
            np.where(self.coefficients < self.upper, self.residuals, -np.inf),
            np.where(self.coefficients > self.lower, self.residuals, np.inf),
        )

    def intercept(self) -> float:
        rising, falling = self.extremes()
        free = rising == falling
        return float(self.residuals[free].mean() if free.any() else (rising.max() + falling.min()) / 2)


def optimise(dual: Dual, tolerance: float, effort: Effort) -> bool:
    """Whether the tolerance was reached before the steps ran out."""
    if len(dual.points) <= DIRECT_ROWS:
        return _smo(dual, tolerance, effort)
    while True:
        rising, falling = dual.extremes()
        violation = rising.max() - falling.min()
        if violation <= tolerance or effort.steps_left <= 0:
            return bool(violation <= tolerance)
        rows = _working_set(dual, rising, falling)
        part = dual.take(rows)
        optimise(part, max(tolerance * 0.9, min(LOOSE * violation, 0.5)), effort)
        changes = part.coefficients - dual.coefficients[rows]
        changed = np.flatnonzero(changes)
        subtract_expansion(dual, part.points[changed], changes[changed], effort.workers)
        dual.coefficients[rows] = part.coefficients
        effort.steps_left -= 100


def _working_set(dual: Dual, rising: Floats, falling: Floats) -> Ints:
    """The free rows, then those that most violate the conditions of optimality or come nearest to doing so."""
    n, top, bottom = len(rising), rising.argmax(), falling.argmin()
    free = np.flatnonzero(rising == falling)
    middle = dual.residuals[free].mean() if len(free) else (rising[top] + falling[bottom]) / 2
    urgency = np.maximum(rising - middle, middle - falling)
    size = min(max(n // SHRINK, 2 * len(free), WORKING_ROWS), n // 2)
    if len(free) <= size * 0.75:
        urgency[free] = np.inf
    urgency[[top, bottom]] = np.inf
    chosen: Ints = np.argpartition(urgency, n - size)[n - size :]
    chosen.sort()
    return chosen


def _smo(dual: Dual, tolerance: float, effort: Effort) -> bool:
    n, converged = len(dual.points), False
    state = aligned_empty(7, -(-n // LANES) * LANES)
    state[:5, :n] = dual.diagonal, dual.lower, dual.upper, dual.coefficients, dual.residuals
    state[:5, n:] = 0.0
    while effort.steps_left > 0 and not converged:
        effort.workers.check()
        allowed = min(effort.steps_left, CALL_ENTRIES // n)
        steps = loops.smo(dual.kernel, dual.points, *dual.kernel_rows, state, tolerance, allowed)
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
