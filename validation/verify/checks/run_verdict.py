"""One run's verdict, its subject, value and limit, and its risk against the oracle, from the code's own classes."""

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.program import Program
from plainsvm.model import Alarm, Verdict
from plainsvm.prediction.alarm import Finding
from plainsvm.validation import oracle
from plainsvm.validation.harness import decoding
from plainsvm.validation.harness.cases import Run
from plainsvm.validation.verify.checks.run_stages import correction_found, counted_rows, tolerance_of


def alarm_fault(program: Program, run: Run, rows: NDArray[np.void], ending: np.void) -> str | None:
    model, n_rows, correction = program.model, int(ending["rows"]), correction_found(program, ending)
    if ending["verdict"] not in list(Verdict):
        return f"there is no verdict {ending['verdict']}"
    finding = decoding.finding_of(program, ending)
    found, of_risk = _signals(program, model.alarm, run, rows) if model.alarm else (None, 0.0)
    exact = oracle.verdict(model, n_rows, correction, found)
    wrong = f"the verdict is {finding.verdict.name}, and the oracle's is {exact.name}"
    if not (model.alarm and found):
        return None if finding.verdict == exact else wrong
    risk = decoding.risk_of(program, ending)
    if risk is not None and not abs(risk - found.risk) <= of_risk:
        return f"the risk is {risk:.6g}, and the oracle's is {found.risk:.6g}"

    slacks = dict.fromkeys(Verdict, tolerance_of(program, len(rows), model.alarm.centres, model.alarm.scales))
    slacks |= {Verdict.TOO_FEW_ROWS: 0, Verdict.TOO_MANY_ROWS: 0, Verdict.REJECTED_ROWS: 2**-22 * n_rows + 2**-16}
    slacks |= dict.fromkeys(oracle.PARTS, of_risk)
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


def _signals(program: Program, alarm: Alarm, run: Run, rows: NDArray[np.void]) -> tuple[oracle.Signals, float]:
    """The oracle's, from the code's classes and scores, and the tolerance of the risk."""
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
    return least, float(on_the_margin + tolerance * sum(1 + np.abs(part).sum() for part in weights))
