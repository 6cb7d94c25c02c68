"""A paired comparison of small and full models on held-out rows."""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Ints, Label, Model
from plainsvm.prediction.probabilities import softmax
from plainsvm.prediction.rows import decide
from plainsvm.prediction.scores import scores_of
from plainsvm.provenance import Size
from plainsvm.trainer.compaction.holdout import TeacherFold
from plainsvm.trainer.compaction.students.learning import MANY_CLASSES
from plainsvm.trainer.compaction.students.normalisation import best_slope, class_scores

RECALL_POINTS = 3.0
"""The recall that a class may lose, unless the limit on the loss, or a single row of the class, is more."""
NEGLIGIBLE_SHARE, NEGLIGIBLE_POINTS = 0.01, (0.002, 0.05)
"""A loss is negligible up to this share of the errors, held between these points of accuracy."""
SURE = 1.645
"""Standard errors for 95% confidence on one side."""
SURE_IN_A_SEARCH = 2.576
"""For 99.5%. A search tries up to ten sizes, and each is another chance for a lucky count."""


@dataclass(frozen=True, eq=False)
class PairedTest:
    """The held-out rows of all folds, one after another."""

    classes: tuple[Label, ...]
    labelled: bool
    truth: Ints
    full: Ints
    """The full models' answers."""
    beliefs: Floats
    """(rows, classes): how likely each class is to be the true one, by the full models' calibrated scores."""

    def size(self, vectors: int, numbers: int, answers: Ints, max_loss: float | None = None) -> Size:
        right, n_rows = answers == self.truth, len(answers)
        lost = (self.full == self.truth).astype(int) - right
        hits, totals = np.bincount(self.truth, right), np.bincount(self.truth)
        return Size(
            vectors=vectors,
            numbers=numbers,
            accuracy=float(right.mean()) if self.labelled else None,
            loss=100 * float(lost.mean()),
            standard_error=100 * float(lost.std()) / n_rows**0.5,
            agreement=float(np.mean(answers == self.full)),
            recall={str(self.classes[k]): hits[k] / totals[k] for k in np.flatnonzero(totals)},
            within_limits=None if max_loss is None else self._within(answers, max_loss),
        )

    def loses_nothing(self, answers: Ints, larger: Ints) -> bool:
        """Against a larger model: next to no loss is expected, in any class, and none is surely counted."""
        differing, one_hot = answers != larger, np.eye(len(self.classes))
        change = one_hot[larger[differing]] - one_hot[answers[differing]]
        counted, expected = change * one_hot[self.truth[differing]], change * self.beliefs[differing]
        errors = np.count_nonzero(larger != self.truth)
        negligible = np.clip(NEGLIGIBLE_SHARE * errors, *np.multiply(NEGLIGIBLE_POINTS, len(answers) / 100))
        sizes = np.bincount(self.truth, minlength=len(self.classes))
        return bool(
            max(expected.sum(), _upper_bound(counted, -SURE)) <= negligible
            and (self._beyond_luck(expected) <= np.maximum(RECALL_POINTS / 300 * sizes, 0.5)).all()
        )

    def _beyond_luck(self, expected: Floats) -> Floats:
        """Each class's expected loss. Of very many classes some are always unlucky, so that much is taken off."""
        standard_errors = np.sqrt(2 * np.log(max(len(self.classes) / MANY_CLASSES, 1)))
        return np.asarray(expected.sum(axis=0) - standard_errors * np.linalg.norm(expected, axis=0))

    def _within(self, answers: Ints, max_loss: float) -> bool:
        """The rows on which the models differ are few, and who is right on them is largely luck.

        So beside the count of lost rows stands the number expected from the beliefs, which is much steadier. Accuracy
        passes if the count is within the limit, and one of the two surely is. A recall fails if its count is beyond
        the limit, and either surely so or as expected.
        """
        one_hot = np.eye(len(self.classes))
        differing = answers != self.full
        change = one_hot[self.full[differing]] - one_hot[answers[differing]]
        counted, expected = change * one_hot[self.truth[differing]], change * self.beliefs[differing]
        limit = max_loss / 100 * len(answers)
        surely_below = min(_upper_bound(counted, SURE_IN_A_SEARCH), _upper_bound(expected, SURE))
        sizes = np.bincount(self.truth, minlength=len(self.classes))
        limits = np.maximum(max(RECALL_POINTS, max_loss) / 100 * sizes, 1)
        lost = counted.sum(axis=0)
        confirmed = np.maximum(self._beyond_luck(expected), lost - SURE * np.linalg.norm(counted, axis=0))
        return bool(max(counted.sum(), surely_below) <= limit and (np.minimum(lost, confirmed) <= limits).all())


def _upper_bound(lost: Floats, standard_errors: float) -> float:
    return float(lost.sum() + standard_errors * np.linalg.norm(lost.sum(axis=1)))


def classify(model: Model, x: Floats) -> Ints:
    """Each row's class before any rejection."""
    return decide(model, scores_of(model, x))[0]


def paired_test_for(folds: list[TeacherFold], labelled: bool) -> PairedTest:
    answers, by_class = [], []
    for fold in folds:
        scores = scores_of(fold.teacher, fold.held_out.x)
        answers.append(decide(fold.teacher, scores)[0])
        by_class.append(class_scores(fold.teacher, scores))
    classes, truth = folds[0].teacher.classes, np.concatenate([fold.held_out.truth.codes for fold in folds])
    beliefs = np.eye(len(classes))[truth]
    if labelled:
        beliefs = softmax(best_slope(np.vstack(by_class), beliefs) * np.vstack(by_class))
    return PairedTest(classes, labelled, truth, np.concatenate(answers), beliefs)
