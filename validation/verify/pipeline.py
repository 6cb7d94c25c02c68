"""The order of the checks, in which each needs the one before, and which of them run side by side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.parallel import Workers
from plainsvm.validation.harness.header import read_header
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import HostProgram, answer_in_python
from plainsvm.validation.mutation.instrumented_build import InstrumentedBuild
from plainsvm.validation.synthetic.inputs import starting_cases
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks import (
    basics,
    certainty,
    chips,
    fidelity,
    header,
    mutation,
    sanitizer,
    shortcut,
    stream,
)
from plainsvm.validation.verify.checks.runs import whole_runs
from plainsvm.validation.verify.checks.source import as_generated, comparisons, source_rules
from plainsvm.validation.verify.result import Inputs
from plainsvm.validation.verify.test_plan import Plan, make_plan

EDITED_ROWS = 100
"""So many of the user's rows are given to edited code."""


def run_checks(
    checklist: Checklist, background: Workers, compilers: Sequence[Compiler], data: Dataset, all_rows: bool
) -> tuple[Plan, Replies] | None:
    """The first compiler is the host's. Gives the cases and the host's replies, unless the C did not run there."""
    module, (host, *others), start = checklist.module, compilers, background.start
    for compiler in compilers:
        checklist.note_build(compiler)
    if not as_generated.check_files(checklist):
        _run_only_in_the_emulator(checklist, others, data)
        return None
    with checklist.attempt("C on host"):
        building = start(HostProgram.build, module, host, checklist.folder())
        building_chips = [start(chips.build_chip, checklist, compiler, checklist.folder()) for compiler in others]
        sanitized = start(sanitizer.build_sanitized, module, host, checklist.folder())
        reading_header = start(read_header, module, host, checklist.folder())
        syntax = source_rules.check_source(checklist)
        instrumented = start(InstrumentedBuild.build, module, syntax, checklist.folder()) if syntax else None
        if syntax:
            comparisons.check_comparisons(checklist, syntax)
        # Before any long work, so that a target that is too small is refused at once.
        built_chips = [chip for future in building_chips if (chip := future.result())]
        for chip in built_chips:
            source_rules.check_symbols(checklist, chip.compiler, chip.code.parent)
        program, starting = building.result(), starting_cases(module)
        source_rules.check_symbols(checklist, host, program.path.parent)
        basics.check_self_test(checklist, program.answer(starting))
        as_stated = module
        with checklist.attempt("header"):
            as_stated = header.check_header(checklist, reading_header.result())

        plan = make_plan(*mutation.explore(checklist, instrumented, starting), data)
        chosen = np.arange(len(plan.cases)) if all_rows else plan.for_python()
        in_python = start(answer_in_python, plan.cases.take(chosen), checklist.folder())
        replies = program.answer(plan.cases)
        checklist.record("C on host", "passed", f"ran {plan.cases}")
        checklist.note_build(host, inputs=len(plan.cases.rows), runs=len(plan.cases.runs))
        checklist.inputs = Inputs(made=plan.n_synthetic_rows, rows=len(data), rows_in_python=plan.given_rows(chosen))

        running = [start(chips.check_chip, checklist, chip, plan, replies, all_rows) for chip in built_chips]
        fidelity.check_rows(checklist, plan, replies, as_stated)
        basics.check_other_ranges(checklist, program)
        certainty.check_certainty(checklist, replies)
        stream.check_stream(checklist, replies)
        shortcut.check_shortcut(checklist, replies, program)
        if module.program.has_runs:
            whole_runs.check_runs(checklist, plan, replies, program)
        sanitizer.check_sanitized(checklist, sanitized.result(), plan, replies)
        for future in running:
            future.result()
        with checklist.attempt("C against Python", "the Python failed: "):
            mismatches = checklist.compare("C against Python", in_python.result(), replies.take(chosen), "the C")
            checklist.note_build(host, mismatches=mismatches)
        return plan, replies
    return None


def _run_only_in_the_emulator(checklist: Checklist, compilers: Sequence[Compiler], data: Dataset) -> None:
    """Edited files could do anything to this machine. What their C computes can still be seen on an emulated one."""
    source_rules.check_source(checklist)
    for compiler in compilers[:1]:
        if chip := chips.build_chip(checklist, compiler, checklist.folder()):
            source_rules.check_symbols(checklist, compiler, chip.code.parent)
            starting = starting_cases(checklist.module)
            sample = data.take(np.random.default_rng(0).permutation(len(data))[:EDITED_ROWS])
            plan = make_plan(starting, np.arange(len(starting)), replace(sample, runs=None))
            with checklist.attempt(f"C on {compiler.target.name}"):
                replies = chip.answer(replace(plan.cases, runs=()))
                basics.check_self_test(checklist, replies)
                fidelity.check_rows(checklist, plan, replies, checklist.module)
