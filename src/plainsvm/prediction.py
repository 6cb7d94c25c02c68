"""What the Model itself predicts, in float64."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Label, Model, Status
from plainsvm.probabilities import class_probabilities
from plainsvm.scoring import scores_of, squared_distances


@dataclass(frozen=True, eq=False)
class Prediction:
    """One entry for each row. Without Status.OK the class index is -1; an invalid row's numbers are NaN."""

    classes: tuple[Label, ...]
    status: Ints
    class_index: Ints
    scores: Floats
    probabilities: Floats | None = None

    @property
    def labels(self) -> list[Label | None]:
        choices = (*self.classes, None)
        return [choices[index] for index in self.class_index.tolist()]


def as_rows(model: Model, x: ArrayLike) -> Floats:
    rows = np.asarray(x, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[1] != len(model.features):
        raise InputError(f"expected rows of {len(model.features)} values, but the array has the shape {rows.shape}")
    return rows


def in_range(model: Model, x: Floats) -> np.ndarray:
    low, high = np.array([(feature.low, feature.high) for feature in model.features]).T
    return np.asarray(((x >= low) & (x <= high)).all(axis=1))


def count_votes(model: Model, scores: Floats) -> Ints:
    votes = np.zeros((len(model.classes), len(scores)), dtype=np.int64)
    for wins, (first, second) in zip(np.ascontiguousarray((scores > 0).T), model.pairs, strict=True):
        votes[first] += wins
        votes[second] += ~wins
    return votes.T


def decide(model: Model, scores: Floats) -> tuple[Ints, Floats | None]:
    """The class of each row before any rejection, and the probabilities if the model has them."""
    probabilities = None
    if model.probabilities:
        probabilities = class_probabilities(model, scores)
        if model.probabilities.decides:
            loss = model.probabilities.loss
            return (probabilities.argmax(1) if loss is None else (probabilities @ loss).argmin(1)), probabilities
    if model.rule == "highest":
        return scores.argmax(axis=1), probabilities
    order = np.array(model.precedence or range(len(model.classes)))
    return order[count_votes(model, scores)[:, order].argmax(axis=1)], probabilities


def predict_rows(model: Model, x: ArrayLike) -> Prediction:
    """Classify rows of raw measurements, each by itself."""
    rows = as_rows(model, x)
    valid = in_range(model, rows)
    rows = np.where(valid[:, None], rows, [feature.usual[0] for feature in model.features])
    scores = scores_of(model, rows)
    class_index, probabilities = decide(model, scores)
    status = np.zeros(len(rows), dtype=np.int64)
    if model.probabilities and probabilities is not None:
        confidence = probabilities[np.arange(len(rows)), class_index]
        status[confidence < model.probabilities.doubt_below] = Status.DOUBTFUL
        probabilities[~valid] = np.nan
    if model.novelty:
        distances = squared_distances(model.scaled(rows), model.novelty.centres)
        status[(distances > model.novelty.radii**2).all(axis=1)] = Status.NOVEL
    status[~valid] = Status.INVALID_INPUT
    scores[~valid] = np.nan
    return Prediction(model.classes, status, np.where(status == Status.OK, class_index, -1), scores, probabilities)
