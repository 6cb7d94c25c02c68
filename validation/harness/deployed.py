"""What the generated C gives and what it costs, for a Model that has not been written to a folder."""

import weakref
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.build import build
from plainsvm.codegen.counts import BETWEEN_COUNTS
from plainsvm.codegen.program import Program
from plainsvm.dataset import Categories
from plainsvm.model import Floats, Ints, Model
from plainsvm.prediction.alignment import MAX_ROWS
from plainsvm.prediction.rows import Prediction, as_rows
from plainsvm.prediction.runs import RunResult, split_runs
from plainsvm.progress import notice
from plainsvm.text import counted, some_of
from plainsvm.validation.harness.cases import Cases, Run
from plainsvm.validation.harness.decoding import as_prediction, as_run_result
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import HostProgram
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import chip_compiler, compiler_for
from plainsvm.validation.targets.processes import workspace

if TYPE_CHECKING:
    from plainsvm.validation.targets.measuring import Measurement

BATCH_VALUES = 1 << 22


class _Compiled:
    """The program's folder lasts as long as this object."""

    def __init__(self, model: Model, arithmetic: str) -> None:
        self.model, self.arithmetic = model, arithmetic
        self.module, cleanup = Module.generated(build(model, arithmetic), "model"), ExitStack()
        weakref.finalize(self, cleanup.close)
        folder = cleanup.enter_context(workspace(self.module.c_files))
        self.program = HostProgram.build(self.module, compiler_for(HOST), folder)

    def serves(self, model: Model, arithmetic: str) -> bool:
        """The program is gone if the parent of a forked process has gone on without it."""
        is_same = model is self.model or model.model_dump_json() == self.model.model_dump_json()
        return is_same and arithmetic == self.arithmetic and self.program.path.exists()


_latest: _Compiled | None = None
"""An evaluation asks one model many times. A cache would hash it each time, which takes longer than its answer."""


def _compiled(model: Model, arithmetic: str) -> _Compiled:
    global _latest
    code = _latest
    if code is None or not code.serves(model, arithmetic):
        code = _latest = _Compiled(model, arithmetic)
    code.model = model  # an equal model is compared in full only once
    return code


def predict(model: Model, x: ArrayLike, arithmetic: str = "float32") -> Prediction:
    """Generate the C, compile it and run it on the rows. To a model that aligns, they are one run."""
    if model.alignment:
        return predict_runs(model, x, None, arithmetic)[0]
    rows, code = as_rows(model, x), _compiled(model, arithmetic)
    program = code.module.program
    _tell_of_fractions(program, rows)
    return as_prediction(program, code.program.answer(Cases(code.module, program.encode(rows))).rows)


def predict_runs(
    model: Model, x: ArrayLike, runs: Categories | None = None, arithmetic: str = "float32"
) -> tuple[Prediction, list[RunResult]]:
    """As `plainsvm.prediction.runs.predict_runs`, through the generated C."""
    rows, code = as_rows(model, x), _compiled(model, arithmetic)
    module, program, groups = code.module, code.module.program, split_runs(runs, len(rows))
    _tell_of_fractions(program, rows)
    replies, results = np.zeros(len(rows), module.run_row_reply), []
    if model.window and len(rows) * model.row_length > BATCH_VALUES:
        answered = [_answer_windows(code, rows, group) for group in groups.values()]
    else:
        answered = _answer(code, (rows[group] for group in groups.values()))
    for (label, group), (answers, ending) in zip(groups.items(), answered, strict=True):
        replies[group] = answers
        results.append(as_run_result(program, label, group, ending))
    return as_prediction(program, replies), results


def _answer(code: _Compiled, runs: Iterable[Floats]) -> list[tuple[NDArray[np.void], np.void]]:
    module = code.module
    return code.program.answer(
        Cases.without_rows(module, (Run.of(module, module.program.encode(x)) for x in runs))
    ).runs


def _answer_windows(code: _Compiled, rows: Floats, run: Ints) -> tuple[NDArray[np.void], np.void]:
    """The code gets a copy of each window, so it gets a long run in parts, unless its verdict needs the whole."""
    model = code.module.program.model
    n_parts = 1 if model.alarm or len(run) > MAX_ROWS else 1 + len(run) * model.row_length // BATCH_VALUES
    parts = [_answer(code, [rows[part]])[0] for part in np.array_split(run, n_parts)]
    ending = parts[0][1].copy()
    for field in ("rows", "rejected", "counts"):
        ending[field] = np.sum([other[field] for _, other in parts], axis=0)
    return np.concatenate([answers for answers, _ in parts]), ending


def _tell_of_fractions(program: Program, rows: Floats) -> None:
    if not program.counts:
        return
    inputs, n_rows = program.model.row_inputs, 0
    in_column, step = np.zeros(len(inputs), dtype=bool), 1 + BATCH_VALUES // len(inputs)
    for start in range(0, len(rows), step):
        between = program.counts.between(rows[start : start + step])
        in_column, n_rows = in_column | between.any(axis=0), n_rows + int(between.any(axis=1).sum())
    if n_rows:
        names = some_of(dict.fromkeys(repr(inputs[j].name) for j in np.flatnonzero(in_column)))
        notice(f"no class for {counted(n_rows, 'row')}, because of {names}: {BETWEEN_COUNTS}")


def measure(
    model: Model,
    arithmetic: str = "float32",
    target: str | None = None,
    cc: str | None = None,
    x: ArrayLike | None = None,
    bounded: bool = False,
) -> "Measurement":
    """The flash, RAM, stack and instructions of all that is needed to get a class, over the raw rows `x` or a few
    synthetic ones. Without a target, it is the one that `cc` builds for, or else Cortex-M4F.
    `bounded` adds bounds on the stack and the instructions for any input.
    """
    from plainsvm.validation.harness.footprint import Compiled

    compiler, module = chip_compiler(target, cc), Module.generated(build(model, arithmetic), "model")
    rows = module.program.encode(probe_rows(model, 16) if x is None else as_rows(model, x))
    with workspace(module.c_files) as folder:
        return Compiled.build(module, compiler, folder).measure(rows, bounded=bounded)
