"""Class probabilities from a Model's scores, in float64. `Probabilities` defines the methods."""

import numpy as np

from plainsvm.model import Floats, Model
from plainsvm.prediction.heads import logits

PAIR_FLOOR = 1e-7
"""LIBSVM keeps the probability of each pair this far from 0 and from 1."""
COUPLING_TOLERANCE = 0.005
COUPLING_ROUNDS = 100


def class_probabilities(model: Model, scores: Floats) -> Floats:
    """(rows, classes): the mean over the model's members."""
    given = model.head.probabilities
    assert given
    parts = (np.split(values, model.head.members, axis=-1) for values in (scores, given.slopes, given.offsets))
    return np.asarray(np.mean([_of_member(model, given.method, *part) for part in zip(*parts, strict=True)], axis=0))


def _of_member(model: Model, method: str, scores: Floats, slopes: Floats, offsets: Floats) -> Floats:
    if model.head.against_rest(len(model.classes)):
        scores = against_rest(model, scores)
    t = scores * slopes + offsets
    if method == "softmax":
        return softmax(logits(model, t))
    if method == "coupled":
        return coupled(model, np.clip(sigmoid(t), PAIR_FLOOR, 1 - PAIR_FLOOR))
    shares = sigmoid(np.hstack([t, -t]) if t.shape[1] == 1 else t)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def sigmoid(t: Floats) -> Floats:
    """Never quite 0, so that a sum of them can divide."""
    return np.asarray(1 / (1 + np.exp(-np.maximum(t, -700))))


def against_rest(model: Model, scores: Floats) -> Floats:
    """scikit-learn's value for each class: its votes, plus its summed scores squeezed into (-1/3, 1/3)."""
    votes, sums = np.zeros((2, len(model.classes), len(scores)))
    for score, (first, second) in zip(scores.T, model.pairs, strict=True):
        votes[first] += score > 0
        votes[second] += score <= 0
        sums[first] += score
        sums[second] -= score
    return np.asarray((votes + sums / (3 * (np.abs(sums) + 1))).T)


def coupled(model: Model, pairwise: Floats) -> Floats:
    """The p that minimises pᵀQp with Σp = 1, by the second method of Wu, Lin and Weng (2004).

    LIBSVM stops early, so its result depends on the order in which it visits the classes: the model's precedence.
    """
    k, step = len(model.classes), max(1, 2**20 // len(model.classes) ** 2)
    if len(pairwise) > step:
        return np.vstack([coupled(model, pairwise[start : start + step]) for start in range(0, len(pairwise), step)])
    q = np.zeros((k, k, len(pairwise)))
    for r, (first, second) in zip(pairwise.T, model.pairs, strict=True):
        q[first, first] += (1 - r) * (1 - r)
        q[second, second] += r * r
        q[first, second] = q[second, first] = -r * (1 - r)
    p = np.full((k, len(pairwise)), 1 / k)
    for _ in range(max(COUPLING_ROUNDS, k)):
        qp = np.einsum("ijn,jn->in", q, p)
        pqp = (p * qp).sum(axis=0)
        unsettled = np.abs(qp - pqp).max(axis=0) >= COUPLING_TOLERANCE / k
        if not unsettled.any():
            break
        for c in model.precedence:
            change = unsettled * (pqp - qp[c]) / q[c, c]
            shrink = 1 / (1 + change)
            pqp = (pqp + change * (change * q[c, c] + 2 * qp[c])) * shrink * shrink
            qp = (qp + change * q[c]) * shrink
            p[c] += change
            p *= shrink
    return p.T
