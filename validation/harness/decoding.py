"""From the stored numbers of a reply to predictions, corrections and verdicts in the model's units."""

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.program import Program
from plainsvm.codegen.stages.runs.anchors import GAIN_BITS
from plainsvm.model import Floats, Ints, Label, Status, Verdict
from plainsvm.prediction.alarm import RISK_PARTS, Finding
from plainsvm.prediction.alignment import Correction
from plainsvm.prediction.mixture import Parts
from plainsvm.prediction.reasons import reason_for
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult
from plainsvm.validation.harness.cases import Run

_LIMITED = (Verdict.SHIFTED_CHANNEL, Verdict.UNUSUAL_SPREAD, Verdict.PILED_VALUES, Verdict.UNUSUAL_SHARE)
_WEIGHED = (Verdict.RELIABLE, *RISK_PARTS, *_LIMITED)


def as_prediction(program: Program, replies: NDArray[np.void]) -> Prediction:
    """Scores and probabilities in the model's own units. The conversion is exact."""
    status = replies["status"].astype(np.int64)

    def numbers(field: str, bits: int) -> Floats:
        values: Floats = np.ldexp(replies[field].astype(np.float64), -bits)
        values[np.isin(status, (Status.INVALID_INPUT, Status.NOT_ALIGNED))] = np.nan
        return values

    probabilities = numbers("probabilities", program.probability_bits) if program.model.head.probabilities else None
    class_index = replies["class_index"].astype(np.int64)
    return Prediction(program.model.classes, status, class_index, numbers("scores", program.score_bits), probabilities)


def risk_of(program: Program, ending: np.void) -> float | None:
    """None unless the verdict came from weighing the signals."""
    return float(_number(program, ending["risk"], UNIT_BITS)) if ending["verdict"] in _WEIGHED else None


def finding_of(program: Program, ending: np.void) -> Finding:
    verdict = Verdict(ending["verdict"])
    if not program.model.alarm:
        return Finding(verdict)
    value, limit = (float(_number(program, ending[name], UNIT_BITS)) for name in ("value", "limit"))
    about_offset = bool(program.model.alignment and ending["about_offset"])
    return Finding(verdict, int(ending["subject"]), value, limit, about_offset)


def correction_of(program: Program, ending: np.void) -> Correction | None:
    """None unless the run was aligned."""
    alignment, parts = program.model.alignment, None
    if not (alignment and ending["aligned"]):
        return None
    if alignment.mixture:
        shifts, slopes, precisions, costs = (
            _number(program, ending[f"part_{name}"], UNIT_BITS) for name in ("shifts", "slopes", "precisions", "costs")
        )
        with np.errstate(divide="ignore"):
            parts = Parts(shifts, slopes.reshape(*shifts.shape, -1), 1 / precisions, costs)
    offset = _number(program, ending["offset"], UNIT_BITS)
    return Correction(alignment, _number(program, ending["gain"], GAIN_BITS), offset / alignment.scales, parts)


def kept_rows(program: Program, replies: NDArray[np.void], name: str) -> Floats:
    """The `aligned_row` or the `corrected_row` that `run_add` left in its record for each row, as measurements."""
    (function,) = (function for function in program.functions if function.name == "correct_row")
    bits = function.contract["corrected"].bits
    assert bits is not None
    return np.asarray(np.ldexp(replies[name].astype(np.float64), -bits))


def classified_rows(program: Program, run: Run, rows: NDArray[np.void], name: str = "corrected_row") -> Floats:
    """The measurements that the code has classified or, as `aligned_row`, given to its alarm."""
    return kept_rows(program, rows, name) if program.model.alignment else program.decode(run.rows)


def _number(program: Program, stored: NDArray[np.generic], bits: int) -> Floats:
    return np.asarray(np.ldexp(stored.astype(np.float64), -program.arithmetic.shift(bits)))


def as_run_result(program: Program, label: Label | None, rows: Ints, ending: np.void) -> RunResult:
    finding, counts = finding_of(program, ending), ending["counts"].astype(np.int64)
    reason, risk = reason_for(program.model, finding), risk_of(program, ending)
    return RunResult(
        label, rows, counts, int(ending["rejected"]), finding, reason, risk, correction_of(program, ending)
    )
