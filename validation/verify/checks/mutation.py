"""The checks that need the instrumented build: undefined behaviour, mutants and coverage."""

from concurrent.futures import Future

import numpy as np

from plainsvm.model import Ints, Status
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.mutation.instrumented_build import InstrumentedBuild, Trace
from plainsvm.validation.mutation.mutants import MutationResult, branch_witnesses, run_mutants
from plainsvm.validation.synthetic.search import search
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
    return mutation.witnesses


def _record_mutants(checklist: Checklist, mutation: MutationResult) -> None:
    checklist.faults, checklist.coverage = faults, coverage = mutation.faults, mutation.coverage
    unnoticed = mutation.unnoticed_tables and f"the self test misses a flipped bit in {mutation.unnoticed_tables[0]}"
    caught = f"caught {sum(faults.caught.values())} of {sum(faults.seeded.values())}"
    if faults.silent:
        ties = sum(fault.at_a_tie for fault in faults.silent)
        equivalent = len(faults.silent) - len(faults.open) - ties
        caught += (
            f"; {equivalent} equivalent, "
            + f"{ties} at exact ties that only the check of comparisons finds, " * bool(ties)
        )
        caught += f"{len(faults.open)} open"
    outcome: Outcome = "failed" if unnoticed else "incomplete" if faults.open else "passed"
    checklist.record("seeded faults", outcome, unnoticed or caught)
    covered = f"{coverage.covered} of {coverage.branches} branches"
    checklist.record("branch coverage", "incomplete" if coverage.missed else "passed", covered)
