"""Predicted against true class fractions, with one point for each run."""

import numpy as np

from plainsvm.model import Floats, Value
from plainsvm.validation.metrics.evaluation import Evaluation, RunScore
from plainsvm.validation.metrics.statistics import Differences, Line, bland_altman, passing_bablok

ADVISED_RUNS = 40
"""For a comparison of methods, in CLSI EP09."""


class Agreement(Value):
    label: str
    true: list[float]
    predicted: list[float]
    """In the order of the runs."""
    line: Line | None
    differences: Differences | None


def class_agreement(evaluation: Evaluation) -> list[Agreement]:
    """Over all runs, flagged or not, in fractions of all of a run's rows, those without a class included."""
    runs = evaluation.runs or []
    return _agreement(evaluation, runs, np.array([[run.rows] for run in runs], dtype=np.float64))


def reported_runs(evaluation: Evaluation) -> list[RunScore]:
    """Those that give a result: the alarm does not flag them, and some row has a class."""
    return [run for run in evaluation.runs or [] if run.reliable is not False and any(run.predicted_counts[:-1])]


def reported_agreement(evaluation: Evaluation) -> list[Agreement]:
    """Of the result that a user reads: over `reported_runs`, in fractions of the rows that got a class."""
    runs = reported_runs(evaluation)
    return _agreement(evaluation, runs, np.array([[sum(run.predicted_counts[:-1])] for run in runs], dtype=np.float64))


def _agreement(evaluation: Evaluation, runs: list[RunScore], counted_rows: Floats) -> list[Agreement]:
    if not runs:
        return []
    true = np.array([run.true_counts for run in runs]) / np.array([[run.rows] for run in runs])
    predicted = np.array([run.predicted_counts for run in runs]) / counted_rows
    return [
        Agreement(
            label=label,
            true=x.tolist(),
            predicted=y.tolist(),
            line=passing_bablok(x, y),
            differences=bland_altman(x, y),
        )
        for label, x, y in zip(evaluation.model_classes, true.T, predicted.T, strict=False)
    ]
