"""How predictions compare with labels: over all rows, for each class, for each pair of classes and for each run."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Ints, Label, Model, Status, Value
from plainsvm.model.names import label_indexes
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult
from plainsvm.validation.metrics.statistics import Proportion, proportion

MOST_NAMED = 10


class ClassResult(Value):
    label: str
    recall: Proportion | None
    precision: Proportion | None


class PairResult(Value):
    """Of the rows of these two classes that were given one of the two, how many were given the right one."""

    labels: tuple[str, str]
    accuracy: Proportion | None
    """None unless the data has rows of both."""

    @property
    def name(self) -> str:
        return " and ".join(self.labels)


class RunScore(Value):
    run: Label
    rows: int
    accuracy: float
    reliable: bool | None
    """None where the model has no alarm."""
    reason: str | None
    true_counts: list[int]
    predicted_counts: list[int]
    """For each class of the model, and last the rows that were given no class."""


class Evaluation(Value):
    """A row that was given no class, or whose label the model does not know, counts as wrong."""

    accuracy: float
    recall: dict[str, float | None]
    n_rows: int
    n_vectors: int
    arithmetic: str | None
    """None is the Model itself."""
    correct: Proportion
    classes: list[ClassResult]
    """The classes of the model, and then the labels that only the data has."""
    confusion: list[list[int]]
    """A row for each of `classes`; a column for each class of the model, and a last one for no class."""
    unclassified: dict[str, int]
    """The rows that were given no class, by status."""
    pairs: list[PairResult]
    runs: list[RunScore] | None
    correct_in_reliable_runs: Proportion | None
    correct_in_flagged_runs: Proportion | None

    @property
    def model_classes(self) -> list[str]:
        return [result.label for result in self.classes[: len(self.confusion[0]) - 1]]

    @property
    def worst_pairs(self) -> list[PairResult]:
        return sorted(self.pairs, key=lambda pair: pair.accuracy.value if pair.accuracy else 2)

    @property
    def flagged_runs(self) -> list[RunScore]:
        return [run for run in self.runs or [] if run.reliable is False]


def true_classes(model: Model, labels: Categories) -> tuple[list[str], Ints]:
    """The model's classes followed by the data's other labels, and for each row an index into them."""
    known = [str(label) for label in model.classes]
    indexes, present = label_indexes(model.classes, labels.values), np.unique(labels.codes)
    strangers = present[indexes[present] < 0]
    others = [str(labels.values[code]) for code in strangers]
    if len(strangers) == len(present):
        found, expected = (", ".join(part[:MOST_NAMED]) for part in (others, known))
        raise InputError(f"no label in the column {labels.column!r} ({found}) is a class of the model ({expected})")
    indexes[strangers] = len(known) + np.arange(len(others))
    return known + others, indexes[labels.codes]


def assess(
    model: Model,
    data: Dataset,
    prediction: Prediction,
    results: Sequence[RunResult] = (),
    arithmetic: str | None = None,
) -> Evaluation:
    if not len(data):
        raise InputError("the data has no rows")
    names, truth = true_classes(model, data.truth)
    n_classes = len(model.classes)
    given = np.where(prediction.class_index < 0, n_classes, prediction.class_index)
    right = prediction.class_index == truth
    run = data.runs.codes if data.runs else np.zeros(len(data), dtype=np.int64)
    n_runs = len(data.runs.values) if data.runs else 1
    true_counts = _cross(run, truth, n_runs, len(names))
    given_counts = _cross(run, given, n_runs, n_classes + 1)
    hits = _cross(run[right], truth[right], n_runs, len(names))
    run_hits, run_rows = hits.sum(axis=1), true_counts.sum(axis=1)

    classes = [
        ClassResult(
            label=name,
            recall=proportion(hits[:, k], true_counts[:, k]),
            precision=proportion(hits[:, k], given_counts[:, k]) if k < n_classes else None,
        )
        for k, name in enumerate(names)
    ]
    judged = {result.run: (result.reliable, result.reason) for result in results}
    verdicts = [judged.get(name, (None, None)) for name in data.runs.values] if data.runs else [(None, None)]
    run_names = data.runs.values if data.runs else ()
    runs = [
        RunScore(
            run=run_names[r],
            rows=run_rows[r],
            accuracy=run_hits[r] / run_rows[r],
            reliable=verdicts[r][0],
            reason=verdicts[r][1],
            true_counts=true_counts[r].tolist(),
            predicted_counts=given_counts[r].tolist(),
        )
        for r in np.flatnonzero(run_rows[: len(run_names)])
    ]
    reliable, flagged = (np.array([verdict[0] is wanted for verdict in verdicts]) for wanted in (True, False))
    statuses = np.bincount(prediction.status, minlength=len(Status))
    correct = proportion(run_hits, run_rows)
    assert correct
    return Evaluation(
        accuracy=correct.value,
        recall={result.label: result.recall.value if result.recall else None for result in classes},
        n_rows=len(data),
        n_vectors=model.n_vectors,
        arithmetic=arithmetic,
        correct=correct,
        classes=classes,
        confusion=_cross(truth, given, len(names), n_classes + 1).tolist(),
        unclassified={s.name.lower(): statuses[s] for s in Status if s != Status.OK and statuses[s]},
        pairs=_pairs(names[:n_classes], true_counts.sum(axis=0), hits, run[~right], truth[~right], given[~right]),
        runs=runs or None,
        correct_in_reliable_runs=proportion(run_hits[reliable], run_rows[reliable]),
        correct_in_flagged_runs=proportion(run_hits[flagged], run_rows[flagged]),
    )


def _cross(rows: Ints, columns: Ints, height: int, width: int) -> Ints:
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)


def _pairs(names: list[str], class_rows: Ints, hits: Ints, run: Ints, truth: Ints, given: Ints) -> list[PairResult]:
    """`run`, `truth` and `given` are those of the wrong rows. They are sorted by pair, so each is visited once."""
    lower, upper = np.minimum(truth, given), np.maximum(truth, given)
    key = np.where(upper < len(names), lower * len(names) + upper, -1)
    order = np.argsort(key)
    key, run = key[order], run[order]
    results = []
    for first, second in combinations(range(len(names)), 2):
        start, end = np.searchsorted(key, first * len(names) + second + np.array([0, 1]))
        right = hits[:, first] + hits[:, second]
        accuracy = proportion(right, right + np.bincount(run[start:end], minlength=len(hits)))
        both = class_rows[first] and class_rows[second]
        results.append(PairResult(labels=(names[first], names[second]), accuracy=accuracy if both else None))
    return results
