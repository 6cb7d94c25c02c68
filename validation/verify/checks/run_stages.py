"""One run against the oracle, stage by stage. Each function says what is wrong, if anything is.

No bound is proven for these stages, so they have stated tolerances.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.program import Program
from plainsvm.model import Alarm, Floats, Ints, Status, Verdict
from plainsvm.validation import oracle
from plainsvm.validation.harness import deployed
from plainsvm.validation.harness.cases import Run

TOLERANCES = {"float64": 1e-10, "float32": 2e-5, "fixed": 2e-4}
"""Of a mean deviation, in units of the rows' usual spread."""
INPUT_STEPS = 4
"""A corrected value may be so many values of the input type away from the exact one."""
TIE_FACTOR = 4
"""The code may settle any of the near ties between anchors otherwise; the oracle tries all of them both ways."""


def _tolerance(program: Program, n_terms: int, centres: Floats, scales: Floats) -> float:
    """In floating point, each term of a sum adds a rounding, and a centre far from 0 is stored less exactly."""
    roundings = n_terms + 4 * np.abs(centres * scales).max()
    return float(TOLERANCES[program.arithmetic.name] + roundings * program.arithmetic.roundoff)


def _correction(program: Program, ending: np.void) -> oracle.Correction | None:
    found = deployed.correction_of(program, ending)
    return oracle.Correction(*found) if found else None


def alignment_fault(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> str | None:
    if not program.model.alignment:
        return None
    correction = _correction(program, ending)
    return _correction_fault(program, run, correction) or _corrected_fault(program, run, rows, correction)


def _correction_fault(program: Program, run: Run, found: oracle.Correction | None) -> str | None:
    model, alignment, x = program.model, program.model.alignment, program.decode(run.surveyed)
    assert alignment
    exact = oracle.correction_of(model, x, run.surveyed_repeats)
    if not (exact and found):
        return None if exact is found else f"the run is {'aligned' if found else 'not aligned'}, unlike the oracle's"

    def distance(other: oracle.Correction | None) -> float:
        assert other
        return float(np.abs([other.gain - exact.gain, other.offset - exact.offset]).max())

    tolerance = _tolerance(program, run.n_surveyed, alignment.origins, alignment.scales)
    weight = max(np.abs([step.gain, step.offset]).sum(axis=2).max() for step in alignment.steps)
    allowed = tolerance * (1 + weight) * (1 + np.abs([exact.gain, exact.offset]).max())
    if not distance(found) <= allowed:
        tied = (oracle.correction_of(model, x, run.surveyed_repeats, side * TIE_FACTOR * tolerance) for side in (-1, 1))
        allowed += TIE_FACTOR * max(map(distance, tied))
    if distance(found) <= allowed:
        return None
    return f"the correction is {distance(found):.2g} from the oracle's, and {allowed:.2g} is allowed"


def _corrected_fault(program: Program, run: Run, rows: NDArray[np.void], found: oracle.Correction | None) -> str | None:
    model, alignment, x = program.model, program.model.alignment, program.decode(run.rows)
    assert alignment
    valid, status = oracle.in_range(model, x), rows["status"]
    if ((status == Status.INVALID_INPUT) == valid).any() or (
        (status[valid] == Status.NOT_ALIGNED) == bool(found)
    ).any():
        return "a row has the wrong status"
    if not found:
        return None
    exact = oracle.corrected(model, found, x[valid])
    sizes = found.gain * (np.abs(x[valid]) + np.abs(alignment.origins)) + np.abs(exact) + np.abs(alignment.origins)
    step = program.input_steps if program.arithmetic.fixed else 2 * sizes * program.arithmetic.roundoff
    errors = np.abs(program.decode(rows["corrected"][valid]) - exact)
    return None if (errors <= INPUT_STEPS * step).all() else "a row is not corrected by the run's gain and offset"


def classified_rows(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> Floats:
    """The measurements that the code has classified, after any correction.

    Where `run_correct` rounds to counts and `run_add` does not, the oracle applies the code's correction.
    """
    if not program.model.alignment:
        return program.decode(run.rows)
    x, found = program.decode(rows["corrected"]), _correction(program, ending)
    if found and any(function.name == "correct_values" for function in program.functions):
        valid = rows["status"] != Status.INVALID_INPUT
        x[valid] = oracle.corrected(program.model, found, program.decode(run.rows[valid]))
    return x


def _counted(run: Run) -> Ints:
    """How often each row counts. Counting stops one beyond the limit."""
    return np.where(np.cumsum(run.weights) <= oracle.MAX_ROWS + 1, run.weights, 0)


def count_fault(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> str | None:
    tally = np.bincount(rows["class_index"] + 1, _counted(run), len(program.model.classes) + 1)
    right = [ending["rows"], ending["rejected"], *ending["counts"]] == [tally.sum(), *tally]
    return None if right else "the rows are miscounted"


def alarm_fault(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> str | None:
    model, n_rows, rejected = program.model, int(ending["rows"]), int(ending["rejected"])
    correction, tolerance = _correction(program, ending), TOLERANCES[program.arithmetic.name]
    parts, slack = _risk_parts(program, model.alarm, run, rows, ending) if model.alarm else (np.zeros(3), np.zeros(3))
    exact = oracle.verdict(model, n_rows, rejected, correction, parts)

    def nudged(signs: tuple[int, ...]) -> Verdict:
        """The verdict with the rejected share, the correction and each part at one end of its tolerance."""
        moved = correction and oracle.Correction(
            1 + np.maximum(np.abs(correction.gain - 1) + signs[0] * tolerance, 0),
            np.maximum(np.abs(correction.offset) + signs[0] * tolerance, 0),
        )
        return oracle.verdict(model, n_rows, rejected + signs[1] * 2**-23 * n_rows, moved, parts + signs[2:] * slack)

    if ending["verdict"] != exact and ending["verdict"] not in map(nudged, product((-1, 0, 1), repeat=5)):
        name = next((verdict.name for verdict in Verdict if verdict == ending["verdict"]), ending["verdict"])
        return f"the verdict is {name}, and the oracle's is {exact.name}"
    risk = deployed.risk_of(program, ending)
    if risk is None or abs(risk - parts.sum()) <= slack.sum():
        return None
    return f"the risk is {risk:.6g}, and the oracle's is {parts.sum():.6g}"


def _risk_parts(
    program: Program, alarm: Alarm, run: Run, rows: NDArray[np.void], ending: np.void
) -> tuple[Floats, Floats]:
    """The oracle's, from the code's classes and scores, and the tolerance of each."""
    model, code = program.model, deployed.as_prediction(program, rows)
    x = classified_rows(program, run, rows, ending)
    leads = oracle.leads(model, code.scores, np.maximum(code.class_index, 0))
    sizes = np.abs(code.scores).max(axis=1) + abs(alarm.margin)
    step = 2.0**-program.score_bits if program.arithmetic.fixed else 2 * sizes * program.arithmetic.roundoff
    least, most = (
        oracle.risk_parts(alarm, x, code.class_index, leads < alarm.margin + side * step, _counted(run))
        for side in (-1, 1)
    )
    spread_weights = alarm.spread_weights * x.shape[1]
    weights = np.array([np.abs(part).sum() for part in (alarm.inside_weights, alarm.shift_weights, spread_weights)])
    tolerance = _tolerance(program, len(rows), alarm.centres, alarm.scales)
    return (least + most) / 2, np.abs(most - least) / 2 + tolerance * (1 + weights)
