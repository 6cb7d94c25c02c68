"""Whether a report that another release laid out shows the figures of its evidence.

Every release's report has these figures in table rows that begin with what they are about. Its wording is its own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from plainsvm.text import visible
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.formatting import detection_shares, outcome
from plainsvm.validation.metrics.statistics import Proportion
from plainsvm.validation.report.blocks import MOST_ROWS
from plainsvm.validation.report.reading.pages import ReadReport

_NUMBER = re.compile(r"(?<![\w.])[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?")
_EXAMPLE = "from 5% to 7% is +2 points"
"""The glossary's, which is no figure."""
MOST_CLASSES_IN_A_TABLE = 8

Shown = float | str
"""A number, as it is shown but for rounding, or a whole cell."""


def figure_faults(report: ReadReport, evidence: Evidence) -> Iterator[str]:
    if report.verdicts != [evidence.verdict] or f": {evidence.verdict}" not in report.footer:
        yield f"does not give the verdict {evidence.verdict}"
    if f"by plainsvm {evidence.generator}." not in report.text or evidence.model.identifier not in report.footer:
        yield "is not of this model and release"
    rows = defaultdict(list)
    for first, *cells in filter(None, report.rows):
        rows[re.sub(r"^\(\d+\) ", "", first)].append(cells)
    for name, figures in _required(evidence):
        if not any(_shows(cells, figures) for cells in rows[visible(name)]):
            yield f"does not show the evidence's figures for {name}"
    stored = evidence.model_dump(exclude={"regions", "runs_side_by_side"})
    known = np.sort([0, 95, 100, *_numbers(stored), *_derived_percentages(evidence)])
    for text in dict.fromkeys(re.findall(r"(?<![\w.,])(\d+(?:\.\d+)?)%", report.text.replace(_EXAMPLE, ""))):
        nearest = known.take(np.searchsorted(known, float(text)) + np.array([-1, 0]), mode="clip")
        if not any(_rounds_to(value, text) for value in nearest):
            yield f"shows {text}%, which is no figure of the evidence"


def _required(evidence: Evidence) -> Iterator[tuple[str, Sequence[Shown]]]:
    evaluation = evidence.performance.evaluation
    yield "Accuracy", [100 * evaluation.accuracy, evaluation.n_rows, *(100 * x for x in evaluation.correct.interval)]
    yield from ((title, _share(share)) for title, share in _detection(evidence).items())
    for criterion in evidence.criteria[:MOST_ROWS]:
        factor = 100 if criterion.unit in ("share", "points") else 1
        stated = (criterion.limit, criterion.observed)
        numbers = [factor * value for value in stated if value is not None]
        yield criterion.name, [*numbers, outcome(criterion.outcome)]
    yield from ((check.name, [outcome(check.outcome)]) for check in evidence.checks)
    yield from ((file.path, [file.sha256]) for file in evidence.files)
    for result, counts in zip(evaluation.classes[:MOST_ROWS], evaluation.confusion, strict=False):
        yield result.label, [*_share(result.recall), *_share(result.precision)]
        if len(evaluation.classes) <= MOST_CLASSES_IN_A_TABLE:
            yield result.label, list(counts)
    for each in (evidence.performance.reported or evidence.performance.agreement)[:MOST_ROWS]:
        if each.differences:
            yield each.label, [100 * value for value in (each.differences.bias, *each.differences.limits)]
            yield each.label, [each.line.slope] if each.line else []
    for build in evidence.verification.builds:
        if cost := build.cost:
            yield build.target, [round(cost.mean), cost.worst, cost.flash, cost.ram, cost.stack]


def _detection(evidence: Evidence) -> dict[str, Proportion]:
    """What the report of a one-class model leads with."""
    if evidence.model.rule != "one_class":
        return {}
    shares = zip(("Anomalies detected", "False alarms"), detection_shares(evidence.performance.evaluation), strict=True)
    return {title: share for title, share in shares if share}


def _derived_percentages(evidence: Evidence) -> Iterator[float]:
    """Those that a report works out, and the evidence does not store."""
    for share in _detection(evidence).values():
        yield from _numbers([share.value, share.interval])
    if compaction := evidence.compaction:
        yield 100 * len(compaction.changed_rows) / compaction.after.n_rows


def _share(share: Proportion | None) -> list[float]:
    return [100 * share.value, share.count, share.total, *(100 * end for end in share.interval)] if share else []


def _shows(cells: Sequence[str], figures: Sequence[Shown]) -> bool:
    """All of them, in this order, whatever else stands between."""
    parts = (part for cell in cells for part in (*_NUMBER.findall(cell), cell))
    return all(
        any(part == figure if isinstance(figure, str) else _rounds_to(figure, part) for part in parts)
        for figure in figures
    )


def _rounds_to(value: float, text: str) -> bool:
    """Up or down, since the ends of intervals are rounded outwards."""
    if not _NUMBER.fullmatch(text):
        return False
    digits, _, exponent = text.replace(",", "").partition("e")
    last_place = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(float(text.replace(",", "")) - value) <= last_place * (1 + 1e-9) and (
        not isinstance(value, int) or float(text.replace(",", "")) == value
    )


def _numbers(stored: Any) -> Iterator[float]:
    """Whatever could be shown as a percentage: each share, and each number within a text."""
    if isinstance(stored, float):
        yield 100 * stored
    elif isinstance(stored, str):
        yield from map(float, re.findall(r"(\d+(?:\.\d+)?)%", stored))
    elif isinstance(stored, dict | list | tuple):
        for inner in stored.items() if isinstance(stored, dict) else stored:
            yield from _numbers(inner)
