"""Whole runs in float64: split the rows into runs, and align, classify, count and judge each."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Floats, Ints, Label, Model, Status, Verdict
from plainsvm.prediction.alarm import Finding, all_leads, judge, tally
from plainsvm.prediction.alignment import MAX_ROWS, Correction, align_run, correction_size
from plainsvm.prediction.reasons import reason_for
from plainsvm.prediction.rows import Prediction, after_window, as_rows, in_range, predict_rows


@dataclass(frozen=True, eq=False)
class RunResult:
    run: Label | None
    rows: Ints
    """Where the run's rows stand in the input."""
    counts: Ints
    """The rows of each class."""
    rejected: int
    finding: Finding
    reason: str
    """The finding in words."""
    risk: float | None = None
    """Above 1 the alarm rings."""
    correction: Correction | None = None

    @property
    def verdict(self) -> Verdict:
        return self.finding.verdict

    @property
    def reliable(self) -> bool | None:
        return None if self.verdict == Verdict.NO_VERDICT else self.verdict == Verdict.RELIABLE


@dataclass(frozen=True, eq=False)
class Classified:
    """The rows of several runs, in their order."""

    prediction: Prediction
    aligned: Floats
    """What the alarm sees."""
    corrected: Floats
    """What the classifier saw."""
    corrections: list[Correction | None]
    """For each run."""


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
        x[rows] = align_run(model, data.x[rows])[1]
    return replace(data, x=x)


def classify_runs(model: Model, x: Floats, runs: Collection[Ints]) -> Classified:
    """`runs` holds the rows of each run."""
    if not model.alignment:
        return Classified(predict_rows(model.classifier, x), x, x, [None] * len(runs))
    seen, corrected, corrections = np.empty(x.shape), np.empty(x.shape), []
    not_aligned = in_range(model, x)
    for rows in runs:
        seen[rows], corrected[rows], correction = align_run(model, x[rows])
        not_aligned[rows] &= correction is None
        corrections.append(correction)
    corrected[not_aligned] = np.nan
    prediction = predict_rows(model.classifier, corrected)
    prediction.status[not_aligned] = Status.NOT_ALIGNED
    return Classified(prediction, seen, corrected, corrections)


def predict_runs(model: Model, x: ArrayLike, runs: Categories | None = None) -> tuple[Prediction, list[RunResult]]:
    """Align, classify, count and judge each run by itself. The prediction keeps the order of the rows."""
    model, x = after_window(model, as_rows(model, x))
    groups, alarm = split_runs(runs, len(x)), model.alarm
    done = classify_runs(model, x, groups.values())
    lead = all_leads(model, done.corrected, done.prediction) if alarm else np.empty(0)
    results = []
    for (run, rows), correction in zip(groups.items(), done.corrections, strict=True):
        class_index = done.prediction.class_index[rows]
        counts = np.bincount(class_index + 1, minlength=len(model.classes) + 1)
        finding, risk = Finding(Verdict.TOO_MANY_ROWS if len(rows) > MAX_ROWS else Verdict.NO_VERDICT), None
        if alarm:
            size = correction_size(correction.alignment, correction) if correction else None
            finding, risk = judge(alarm, tally(alarm, done.aligned.take(rows, axis=0), class_index, lead[rows]), size)
        reason = reason_for(model, finding)
        results.append(RunResult(run, rows, counts[1:], int(counts[0]), finding, reason, risk, correction))
    return done.prediction, results
