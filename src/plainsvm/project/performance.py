"""The figures that follow from a model and its data. An audit works them out again."""

from collections.abc import Sequence

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Label, Model
from plainsvm.prediction.rows import Prediction, in_range
from plainsvm.prediction.runs import aligned
from plainsvm.project.definition import Project
from plainsvm.text import percent
from plainsvm.validation.evidence import (
    FORMAT_VERSION,
    ClassCount,
    Performance,
    Split,
    Subgroup,
)
from plainsvm.validation.metrics.agreement import class_agreement, reported_agreement
from plainsvm.validation.metrics.evaluation import Evaluation, assess, in_clusters, true_classes
from plainsvm.validation.metrics.leakage import count_copies, rows_in_model, run_names
from plainsvm.validation.metrics.repeatability import resample
from plainsvm.validation.metrics.robustness import Predict, sweep, sweep_channels
from plainsvm.validation.metrics.run_rules import read_runs
from plainsvm.validation.metrics.statistics import proportion
from plainsvm.validation.plots.binning import Binned, bin_regions, bin_runs
from plainsvm.windows import described


def measure_performance(
    project: Project,
    model: Model,
    test: Dataset,
    subgroups: Sequence[Categories],
    predict: Predict,
    version: int = FORMAT_VERSION,
) -> tuple[Performance, Prediction]:
    """`predict` runs the code. What that `version` of the evidence does not have is not measured."""
    prediction, results = predict(test)
    in_full = version > 1
    copies = count_copies(test) if version > 2 else np.ones(len(test), dtype=np.int64)
    evaluation = assess(model, test, prediction, results, project.code.arithmetic, copies)
    evaluation = evaluation.replace(rows_in_model=rows_in_model(model, test))
    right = prediction.class_index == true_classes(model, test.truth)[1]
    clusters = in_clusters(model, test).runs
    run = clusters.codes if clusters else np.zeros(len(test), dtype=np.int64)
    groups = []
    for column in subgroups:
        order = np.argsort(column.codes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(column.codes[order])) + 1):
            correct = proportion(np.bincount(run[rows], right[rows]), np.bincount(run[rows]), copies[rows].mean())
            value = str(column.values[column.codes[rows[0]]])
            groups.append(Subgroup(column=column.column, value=value, correct=correct))
    performance = Performance(
        evaluation=evaluation,
        agreement=class_agreement(evaluation),
        subgroups=groups,
        robustness=sweep(model, test, predict, project.seed, as_in_0_2=version < 3),
        readings=read_runs(model, results),
        reported=reported_agreement(evaluation),
        channels=sweep_channels(model, test, predict, project.seed, as_in_0_2=version < 3) if in_full else None,
        repeatability=resample(model, test, (prediction, results), predict, project.seed) if in_full else None,
    )
    return performance, prediction


def bin_pictures(
    model: Model, test: Dataset, prediction: Prediction, evaluation: Evaluation
) -> tuple[Binned | None, Binned | None]:
    """The decision regions, and the runs side by side."""
    if not in_range(model, test.x).any():
        return None, None
    if window := model.window:
        model, test = model.after_window, described(test, window, model.ranges)
    regions = bin_regions(model, aligned(model, test), prediction.class_index)
    if not (evaluation.runs and test.runs) or len(evaluation.runs) < 2:
        return regions, None
    notes: dict[Label | None, str] = {
        run.run: percent(run.accuracy, 1) + ", flagged" * (run.reliable is False) for run in evaluation.runs
    }
    return regions, bin_runs(test, regions["features"], notes, [run.run for run in evaluation.flagged_runs])


def count_split(data: Dataset) -> Split:
    classes = []
    for code, label in enumerate(data.truth.values):
        rows = data.truth.codes == code
        runs = len(np.unique(data.runs.codes[rows])) if data.runs else None
        classes.append(ClassCount(label=str(label), rows=int(rows.sum()), runs=runs))
    return Split(rows=len(data), runs=len(run_names(data)) or None, classes=classes)
