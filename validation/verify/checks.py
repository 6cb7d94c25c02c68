"""The checks of one verification, in the order in which each needs the one before."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import CheckFailed, InputError
from plainsvm.model import Ints, Status
from plainsvm.validation.harness import board
from plainsvm.validation.harness.cases import Cases, Module, Replies
from plainsvm.validation.harness.runners import HostProgram, answer_in_python
from plainsvm.validation.harness.syntax import Syntax, parse_module
from plainsvm.validation.harness.synthetic_inputs import search, starting_cases
from plainsvm.validation.harness.synthetic_runs import longest_run
from plainsvm.validation.mutation.instrumented_build import ProbedProgram
from plainsvm.validation.mutation.mutants import Seeding, branch_witnesses, seed_faults
from plainsvm.validation.mutation.unit_calls import DirectCall, differing_in_python
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import Compiler, compiler_for
from plainsvm.validation.targets.processes import workspace
from plainsvm.validation.verify import source_rules
from plainsvm.validation.verify.chips import Chip
from plainsvm.validation.verify.edits import edited_files
from plainsvm.validation.verify.fidelity import compare_runs, compare_with_oracle
from plainsvm.validation.verify.findings import Build, Check, Coverage, Faults, Fidelity, Inputs, Outcome
from plainsvm.validation.verify.test_plan import Plan, choose_made, make_plan

SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g")
SANITIZED_OPERATIONS = 2e7
LEAST_ON_A_CHIP = 16


class Checks:
    """Collects the outcomes. A check that nothing has recorded was not run."""

    def __init__(self, module: Module, folders: ExitStack, background: Executor) -> None:
        self.module, self.folders, self.background = module, folders, background
        self.recorded: dict[str, Check] = {}
        self.builds: dict[str, Build] = {}
        self.inputs = Inputs(made=0, rows=0, rows_in_python=0)
        self.fidelity: Fidelity | None = None
        self.faults: Faults | None = None
        self.coverage: Coverage | None = None
        self.operations: dict[str, int] | None = None
        self.symbol_findings: dict[str, list[str]] = {}

    def record(self, name: str, outcome: Outcome, detail: str) -> None:
        self.recorded[name] = Check(name=name, outcome=outcome, detail=detail)

    def judge(self, name: str, fault: str | None, otherwise: str) -> None:
        self.record(name, "failed" if fault else "passed", fault or otherwise)

    @contextmanager
    def attempt(self, name: str, subject: str = "") -> Iterator[None]:
        """Code that does not build, crashes or hangs fails this check and ends the block."""
        try:
            yield
        except CheckFailed as error:
            self.record(name, "failed", f"{subject}{error}")

    def folder(self) -> Path:
        return self.folders.enter_context(workspace(self.module.c_files))

    def note_build(self, compiler: Compiler, **found: object) -> None:
        blank = Build(target=compiler.target.name, compiler=compiler.version, command=compiler.command)
        self.builds[blank.target] = self.builds.get(blank.target, blank).replace(**found)

    def run(
        self, host: Compiler, others: Sequence[Compiler], data: Dataset, all_rows: bool
    ) -> tuple[Plan, Replies] | None:
        """The cases and the host's replies, unless the C could not be run."""
        for compiler in (host, *others):
            self.note_build(compiler)
        with self.attempt("C on host"):
            start = self.background.submit
            building = start(HostProgram.build, self.module, host, self.folder())
            building_chips = [start(self.build_chip, compiler, self.folder()) for compiler in others]
            sanitized = start(self.build_sanitized, host, self.folder())
            comparing_files = start(self.compare_files)
            syntax = self.read_source()
            probed = start(ProbedProgram.build, self.module, syntax, self.folder()) if syntax else None
            comparing_files.result()
            # Before any long work, so that a target that is too small is refused at once.
            chips = [chip for future in building_chips if (chip := future.result())]
            for chip in chips:
                self.read_symbols(chip.compiler, chip.code.parent)
            program, starting = building.result(), starting_cases(self.module)
            self.read_symbols(host, program.path.parent)
            self.check_basics(program.answer(starting))
            plan = make_plan(*self.explore(probed, starting), data)
            chosen = np.arange(len(plan.cases)) if all_rows else plan.for_python()
            in_python = start(answer_in_python, plan.cases.take(chosen), self.folder())
            replies = program.answer(plan.cases)
            self.record("C on host", "passed", f"ran {plan.cases}")
            self.note_build(host, inputs=len(plan.cases.rows), runs=len(plan.cases.runs))
            self.inputs = Inputs(made=len(plan.x) - len(data), rows=len(data), rows_in_python=plan.given_rows(chosen))
            running = [start(self.run_on_chip, chip, plan, replies, all_rows) for chip in chips]
            self.ask_oracle(plan, replies)
            self.check_longest_run(program)
            self.run_sanitized(sanitized.result(), plan, replies)
            for future in running:
                future.result()
            with self.attempt("C against Python", "the Python failed: "):
                mismatches = self.compare("C against Python", in_python.result(), replies.take(chosen), "the C")
                self.note_build(host, mismatches=mismatches)
            return plan, replies
        return None

    def build_chip(self, compiler: Compiler, folder: Path) -> Chip | None:
        with self.attempt(f"C on {compiler.target.name}"):
            return Chip.build(self.module, compiler, folder)
        return None

    def compare(self, name: str, replies: Replies, expected: Replies, other: str) -> int:
        differing, fault = replies.differences(expected), None
        if len(differing):
            example = replies.contrast(expected, differing[:2][-1] if differing[0] == 0 else differing[0], other)
            fault = f"{len(differing):,} of {len(replies.cases):,} cases differ, such as {example}"
        self.judge(name, fault, f"the same bits as {other} on {replies.cases}")
        return len(differing)

    def check_basics(self, replies: Replies) -> None:
        expected = self.module.basics_reply
        fault = f"{self.module.name}_self_test fails" if replies.basics[0] != Status.OK else None
        fault = fault or (None if (replies.basics == expected).all() else "a class name is not the model's")
        self.judge("self test", fault, "the tables, the known answers and the class names are right")

    def compare_files(self) -> None:
        edited = " and ".join(edited_files(self.module))
        fault = edited and f"{edited} would be generated otherwise, and the bound is proven only for generated code"
        self.judge("files as generated", fault, "the C and the Python are what the model generates")

    def read_source(self) -> Syntax | None:
        with self.attempt("operations"):
            syntax = parse_module(self.module.c_files, f"{self.module.name}.c")
            self.operations = source_rules.count_operations(syntax)
            findings = source_rules.source_findings(syntax, self.module.program.arithmetic.fixed)
            self.judge("operations", "; ".join(findings[:5]), "no division, outside call, recursion or mutable global")
            return syntax
        return None

    def read_symbols(self, compiler: Compiler, folder: Path) -> None:
        if image := source_rules.object_image(self.module.name, compiler, folder):
            self.note_build(compiler, undefined_symbols=image.undefined)
            self.symbol_findings[compiler.target.name] = source_rules.symbol_findings(image, self.module.name)
            faults = [f"on {target} {finding}" for target, each in self.symbol_findings.items() for finding in each]
            fine = "every export is prefixed, and nothing but the compiler's own routines is needed"
            self.judge("symbols", "; ".join(faults[:5]), fine)

    def explore(self, building: Future[ProbedProgram] | None, starting: Cases) -> tuple[Cases, Ints]:
        """Search with the instrumented build. Gives the cases that it tried, and which of them to keep."""
        if building:
            with self.attempt("undefined behaviour", "with checks for it built in, "):
                probed = building.result()
                pool = search(probed)
                self.record("undefined behaviour", "passed", f"none on {pool.trace.cases}")
                if pool.trace.replies.basics[0] != Status.OK:  # faults show nothing in code that is already faulty
                    return pool.trace.cases, choose_made(pool, len(starting), branch_witnesses(pool.trace))
                seeding = seed_faults(probed, pool.trace)
                self.note_seeding(seeding)
                self.compare_direct_calls(seeding.calls)
                return pool.trace.cases, choose_made(pool, len(starting), seeding.witnesses)
        return starting, np.arange(len(starting))

    def note_seeding(self, seeding: Seeding) -> None:
        self.faults, self.coverage = faults, coverage = seeding.faults, seeding.coverage
        unnoticed = seeding.unnoticed_tables and f"the self test misses a flipped bit in {seeding.unnoticed_tables[0]}"
        caught = f"caught {sum(faults.caught.values())} of {sum(faults.seeded.values())}"
        caught += f", {faults.caught_directly} of them by direct calls" * bool(faults.caught_directly)
        caught += f"; {len(faults.silent) - len(faults.open)} equivalent, {len(faults.open)} open" * bool(faults.silent)
        outcome: Outcome = "failed" if unnoticed else "incomplete" if faults.open else "passed"
        self.record("seeded faults", outcome, unnoticed or caught)
        covered = f"{coverage.covered} of {coverage.branches} branches"
        covered += f", {coverage.only_by_direct_calls} of them by direct calls" * bool(coverage.only_by_direct_calls)
        self.record("branch coverage", "incomplete" if coverage.missed else "passed", covered)

    def compare_direct_calls(self, calls: list[DirectCall]) -> None:
        with self.attempt("direct calls", "the Python failed: "):
            differing, fault = differing_in_python(self.module, calls, self.folder()), None
            if differing:
                example = f"{differing[0].function.name}{tuple(differing[0].arguments)}"
                fault = f"{len(differing)} of {len(calls)} differ between the C and the Python, such as {example:.300}"
            self.judge("direct calls", fault, f"the C and the Python give the same bits in {len(calls)} crafted calls")

    def check_longest_run(self, program: HostProgram) -> None:
        if runs := longest_run(self.module):
            long, short = map(program.answer, runs)
            if len(short.differences(long)):
                self.record("runs", "failed", "a run of exactly MAX_ROWS rows is not aligned as its valid rows are")

    def ask_oracle(self, plan: Plan, replies: Replies) -> None:
        found = compare_with_oracle(self.module, plan.x, replies.rows, len(plan.x) - len(plan.data))
        self.fidelity = fidelity = found.fidelity
        within = f"largest error {fidelity.largest_error:.2g} on {fidelity.inputs:,} inputs; bound {fidelity.bound:.2g}"
        self.judge("scores against the oracle", found.score_fault, within)
        same = "the same wherever the code is certain or the margins exceed the bound"
        self.judge("classes against the oracle", found.label_fault, same)
        self.judge("runs", *compare_runs(replies, plan.data))

    def build_sanitized(self, host: Compiler, folder: Path) -> tuple[Compiler, HostProgram] | None:
        """The bundled compiler has no address sanitizer, so on Linux the system's compiler stands in for it."""
        try:
            if host.family == "bundled":
                if sys.platform != "linux" or not shutil.which("cc"):
                    return None
                host = compiler_for(HOST, "cc")
            program = HostProgram.build(self.module, host, folder, SANITIZERS)
            program.answer(Cases.without_rows(self.module))  # its runtime does not start everywhere
        except (CheckFailed, InputError):
            return None
        return host, program

    def run_sanitized(self, built: tuple[Compiler, HostProgram] | None, plan: Plan, replies: Replies) -> None:
        if not built:
            self.record("address sanitizer", "not run", "it needs a gcc or clang that has it; name one with --cc")
            return
        chosen = plan.within(plan.cases.predictions[plan.made].sum() + SANITIZED_OPERATIONS / self.module.operations)
        with self.attempt("address sanitizer"):
            cases = built[1].answer(replies.cases.take(chosen)).cases
            self.record("address sanitizer", "passed", f"no finding on {cases}, with {built[0].version}")

    def run_on_chip(self, chip: Chip, plan: Plan, replies: Replies, all_rows: bool) -> None:
        name = f"C on {chip.compiler.target.name}"
        valid = np.flatnonzero(replies.rows["status"] != Status.INVALID_INPUT) + 1
        given, made = (plan.rows_among(cases[np.isin(cases, valid)][:1000]) for cases in (plan.given, plan.made))
        with self.attempt(name):
            cost = chip.cost(given, "of your rows", made) if len(given) else chip.cost(plan.ordinary, "made rows", made)
            predictions = max(chip.budget / cost.mean, LEAST_ON_A_CHIP)
            chosen = np.arange(len(plan.cases)) if all_rows else plan.within(predictions, share_for_made=0.75)
            expected = replies.take(chosen[chip.holds(plan.cases)[chosen]])
            mismatches = self.compare(name, chip.answer(expected.cases), expected, "the host")
            self.note_build(
                chip.compiler,
                inputs=len(expected.cases.rows),
                runs=len(expected.cases.runs),
                mismatches=mismatches,
                cost=cost,
            )

    def check_board(self, expected: Replies, log: str) -> None:
        with self.attempt("board output"):
            outputs = board.read_output(expected.cases, log)
            worst = max(outputs, key=lambda replies: len(replies.differences(expected)))
            self.compare("board output", worst, expected, "the host")
