"""Held-out rows, each with a full model that was not fitted to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Model
from plainsvm.prediction.scores import squared_distances
from plainsvm.progress import advance
from plainsvm.provenance import read_provenance
from plainsvm.trainer.fit.classifier import fit_refined
from plainsvm.trainer.fit.machines import fit
from plainsvm.trainer.fit.rows import fingerprint
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.folds import default_split, make_folds


@dataclass(frozen=True, eq=False)
class TeacherFold:
    teacher: Model
    training: Dataset
    held_out: Dataset


@dataclass(frozen=True, eq=False)
class HoldoutPlan:
    folds: list[TeacherFold]
    description: str
    extra: Floats
    """Support vectors that are not among the rows. They show a student where the full model's boundaries lie."""

    @property
    def n_held_out(self) -> int:
        return sum(len(fold.held_out) for fold in self.folds)


def plan_holdout(model: Model, data: Dataset, labelled: bool, wanted_rows: int, seed: int) -> HoldoutPlan:
    """Folds until `wanted_rows` are held out. The labels of `data` are coded as the model's classes."""
    vectors = _support_vectors(model)
    places = _places(model.transform.scaled(vectors), model.transform.scaled(data.x))
    seen = _was_fitted_to(model, data, places)
    has_every_class = len(np.unique(data.truth.codes)) == len(model.classes)
    refit = _refitter(model) if seen and labelled and has_every_class else None
    split = default_split(data)
    try:
        folds = make_folds(data, 5, seed, split)
    except InputError:  # every class lies in a single run
        folds, split = make_folds(data, 5, seed, "rows"), "rows"
    count = 1 + int(np.searchsorted(np.cumsum([len(fold.held_out) for fold in folds[:-1]]), wanted_rows))
    held = []
    for fold in folds[:count]:
        training = data.take(fold.training)
        held.append(TeacherFold(refit(training) if refit else model, training, data.take(fold.held_out)))
        advance("Holding out rows", len(held), count)
    rows = f"{sum(len(fold.held_out) for fold in held):,} held-out rows ({count} of {len(folds)} folds by {split})"
    if not labelled:
        how = "The data has no labels, so every row that changes its class counts as lost."
    elif refit:
        how = "The full model was refitted, and each small one learned, without them."
    elif seen:
        how = "The full model may have been fitted to them and cannot be refitted; fresh data would be fairer."
    else:
        how = "They are new to the full model, and each small one learned without them."
    return HoldoutPlan(held, f"Judged on {rows}. {how}", vectors[(places < 0) & (refit is None)])


def _support_vectors(model: Model) -> Floats:
    """As raw rows; none where the centres are weights, or were learned."""
    first = model.expansions[0]
    if first.kernel.is_linear or first.inputs or model.transform.projection or "compaction" in model.provenance:
        return np.empty((0, len(model.inputs)))
    return model.transform.inputs_at(first.centres)


def _places(vectors: Floats, z: Floats) -> Ints:
    """The row that each vector equals, or −1. Other tools store vectors to six digits or so."""
    # Equal rows are close in any one direction, so only the rows next to a vector in that order need comparing.
    direction = np.random.default_rng(0).normal(size=z.shape[1])
    order, tolerance = np.argsort(z @ direction), 2e-5 * np.sqrt(z.var(axis=0).sum())
    keys, radius = (z @ direction)[order], tolerance * np.linalg.norm(direction)
    places = np.full(len(vectors), -1)
    for index, (start, end) in enumerate(np.searchsorted(keys, (vectors @ direction)[:, None] + [-radius, radius])):
        if start < end:
            distances = squared_distances(z[order[start:end]], vectors[index : index + 1])
            places[index] = order[start + distances.argmin()] if distances.min() <= tolerance**2 else -1
    return places


def was_fitted_to(model: Model, data: Dataset) -> bool:
    vectors = model.transform.scaled(_support_vectors(model))
    return _was_fitted_to(model, data, _places(vectors, model.transform.scaled(data.x)))


def _was_fitted_to(model: Model, data: Dataset, places: Ints) -> bool:
    """Whether a good part of the rows trained the model. Where that cannot be told, it is safer to say yes."""
    known, settings = read_provenance(model.provenance).data, _stored_settings(model)
    if known == fingerprint(data) or not len(places) or (settings and settings.runs.align):
        return True
    expected = min(1.0, len(data) / known.rows) if known and known.rows > 0 else 1.0
    return bool(np.mean(places >= 0) > 0.2 * expected)


def _stored_settings(model: Model) -> Settings | None:
    """None too where they cannot give the model again, as with a kernel function."""
    try:
        return Settings.model_validate(model.provenance.get("settings"))
    except ValueError:
        return None


def _refitter(model: Model) -> Callable[[Dataset], Model] | None:
    first = model.expansions[0]
    if "compaction" in model.provenance or first.kernel.function or not first.kernel.facts.semidefinite:
        return None
    if stored := _stored_settings(model):
        return partial(fit_refined, settings=stored.replace(reject_novel=False, split=None))
    plain_svm = model.head.pairwise and model.head.members == len(model.expansions) == 1 and not first.kernel.is_linear
    return partial(_refit_imported, model) if plain_svm else None


def _refit_imported(model: Model, data: Dataset) -> Model:
    """The same scaling, projection, kernel and calibration, with the support vectors that these rows give."""
    (expansion,) = model.expansions
    # A margin violator's coefficient is the cost of its class, and is positive for the first class of a pair.
    table, costs = expansion.coefficients.tocoo(), np.zeros(len(model.classes))
    np.maximum.at(costs, np.array(model.pairs)[table.col, (table.data < 0).astype(int)], np.abs(table.data))
    weights = {str(label): cost or costs.max() for label, cost in zip(model.classes, costs.tolist(), strict=True)}
    kernel = expansion.kernel.model_dump()
    settings = Settings(kernel=kernel.pop("kind"), scale="none", class_weights=weights, **kernel)
    z = model.transform.apply(data.x)[:, [j for (j,) in expansion.factors()]]
    refitted = fit(Dataset(tuple(map(str, range(z.shape[1]))), z, data.labels), settings)
    expansions = (refitted.expansions[0].replace(inputs=expansion.inputs),)
    return model.replace(expansions=expansions, intercepts=refitted.intercepts)
