"""Shows that the verification can fail: makes mutants of the C, and finds the inputs that expose each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Ints, Status
from plainsvm.parallel import Workers
from plainsvm.validation.mutation.equivalence import Equivalences
from plainsvm.validation.mutation.instrumentation import Mutant
from plainsvm.validation.mutation.instrumented_build import EQUAL, FALSE, TRUE, InstrumentedBuild, Trace
from plainsvm.validation.synthetic.varied_runs import longest_run
from plainsvm.validation.targets.processes import RunFailed
from plainsvm.validation.verify.result import Coverage, Mutants, SurvivingMutant

STAGE_OPERATIONS = (2e5, 4e6, 2e7, 8e7)
"""The first few inputs are tried in stages, which end after so many operations."""
SEARCH_OPERATIONS = 2e7
"""Spent on each mutant that the first few inputs do not expose."""
LONG_SELF_TEST = 3e7
"""Operations, as of a megabyte of tables. Beyond them, only the last bit of each table is flipped."""


@dataclass(frozen=True, eq=False)
class MutationResult:
    faults: Mutants
    coverage: Coverage
    witnesses: Ints
    """With those few cases of the pool, they take every covered branch and expose every caught mutant."""
    unnoticed_tables: list[str]


def branch_witnesses(trace: Trace) -> Ints:
    """For each branch, and each comparison of equal operands, the first case that has it."""
    taken = (trace.counts > 0).reshape(len(trace.counts), -1)
    return np.unique(taken.argmax(axis=0))


def run_mutants(instrumented: InstrumentedBuild, pool: Trace) -> MutationResult:
    """The pool's first case is the basics."""
    code, first = instrumented.code, branch_witnesses(pool)
    rng = np.random.default_rng(3)
    basics, killer = pool.take(np.array([0])), _Killer(instrumented, pool, first)
    # The lowest bit of a table, the sign and the highest other bit of its last entry, and two anywhere.
    bits = [(0, -1, -2, *rng.integers(1 << 40, size=2)) for _ in code.tables]
    each = slice(1, 2) if basics.cases.operations > LONG_SELF_TEST else slice(None)
    flips = [(table, int(bit)) for table in range(len(code.tables)) for bit in bits[table][each]]
    with Workers() as threads:
        flipped = threads.map(lambda flip: _self_test(instrumented, basics, flip=flip), flips)
        attempts = threads.map(killer.attempt, range(len(code.mutants)))
        witnesses = np.unique(np.concatenate([first, *(attempt.witnesses for attempt in attempts)]))
    left = [index for index, attempt in enumerate(attempts) if not len(attempt.witnesses)]
    survivors = {index: code.mutants[index] for index in left if not _fails_the_longest_run(instrumented, index)}
    equivalences = Equivalences(instrumented.module)
    noticed = [trace is None or len(trace.replies.differences(basics.replies)) > 0 for trace in flipped]
    survived = [_survivor(instrumented, equivalences, mutant, attempts[n].tried) for n, mutant in survivors.items()]
    seeded: Counter[str] = Counter(mutant.kind for mutant in code.mutants)
    faults = Mutants(
        seeded={"table": len(flips), **seeded},
        caught={"table": sum(noticed), **(seeded - Counter(mutant.kind for mutant in survivors.values()))},
        searched_inputs=len(pool.cases),
        silent=tuple(sorted(survived, key=lambda fault: (not fault.is_open, not fault.at_a_tie))),
    )
    unnoticed = [code.tables[table] for (table, _), seen in zip(flips, noticed, strict=True) if not seen]
    return MutationResult(faults, _coverage(instrumented, pool, flipped), witnesses, unnoticed)


def _survivor(
    instrumented: InstrumentedBuild, equivalences: Equivalences, mutant: Mutant, tried: int
) -> SurvivingMutant:
    module, reason = instrumented.module, equivalences.reason(mutant, tried)
    in_both_languages = (
        mutant.equality_at is not None
        and not instrumented.code.conditions[mutant.equality_at].ends_a_loop
        and any(mutant.function == f"{module.name}_{function.name}" for function in module.program.functions)
    )
    at_a_tie = in_both_languages and not reason
    return SurvivingMutant(place=mutant.place, change=mutant.change, tried=tried, equivalent=reason, at_a_tie=at_a_tie)


def _fails_the_longest_run(instrumented: InstrumentedBuild, index: int) -> bool:
    """That run is too long for the pool, and has one tie of its own."""
    mutant, module = instrumented.code.mutants[index], instrumented.module
    if mutant.equality_at is None or mutant.function != f"{module.name}_run_begin" or not (runs := longest_run(module)):
        return False
    long, short = runs
    return len(instrumented.trace(short).replies.differences(instrumented.trace(long, mutant=index + 1).replies)) > 0


def _self_test(
    instrumented: InstrumentedBuild, basics: Trace, mutant: int = 0, flip: Sequence[int] = ()
) -> Trace | None:
    try:
        return instrumented.trace(basics.cases, basics.fuel, mutant, flip)
    except RunFailed:
        return None


@dataclass(frozen=True, eq=False)
class _Attempt:
    witnesses: Ints
    tried: int


class _Killer:
    def __init__(self, instrumented: InstrumentedBuild, pool: Trace, first: Ints) -> None:
        self.instrumented, self.pool, self.first = instrumented, pool, first
        self.early = pool.take(first)
        self.work = pool.cases.predictions * instrumented.module.operations
        status, rows = pool.replies.rows["status"], slice(1, pool.cases.first_run)
        self.is_close, self.is_invalid = np.zeros((2, len(pool.cases)), dtype=bool)
        self.is_close[rows] = (status == Status.OK) & (pool.replies.rows["certain"] == 0)
        self.is_invalid[rows] = status == Status.INVALID_INPUT

    def attempt(self, index: int) -> _Attempt:
        """A case on which the mutated code gives other bits, crashes or does not end. Cheap cases are tried first."""
        active = np.flatnonzero(self.active(index, self.early))
        active = active[np.argsort(self.work[self.first[active]], kind="stable")]
        stages = np.searchsorted(STAGE_OPERATIONS, np.cumsum(self.work[self.first[active]]))
        for stage in (np.sort(active[stages == number]) for number in np.unique(stages)):
            if len(self.exposing(index, stage, self.early.take(stage), narrow=False)):
                return _Attempt(self.first[stage], 0)
        active = self.shuffled(np.flatnonzero(self.active(index, self.pool)), np.random.default_rng(index))
        least = self.instrumented.module.least_count(64, 8, 2 * SEARCH_OPERATIONS)
        chosen = np.sort(active[: max(least, int(np.searchsorted(np.cumsum(self.work[active]), SEARCH_OPERATIONS)))])
        return _Attempt(self.exposing(index, chosen, self.pool.take(chosen), narrow=True), len(chosen))

    def shuffled(self, cases: Ints, rng: np.random.Generator) -> Ints:
        """Close calls and invalid rows are rare and show the most, so they take turns with the other cases."""
        cases = rng.permutation(cases)
        close, invalid = self.is_close[cases], self.is_invalid[cases]
        turns = np.select([close, invalid], [np.cumsum(close), np.cumsum(invalid)], np.cumsum(~close & ~invalid))
        return cases[np.argsort(turns, kind="stable")]

    def active(self, index: int, trace: Trace) -> NDArray[np.bool_]:
        """The cases that a mutant could change."""
        mutant = self.instrumented.code.mutants[index]
        if mutant.equality_at is None:
            return trace.calls[:, self.instrumented.code.functions.index(mutant.function)]
        return trace.counts[:, mutant.equality_at, EQUAL] > 0

    def exposing(self, index: int, chosen: Ints, sound: Trace, narrow: bool) -> Ints:
        try:
            mutated = self.instrumented.trace(sound.cases, sound.fuel, index + 1)
        except RunFailed:
            if not narrow or len(chosen) == 1:
                return chosen
            halves = np.array_split(np.arange(len(chosen)), 2)
            found = (self.exposing(index, chosen[half], sound.take(half), narrow) for half in halves)
            return next((witnesses for witnesses in found if len(witnesses)), chosen)
        return np.asarray(chosen[mutated.replies.differences(sound.replies)[:1]])


def _coverage(instrumented: InstrumentedBuild, pool: Trace, flipped: list[Trace | None]) -> Coverage:
    conditions, module = instrumented.code.conditions, instrumented.module
    taken = pool.counts[:, :, :EQUAL].max(axis=0) > 0
    # Only a mutant elsewhere can make the self test fail, so there, and only there, mutated runs count too.
    assert module.program.self_test
    self_test = {f"{module.name}_{function.name}" for function in module.program.self_test.functions}
    basics, covered = pool.take(np.array([0])), taken.copy()
    own = np.array([condition.function in self_test for condition in conditions])
    elsewhere = [n for n, mutant in enumerate(instrumented.code.mutants, 1) if mutant.function not in self_test]
    for trace in filter(None, chain(flipped, (_self_test(instrumented, basics, number) for number in elsewhere))):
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
