"""Predicting, counting, evaluating and comparing, through the Model itself or through its generated code."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Model
from plainsvm.model.interface import Interface
from plainsvm.prediction import runs
from plainsvm.prediction.counts import Counts
from plainsvm.prediction.rows import Prediction, after_window, in_model_order
from plainsvm.progress import notice

if TYPE_CHECKING:
    from plainsvm.validation.metrics.comparison import Comparison
    from plainsvm.validation.metrics.evaluation import Evaluation


def predict(model: Model, data: Dataset | ArrayLike, arithmetic: str | None = None) -> Prediction:
    """Classify each row. With an arithmetic, the result is exactly that of the generated code.

    An array has a column for each of the model's features. Data without runs is one run.
    A model with a window classifies each window of the rows; an array may also hold whole windows.
    """
    return predict_runs(model, data, arithmetic)[0]


def predict_runs(
    model: Model, data: Dataset | ArrayLike, arithmetic: str | None = None
) -> tuple[Prediction, list[runs.RunResult]]:
    """As `predict`, and for each run its counts and its verdict."""
    rows = in_model_order(model, data)
    if model.alignment and rows.runs is None:
        notice("the data names no runs, so all of its rows are aligned as one run")
    if arithmetic is None:
        prediction, results = runs.predict_runs(model, rows.x, rows.runs)
    else:
        from plainsvm.validation.harness import deployed

        prediction, results = deployed.predict_runs(model, rows.x, rows.runs, arithmetic)
    return replace(prediction, first_rows=rows.spans.firsts) if rows.spans else prediction, results


def count(model: Model, data: Dataset | ArrayLike, arithmetic: str | None = None) -> Counts:
    """Each run's verdict and reason, and each class's count, percentage and counting error. No labels are needed.

    Data without runs is one run. With an arithmetic, the result is exactly that of the generated code.
    """
    results = predict_runs(model, data, arithmetic)[1]
    return Counts(model.classes, results)


def evaluate(model: Model, data: Dataset, arithmetic: str | None = None) -> "Evaluation":
    """Compare the predictions with the labels: over all rows, and by class, pair of classes and run."""
    return predict_and_evaluate(model, data, arithmetic)[1]


def predict_and_evaluate(model: Model, data: Dataset, arithmetic: str | None = None) -> tuple[Prediction, "Evaluation"]:
    from plainsvm.validation.metrics.evaluation import assess
    from plainsvm.validation.metrics.leakage import rows_in_model

    if not isinstance(data, Dataset) or data.labels is None:
        raise InputError("an evaluation needs a Dataset with labels, as `plainsvm.read_data` gives it")
    data = in_model_order(model, data)
    prediction, results = predict_runs(model, data, arithmetic)
    rest, x = after_window(model, data.x)
    if memorised := rows_in_model(rest, replace(data, x=x)):
        notice(
            f"{memorised:,} of these {len(data):,} rows are support vectors of the model {model.identifier}: it was "
            "trained on them, so its figures here are too good; test on rows that it has not seen"
        )
    return prediction, assess(model, data, prediction, results, arithmetic).replace(rows_in_model=memorised)


def compare(
    before: Model, after: Model, data: Dataset, arithmetic: str | None = None, *, data_before: Dataset | None = None
) -> "Comparison":
    """What differs between two models, and which rows change class.

    `data_before` holds the same rows as read for the earlier model, if that takes features which `data` lacks.
    """
    from plainsvm.validation.metrics.comparison import compare_outcomes

    data_before = data if data_before is None else data_before
    if len(data_before) != len(data):
        raise InputError(f"the two models are left with different rows ({len(data_before):,} and {len(data):,})")
    if Interface.of(before, "float64").window != Interface.of(after, "float64").window:
        raise InputError("the two models do not take the same windows, so evaluate each by itself")
    shared: dict[str, Any] = {"runs": data.runs or data_before.runs}
    if before.window:  # only one of the models may know the column of recordings
        known = [each.recordings for each in (data, data_before) if each.recordings is not None]
        shared["recordings"] = np.sum(known, axis=0) if known else None
    data = in_model_order(after, replace(data, **shared)) if after.window else replace(data, **shared)
    old = predict_and_evaluate(before, replace(data_before, **shared), arithmetic)
    new = predict_and_evaluate(after, data, arithmetic)
    return compare_outcomes((before, after), data, (old[0], new[0]), (old[1], new[1]))
