"""How predictions compare with labels: over all rows, for each class, for each pair of classes and for each run."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Ints, Label, Model, Status, Value
from plainsvm.model.names import label_indexes
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult
from plainsvm.validation.metrics.leakage import count_copies
from plainsvm.validation.metrics.statistics import Proportion, proportion
from plainsvm.windows import by_recordings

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
    mistakes: list[tuple[int, int, int]] | None = None
    """Each cell of the run's confusion table that holds wrong rows: its row, its column and their number."""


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
    rows_in_model: int = 0
    """Rows that are the model's own support vectors, beyond chance. With any, the figures are no test result."""
    copies: list[list[int]] | None = None
    """If rows are copies of each other: as `confusion`, with each row counted as often as it stands in the data."""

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


def in_clusters(model: Model, data: Dataset) -> Dataset:
    """Windows of one recording are alike, so without several runs the recordings take the place of the runs."""
    has_runs = data.runs and (model.alarm or np.ptp(data.runs.codes) > 0)
    return by_recordings(data) if data.spans and not has_runs else data


def assess(
    model: Model,
    data: Dataset,
    prediction: Prediction,
    results: Sequence[RunResult] = (),
    arithmetic: str | None = None,
    copies: Ints | None = None,
) -> Evaluation:
    """`copies` takes the place of what `count_copies` gives."""
    if not len(data):
        raise InputError("the data has no rows")
    data = in_clusters(model, data)
    names, truth = true_classes(model, data.truth)
    n_classes = len(model.classes)
    given = np.where(prediction.class_index < 0, n_classes, prediction.class_index)
    run = data.runs.codes if data.runs else np.zeros(len(data), dtype=np.int64)
    shape = (run.max() + 1, len(names), n_classes + 1)
    places, counts = np.unique(np.ravel_multi_index((run, truth, given), shape), return_counts=True)
    judged: dict[Any, tuple[Any, bool | None, str | None]]
    judged = {result.run: (result.run, result.reliable, result.reason) for result in results}
    runs = [judged.get(name, (name, None, None)) for name in data.runs.values] if data.runs else []
    statuses = np.bincount(prediction.status, minlength=len(Status))
    copies, weighted = count_copies(data) if copies is None else copies, None
    if copies.max() > 1:
        weighted = _cross(np.column_stack([run, truth, given, copies]), 1, 2, *shape[1:]).tolist()
    cells = np.column_stack([*np.unravel_index(places, shape), counts])
    return Evaluation(
        copies=weighted,
        n_vectors=model.n_vectors,
        arithmetic=arithmetic,
        unclassified={s.name.lower(): statuses[s] for s in Status if s != Status.OK and statuses[s]},
        **derive_figures(names, n_classes, cells, runs, weighted),
    )


def derive_figures(
    names: list[str],
    n_classes: int,
    cells: Ints,
    runs: Sequence[tuple[Label, bool | None, str | None]],
    copies: list[list[int]] | None = None,
) -> dict[str, Any]:
    """The fields of an Evaluation that follow from each run's confusion table.

    A row of `cells` is a run, a true class, a given class and a number of rows; they are sorted. `runs` has each run's
    name, verdict and reason, and is empty if the data names none. `copies` is the Evaluation's.
    """
    n_runs, is_right = len(runs) or 1, (cells[:, 1] == cells[:, 2]) & (cells[:, 2] < n_classes)
    wrong = cells[~is_right]
    true_counts = _cross(cells, 0, 1, n_runs, len(names))
    given_counts = _cross(cells, 0, 2, n_runs, n_classes + 1)
    hits = _cross(cells[is_right], 0, 1, n_runs, len(names))
    run_hits, run_rows = hits.sum(axis=1), true_counts.sum(axis=1)
    confusion = _cross(cells, 1, 2, len(names), n_classes + 1)
    weighted = confusion if copies is None else np.array(copies)

    def copies_in(part: Any) -> float:
        """The mean over the rows in that part of the confusion table."""
        return float(weighted[part].sum() / confusion[part].sum()) if copies and confusion[part].any() else 1.0

    classes = [
        ClassResult(
            label=name,
            recall=proportion(hits[:, k], true_counts[:, k], copies_in(k)),
            precision=proportion(hits[:, k], given_counts[:, k], copies_in(np.s_[:, k])) if k < n_classes else None,
        )
        for k, name in enumerate(names)
    ]
    mistakes = np.split(wrong[:, 1:], np.searchsorted(wrong[:, 0], np.arange(1, n_runs)))
    scores = [
        RunScore(
            run=name,
            rows=run_rows[r],
            accuracy=run_hits[r] / run_rows[r],
            reliable=reliable,
            reason=reason,
            true_counts=true_counts[r].tolist(),
            predicted_counts=given_counts[r].tolist(),
            mistakes=mistakes[r].tolist(),
        )
        for r, (name, reliable, reason) in enumerate(runs)
        if run_rows[r]
    ]
    accepted, flagged = ([r for r, run in enumerate(runs) if run[1] is wanted] for wanted in (True, False))
    correct = proportion(run_hits, run_rows, copies_in(np.s_[:]))
    assert correct
    return {
        "accuracy": correct.value,
        "recall": {result.label: result.recall.value if result.recall else None for result in classes},
        "n_rows": correct.total,
        "correct": correct,
        "classes": classes,
        "confusion": confusion.tolist(),
        "pairs": _pairs(names[:n_classes], true_counts.sum(axis=0), hits, wrong, copies_in),
        "runs": scores or None,
        "correct_in_reliable_runs": proportion(run_hits[accepted], run_rows[accepted], correct.copies),
        "correct_in_flagged_runs": proportion(run_hits[flagged], run_rows[flagged], correct.copies),
    }


def _cross(cells: Ints, down: int, across: int, height: int, width: int) -> Ints:
    """The numbers of rows, by two of the columns of `cells`."""
    sums = np.bincount(cells[:, down] * width + cells[:, across], cells[:, 3], minlength=height * width)
    return sums.astype(np.int64).reshape(height, width)


def _pairs(
    names: list[str], class_rows: Ints, hits: Ints, wrong: Ints, copies_in: Callable[[Any], float]
) -> list[PairResult]:
    """The cells of wrong rows are sorted by pair, so each is visited once."""
    lower, upper = wrong[:, 1:3].min(axis=1), wrong[:, 1:3].max(axis=1)
    key = np.where(upper < len(names), lower * len(names) + upper, -1)
    order = np.argsort(key)
    key, run, count = key[order], wrong[order, 0], wrong[order, 3]
    results = []
    for first, second in combinations(range(len(names)), 2):
        start, end = np.searchsorted(key, first * len(names) + second + np.array([0, 1]))
        right = hits[:, first] + hits[:, second]
        rows = right + np.bincount(run[start:end], count[start:end], minlength=len(hits))
        accuracy = proportion(right, rows, copies_in(np.ix_((first, second), (first, second))))
        both = class_rows[first] and class_rows[second]
        results.append(PairResult(labels=(names[first], names[second]), accuracy=accuracy if both else None))
    return results
