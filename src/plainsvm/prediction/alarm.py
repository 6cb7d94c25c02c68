"""The verdict on one run, in float64. The generated code follows these functions."""

import numpy as np

from plainsvm.model import Alarm, Floats, Ints, Model, Verdict
from plainsvm.prediction.alignment import MAX_DEVIATION, MAX_ROWS, Correction, correction_size, group_sums
from plainsvm.prediction.heads import lead_of
from plainsvm.prediction.rows import MOST_SCORES_KEPT, Prediction, predict_rows

CLASS_DAMPING = 1 / 16
"""A class's sums are divided by its rows plus this share of all rows, so a rare or absent class reads as usual."""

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
}


def exceeds_limits(alarm: Alarm, size: Floats) -> bool:
    return alarm.correction_limits is not None and bool((size > alarm.correction_limits).any())


def leads(model: Model, prediction: Prediction) -> Floats:
    return lead_of(model, prediction.scores, prediction.class_index)


def all_leads(model: Model, x: Floats, prediction: Prediction) -> Floats:
    """`leads` for any number of corrected rows."""
    step = MOST_SCORES_KEPT // model.n_scores
    if len(x) <= step:
        return leads(model, prediction)
    blocks = (predict_rows(model.classifier, x[start : start + step]) for start in range(0, len(x), step))
    return np.concatenate([leads(model, block) for block in blocks])  # all scores at once would not fit in memory


def alarm_signals(alarm: Alarm, x: Floats, class_index: Ints, lead: Floats) -> tuple[Floats, Floats, Floats]:
    """For each class: the excess share inside the margin, the size of each feature's shift, and the excess spread."""
    n_rows, n_classes = len(x), len(alarm.centres)
    kept = class_index >= 0
    x, class_index, lead = x[kept], class_index[kept], lead[kept]
    deviations = np.clip((x - alarm.centres[class_index]) * alarm.scales[class_index], -MAX_DEVIATION, MAX_DEVIATION)
    counts = np.bincount(class_index, minlength=n_classes)
    inside = np.bincount(class_index, lead < alarm.margin, n_classes)
    spread = np.bincount(class_index, np.abs(deviations).sum(axis=1), n_classes)
    reciprocals = 1 / (counts + CLASS_DAMPING * n_rows)
    return (
        (inside - counts * alarm.usual_inside) * reciprocals,
        np.abs(group_sums(class_index, deviations, n_classes)) * reciprocals[:, None],
        (spread - counts * alarm.usual_spread) * reciprocals,
    )


def judge(
    model: Model, x: Floats, class_index: Ints, lead: Floats, correction: Correction | None
) -> tuple[Verdict, float | None]:
    """The verdict on one run's corrected rows and, if it came to weighing the signals, the risk."""
    alarm, n_rows = model.alarm, len(x)
    if n_rows > MAX_ROWS:
        return Verdict.TOO_MANY_ROWS, None
    if not alarm:
        return Verdict.NO_VERDICT, None
    if n_rows < alarm.min_rows:
        return Verdict.TOO_FEW_ROWS, None
    if model.alignment and correction and exceeds_limits(alarm, correction_size(model.alignment, correction)):
        return Verdict.CORRECTION_TOO_LARGE, None
    if np.count_nonzero(class_index < 0) > alarm.max_rejected * n_rows:
        return Verdict.REJECTED_ROWS, None
    inside, shift, spread = alarm_signals(alarm, x, class_index, lead)
    parts = {
        Verdict.INSIDE_MARGIN: float(alarm.inside_weights @ inside),
        Verdict.DISPLACED_CENTRES: float((alarm.shift_weights * shift).sum()),
        Verdict.WIDE_SPREAD: float(alarm.spread_weights @ spread),
    }
    risk = sum(parts.values())
    return (max(parts, key=parts.__getitem__) if risk > 1 else Verdict.RELIABLE), risk
