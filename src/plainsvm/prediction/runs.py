"""Whole runs in float64: align one, count it and judge it. The generated code follows these functions.

Every mean is a sum times one reciprocal for each group, and every term of a sum is clipped.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Alarm, Alignment, AlignmentPass, Floats, Ints, Label, Model, Status, Verdict
from plainsvm.prediction.rows import MOST_SCORES_KEPT, Prediction, as_rows, in_range, predict_rows

MAX_ROWS = 1 << 22
MAX_DEVIATION = 3.0
USUAL_DEVIATION = 0.8
"""About the mean size of a standard normal value."""
MAX_POSITION = 64.0
"""Of rows, anchors and offsets, in the alignment's unit."""
GAINS = (0.25, 4.0)
ANCHOR_DAMPING = 1 / 128
CLASS_DAMPING = 1 / 16
"""A group's sums are divided by its rows plus this share of all rows, so a rare or absent group reads as usual."""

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


def _sums(groups: Ints, values: Floats, n_groups: int) -> Floats:
    """(groups, columns)"""
    return np.array([np.bincount(groups, column, n_groups) for column in values.T], dtype=np.float64).T


@dataclass(frozen=True, eq=False)
class Correction:
    """The corrected row is gain * x + offset."""

    gain: Floats
    origins: Floats
    shift: Floats
    """How far the origins move."""

    @property
    def offset(self) -> Floats:
        return self.shift + (1 - self.gain) * self.origins

    def apply(self, x: Floats) -> Floats:
        return self.gain * (x - self.origins) + self.shift + self.origins


def positions(alignment: Alignment, x: Floats) -> Floats:
    return np.clip((x - alignment.origins) * alignment.scales, -MAX_POSITION, MAX_POSITION)


def survey(anchors: Floats, u: Floats) -> Floats:
    """One pass over a run: (features, signals), in the order that `AlignmentPass` gives."""
    u = np.clip(u, -MAX_POSITION, MAX_POSITION)
    closeness = u @ anchors.T
    closeness -= (anchors**2).sum(axis=1) / 2
    nearest = closeness.argmax(axis=1)
    deviations = np.clip(u - anchors.T.take(nearest, axis=1).T, -MAX_DEVIATION, MAX_DEVIATION)
    counts = np.bincount(nearest, minlength=len(anchors))[:, None]
    reciprocals = 1 / (counts + ANCHOR_DAMPING * len(u))
    shift = _sums(nearest, deviations, len(anchors)) * reciprocals
    spread = (_sums(nearest, np.abs(deviations), len(anchors)) - counts * USUAL_DEVIATION) * reciprocals
    presence = np.broadcast_to(counts * reciprocals, shift.shape)
    return np.vstack([np.ones(u.shape[1]), shift, spread, presence]).T


def take_step(step: AlignmentPass, signals: Floats, gain: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Follow the correction so far by the one that the signals call for."""
    used = signals[..., : step.gain.shape[1]]
    factor = 1 + (step.gain * used).sum(axis=-1)
    moved = offset * factor + (step.offset * used).sum(axis=-1)
    return np.clip(gain * factor, *GAINS), np.clip(moved, -MAX_POSITION, MAX_POSITION)


def estimate_correction(alignment: Alignment, x: Floats) -> Correction | None:
    """From the valid rows of one run. None if they are too few or too many."""
    if not alignment.min_rows <= len(x) <= MAX_ROWS:
        return None
    u = positions(alignment, np.asfortranarray(x))  # few features, so numpy is quicker along the rows
    gain, offset = np.ones(x.shape[1]), np.zeros(x.shape[1])
    for step in alignment.steps:
        gain, offset = take_step(step, survey(alignment.anchors, gain * u + offset), gain, offset)
    return Correction(gain, alignment.origins, offset / alignment.scales)


def correction_size(alignment: Alignment, correction: Correction) -> Floats:
    """What `Alarm.correction_limits` bounds."""
    return np.abs(np.column_stack([correction.gain - 1, correction.shift * alignment.scales]))


def exceeds_limits(alarm: Alarm, size: Floats) -> bool:
    return alarm.correction_limits is not None and bool((size > alarm.correction_limits).any())


def align_run(model: Model, x: Floats) -> tuple[Floats, Correction | None]:
    """A valid row stays within the model's range, and an invalid one is left as it is."""
    if not model.alignment:
        return x, None
    valid = in_range(model, x)
    correction = estimate_correction(model.alignment, x[valid])
    corrected = x.copy()
    if correction:
        low, high = model.ranges
        corrected[valid] = np.clip(correction.apply(x[valid]), low, high)
    return corrected, correction


def leads(model: Model, prediction: Prediction) -> Floats:
    """How far each row's class leads its nearest rival. Of an ensemble, the first member's scores count."""
    scores, chosen = prediction.scores, prediction.class_index
    lead = np.full(len(scores), np.inf)
    if model.head.pairwise:
        for score, (first, second) in zip(scores.T, model.pairs, strict=False):
            np.minimum(lead, score, out=lead, where=chosen == first)
            np.minimum(lead, -score, out=lead, where=chosen == second)
    else:
        own = scores[np.arange(len(scores)), chosen]
        for rival in range(len(model.classes)):
            np.minimum(lead, own - scores[:, rival], out=lead, where=chosen != rival)
    return lead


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
        np.abs(_sums(class_index, deviations, n_classes)) * reciprocals[:, None],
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


@dataclass(frozen=True, eq=False)
class RunResult:
    run: Label | None
    rows: Ints
    """Where the run's rows stand in the input."""
    counts: Ints
    """The rows of each class."""
    rejected: int
    verdict: Verdict
    risk: float | None = None
    """Above 1 the alarm rings."""
    correction: Correction | None = None

    @property
    def reliable(self) -> bool | None:
        return None if self.verdict == Verdict.NO_VERDICT else self.verdict == Verdict.RELIABLE

    @property
    def reason(self) -> str:
        return REASONS[self.verdict]


def split_runs(runs: Categories | None, n_rows: int) -> dict[Label | None, Ints]:
    """The rows of each run that has any. Without `runs`, all rows are one run."""
    if runs is None:
        return {None: np.arange(n_rows)}
    order = np.argsort(runs.codes, kind="stable")
    groups = np.split(order, np.cumsum(np.bincount(runs.codes, minlength=len(runs.values)))[:-1])
    return {run: rows for run, rows in zip(runs.values, groups, strict=False) if len(rows)}


def aligned(model: Model, data: Dataset) -> Dataset:
    """The rows as `model.classifier` expects them. A run that cannot be aligned is left as it is."""
    if not model.alignment:
        return data
    x = np.empty(data.x.shape)
    for rows in split_runs(data.runs, len(data)).values():
        x[rows] = align_run(model, data.x[rows])[0]
    return replace(data, x=x)


def predict_runs(model: Model, x: ArrayLike, runs: Categories | None = None) -> tuple[Prediction, list[RunResult]]:
    """Align, classify, count and judge each run by itself. The prediction keeps the order of the rows."""
    corrected = as_rows(model, x)
    groups, corrections = split_runs(runs, len(corrected)), {}
    not_aligned = np.zeros(len(corrected), dtype=bool)
    if model.alignment:
        corrected = corrected.copy()
        for run, rows in groups.items():
            corrected[rows], corrections[run] = align_run(model, corrected[rows])
            not_aligned[rows] = corrections[run] is None
        not_aligned &= in_range(model, corrected)
        corrected[not_aligned] = np.nan
    prediction = predict_rows(model.classifier, corrected)
    prediction.status[not_aligned] = Status.NOT_ALIGNED
    lead = all_leads(model, corrected, prediction) if model.alarm else np.zeros(len(corrected))
    results = []
    for run, rows in groups.items():
        class_index, correction = prediction.class_index[rows], corrections.get(run)
        counts = np.bincount(class_index + 1, minlength=len(model.classes) + 1)
        verdict, risk = judge(model, corrected.take(rows, axis=0), class_index, lead[rows], correction)
        results.append(RunResult(run, rows, counts[1:], int(counts[0]), verdict, risk, correction))
    return prediction, results
