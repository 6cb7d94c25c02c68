"""How a trained model does on rows that it has not seen, from a bounded amount of extra work."""

from dataclasses import dataclass

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Label, Model
from plainsvm.model.names import label_indexes
from plainsvm.prediction.rows import decide
from plainsvm.prediction.scores import scores_of
from plainsvm.provenance import AlarmCalibration, read_provenance
from plainsvm.text import counted
from plainsvm.trainer.fit.classifier import fit_scorer
from plainsvm.trainer.fit.rows import row_hashes
from plainsvm.trainer.runs.train import aligned_for_training
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.folds import Fold, default_split, make_folds
from plainsvm.trainer.windows import on_features

TRAINING_ROWS, CVXPY_TRAINING_ROWS = 6000, 600
"""No extra fit sees more rows. One fit is all, unless further ones are cheap."""
CHEAP_ROWS, CHEAP_VALUES = 20_000, 100_000
JUDGED_ROWS = 6000
N_FOLDS = 5
RARE_ROWS = 20
"""A sample keeps so many rows of each class that has them."""
FEWEST_DISTINCT_ROWS = 20


@dataclass(frozen=True, eq=False)
class HeldOutAccuracy:
    classes: tuple[Label, ...]
    confusion: Floats
    """(true class, class given), in weighted rows."""
    distinct_rows: Floats
    """Of each class, among those that were judged. They tell how far the figures may scatter."""
    method: str

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def recalls(self) -> dict[Label, float]:
        """Of the classes that could be held out."""
        totals = self.confusion.sum(axis=1)
        return {self.classes[k]: float(self.confusion[k, k] / totals[k]) for k in np.flatnonzero(totals)}

    @property
    def commonest(self) -> tuple[Label, float]:
        """The class, and its share: the accuracy of always giving it."""
        totals = self.confusion.sum(axis=1)
        return self.classes[int(totals.argmax())], float(totals.max() / totals.sum())

    @property
    def is_at_chance(self) -> bool:
        """A guess has a mean recall of 1/classes, whatever their shares. This one is within 2.5 errors of that."""
        rows = np.maximum(self.distinct_rows[self.confusion.any(axis=1)], 1)
        chance, mean_recall = 1 / max(len(rows), 2), np.mean(list(self.recalls.values()))
        error = np.sqrt(np.sum(chance * (1 - chance) / rows)) / len(rows)
        return bool(mean_recall < min(chance + 2.5 * error, 0.9))


def held_out_accuracy(model: Model, data: Dataset) -> HeldOutAccuracy:
    """Estimate the accuracy and the recalls of a model that `train` has made from this data.

    It takes the cross-validation of tuning, calibration or the alarm, if any, and otherwise fits a few small models.
    """
    if model.is_one_class:
        raise InputError('a one-class model has no accuracy; provenance["threshold"] has its held-out false alarms')
    if "settings" not in model.provenance or read_provenance(model.provenance).compaction:
        raise InputError("a held-out accuracy is estimated only for a model as `train` gives it")
    model, data = on_features(model, data) if model.window else (model, data)
    settings, record = Settings.model_validate(model.provenance["settings"]), read_provenance(model.provenance)
    if isinstance(alarm := record.alarm, AlarmCalibration) and np.sum(alarm.confusion) and settings.split != "rows":
        confusion, method = np.array(alarm.confusion), f"{counted(alarm.folds, 'fold')} of runs, from the alarm"
        if default_split(data) == "runs" and confusion.any(axis=1).all():  # the alarm leaves out short runs
            return HeldOutAccuracy(model.classes, confusion, confusion.sum(axis=1), method)
    hashes = row_hashes(data.x)
    for done, purpose in ((record.calibration, "calibration"), (record.tuning, "tuning, which chose by them")):
        if done and done.confusion:
            truth = label_indexes(model.classes, data.truth.values)[data.truth.codes]
            distinct = _count_distinct(hashes[truth >= 0], truth[truth >= 0], len(model.classes))
            if done.split == "runs" or distinct.sum() >= 0.99 * len(data):  # else its folds may share rows
                method = f"{counted(done.folds, 'fold')} of {_held_out(data, done.split)}, from {purpose}"
                return HeldOutAccuracy(model.classes, np.array(done.confusion), distinct, method)
    return _cross_validate(model.classes, aligned_for_training(data, settings.runs, settings.seed), settings)


def _held_out(data: Dataset, split: str) -> str:
    return "recordings, or stretches of them" if data.spans and split == "rows" else split


def _cross_validate(classes: tuple[Label, ...], data: Dataset, settings: Settings) -> HeldOutAccuracy:
    data = data if data.weights is None else data.take(data.weights > 0)
    split, hashes = settings.split or default_split(data), row_hashes(data.x)
    if split == "runs" or data.spans:
        folds = make_folds(data, N_FOLDS, settings.seed, split)
    else:
        folds = _folds_of_distinct_rows(data, hashes, settings.seed)
    budget, rng = CVXPY_TRAINING_ROWS if settings.uses_cvxpy else TRAINING_ROWS, np.random.default_rng(settings.seed)
    size, total = len(folds[0].training), max(budget, min(CHEAP_ROWS, CHEAP_VALUES // data.x.shape[1]))
    used = folds[: 1 if size > budget else (budget if settings.uses_cvxpy else total) // size]
    truth = label_indexes(classes, data.truth.values)[data.truth.codes]
    weights = np.ones(len(data)) if data.weights is None else data.weights
    confusion, judged = np.zeros((len(classes), len(classes))), []
    for fold in used:
        training, rows = _sample(fold.training, truth, budget, rng), _sample(fold.held_out, truth, JUDGED_ROWS, rng)
        fitted = fit_scorer(data.take(training), settings)
        given = label_indexes(classes, fitted.classes)[decide(fitted, scores_of(fitted, data.x[rows]))[0]]
        stands_for = np.bincount(truth[fold.held_out])[truth[rows]] / np.bincount(truth[rows])[truth[rows]]
        np.add.at(confusion, (truth[rows], given), weights[rows] * stands_for)
        judged.append(rows)
    rows = np.concatenate(judged)
    method = f"{len(used)} of {counted(len(folds), 'fold')} of {_held_out(data, split)}"
    if len(training) < len(used[-1].training):
        method += f", by a model of only {len(training):,} rows; the whole model may do better"
    return HeldOutAccuracy(classes, confusion, _count_distinct(hashes[rows], truth[rows], len(classes)), method)


def _folds_of_distinct_rows(data: Dataset, hashes: Ints, seed: int) -> list[Fold]:
    """Identical rows stay on one side."""
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) < min(FEWEST_DISTINCT_ROWS, len(data) / 2):
        raise InputError(f"the data has only {counted(len(firsts), 'distinct row')}, too few to hold some out")
    folds = []
    for fold in make_folds(data.take(firsts), N_FOLDS, seed, "rows"):
        is_held_out = np.isin(groups, fold.held_out)
        folds.append(Fold(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)))
    return folds


def _sample(rows: Ints, truth: Ints, size: int, rng: np.random.Generator) -> Ints:
    """About `size` of the rows, in the proportions of the classes."""
    if len(rows) <= size:
        return rows
    members = (rng.permutation(rows[truth[rows] == k]) for k in np.unique(truth[rows]))
    return np.concatenate([own[: max(len(own) * size // len(rows), RARE_ROWS)] for own in members])


def _count_distinct(hashes: Ints, truth: Ints, n_classes: int) -> Floats:
    return np.bincount(truth[np.unique(hashes + truth, return_index=True)[1]], minlength=n_classes).astype(np.float64)
