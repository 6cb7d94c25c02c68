"""The order of the checks, in which each needs the one before, and which of them run side by side."""

from collections.abc import Sequence

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.parallel import Workers
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import HostProgram, answer_in_python
from plainsvm.validation.harness.synthetic_inputs import starting_cases
from plainsvm.validation.mutation.instrumented_build import InstrumentedBuild
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks import as_generated, basics, chips, mutation, rows, runs, sanitizer, source_rules
from plainsvm.validation.verify.result import Inputs
from plainsvm.validation.verify.test_plan import Plan, make_plan


def run_checks(
    checklist: Checklist, background: Workers, compilers: Sequence[Compiler], data: Dataset, all_rows: bool
) -> tuple[Plan, Replies] | None:
    """The first compiler is the host's. Gives the cases and the host's replies, unless the C could not be run."""
    module, (host, *others), start = checklist.module, compilers, background.start
    for compiler in compilers:
        checklist.note_build(compiler)
    with checklist.attempt("C on host"):
        building = start(HostProgram.build, module, host, checklist.folder())
        building_chips = [start(chips.build_chip, checklist, compiler, checklist.folder()) for compiler in others]
        sanitized = start(sanitizer.build_sanitized, module, host, checklist.folder())
        comparing_files = start(as_generated.check_files, checklist)
        syntax = source_rules.check_source(checklist)
        instrumented = start(InstrumentedBuild.build, module, syntax, checklist.folder()) if syntax else None
        comparing_files.result()
        # Before any long work, so that a target that is too small is refused at once.
        built_chips = [chip for future in building_chips if (chip := future.result())]
        for chip in built_chips:
            source_rules.check_symbols(checklist, chip.compiler, chip.code.parent)
        program, starting = building.result(), starting_cases(module)
        source_rules.check_symbols(checklist, host, program.path.parent)
        basics.check_self_test(checklist, program.answer(starting))

        plan = make_plan(*mutation.explore(checklist, instrumented, starting), data)
        chosen = np.arange(len(plan.cases)) if all_rows else plan.for_python()
        in_python = start(answer_in_python, plan.cases.take(chosen), checklist.folder())
        replies = program.answer(plan.cases)
        checklist.record("C on host", "passed", f"ran {plan.cases}")
        checklist.note_build(host, inputs=len(plan.cases.rows), runs=len(plan.cases.runs))
        checklist.inputs = Inputs(made=plan.n_synthetic_rows, rows=len(data), rows_in_python=plan.given_rows(chosen))

        running = [start(chips.check_chip, checklist, chip, plan, replies, all_rows) for chip in built_chips]
        rows.check_rows(checklist, plan, replies)
        runs.check_runs(checklist, plan, replies, program)
        sanitizer.check_sanitized(checklist, sanitized.result(), plan)
        for future in running:
            future.result()
        with checklist.attempt("C against Python", "the Python failed: "):
            mismatches = checklist.compare("C against Python", in_python.result(), replies.take(chosen), "the C")
            checklist.note_build(host, mismatches=mismatches)
        return plan, replies
    return None
