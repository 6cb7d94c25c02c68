"""The head's own rule, by which the scores give a class."""

from itertools import combinations
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, HighestScore, Ints, Model, OneClass, Votes
from plainsvm.validation.oracle.precision import Numbers


def class_by_scores(model: Model, s: Numbers) -> Ints:
    match model.head:
        case Votes() | OneClass():
            return np.asarray(_ranked(model, count_votes(model, s > 0, s <= 0)).argmax(axis=1))
        case HighestScore():
            return np.asarray(s.argmax(axis=1))
        case _:
            assert_never(model.head)


def settled_by_scores(model: Model, s: Floats, tolerance: Floats | float) -> NDArray[np.bool_]:
    """Whether the rule gives one class however each score moves by up to the tolerance."""
    match model.head:
        case Votes() | OneClass():
            least = _ranked(model, count_votes(model, s > tolerance, s < -tolerance))
            most = _ranked(model, count_votes(model, s >= -tolerance, s <= tolerance))
        case HighestScore():
            least, most = s - tolerance, s + tolerance
        case _:
            assert_never(model.head)
    return np.asarray((most >= least.max(axis=1, keepdims=True)).sum(axis=1) == 1)


def leads(model: Model, s: Floats, class_index: Ints) -> Floats:
    """How far each row's class leads its nearest rival. Of an ensemble, the first member's scores count."""
    chosen = class_index[:, None]
    match model.head:
        case Votes() | OneClass():
            first, second = np.array(pairs(model)).T
            s = s[:, : len(first)]
            contests = np.where(chosen == first, s, np.where(chosen == second, -s, np.inf))
        case HighestScore():
            s = s[:, : len(model.classes)]
            contests = np.where(chosen == np.arange(s.shape[1]), np.inf, np.take_along_axis(s, chosen, axis=1) - s)
        case _:
            assert_never(model.head)
    return np.asarray(contests.min(axis=1))


def loud_rows(model: Model, x: Floats, in_range: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those that a one-class model calls anomalies because they are finite, and outside its ranges."""
    return np.asarray(isinstance(model.head, OneClass) & ~in_range & (np.abs(x) < np.inf).all(axis=1))


def loud_score(model: Model) -> float:
    return float(max(model.intercepts[0], -model.intercepts[0]))


def pairs(model: Model) -> list[tuple[int, int]]:
    return list(combinations(range(len(model.classes)), 2))


def count_votes(model: Model, for_first: NDArray[np.bool_], for_second: NDArray[np.bool_]) -> Floats:
    n_classes, (first, second) = len(model.classes), np.array(pairs(model)).T
    beats = np.zeros((n_classes, n_classes, len(for_first)), dtype=bool)
    beats[first, second], beats[second, first] = for_first.T[: len(first)], for_second.T[: len(first)]
    return np.asarray(beats.sum(axis=1).T, dtype=np.float64)


def _ranked(model: Model, votes: Floats) -> Floats:
    """Votes, less a fraction of one that settles ties by precedence."""
    n_classes = len(model.classes)
    return np.asarray(votes - np.argsort(model.precedence) / n_classes)
