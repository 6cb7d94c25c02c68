"""Whole runs in float64: split the rows into runs, and align, classify, count and judge each."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Ints, Label, Model, Status, Verdict
from plainsvm.prediction.alarm import REASONS, all_leads, judge
from plainsvm.prediction.alignment import (
    MAX_ROWS,
    Correction,
    align_run,
)
from plainsvm.prediction.rows import Prediction, as_rows, in_range, predict_rows

__all__ = ["MAX_ROWS", "RunResult", "aligned", "predict_runs", "split_runs"]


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
