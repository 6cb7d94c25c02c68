"""Probabilities from scores, fitted to rows that the scores' model has not seen."""

from typing import assert_never

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from plainsvm.model import Floats, HighestScore, Ints, Model, OneClass, Probabilities, Votes
from plainsvm.prediction.heads import logits, score_shifts
from plainsvm.trainer.fit.logistic import cross_entropy

SLOPE_RANGE = (1e-3, 1e3)
"""In units of the scores' size. A slope stays positive, so that a higher score never means a lower probability."""


def calibrate(model: Model, scores: Floats, codes: Ints, weights: Floats, priors: Floats) -> Probabilities:
    """The probabilities of least log loss, for classes that are as common as `priors`. `weights` have a mean of 1."""
    n_classes = len(model.classes)
    match model.head:
        case Votes() | OneClass():
            slopes, offsets = _fit_pairs(model, scores, codes, weights)
        case HighestScore():
            slope, offsets = _fit_softmax(scores.T, _targets(codes, n_classes, weights), weights)
            slopes = np.full(n_classes, slope)
        case _:
            assert_never(model.head)
    by_bayes_rule = np.log(priors / class_shares(codes, n_classes, weights))
    return Probabilities(slopes=slopes, offsets=offsets + score_shifts(model, by_bayes_rule))


def _fit_pairs(model: Model, scores: Floats, codes: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Platt's sigmoid for each pair, on the rows of that pair; then one factor sets how sure they are together."""
    slopes, offsets = np.ones(model.n_scores), np.zeros(model.n_scores)
    for index, (first, second) in enumerate(model.pairs):
        rows = np.flatnonzero((codes == first) | (codes == second))
        targets = _targets((codes[rows] == second).astype(np.int64), 2, weights[rows])
        slopes[index], both = _fit_softmax(np.outer([0.5, -0.5], scores[rows, index]), targets, weights[rows])
        offsets[index] = both[0] - both[1]
    if len(model.classes) == 2:
        return slopes, offsets
    joined, targets = logits(model, scores * slopes + offsets).T, _targets(codes, len(model.classes), weights)
    best = minimize_scalar(lambda factor: cross_entropy(factor * joined, targets, weights)[0], bounds=(0.5, 2.0))
    return best.x * slopes, best.x * offsets


def _targets(codes: Ints, n_classes: int, weights: Floats) -> Floats:
    """Platt's (classes, rows): n rows of a class claim (n + 1) / (n + 2), so that separable rows give finite slopes."""
    doubt = 1 / (np.bincount(codes, weights) + 2)[codes]
    return np.where(np.arange(n_classes)[:, None] == codes, 1 - doubt, doubt / (n_classes - 1))


def _fit_softmax(scores: Floats, targets: Floats, weights: Floats) -> tuple[float, Floats]:
    """One slope, and an offset for each class. Scores and targets are (classes, rows)."""
    scores = scores - scores.mean(axis=0)
    size = float(np.sqrt(np.mean(scores**2))) or 1.0
    scores, weights = scores / size, weights / weights.sum()

    def objective(parameters: Floats) -> tuple[float, Floats]:
        loss, gradient = cross_entropy(parameters[0] * scores + parameters[1:, None], targets, weights)
        return loss, np.r_[np.sum(gradient * scores), gradient.sum(axis=1)]

    start, bounds = np.r_[1.0, np.zeros(len(scores))], [SLOPE_RANGE] + [(None, None)] * len(scores)
    options = {"ftol": 1e-12, "gtol": 1e-8}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return float(found[0]) / size, found[1:]


def class_shares(codes: Ints, n_classes: int, weights: Floats) -> Floats:
    totals = np.bincount(codes, weights, n_classes)
    return np.asarray(totals / totals.sum(), dtype=np.float64)
