"""One run's verdict, its subject, value and limit, and its risk against the oracle, from the code's own classes."""

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.program import Program
from plainsvm.model import Alarm, Floats, Verdict
from plainsvm.model.inputs import COUNT_BITS, is_power_of_two
from plainsvm.prediction.alarm import Finding
from plainsvm.validation import oracle
from plainsvm.validation.harness import decoding
from plainsvm.validation.harness.cases import Run
from plainsvm.validation.verify.checks.runs.stages import correction_found, counted_rows, tolerance_of


def alarm_fault(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> str | None:
    model, n_rows, correction = program.model, int(ending["rows"]), correction_found(program, ending)
    if ending["verdict"] not in list(Verdict):
        return f"there is no verdict {ending['verdict']}"
    finding = decoding.finding_of(program, ending)
    found, slacks = _signals(program, model.alarm, run, rows) if model.alarm else (None, {})
    exact = oracle.verdict(model, n_rows, correction, found)
    wrong = f"the verdict is {finding.verdict.name}, and the oracle's is {exact.name}"
    if not (model.alarm and found):
        return None if finding.verdict == exact else wrong
    risk = decoding.risk_of(program, ending)
    if risk is not None and not abs(risk - found.risk) <= slacks[oracle.PARTS[0]]:
        return f"the risk is {risk:.6g}, and the oracle's is {found.risk:.6g}"

    # The code holds the share of rejected rows to 24 bits, and the rows that this allows to 16 fraction bits.
    slacks |= {Verdict.TOO_FEW_ROWS: 0, Verdict.TOO_MANY_ROWS: 0, Verdict.REJECTED_ROWS: 2**-22 * n_rows + 2**-16}
    for group in filter(None, oracle.limits(model.alarm, n_rows, correction, found)):
        slack, worst = slacks[group[0].verdict], max(limit.excess for limit in group)
        if group[0].verdict in oracle.PARTS:
            group = _near_the_largest(group[0], found, slack)
        if any(limit.verdict == finding.verdict for limit in group):
            if worst <= -slack:
                return wrong
            if any(limit.excess >= worst - 2 * slack and _states(finding, limit, slack) for limit in group):
                return None
            return f"after {finding.verdict.name}, the subject, the value or the limit is not the oracle's"
        if worst > slack:
            return wrong
    return None if finding == Finding(Verdict.RELIABLE) else wrong


def _near_the_largest(risk: oracle.Limit, found: oracle.Signals, slack: float) -> list[oracle.Limit]:
    """The same risk, for each part and subject that rounding could make the largest."""
    most = max(terms.sum() for terms in found.terms)
    return [
        oracle.Limit(verdict, int(subject), risk.value, risk.low, risk.high)
        for verdict, terms in zip(oracle.PARTS, found.terms, strict=True)
        for subject in np.flatnonzero((terms >= terms.max() - slack) & (terms.sum() >= most - slack))
    ]


def _states(finding: Finding, limit: oracle.Limit, slack: float) -> bool:
    same = (finding.verdict, finding.subject, finding.about_offset) == (
        limit.verdict,
        limit.subject,
        limit.about_offset,
    )
    end = limit.high if finding.value > finding.limit else limit.low
    return same and abs(finding.value - limit.value) <= slack and abs(finding.limit - end) <= slack


def _signals(
    program: Program, alarm: Alarm, run: Run, rows: NDArray[np.void]
) -> tuple[oracle.Signals, dict[Verdict, float]]:
    """The oracle's, from the code's classes and scores, and the tolerance of each verdict's value."""
    model, code = program.model, decoding.as_prediction(program, rows)
    x = oracle.watched(model, decoding.classified_rows(program, run, rows, "aligned_row"))
    leads = oracle.leads(model, code.scores, np.maximum(code.class_index, 0))
    sizes = np.abs(code.scores).max(axis=1) + abs(alarm.margin)
    step = 2.0**-program.score_bits if program.arithmetic.fixed else 2 * sizes * program.arithmetic.roundoff
    least, most = (
        oracle.signals(alarm, x, code.class_index, leads < alarm.margin + side * step, counted_rows(run))
        for side in (-1, 1)
    )
    weights = (alarm.inside_weights, alarm.shift_weights, alarm.spread_weights * x.shape[1])
    tolerance = tolerance_of(program, len(rows), alarm.centres, alarm.scales)
    on_the_margin = np.abs(most.terms[0] - least.terms[0]).sum()
    of_risk = float(on_the_margin + tolerance * sum(1 + np.abs(part).sum() for part in weights))
    slacks = dict.fromkeys(Verdict, tolerance) | dict.fromkeys(oracle.PARTS, of_risk)
    classified, kept = max(least.counts.sum(), 1), code.class_index >= 0
    if alarm.clear_shares is not None:
        slacks[Verdict.UNUSUAL_SHARE] += (least.clear_counts - most.clear_counts).max() / classified
    slacks[Verdict.PILED_VALUES] += (
        counted_rows(run)[kept] @ _between_bins(program, alarm, x[kept])
    ).max() / classified
    return least, slacks


def _between_bins(program: Program, alarm: Alarm, x: Floats) -> NDArray[np.bool_]:
    """The values whose bin hangs on a rounding: of a window's feature, or of counts that become measurements."""
    model, error = program.model, np.zeros(x.shape[1])
    if program.window_errors is not None:
        error = program.window_errors
    elif program.arithmetic.fixed and not model.alignment and not all(map(is_power_of_two, program.input_steps)):
        error = np.abs(model.ranges).max(axis=0) * 2.0 ** (3 - COUNT_BITS)
    return np.asarray(oracle.bins_of(alarm, x - error) != oracle.bins_of(alarm, x + error))
