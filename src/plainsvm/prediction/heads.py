"""What each head makes of the scores, in float64: the class, its lead and the logits. Scores are (rows, scores)."""

from typing import assert_never

import numpy as np

from plainsvm.model import Floats, HighestScore, Ints, Model, OneClass, Votes


def choose(model: Model, scores: Floats) -> Ints:
    """The class by the head's own rule, without probabilities."""
    match model.head:
        case Votes() | OneClass():
            order = np.array(model.precedence)
            return np.asarray(order[count_votes(model, scores)[:, order].argmax(axis=1)])
        case HighestScore():
            return np.asarray(scores.argmax(axis=1))
        case _:
            assert_never(model.head)


def count_votes(model: Model, scores: Floats) -> Ints:
    return votes_of_pairs(len(model.classes), scores)


def votes_of_pairs(k: int, scores: Floats) -> Ints:
    """(rows, classes), for k classes."""
    wins = np.ascontiguousarray(scores.T > 0)
    votes = np.repeat(np.arange(k, dtype=np.int32)[:, None], len(scores), axis=1)  # as if the second always won
    for first in range(k - 1):
        own, wins = wins[: k - 1 - first], wins[k - 1 - first :]
        votes[first] += own.sum(axis=0, dtype=np.int32)
        votes[first + 1 :] -= own
    return votes.T.astype(np.int64)


def lead_of(model: Model, scores: Floats, chosen: Ints) -> Floats:
    """How far each row's class leads its nearest rival. Of an ensemble, the first member's scores count."""
    lead = np.full(len(scores), np.inf)
    match model.head:
        case Votes() | OneClass():
            for score, (first, second) in zip(scores.T, model.pairs, strict=False):
                np.minimum(lead, score, out=lead, where=chosen == first)
                np.minimum(lead, -score, out=lead, where=chosen == second)
        case HighestScore():
            own = scores[np.arange(len(scores)), chosen]
            for rival in range(len(model.classes)):
                np.minimum(lead, own - scores[:, rival], out=lead, where=chosen != rival)
        case _:
            assert_never(model.head)
    return lead


def logits(model: Model, t: Floats) -> Floats:
    """(rows, classes) from calibrated scores, as `Probabilities` defines them."""
    match model.head:
        case Votes() | OneClass():
            least = np.zeros((len(model.classes), len(t)))
            for odds, (first, second) in zip(t.T, model.pairs, strict=True):
                np.minimum(least[first], odds, out=least[first])
                np.minimum(least[second], -odds, out=least[second])
            return least.T
        case HighestScore():
            return t
        case _:
            assert_never(model.head)


def score_shifts(model: Model, by_class: Floats) -> Floats:
    """What each score gains when each class's side gains its entry of `by_class`."""
    match model.head:
        case Votes() | OneClass():
            first, second = np.array(model.pairs).T
            return np.asarray(by_class[first] - by_class[second])
        case HighestScore():
            return by_class
        case _:
            assert_never(model.head)
