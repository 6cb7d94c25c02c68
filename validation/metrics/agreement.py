"""Predicted against true class fractions, with one point for each run."""

import numpy as np

from plainsvm.model import Value
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.statistics import Differences, Line, bland_altman, passing_bablok


class Agreement(Value):
    """Fractions are of all rows of a run, those without a class included. Flagged runs are included too."""

    label: str
    true: list[float]
    predicted: list[float]
    """In the order of the evaluation's runs."""
    line: Line | None
    differences: Differences | None


def class_agreement(evaluation: Evaluation) -> list[Agreement]:
    if not evaluation.runs:
        return []
    rows = np.array([[run.rows] for run in evaluation.runs])
    true = np.array([run.true_counts for run in evaluation.runs]) / rows
    predicted = np.array([run.predicted_counts for run in evaluation.runs]) / rows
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
