"""Probabilities from scores, fitted to rows that the scores' model has not seen."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from plainsvm.model import Floats, Ints, Model, Probabilities
from plainsvm.probabilities import logits
from plainsvm.trainer.logistic import cross_entropy

SLOPE_RANGE = (1e-3, 1e3)
"""In units of the scores' size. A slope stays positive, so that a higher score never means a lower probability."""


def calibrate(model: Model, scores: Floats, targets: Floats, weights: Floats | None = None) -> Probabilities:
    """The probabilities of least log loss. `targets` is (rows, classes): one-hot classes, or probabilities."""
    weights = np.ones(len(scores)) if weights is None else weights / weights[weights > 0].mean()
    if model.rule == "highest":
        slope, offsets = _fit_softmax(scores.T, _smoothed(targets.T, weights), weights)
        return Probabilities(slopes=np.full(len(offsets), slope), offsets=offsets)
    slopes, offsets = np.ones(model.n_scores), np.zeros(model.n_scores)
    mass = np.ascontiguousarray(targets.T * weights)
    for index, pair in enumerate(model.pairs):  # Platt's sigmoid, on the rows of the pair
        rows = np.flatnonzero(mass[pair[0]] + mass[pair[1]] > 1e-9)
        if len(rows):
            both = mass[np.ix_(pair, rows)]
            total, halves = both.sum(axis=0), np.outer([0.5, -0.5], scores[rows, index])
            slopes[index], (first, second) = _fit_softmax(halves, _smoothed(both / total, total), total)
            offsets[index] = first - second
    if len(model.classes) > 2:  # the sigmoids were fitted apart; one factor sets how sure they are together
        joined, smoothed = logits(model, scores * slopes + offsets).T, _smoothed(targets.T, weights)
        factor = _best_factor(lambda factor: cross_entropy(factor * joined, smoothed, weights)[0])
        slopes, offsets = factor * slopes, factor * offsets
    return Probabilities(slopes=slopes, offsets=offsets)


def _best_factor(loss: Callable[[float], float]) -> float:
    return float(minimize_scalar(loss, bounds=(0.5, 2.0), options={"xatol": 1e-3}).x)


def _smoothed(targets: Floats, weights: Floats) -> Floats:
    """Platt's targets: n rows of a class claim (n + 1) / (n + 2), so that separable rows give finite slopes."""
    doubt = (1 / (targets @ weights + 2)) @ targets * (targets.max(axis=0) == 1)
    return np.asarray(targets * (1 - doubt) + (1 - targets) * doubt / (len(targets) - 1))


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


def score_shifts(model: Model, by_class: Floats) -> Floats:
    """What each score gains when each class's side gains its entry of `by_class`."""
    if model.rule == "highest":
        return by_class
    first, second = np.array(model.pairs).T
    return np.asarray(by_class[first] - by_class[second])


def class_shares(codes: Ints, n_classes: int, weights: Floats | None = None) -> Floats:
    totals = np.bincount(codes, weights, n_classes)
    return np.asarray(totals / totals.sum(), dtype=np.float64)


def calibrate_to_priors(
    model: Model, scores: Floats, codes: Ints, weights: Floats | None, priors: Floats | None
) -> Probabilities:
    """By Bayes' rule, other priors add log(prior / share among these rows) to each class's log-odds."""
    n_classes = len(model.classes)
    fitted = calibrate(model, scores, np.eye(n_classes)[codes], weights)
    if priors is None:
        return fitted
    shares = class_shares(codes, n_classes, weights)
    ratios = np.divide(priors, shares, out=np.ones(n_classes), where=(shares > 0) & (priors > 0))
    return fitted.replace(offsets=fitted.offsets + score_shifts(model, np.log(ratios)))


def inherit_decisions(
    small: Model,
    parent: Model,
    scores: Floats,
    codes: Ints | None = None,
    weights: Floats | None = None,
    targets: Floats | None = None,
) -> Model:
    """`small` with its parent's rejection and loss, and with probabilities if the parent has them.

    `scores` are those of `small` on some rows. They are fitted to the parent's probabilities there, `targets`, or
    else to the true classes, `codes`, under the parent's priors.
    """
    small = small.replace(novelty=parent.novelty)
    if not parent.probabilities:
        return small
    if targets is not None:
        fitted = calibrate(small, scores, targets, weights)
    else:
        assert codes is not None
        record = parent.provenance.get("calibration")
        priors = np.array(record["priors"]) if isinstance(record, dict) else None
        fitted = calibrate_to_priors(small, scores, codes, weights, priors)
    given = parent.probabilities
    return small.replace(probabilities=fitted.replace(loss=given.loss, doubt_below=given.doubt_below))
