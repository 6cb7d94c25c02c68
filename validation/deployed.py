"""What the generated C gives and what it costs, for a Model that has not been written to a folder."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.codegen.building import build
from plainsvm.codegen.probes import probe_rows
from plainsvm.codegen.program import Program
from plainsvm.codegen.sources import render_sources
from plainsvm.model import Floats, Model, Status
from plainsvm.prediction import Prediction, as_rows
from plainsvm.validation.cases import Cases, Module
from plainsvm.validation.runners import HostProgram
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.processes import workspace

if TYPE_CHECKING:
    from plainsvm.validation.targets.measuring import Measurement


def _module(model: Model, arithmetic: str) -> Module:
    program = build(model, arithmetic)
    return Module(program, "model", {path: text.encode() for path, text in render_sources(program, "model").items()})


def as_prediction(program: Program, replies: NDArray[np.void]) -> Prediction:
    """Scores and probabilities in the model's own units. The conversion is exact."""
    status = replies["status"].astype(np.int64)

    def numbers(field: str, bits: int) -> Floats:
        values: Floats = np.ldexp(replies[field].astype(np.float64), -bits)
        values[status == Status.INVALID_INPUT] = np.nan
        return values

    probabilities = numbers("probabilities", program.probability_bits) if program.model.probabilities else None
    class_index = replies["class_index"].astype(np.int64)
    return Prediction(program.model.classes, status, class_index, numbers("scores", program.score_bits), probabilities)


def predict(model: Model, x: ArrayLike, arithmetic: str = "float32") -> Prediction:
    """Generate the C, compile it and run it on the rows."""
    rows, module = as_rows(model, x), _module(model, arithmetic)
    with workspace(module.c_files) as folder:
        replies = HostProgram.build(module, compiler_for(HOST), folder).answer(
            Cases(module, module.program.encode(rows))
        )
    return as_prediction(module.program, replies.rows)


def measure(
    model: Model,
    arithmetic: str = "float32",
    target: str = "cortex-m4f",
    cc: str | None = None,
    x: ArrayLike | None = None,
) -> "Measurement":
    """The flash, stack and instructions of one prediction, over the raw rows `x` or a few made-up ones."""
    from plainsvm.validation.targets.measuring import measure_sources

    module = _module(model, arithmetic)
    rows = module.program.encode(probe_rows(model, 16) if x is None else as_rows(model, x))
    return measure_sources(module.c_files, module.classifier, rows, module.result_bytes, target, cc)
