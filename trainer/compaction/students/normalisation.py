"""The units in which a small model is learned."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from plainsvm.model import Floats, Ints, Model, Scaling, Transform
from plainsvm.prediction.heads import logits
from plainsvm.prediction.probabilities import class_probabilities
from plainsvm.prediction.scores import scores_of
from plainsvm.trainer.fit.logistic import Reals, cross_entropy

MARGIN_IN_LOGITS = 7.0
"""Softer targets spend the centres on matching scores, and harder ones leave too little to learn from."""
_TAILS = np.array([0, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3])


@dataclass(frozen=True, eq=False)
class Normalisation:
    parent: Model
    transform: Transform
    """The steps that a student keeps, and a scaling to the points that it sees."""
    sharpness: float
    """A student's logits are this many times the scores."""
    slope: float
    """The parent's probabilities are closest to the softmax of this many times the scores."""
    kept: Ints
    """The features that a student sees."""
    counts: Floats | None = None
    """For a narrow student: what one count of each feature is worth in integer code."""
    limits: Floats | None = None
    """For one that clips: where its limits start, (lower or upper, feature)."""

    @property
    def loss(self) -> Floats | None:
        return self.parent.head.probabilities.loss if self.parent.head.probabilities else None

    @property
    def scaling(self) -> Scaling:
        """Of the kept features."""
        return self.transform.scaling.take(self.kept.tolist())

    @property
    def clips_from_zero(self) -> bool:
        """The lower limits then stay at 0, and the code needs no table of them."""
        return self.limits is not None and not self.limits[0].any()

    def points(self, x: Floats) -> Reals:
        return self.transform.scaled(x)[:, self.kept].astype(np.float32)

    def features(self, z: Reals, transform: Transform) -> Floats:
        """At the points z, for a transform whose steps differ at most in the final warps."""
        features = self.transform.scaling.invert(z.astype(np.float64))
        shared = sum(own == other for own, other in zip(self.transform.steps, transform.steps, strict=False))
        for warp in reversed(self.transform.steps[shared:]):
            features = warp.invert(features)
        for warp in transform.steps[shared:]:
            features = warp.apply(features)
        return features

    def rows(self, z: Reals) -> Floats:
        return self.transform.inputs_at(z.astype(np.float64))

    def merits(self, logits: Reals) -> Reals:
        """(classes, rows) like the logits. The class of the highest merit is the prediction."""
        if self.loss is None:
            return logits
        return np.asarray(-np.log(self.loss.T @ np.exp(logits - logits.max(axis=0)) + 1e-30))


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
    """The parent's scaled features, moved to a mean of 0 and divided by their common deviation."""
    sample = x[:: 1 + len(x) // 3000]
    z, scores = parent.transform.scaled(x), scores_of(parent, sample)
    unit = float(np.sqrt(z.var(axis=0).mean())) or 1.0
    transform, every = parent.transform.rescaled(z.mean(axis=0), 1 / unit, None), np.arange(z.shape[1])
    if parent.head.probabilities_decide:
        return Normalisation(parent, transform, 1.0, 1.0, every)
    by_class = class_scores(parent, scores)
    # At a low cost no row reaches the margin, and the scores are all small.
    margin = float(np.clip(np.quantile(np.ptp(np.sort(by_class)[:, -2:], axis=1), 0.9), 1e-6, 1.0))
    slope = best_slope(by_class, class_probabilities(parent, scores)) if parent.head.probabilities else 1.0
    return Normalisation(parent, transform, MARGIN_IN_LOGITS / margin, slope, every)


def without_warps(transform: Transform) -> Transform:
    return transform.replace(steps=transform.steps[: len(transform.steps) - len(transform.final_warps)])


def for_clipping(given: Normalisation, points: Reals, unwarped: bool, tight: bool) -> Normalisation:
    """With first limits for a student that clips, and a scaling that suits the clipped features at these points."""
    transform = without_warps(given.transform) if unwarped else given.transform
    features, z = given.features(points, transform), points.astype(np.float64)
    limits = np.array([_likest_clip(*pair) for pair in zip(features.T, z.T, strict=True)]).T
    if not tight:
        limits = np.clip(
            limits + np.outer([-1.5, 1.5], limits[1] - limits[0]), features.min(axis=0), features.max(axis=0)
        )
    off_zero, lengths = np.abs(limits[0]), limits[1] - limits[0]
    if np.mean(off_zero <= lengths / 64) > 0.75 and (off_zero <= np.minimum(lengths, limits[1]))[lengths > 0].all():
        limits[0] = 0
    clipped = np.clip(features, *limits)
    spread = clipped.std(axis=0)
    scales = np.divide(z.std(axis=0), spread, out=np.zeros_like(spread), where=np.ptp(clipped, axis=0) > 0)
    scaling = Scaling(offsets=clipped.mean(axis=0), scales=scales)
    return replace(given, transform=transform.replace(scaling=scaling), limits=limits)


def _likest_clip(feature: Floats, warped: Floats) -> tuple[float, float]:
    """The quantiles between which the clipped feature correlates best with the warped one.

    Without a warp, only far outliers are clipped, which would leave the bulk too few of the weights' bits.
    """
    least, most = float(feature.min()), float(feature.max())
    if least == most or np.ptp(warped) == 0 or abs(np.corrcoef(feature, warped)[0, 1]) > 0.9999:
        low, high = np.quantile(feature, [0.01, 0.99])
        return (max(least, 2 * low - high), min(most, 2 * high - low)) if low < high else (least, most)
    lows, highs = np.quantile(feature, [_TAILS, 1 - _TAILS])
    pairs = np.array([(low, high) for low in np.unique(lows) for high in np.unique(highs) if low < high])
    clipped = np.clip(feature, pairs[:, :1], pairs[:, 1:])
    clipped -= clipped.mean(axis=1, keepdims=True)
    low, high = pairs[np.argmax(np.abs(clipped @ warped) / np.linalg.norm(clipped, axis=1))]
    return float(low), float(high)
