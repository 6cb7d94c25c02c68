"""Microcontrollers, emulated or real: whether they give the host's bits, and what a prediction costs there."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.build import build
from plainsvm.codegen.ir.nodes import Type
from plainsvm.errors import InputError
from plainsvm.model import Model, Status
from plainsvm.validation.harness import board
from plainsvm.validation.harness.board import answer_on_avr, avr_program
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.footprint import Compiled
from plainsvm.validation.harness.module import Encoded, Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import answer_in_emulator
from plainsvm.validation.targets import avr
from plainsvm.validation.targets.bounds.search import Bounds
from plainsvm.validation.targets.compilers import Compiler, chip_compiler
from plainsvm.validation.targets.measuring import Measurement
from plainsvm.validation.targets.processes import workspace
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.result import Cost, RunCost, ShortcutCost
from plainsvm.validation.verify.test_plan import Plan

INSTRUCTIONS = {"arm": 8e7, "riscv": 8e7, "avr": 4e7}
"""What a target gets to run without --all: about a second."""
AVR_CASE_BYTES = 2_048
MEASURED_ROWS = (4, 500)
LEAST_ON_A_CHIP = 16
OPTIONAL_PARTS = {
    "stream functions": ("stream_begin", "stream_add"),
    "run functions": ("run_begin", "run_add", "run_finish"),
    "self test": ("self_test",),
}


@dataclass(frozen=True)
class Chip:
    module: Module
    compiler: Compiler
    code: Path

    @classmethod
    def build(cls, module: Module, compiler: Compiler, folder: Path) -> "Chip":
        """Raises InputError if the target cannot hold the model or its arithmetic."""
        on_avr = compiler.target.architecture == "avr"
        if on_avr:
            _refuse_on_avr(module, avr.device_of(compiler))
        code = compiler.compile(folder / f"{module.name}.c")
        if on_avr:
            avr_program(Cases.without_rows(module, basics=True), compiler, code)
        return cls(module, compiler, code)

    @property
    def budget(self) -> float:
        return INSTRUCTIONS[self.compiler.target.architecture]

    def holds(self, cases: Cases) -> NDArray[np.bool_]:
        """An AVR has too little memory for long runs."""
        if self.compiler.target.architecture != "avr":
            return np.ones(len(cases), dtype=bool)
        row_bytes = cases.rows.shape[1] * cases.rows.itemsize
        short = 4 * cases.request_lengths <= AVR_CASE_BYTES
        return np.asarray(short & (cases.buffer_rows * row_bytes <= avr.device_of(self.compiler).ram // 4))

    def answer(self, cases: Cases) -> Replies:
        answer = answer_on_avr if self.compiler.target.architecture == "avr" else answer_in_emulator
        return answer(cases, self.compiler, self.code)

    def cost(self, ordinary: Encoded, kind: str, demanding: Encoded) -> Cost:
        """The mean is over the first ordinary rows. The worst case also counts the first demanding ones."""
        compiled = Compiled(self.module, self.compiler, self.code)
        count = int(np.clip(self.budget / 6 / compiled.measure(ordinary[:1]).worst, *MEASURED_ROWS))
        rows = np.concatenate([ordinary[:count], demanding[:count]])
        measured = compiled.measure(rows, run=ordinary, bounded=True)
        count, present = min(count, len(ordinary)), {function.name for function in self.module.program.public_functions}
        return as_cost(measured, count, f"{count:,} {kind}").replace(
            shortcut=_shortcut_cost(compiled, rows, count) if self.module.program.shortcut else None,
            further_flash={
                part: compiled.flash(*functions) - measured.flash
                for part, functions in OPTIONAL_PARTS.items()
                if present.issuperset(functions)
            },
        )


def as_cost(measured: Measurement, n_ordinary: int | None = None, mean_over: str = "") -> Cost:
    """With each bound that there is in the place of the most that was seen. The mean is over the first rows."""
    bounds = measured.bounds or Bounds(None, None)
    return Cost(
        flash=measured.flash,
        ram=measured.ram,
        stack=measured.stack if bounds.stack is None else bounds.stack,
        unit="cycles" if measured.compiler.target.architecture == "avr" else "instructions",
        mean=float(measured.instructions[:n_ordinary].mean()),
        mean_over=mean_over,
        worst=measured.worst if bounds.instructions is None else bounds.instructions,
        measured_inputs=len(measured.instructions),
        worst_seen=None if bounds.instructions is None else measured.worst,
        stack_seen=None if bounds.stack is None else measured.stack,
        no_bound=bounds.reason,
        run=RunCost(**asdict(measured.run)) if measured.run else None,
    )


def _shortcut_cost(compiled: Compiled, rows: Encoded, n_ordinary: int) -> ShortcutCost:
    measured = compiled.measure_shortcut(rows)
    mean = float(measured.instructions[:n_ordinary].mean())
    return ShortcutCost(flash=measured.flash, stack=measured.stack, mean=mean, worst=measured.worst)


def _refuse_on_avr(module: Module, device: avr.Device) -> None:
    if module.program.arithmetic.real is Type.F64:
        raise InputError("a double has only 32 bits on AVR; generate the code with --arithmetic float32 or fixed")
    sizes = [table.values.nbytes for table in module.program.tables]
    if sum(sizes) > min(device.flash, avr.NEAR_FLASH) or max(sizes) > avr.LARGEST_ARRAY:
        raise InputError(f"the {device.name} cannot hold the model's {sum(sizes):,} bytes of tables; compact the model")


def check_room(model: Model, arithmetic: str, target: str | None, cc: str | None) -> None:
    """Raises the InputError with which `verify` would refuse the model's code on this target."""
    module = Module.generated(build(model, arithmetic), "model")
    with workspace(module.c_files) as folder:
        Chip.build(module, chip_compiler(target, cc), folder)


def build_chip(checklist: Checklist, compiler: Compiler, folder: Path) -> Chip | None:
    with checklist.attempt(f"C on {compiler.target.name}"):
        return Chip.build(checklist.module, compiler, folder)
    return None


def check_chip(checklist: Checklist, chip: Chip, plan: Plan, replies: Replies, all_rows: bool) -> None:
    name = f"C on {chip.compiler.target.name}"
    valid = np.flatnonzero(replies.rows["status"] != Status.INVALID_INPUT) + 1
    given, synthetic = (plan.rows_among(cases[np.isin(cases, valid)][:1000]) for cases in (plan.given, plan.synthetic))
    with checklist.attempt(name):
        cost = (
            chip.cost(given, "of your rows", synthetic)
            if len(given)
            else chip.cost(plan.ordinary, "synthetic rows", synthetic)
        )
        predictions = max(chip.budget / cost.mean, LEAST_ON_A_CHIP)
        chosen = np.arange(len(plan.cases)) if all_rows else plan.within(predictions, share_for_synthetic=0.75)
        expected = replies.take(chosen[chip.holds(plan.cases)[chosen]])
        mismatches = checklist.compare(name, chip.answer(expected.cases), expected, "the host")
        checklist.note_build(
            chip.compiler,
            inputs=len(expected.cases.rows),
            runs=len(expected.cases.runs),
            mismatches=mismatches,
            cost=cost,
        )


def check_board(checklist: Checklist, expected: Replies, log: str) -> None:
    with checklist.attempt("board output"):
        outputs = board.read_output(expected.cases, log)
        worst = max(outputs, key=lambda replies: len(replies.differences(expected)))
        checklist.compare("board output", worst, expected, "the host")
