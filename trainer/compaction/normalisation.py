"""The units in which a small model is learned, and the way back from them to a Model."""

from dataclasses import dataclass
from typing import assert_never

import numpy as np
from scipy.optimize import minimize_scalar

from plainsvm.model import (
    Expansion,
    Floats,
    Kernel,
    Model,
    Novelty,
    Probabilities,
    Projection,
)
from plainsvm.prediction.heads import logits
from plainsvm.prediction.probabilities import class_probabilities
from plainsvm.prediction.scores import scores_of
from plainsvm.trainer.compaction.student import Student
from plainsvm.trainer.fit.logistic import Reals, as_scores, cross_entropy

MARGIN_IN_LOGITS = 7.0
"""Softer targets spend the centres on matching scores, and harder ones leave too little to learn from."""


@dataclass(frozen=True, eq=False)
class Normalisation:
    parent: Model
    middle: Floats
    unit: float
    """A student sees (scaled features − middle) / unit."""
    sharpness: float
    """A student's logits are this many times the scores."""
    slope: float
    """The parent's probabilities are closest to the softmax of this many times the scores."""

    @property
    def loss(self) -> Floats | None:
        return self.parent.head.probabilities.loss if self.parent.head.probabilities else None

    def points(self, x: Floats) -> Reals:
        return ((self.parent.transform.scaled(x) - self.middle) / self.unit).astype(np.float32)

    def rows(self, z: Reals) -> Floats:
        return unscaled(self.parent, z * self.unit + self.middle)

    def merits(self, logits: Reals) -> Reals:
        """(classes, rows) like the logits. The class of the highest merit is the prediction."""
        if self.loss is None:
            return logits
        return np.asarray(-np.log(self.loss.T @ np.exp(logits - logits.max(axis=0)) + 1e-30))


def unscaled(model: Model, z: Reals) -> Floats:
    return model.transform.inputs_at(np.asarray(z, dtype=np.float64))


def class_scores(model: Model, scores: Floats) -> Floats:
    """(rows, classes), highest for the class that the rule chooses, or the logarithms of probabilities that decide."""
    if model.head.probabilities_decide:
        return np.log(np.maximum(class_probabilities(model, scores), 1e-30))
    return logits(model, scores)


def best_slope(scores: Floats, targets: Floats) -> float:
    """The factor under which the softmax of the scores is closest to the targets. Both are (rows, classes)."""
    weights = np.ones(len(scores))
    found = minimize_scalar(lambda t: cross_entropy(np.exp(t) * scores.T, targets.T, weights)[0], bounds=(-8, 8))
    return float(np.exp(found.x))


def normalisation_for(parent: Model, x: Floats) -> Normalisation:
    sample = x[:: 1 + len(x) // 3000]
    z, scores = parent.transform.scaled(x), scores_of(parent, sample)
    unit = float(np.sqrt(z.var(axis=0).mean())) or 1.0
    if parent.head.probabilities_decide:
        return Normalisation(parent, z.mean(axis=0), unit, 1.0, 1.0)
    by_class = class_scores(parent, scores)
    # At a low cost no row reaches the margin, and the scores are all small.
    margin = float(np.clip(np.quantile(np.ptp(np.sort(by_class)[:, -2:], axis=1), 0.9), 1e-6, 1.0))
    slope = best_slope(by_class, class_probabilities(parent, scores)) if parent.head.probabilities else 1.0
    return Normalisation(parent, z.mean(axis=0), unit, MARGIN_IN_LOGITS / margin, slope)


def as_model(normalisation: Normalisation, student: Student) -> Model:
    parent, shape = normalisation.parent, student.shape
    student = student.with_parameters([values.astype(np.float64) for values in student.parameters])
    common = float(np.exp(student.log_scales.mean()))
    scales = np.exp(student.log_scales) / common
    projection = None
    if student.rotation.size:
        projection = Projection(matrix=student.rotation * scales, offset=np.zeros(len(student.rotation)))
        scales = np.ones(1)
    table = np.vstack([student.intercepts, student.coefficients.T]) / normalisation.sharpness
    if not shape.dedicated:  # only differences between classes count, so one class needs no coefficients
        table = min((table - column[:, None] for column in table.T), key=lambda rest: np.abs(rest).sum())
    head, table = as_scores(table)
    match shape.kind:
        case "rbf":
            kernel = Kernel(kind="rbf", gamma=common**2)
        case "poly":
            kernel = Kernel(kind="poly", gamma=common**2, degree=shape.degree, coef0=1.0)
        case "linear":
            kernel, table[1:] = Kernel(kind="linear"), table[1:] * common**2
        case _:
            assert_never(shape.kind)
    ones = np.ones(table.shape[1])
    if given := parent.head.probabilities:
        head = head.replace(
            probabilities=Probabilities(
                slopes=normalisation.slope * ones,
                offsets=0 * ones,
                loss=normalisation.loss,
                doubt_below=given.doubt_below,
            )
        )
    return Model(
        inputs=parent.inputs,
        classes=parent.classes,
        transform=parent.transform.rescaled(normalisation.middle, scales / normalisation.unit, projection),
        intercepts=table[0],
        expansions=(
            Expansion(kernel=kernel, centres=np.asarray(student.mapped_centres() / common), coefficients=table[1:]),
        ),
        head=head,
        novelty=parent.novelty
        and Novelty(
            centres=(parent.novelty.centres - normalisation.middle) / normalisation.unit,
            radii=parent.novelty.radii / normalisation.unit,
        ),
        label_column=parent.label_column,
        fcs_values=parent.fcs_values,
        run_column=parent.run_column,
    )
