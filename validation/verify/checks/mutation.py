"""The checks that need the instrumented build: undefined behaviour, mutants, coverage and unit calls."""

from concurrent.futures import Future

import numpy as np

from plainsvm.model import Ints, Status
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.synthetic_inputs import search
from plainsvm.validation.mutation.instrumented_build import InstrumentedBuild, Trace
from plainsvm.validation.mutation.mutants import MutationResult, branch_witnesses, run_mutants
from plainsvm.validation.mutation.unit_calls import DirectCall, differing_in_python
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.result import Outcome
from plainsvm.validation.verify.test_plan import choose_synthetic


def explore(checklist: Checklist, building: Future[InstrumentedBuild] | None, starting: Cases) -> tuple[Cases, Ints]:
    """Search with the instrumented build. Gives the cases that it tried, and which of them to keep."""
    if building:
        with checklist.attempt("undefined behaviour", "with checks for it built in, "):
            instrumented = building.result()
            pool = search(instrumented)
            checklist.record("undefined behaviour", "passed", f"none on {pool.trace.cases}")
            witnesses = check_mutants(checklist, instrumented, pool.trace)
            return pool.trace.cases, choose_synthetic(pool, len(starting), witnesses)
    return starting, np.arange(len(starting))


def check_mutants(checklist: Checklist, instrumented: InstrumentedBuild, tried: Trace) -> Ints:
    """Gives the cases that expose a mutant or take a branch."""
    if tried.replies.basics[0] != Status.OK:  # mutants show nothing in code that is already faulty
        return branch_witnesses(tried)
    mutation = run_mutants(instrumented, tried)
    _record_mutants(checklist, mutation)
    _check_unit_calls(checklist, mutation.calls)
    return mutation.witnesses


def _record_mutants(checklist: Checklist, mutation: MutationResult) -> None:
    checklist.faults, checklist.coverage = faults, coverage = mutation.faults, mutation.coverage
    unnoticed = mutation.unnoticed_tables and f"the self test misses a flipped bit in {mutation.unnoticed_tables[0]}"
    caught = f"caught {sum(faults.caught.values())} of {sum(faults.seeded.values())}"
    caught += f", {faults.caught_directly} of them by direct calls" * bool(faults.caught_directly)
    caught += f"; {len(faults.silent) - len(faults.open)} equivalent, {len(faults.open)} open" * bool(faults.silent)
    outcome: Outcome = "failed" if unnoticed else "incomplete" if faults.open else "passed"
    checklist.record("seeded faults", outcome, unnoticed or caught)
    covered = f"{coverage.covered} of {coverage.branches} branches"
    covered += f", {coverage.only_by_direct_calls} of them by direct calls" * bool(coverage.only_by_direct_calls)
    checklist.record("branch coverage", "incomplete" if coverage.missed else "passed", covered)


def _check_unit_calls(checklist: Checklist, calls: list[DirectCall]) -> None:
    with checklist.attempt("direct calls", "the Python failed: "):
        differing, fault = differing_in_python(checklist.module, calls, checklist.folder()), None
        if differing:
            example = f"{differing[0].function.name}{tuple(differing[0].arguments)}"
            fault = f"{len(differing)} of {len(calls)} differ between the C and the Python, such as {example:.300}"
        checklist.judge("direct calls", fault, f"the C and the Python give the same bits in {len(calls)} crafted calls")
