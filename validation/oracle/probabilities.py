"""Class probabilities from the scores, and the expected losses that follow from them."""

from typing import assert_never

import numpy as np

from plainsvm.model import Floats, HighestScore, Model, OneClass, Votes
from plainsvm.validation.oracle.head import count_votes, pairs


def class_probabilities(model: Model, s: Floats) -> Floats:
    """The mean over the members of an ensemble."""
    given = model.head.probabilities
    assert given
    match given.method:
        case "softmax":
            method = _softmax
        case "coupled":
            method = _coupled
        case "sigmoids":
            method = _sigmoids
        case _:
            assert_never(given.method)
    parts = (np.split(values, model.head.members, axis=-1) for values in (s, given.slopes, given.offsets))
    return np.asarray(np.mean([method(model, *member) for member in zip(*parts, strict=True)], axis=0))


def expected_losses(model: Model, probabilities: Floats) -> Floats:
    """Of predicting each class. Where every error costs 1, this is 1 - p less its constant."""
    assert model.head.probabilities
    return -probabilities if model.head.probabilities.loss is None else probabilities @ model.head.probabilities.loss


def _against(model: Model, values: Floats, reverse: Floats, diagonal: float) -> Floats:
    """(rows, classes, classes): each pair's value at [first, second], and its reverse at [second, first]."""
    table = np.full((len(values), len(model.classes), len(model.classes)), diagonal)
    first, second = np.array(pairs(model)).T
    table[:, first, second], table[:, second, first] = values, reverse
    return table


def _logistic(t: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -t)))


def _softmax(model: Model, s: Floats, slopes: Floats, offsets: Floats) -> Floats:
    t = slopes * s + offsets
    match model.head:
        case Votes() | OneClass():
            logits = _against(model, t, -t, 0.0).min(axis=2)
        case HighestScore():
            logits = t
        case _:
            assert_never(model.head)
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


def _sigmoids(model: Model, s: Floats, slopes: Floats, offsets: Floats) -> Floats:
    match model.head:
        case Votes() if len(model.classes) == 2:
            t = slopes * s + offsets
            return _logistic(np.hstack([t, -t]))
        case Votes() | OneClass():
            confidence = _against(model, s, -s, 0.0).sum(axis=2)
            of_class = count_votes(model, s > 0, s <= 0) + confidence / (3 * (np.abs(confidence) + 1))
        case HighestScore():
            of_class = s
        case _:
            assert_never(model.head)
    p = _logistic(slopes * of_class + offsets)
    total = p.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(p, total, out=np.full_like(p, 1 / p.shape[1]), where=total > 0))


def _coupled(model: Model, s: Floats, slopes: Floats, offsets: Floats) -> Floats:
    """Algorithm 2 of Wu, Lin and Weng (2004), which minimises pᵀQp, with LIBSVM's limits and stopping rule."""
    k = len(model.classes)
    pairwise = np.clip(_logistic(slopes * s + offsets), 1e-7, 1 - 1e-7)
    r = _against(model, pairwise, 1 - pairwise, 0.0)
    q = -r * r.transpose(0, 2, 1)
    q[:, range(k), range(k)] = (r**2).sum(axis=1)
    p = np.full((len(s), k), 1 / k)
    for _ in range(max(100, k)):
        qp = np.einsum("nij,nj->ni", q, p)
        moving = np.abs(qp - (p * qp).sum(axis=1, keepdims=True)).max(axis=1) >= 0.005 / k
        if not moving.any():
            break
        for t in model.precedence:
            qp = np.einsum("nij,nj->ni", q, p)
            p[:, t] += moving * ((p * qp).sum(axis=1) - qp[:, t]) / q[:, t, t]
            p /= p.sum(axis=1, keepdims=True)
    return p
