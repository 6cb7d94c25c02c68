"""Class probabilities from a Model's scores, in float64. `Probabilities` defines the methods."""

import numpy as np

from plainsvm.model import Floats, Model


def class_probabilities(model: Model, scores: Floats) -> Floats:
    assert model.probabilities
    t = scores * model.probabilities.slopes + model.probabilities.offsets
    members = [softmax(logits(model, part)) for part in np.split(t, model.members, axis=1)]
    return np.asarray(np.mean(members, axis=0))


def logits(model: Model, t: Floats) -> Floats:
    if model.rule == "highest":
        return t
    least = np.zeros((len(model.classes), len(t)))
    for odds, (first, second) in zip(t.T, model.pairs, strict=True):
        np.minimum(least[first], odds, out=least[first])
        np.minimum(least[second], -odds, out=least[second])
    return least.T


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
