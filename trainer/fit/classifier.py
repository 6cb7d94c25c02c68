"""A fit with fixed settings and all that they add to it: specialists, bias, probabilities and rejection."""

from dataclasses import dataclass

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Model
from plainsvm.model.names import label_indexes
from plainsvm.prediction.heads import score_shifts
from plainsvm.prediction.rows import decide
from plainsvm.prediction.scores import scores_of
from plainsvm.provenance import Calibration, Provenance, Split
from plainsvm.trainer.decision.calibration import calibrate
from plainsvm.trainer.decision.novelty import fit_novelty, with_boxes
from plainsvm.trainer.decision.priors_and_costs import PriorsAndCosts, read_priors_and_costs, with_implied_weights
from plainsvm.trainer.fit.machines import fit
from plainsvm.trainer.fit.specialists import add_specialists
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.folds import Fold, default_split, make_folds
from plainsvm.trainer.tuning.jobs import run_all


@dataclass(frozen=True, eq=False)
class HeldOut:
    scores: Floats
    """For every row, from the fold that held it out. A row that no fold holds out has the first fold's."""
    rows: Ints
    """Those that were held out."""
    model: Model
    """The first fold's, for its rule and classes."""


def fit_refined(data: Dataset, settings: Settings) -> Model:
    if settings.wants_probabilities:
        priors_and_costs = read_priors_and_costs(data, settings)
        model = _fit_unbiased(data, settings)
        folds = make_folds(data, settings.folds, settings.seed, settings.split)
        held_out = hold_out(data, settings, folds)
        model = with_bias(calibrated(model, held_out.scores, priors_and_costs, settings), priors_and_costs.bias)
        split = settings.split or default_split(data)
        record = _calibration_record(model, held_out, priors_and_costs, len(folds), split)
        model = Provenance(calibration=record).added_to(model)
    else:
        model = fit_scorer(data, settings)
    if settings.reject_novel:
        rows = data if data.weights is None else data.take(data.weights > 0)
        features, transform = model.transform.features(rows.x), model.transform
        balls = fit_novelty(transform.scaling.apply(features), settings.novelty_balls, settings.seed)
        codes = label_indexes(model.classes, rows.truth.values)[rows.truth.codes]
        model = model.replace(novelty=with_boxes(balls, features, codes, len(model.classes), settings.seed))
    return model


def fit_scorer(data: Dataset, settings: Settings) -> Model:
    """The same model without calibration and rejection, which takes no cross-validation."""
    if not settings.class_bias or settings.wants_probabilities:
        return _fit_unbiased(data, settings)
    bias = read_priors_and_costs(data, settings).bias
    return with_bias(_fit_unbiased(data, settings), bias)


def _fit_unbiased(data: Dataset, settings: Settings) -> Model:
    settings = with_implied_weights(data, settings)
    return add_specialists(fit(data, settings), data, settings)


def hold_out(data: Dataset, settings: Settings, folds: list[Fold]) -> HeldOut:
    results = run_all("Cross-validating", _score_fold, [(data, settings, fold) for fold in folds])
    model, rows = results[0][0], np.sort(np.concatenate([fold.held_out for fold in folds]))
    scores = np.empty((len(data), model.n_scores), order="F")
    for fold, (_, fold_scores) in zip(folds, results, strict=True):
        scores[fold.held_out] = fold_scores
    if len(never := np.setdiff1d(np.arange(len(data)), rows, assume_unique=True)):
        scores[never] = scores_of(model, data.x[never])
    return HeldOut(scores, rows, model)


def _score_fold(data: Dataset, settings: Settings, fold: Fold) -> tuple[Model, Floats]:
    model = _fit_unbiased(data.take(fold.training), settings)
    return model, scores_of(model, data.x[fold.held_out])


def calibrated(model: Model, scores: Floats, priors_and_costs: PriorsAndCosts, settings: Settings) -> Model:
    fitted = calibrate(model, scores, priors_and_costs.codes, priors_and_costs.weights, priors_and_costs.priors)
    loss = (
        None if np.array_equal(priors_and_costs.loss, 1 - np.eye(len(priors_and_costs.loss))) else priors_and_costs.loss
    )
    return model.with_head(probabilities=fitted.replace(loss=loss, doubt_below=settings.doubt_below))


def with_bias(model: Model, bias: Floats) -> Model:
    """Probabilities must stay true, so there a bias of b makes the errors in that class exp(b) times as costly."""
    if not bias.any():
        return model
    if not model.head.probabilities:
        return model.replace(intercepts=model.intercepts + score_shifts(model, bias))
    loss = 1 - np.eye(len(bias)) if model.head.probabilities.loss is None else model.head.probabilities.loss
    return model.with_head(probabilities=model.head.probabilities.replace(loss=loss * np.exp(bias)[:, None]))


def _calibration_record(
    model: Model, held_out: HeldOut, priors_and_costs: PriorsAndCosts, n_folds: int, split: Split
) -> Calibration:
    predicted, probabilities = decide(model, held_out.scores[held_out.rows])
    assert probabilities is not None and model.head.probabilities
    codes, weights = priors_and_costs.codes[held_out.rows], priors_and_costs.deployed_weights[held_out.rows]
    rows, right = np.arange(len(codes)), predicted == codes
    confidence = probabilities[rows, predicted]
    kept = weights * (confidence >= model.head.probabilities.doubt_below)
    return Calibration(
        folds=n_folds,
        split=split,
        priors=priors_and_costs.priors.tolist(),
        log_loss=float(np.average(-np.log(np.maximum(probabilities[rows, codes], 1e-15)), weights=weights)),
        accuracy=float(np.average(right, weights=weights)),
        mean_probability=float(np.average(confidence, weights=weights)),
        doubtful=float(1 - kept.sum() / weights.sum()),
        accuracy_of_the_rest=float(np.average(right, weights=kept)) if kept.any() else None,
        never_held_out=priors_and_costs.missing_from(held_out.rows),
        confusion=priors_and_costs.confusion(held_out.rows, predicted).tolist(),
    )
