"""The figures that follow from a model and its data. An audit works them out again."""

from collections.abc import Sequence

import numpy as np

from plainsvm.api.predict import predict_and_evaluate, predict_runs
from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Model
from plainsvm.prediction.rows import Prediction
from plainsvm.project.definition import Project
from plainsvm.text import counted, some_of
from plainsvm.validation.evidence import INDEPENDENCE, ClassCount, PackCheck, Performance, Split, Subgroup
from plainsvm.validation.metrics.agreement import class_agreement
from plainsvm.validation.metrics.evaluation import true_classes
from plainsvm.validation.metrics.leakage import Leakage, run_names
from plainsvm.validation.metrics.robustness import sweep
from plainsvm.validation.metrics.statistics import proportion
from plainsvm.validation.verify.misra import Misra
from plainsvm.validation.verify.result import Verification


def measure_performance(
    project: Project, model: Model, test: Dataset, subgroups: Sequence[Categories]
) -> tuple[Performance, Prediction]:
    arithmetic = project.code.arithmetic
    prediction, evaluation = predict_and_evaluate(model, test, arithmetic)
    right = prediction.class_index == true_classes(model, test.truth)[1]
    run = test.runs.codes if test.runs else np.zeros(len(test), dtype=np.int64)
    groups = []
    for column in subgroups:
        order = np.argsort(column.codes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(column.codes[order])) + 1):
            correct = proportion(np.bincount(run[rows], right[rows]), np.bincount(run[rows]))
            value = str(column.values[column.codes[rows[0]]])
            groups.append(Subgroup(column=column.column, value=value, correct=correct))
    performance = Performance(
        evaluation=evaluation,
        agreement=class_agreement(evaluation),
        subgroups=groups,
        robustness=sweep(model, test, lambda data: predict_runs(model, data, arithmetic), project.seed),
    )
    return performance, prediction


def count_split(data: Dataset) -> Split:
    classes = []
    for code, label in enumerate(data.truth.values):
        rows = data.truth.codes == code
        runs = len(np.unique(data.runs.codes[rows])) if data.runs else None
        classes.append(ClassCount(label=str(label), rows=int(rows.sum()), runs=runs))
    return Split(rows=len(data), runs=len(run_names(data)) or None, classes=classes)


def all_checks(project: Project, leakage: Leakage | None, verification: Verification, misra: Misra) -> list[PackCheck]:
    return [
        _independence(leakage, project),
        *(PackCheck(**dict(check)) for check in verification.checks),
        PackCheck(name="MISRA C:2012", outcome=misra.outcome, detail=misra.detail),
    ]


def _independence(leakage: Leakage | None, project: Project) -> PackCheck:
    if leakage is None:
        detail = "the project names no training data, so an overlap with the test data could not be looked for"
        return PackCheck(name=INDEPENDENCE, outcome="not run", detail=detail)
    runs = "training and test data share no run"
    if leakage.shared_runs is None:
        runs = "training and test data do not both name their runs, so only rows were compared"
    elif leakage.shared_runs:
        runs = (
            f"training and test data share {counted(len(leakage.shared_runs), 'run')} ({some_of(leakage.shared_runs)})"
        )
    rows = "no test row equals a training row"
    if leakage.shared_rows:
        rows = (
            f"the measurements of {counted(leakage.shared_rows, 'test row')} are also in the training data, "
            f"{'more' if leakage.beyond_chance else 'no more'} than the repeats within each set would explain"
        )
    taken_on_trust = "; whether the model was also trained on other data is not known here" * (not project.trains)
    detail = f"{runs}; {rows}{taken_on_trust}"
    if not leakage.found:
        return PackCheck(name=INDEPENDENCE, outcome="passed", detail=detail)
    if justification := project.data.accept_overlap:
        return PackCheck(name=INDEPENDENCE, outcome="accepted", detail=f"{detail}. The manufacturer: {justification}")
    remedy = "test on other runs, or give the reason why this may stand in data.accept_overlap"
    return PackCheck(name=INDEPENDENCE, outcome="failed", detail=f"{detail}; {remedy}")
