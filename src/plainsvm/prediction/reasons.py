"""A verdict in words."""

from typing import assert_never

from plainsvm.model import Model, Verdict
from plainsvm.prediction.alarm import Finding
from plainsvm.prediction.alignment import MAX_ROWS

REASONS = {
    Verdict.RELIABLE: "no signal is unusual",
    Verdict.NO_VERDICT: "the model has no alarm",
    Verdict.TOO_FEW_ROWS: "too few rows",
    Verdict.TOO_MANY_ROWS: f"more than {MAX_ROWS:,} rows",
    Verdict.CORRECTION_TOO_LARGE: "the correction is beyond its limit",
    Verdict.REJECTED_ROWS: "too many rows have no class",
    Verdict.INSIDE_MARGIN: "too many rows lie inside the margin",
    Verdict.DISPLACED_CENTRES: "the class centres are displaced",
    Verdict.WIDE_SPREAD: "the classes are spread too widely",
    Verdict.SHIFTED_CHANNEL: "a channel is shifted",
    Verdict.UNUSUAL_SPREAD: "a channel's spread is unusual",
    Verdict.UNUSUAL_SHARE: "a class's share is unusual",
    Verdict.PILED_VALUES: "a channel is piled on one value",
}
FINDINGS = {
    Verdict.TOO_FEW_ROWS: "value is their number",
    Verdict.TOO_MANY_ROWS: "value is their number, as far as it is counted",
    Verdict.CORRECTION_TOO_LARGE: "subject is an input, value its gain or offset",
    Verdict.REJECTED_ROWS: "value is their number",
    Verdict.INSIDE_MARGIN: "subject is a class, value the risk",
    Verdict.DISPLACED_CENTRES: "subject is an input, value the risk",
    Verdict.WIDE_SPREAD: "subject is a class, value the risk",
    Verdict.SHIFTED_CHANNEL: "subject is an input, value its shift in standard deviations",
    Verdict.UNUSUAL_SPREAD: "subject is an input, value its mean deviation",
    Verdict.UNUSUAL_SHARE: "subject is a class, value its share, from 0 to 1; if low, perhaps only outside the margin",
    Verdict.PILED_VALUES: "subject is an input, value about the share of the rows that lie on one value",
}
"""What a finding's fields hold, as the generated header says it."""
ABOUT_A_FEATURE = (
    Verdict.CORRECTION_TOO_LARGE,
    Verdict.DISPLACED_CENTRES,
    Verdict.SHIFTED_CHANNEL,
    Verdict.UNUSUAL_SPREAD,
    Verdict.PILED_VALUES,
)


def reason_for(model: Model, finding: Finding) -> str:
    """What is wrong, and with which channel or class, its value and its limit."""
    verdict = finding.verdict
    names = model.after_window.feature_names if verdict in ABOUT_A_FEATURE else model.classes
    name, deviations = repr(names[finding.subject]), " standard deviations"
    match verdict:
        case Verdict.RELIABLE | Verdict.NO_VERDICT | Verdict.TOO_MANY_ROWS:
            return REASONS[verdict]
        case Verdict.TOO_FEW_ROWS | Verdict.REJECTED_ROWS:
            detail = _against_limit(finding, ",.{}f", 0)
        case Verdict.CORRECTION_TOO_LARGE if finding.about_offset:
            detail = f"the offset of {name} is {_against_limit(finding, unit=deviations)}"
        case Verdict.CORRECTION_TOO_LARGE:
            detail = f"the gain of {name} is {_against_limit(finding)}"
        case Verdict.INSIDE_MARGIN | Verdict.WIDE_SPREAD:
            detail = f"most in class {name}; the risk is {_against_limit(finding)}"
        case Verdict.DISPLACED_CENTRES:
            detail = f"most in {name}; the risk is {_against_limit(finding)}"
        case Verdict.SHIFTED_CHANNEL:
            detail = f"{name} by {_against_limit(finding, unit=deviations)}"
        case Verdict.UNUSUAL_SPREAD:
            detail = f"{name} spreads by {_against_limit(finding, unit=deviations)}"
        case Verdict.UNUSUAL_SHARE:
            clear = model.alarm.clear_shares if model.alarm and finding.value < finding.limit else None
            left_out = "" if clear is None or not clear[finding.subject] else " outside the margin"
            detail = f"class {name} is {_against_limit(finding, '.{}%', unit=left_out)}"
        case Verdict.PILED_VALUES:
            detail = f"{name} in {_against_limit(finding, '.{}%', 0, ' of the rows')}"
        case _:
            assert_never(verdict)
    return f"{REASONS[verdict]}: {detail}"


def _against_limit(finding: Finding, form: str = ".{}f", decimals: int = 2, unit: str = "") -> str:
    """With as many decimals as it takes for the two to differ."""
    for places in range(decimals, 8):
        value, limit = (format(number, form.format(places)) for number in (finding.value, finding.limit))
        if value != limit:
            break
    return f"{value}{unit}, {'above' if finding.value > finding.limit else 'below'} the limit of {limit}"
