"""Proves that the generated `predict` gives one class throughout a box of inputs, by branch and bound.

In a box of scaled features with sides h, each score lies within Σⱼ h[j]² / 8 · curvature[j] of a weighted mean of the
scores at the corners, and the code's within its proven bound of that. The scores for which a class leads by a margin
are a convex set, and so is a ball of the novelty test, so what holds at the corners with that slack holds throughout.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.numerics.vectors import Vector
from plainsvm.codegen.program import Program
from plainsvm.codegen.stages.head import scaled_loss
from plainsvm.codegen.stages.novelty import NoveltyCode
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.shortcut.curvature import curvature
from plainsvm.model import Floats, Ints, Probabilities
from plainsvm.prediction.heads import lead_of
from plainsvm.prediction.probabilities import class_probabilities
from plainsvm.prediction.rows import decide
from plainsvm.prediction.scores import Scorer, squared_distances

OPEN = -1
"""In place of a class, for a box that is not settled."""
HALVINGS = 8
"""For each feature."""
MOST_PIECES = 256
"""A box is left open once it has more undecided pieces."""
_BATCH_CORNERS = 1024
_FLOAT64_ERROR = 1e-9
"""An allowance for this file's own rounding, as a share of the sizes that are added."""
_CHOICE_ERROR = 1e-6
"""A relative allowance for the code's rounding of a limit and, for each class, of an expected loss."""
_BOX_ERRORS = 4
"""The code's feature errs once, and the side of a class's box that it stores may lie two such errors further in."""


def uses_probabilities(program: Program) -> Probabilities | None:
    """Those that choose the class or withhold it."""
    given = program.model.head.probabilities
    return given if given and (given.decides or given.doubt_below) else None


def proven_classes(program: Program, classifier: Classifier, boxes: Floats) -> Ints:
    """For each box of measurements, which are (boxes, 2, inputs): its class, or OPEN."""
    transform = program.model.transform
    features = np.array([transform.feature_ranges(box) for box in boxes])
    scaled = np.sort(transform.scaling.apply(features), axis=1)
    prover = _Prover(program, classifier.novelty, np.array([scaled.min(axis=(0, 1)), scaled.max(axis=(0, 1))]))
    step = _BATCH_CORNERS // len(prover.corners)
    classes = np.concatenate([prover.settle(scaled[start : start + step]) for start in range(0, len(scaled), step)])
    return np.where(_is_usual_for_class(program, classifier.features.vector, features, classes), classes, OPEN)


def _is_usual_for_class(program: Program, vector: Vector, features: Floats, classes: Ints) -> NDArray[np.bool_]:
    """Whether each box of features lies so deep inside the novelty test's box of its class that the code agrees."""
    if not (novelty := program.model.novelty) or novelty.boxes is None:
        return np.ones(len(classes), dtype=bool)
    sizes, (lows, highs) = np.abs(features).max(axis=1), novelty.boxes[:, classes]
    error = np.atleast_2d(vector.error.upper).max(axis=0) + (vector.relative.upper + _CHOICE_ERROR) * sizes
    margin = _BOX_ERRORS * error
    return np.asarray(((features[:, 0] - margin > lows) & (features[:, 1] + margin < highs)).all(axis=1))


class _Prover:
    """Boxes are (boxes, 2, features), and points (boxes, corners, features)."""

    def __init__(self, program: Program, novelty: NoveltyCode | None, extent: Floats) -> None:
        self.program, self.model, self.novelty = program, program.model, novelty
        self.scorer, self.curvature = Scorer(self.model), curvature(self.model, extent)
        self.corners = np.array(list(product((False, True), repeat=extent.shape[1])))
        sizes = sum(abs(expansion.coefficients).sum(axis=0) for expansion in self.model.expansions)
        self.error = program.bound + _FLOAT64_ERROR * (sizes + np.abs(self.model.intercepts))

    def settle(self, pieces: Floats) -> Ints:
        classes, owners = decide(self.model, self._scores(pieces[:, :1])[:, 0])[0], np.arange(len(pieces))
        for _ in range(HALVINGS * pieces.shape[2]):
            points = np.where(self.corners, pieces[:, 1:], pieces[:, :1])
            scores, sides, wanted = self._scores(points), pieces[:, 1] - pieces[:, 0], classes[owners]
            undecided = ~self._is_sure(points, scores, np.square(sides) / 8 @ self.curvature, wanted)
            hopeless = np.bincount(owners[undecided], minlength=len(classes)) > MOST_PIECES
            for corner in range(len(self.corners)):
                alone = slice(corner, corner + 1)
                hopeless[owners[~self._is_sure(points[:, alone], scores[:, alone], np.zeros(1), wanted)]] = True
            classes[hopeless] = OPEN
            undecided &= ~hopeless[owners]
            pieces, owners = _halved(pieces[undecided]), np.tile(owners[undecided], 2)
            if not len(owners):
                break
        classes[owners] = OPEN
        return classes

    def _scores(self, points: Floats) -> Floats:
        return self.scorer.scores(points.reshape(-1, points.shape[2]).T).T.reshape(*points.shape[:2], -1)

    def _is_sure(self, points: Floats, scores: Floats, bend: Floats, wanted: Ints) -> NDArray[np.bool_]:
        """Whether the code gives the wanted class for scores within `bend` of the hull of those at the points."""
        model, slack = self.model, bend + self.error
        sure = self._is_familiar(points)
        if not model.head.probabilities_decide:
            leads = lead_of(model, scores.reshape(-1, scores.shape[2]), np.repeat(wanted, scores.shape[1]))
            scores_in_a_lead = 1 if model.head.pairwise else 2
            sure &= leads.reshape(scores.shape[:2]).min(axis=1) > scores_in_a_lead * slack.max(axis=-1)
        if given := uses_probabilities(self.program):
            middle = (scores.min(axis=1) + scores.max(axis=1)) / 2
            sure &= self._is_probable(given, middle, np.ptp(scores, axis=1) / 2 + slack, wanted)
        return sure

    def _is_familiar(self, points: Floats) -> NDArray[np.bool_]:
        """Whether the points lie deep inside one ball. The code's distance errs by less than twice `error` upwards."""
        if not (self.novelty and (balls := self.model.novelty)):
            return np.ones(len(points), dtype=bool)
        depth = 2 * self.novelty.error.upper.max() / self.novelty.unit**2 + _FLOAT64_ERROR * balls.radii.max() ** 2
        farthest = np.max([squared_distances(corner, balls.centres) for corner in points.swapaxes(0, 1)], axis=0)
        return np.asarray((farthest < balls.radii**2 - depth).any(axis=1))

    def _is_probable(self, given: Probabilities, scores: Floats, slack: Floats, wanted: Ints) -> NDArray[np.bool_]:
        """If no calibrated score moves by more than d, no class's odds change by more than a factor of exp(2d)."""
        assert self.program.probability_bound is not None
        p, rows = class_probabilities(self.model, scores), np.arange(len(scores))
        factor = np.exp(np.minimum(2 * (slack * np.abs(given.slopes)).max(axis=1, keepdims=True), 700))
        error = self.program.probability_bound + _CHOICE_ERROR * p.shape[1]
        least, most = np.maximum(p - _FLOAT64_ERROR, 0), np.minimum(p + _FLOAT64_ERROR, 1)
        low, high = least / (least + (1 - least) * factor) - error, most / (most + (1 - most) / factor) + error
        sure = low[rows, wanted] > given.doubt_below if given.doubt_below else np.ones(len(p), dtype=bool)
        if given.decides:
            by_choice = scaled_loss(1 - np.eye(p.shape[1]) if given.loss is None else given.loss).T
            for rival, losses in enumerate(by_choice):
                further = losses - by_choice[wanted]
                sure &= (wanted == rival) | (np.minimum(further * low, further * high).sum(axis=1) > error)
        return np.asarray(sure)


def _halved(boxes: Floats) -> Floats:
    """Across the longest side: all lower halves, and then all upper ones."""
    rows, longest = np.arange(len(boxes)), (boxes[:, 1] - boxes[:, 0]).argmax(axis=1)
    lower, upper = boxes.copy(), boxes.copy()
    lower[rows, 1, longest] = upper[rows, 0, longest] = boxes[rows, :, longest].mean(axis=1)
    return np.concatenate([lower, upper])
