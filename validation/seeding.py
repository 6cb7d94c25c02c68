"""Shows that the verification can fail: seeds faults into the C, and finds the inputs that expose each."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Ints
from plainsvm.validation.findings import Coverage, Faults, SilentFault
from plainsvm.validation.probing import EQUAL, FALSE, TRUE, ProbedProgram, Trace
from plainsvm.validation.runners import CORES
from plainsvm.validation.targets.processes import RunFailed

FIRST_OPERATIONS = 1e5
HUNT_OPERATIONS = 2e7
"""Spent on each fault that the first few inputs do not expose."""


@dataclass(frozen=True, eq=False)
class Seeding:
    faults: Faults
    coverage: Coverage
    witnesses: Ints
    """The few cases of the pool that take every covered branch and expose every caught fault."""
    unnoticed_tables: list[str]


def branch_witnesses(trace: Trace) -> Ints:
    """For each branch, and each comparison of equal operands, the first case that has it."""
    taken = (trace.counts > 0).reshape(len(trace.counts), -1)
    return np.unique(taken.argmax(axis=0))


def seed_faults(probed: ProbedProgram, pool: Trace) -> Seeding:
    """The pool's first case is the basics."""
    code, first = probed.code, branch_witnesses(pool)
    rng = np.random.default_rng(3)
    # The lowest bit of a table, the sign and the highest other bit of its last entry, and two anywhere.
    flips = [
        (table, int(bit)) for table in range(len(code.tables)) for bit in (0, -1, -2, *rng.integers(1 << 40, size=2))
    ]
    basics, hunter = pool.take(np.array([0])), _Hunter(probed, pool, first)
    with ThreadPoolExecutor(CORES) as threads:
        flipped = list(threads.map(lambda flip: _self_test(probed, basics, flip=flip), flips))
        hunts = list(threads.map(hunter.hunt, range(len(code.faults))))
    noticed = [trace is None or len(trace.replies.differences(basics.replies)) > 0 for trace in flipped]
    seeded: Counter[str] = Counter(fault.kind for fault in code.faults)
    caught: Counter[str] = Counter(
        fault.kind for fault, hunt in zip(code.faults, hunts, strict=True) if len(hunt.witnesses)
    )
    faults = Faults(
        seeded={"table": len(flips), **seeded},
        caught={"table": sum(noticed), **caught},
        searched_inputs=len(pool.cases),
        silent=tuple(
            SilentFault(place=fault.place, change=fault.change, tried=hunt.tried)
            for fault, hunt in zip(code.faults, hunts, strict=True)
            if not len(hunt.witnesses)
        ),
    )
    witnesses = np.unique(np.concatenate([first, *(hunt.witnesses for hunt in hunts)]))
    unnoticed = [code.tables[table] for (table, _), seen in zip(flips, noticed, strict=True) if not seen]
    return Seeding(faults, _coverage(probed, pool, flipped), witnesses, unnoticed)


def _self_test(probed: ProbedProgram, basics: Trace, fault: int = 0, flip: Sequence[int] = ()) -> Trace | None:
    try:
        return probed.trace(basics.cases, basics.fuel, fault, flip)
    except RunFailed:
        return None


@dataclass(frozen=True, eq=False)
class _Hunt:
    witnesses: Ints
    tried: int


class _Hunter:
    def __init__(self, probed: ProbedProgram, pool: Trace, first: Ints) -> None:
        self.probed, self.pool, self.first = probed, pool, first
        self.early = pool.take(first)
        self.work = pool.cases.predictions * probed.module.operations

    def hunt(self, index: int) -> _Hunt:
        """A case on which the faulty code gives other bits, crashes or does not end. Cheap cases are tried first."""
        active = np.flatnonzero(self.active(index, self.early))
        cheap = np.cumsum(self.work[self.first[active]]) - self.work[self.first[active]] < FIRST_OPERATIONS
        for stage in (active[cheap], active[~cheap]):
            if len(stage) and len(self.exposing(index, stage, self.early.take(stage), narrow=False)):
                return _Hunt(self.first[stage], 0)
        active = np.random.default_rng(index).permutation(np.flatnonzero(self.active(index, self.pool)))
        chosen = np.sort(active[: max(64, int(np.searchsorted(np.cumsum(self.work[active]), HUNT_OPERATIONS)))])
        return _Hunt(self.exposing(index, chosen, self.pool.take(chosen), narrow=True), len(chosen))

    def active(self, index: int, trace: Trace) -> NDArray[np.bool_]:
        """The cases that a fault could change."""
        fault = self.probed.code.faults[index]
        if fault.equality_at is None:
            return trace.calls[:, self.probed.code.functions.index(fault.function)]
        return trace.counts[:, fault.equality_at, EQUAL] > 0

    def exposing(self, index: int, chosen: Ints, sound: Trace, narrow: bool) -> Ints:
        try:
            faulty = self.probed.trace(sound.cases, sound.fuel, index + 1)
        except RunFailed:
            if not narrow or len(chosen) == 1:
                return chosen
            halves = np.array_split(np.arange(len(chosen)), 2)
            found = (self.exposing(index, chosen[half], sound.take(half), narrow) for half in halves)
            return next((witnesses for witnesses in found if len(witnesses)), chosen)
        return np.asarray(chosen[faulty.replies.differences(sound.replies)[:1]])


def _coverage(probed: ProbedProgram, pool: Trace, flipped: list[Trace | None]) -> Coverage:
    conditions, module = probed.code.conditions, probed.module
    taken = pool.counts[:, :, :EQUAL].max(axis=0) > 0
    # Only a fault elsewhere can make the self test fail, so there, and only there, faulty runs count too.
    self_test, basics, covered = f"{module.name}_self_test", pool.take(np.array([0])), taken.copy()
    own = np.array([condition.function == self_test for condition in conditions])
    elsewhere = [number for number, fault in enumerate(probed.code.faults, 1) if fault.function != self_test]
    for trace in filter(None, chain(flipped, (_self_test(probed, basics, number) for number in elsewhere))):
        covered[own] |= trace.counts[0, own, :EQUAL] > 0
        if covered[own].all():
            break
    missed = [
        f"{condition.place}: {condition.text} was never {word}"
        for condition, sides in zip(conditions, covered, strict=True)
        for side, word in ((FALSE, "false"), (TRUE, "true"))
        if not sides[side]
    ]
    return Coverage(
        branches=covered.size,
        covered=int(covered.sum()),
        only_under_faults=int(covered.sum() - taken.sum()),
        missed=tuple(missed),
    )
