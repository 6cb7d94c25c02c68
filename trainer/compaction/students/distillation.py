"""What a small model learns from: many points around the rows, each with the full model's softened answer."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from plainsvm.model import Floats, Ints, Model
from plainsvm.prediction.probabilities import softmax
from plainsvm.prediction.scores import scores_of, squared_distances
from plainsvm.progress import advance
from plainsvm.trainer.compaction.students.normalisation import Normalisation, class_scores
from plainsvm.trainer.compaction.students.span import Span, is_wide, span_for
from plainsvm.trainer.compaction.students.student import Divergence, Student, hellinger
from plainsvm.trainer.fit.logistic import LOWEST_EXPONENT, Reals, cross_entropy

NEIGHBOURS = 30
MAX_ANCHORS = 16_000
FAR_SHARE = 0.04
REAL_SHARE = 0.6
"""At most so many of the points are rows as they are."""
MISSED_SHARE = 0.6
"""Of the draws, those that go by how far a student is from the targets."""


@dataclass(frozen=True, eq=False)
class DistillationSet:
    normalisation: Normalisation
    z: Reals
    targets: Reals
    """(points, classes)"""
    labels: Ints
    chances: Floats
    """Points near a boundary teach the most, so they are drawn more often and weighted down to match."""
    span: Span | None = None
    """With one, z holds points of that span."""

    @property
    def in_the_span(self) -> "DistillationSet":
        """For a student that the span has reduced."""
        return replace(self, span=None, normalisation=replace(self.normalisation, counts=None, limits=None))

    def draw(self, rng: np.random.Generator, count: int) -> Ints:
        """Systematic sampling in random order: no point is drawn much more or less often than its chance says."""
        marks = (np.arange(count) + rng.random()) / count
        return rng.permutation(np.searchsorted(np.cumsum(self.chances)[:-1], marks))

    @property
    def divergence(self) -> Divergence:
        """Probabilities must be right where they are small too, which only the cross-entropy sees to."""
        return cross_entropy if self.normalisation.parent.head.probabilities else hellinger

    def focused_on(self, student: Student) -> "DistillationSet":
        """The same points, drawn more often where this student misses their targets. Its gradient is then steadier."""
        logits = student.logits(self.z)
        answers = np.exp(np.maximum(logits - logits.max(axis=0), LOWEST_EXPONENT))
        missed = np.sqrt(np.abs(answers / answers.sum(axis=0) - self.targets.T).sum(axis=0) + 1e-12, dtype=np.float64)
        return replace(self, chances=MISSED_SHARE * missed / missed.sum() + (1 - MISSED_SHARE) * self.chances)

    def regret(self, student: Student) -> float:
        """The share of the points that get another class than the teacher's, each counted by how sure that one is."""
        student = self.span.reduced(student) if self.span else student
        answers = self.normalisation.merits(student.logits(self.z)).argmax(axis=0)
        if self.normalisation.loss is not None:
            return float(np.mean(answers != self.labels))
        points = np.arange(len(answers))
        return float(np.mean(self.targets[points, self.labels] - self.targets[points, answers]))

    def seen_as(self, other: Normalisation) -> "DistillationSet":
        """The same points in other units, which may leave out the final warps."""
        if other.transform is self.normalisation.transform:
            return replace(self, normalisation=other)
        z = np.empty_like(self.z)
        for rows in np.array_split(np.arange(len(z)), 1 + z.size // 1_000_000):
            features = self.normalisation.features(self.z[rows], other.transform)
            z[rows] = other.transform.scaling.apply(features).clip(-1e4, 1e4)
        return replace(self, normalisation=other, z=z)

    def of_features(self, kept: tuple[int, ...] | None) -> "DistillationSet":
        if kept is None:
            return self
        z = self.span.features(self.z, kept) if self.span else self.z.take(kept, axis=1)
        return replace(self, normalisation=replace(self.normalisation, kept=np.array(kept)), z=z, span=None)


def distillation_set(
    normalisation: Normalisation, teacher: Model, x: Floats, codes: Ints, size: int, rng: np.random.Generator
) -> DistillationSet:
    """`size` points around the rows `x`. A class has a share of them that grows as the root of its number of rows."""
    counts = np.bincount(codes)
    rare_first = np.argsort(rng.random(len(x)) * counts[codes] ** 0.5)
    kept, real = rare_first[:MAX_ANCHORS], rare_first[: int(REAL_SHARE * size)]
    shares = counts[codes[kept]] ** 0.5 / np.bincount(codes[kept])[codes[kept]]
    # The neighbours of a very rare class belong to others, so its points stay nearer home.
    radius = np.minimum(1, counts[codes[kept]] / (2 * NEIGHBOURS), dtype=np.float32)
    span = span_for(normalisation, teacher, x[kept], rng) if is_wide(normalisation.parent) else None
    anchors, unmixed = (normalisation.points(x[rows]) for rows in (kept, real))
    if span:
        anchors, unmixed = anchors @ span.basis.T, unmixed @ span.basis.T
    z = np.vstack([_mix(anchors, shares / shares.sum(), radius, size - len(real), rng), unmixed])
    numbers_a_point = teacher.n_scores + (teacher.n_vectors if span else z.shape[1])
    blocks, answers = np.array_split(z, 1 + size * numbers_a_point // 3_000_000), []
    for done, block in enumerate(blocks, 1):
        scores = span.scores(block) if span else scores_of(teacher, normalisation.rows(block))
        answers.append(class_scores(teacher, scores))
        advance("Asking the full model", done, len(blocks))
    logits = normalisation.sharpness * np.vstack(answers)
    merits = normalisation.merits(logits.T).T
    closeness = np.exp(-0.3 * np.ptp(np.sort(merits)[:, -2:], axis=1))
    chances = closeness + 0.3 * closeness.mean()
    targets = softmax(logits)
    targets[targets < 1e-12] = 0
    return DistillationSet(
        normalisation, z, targets.astype(np.float32, order="C"), merits.argmax(axis=1), chances / chances.sum(), span
    )


def _mix(anchors: Reals, shares: Floats, radius: Reals, size: int, rng: np.random.Generator) -> Reals:
    """Each point is a row, moved feature by feature to or from a neighbour, and along the line between two others."""
    neighbours = _neighbours(anchors)
    rows = rng.choice(len(anchors), size, p=shares)
    partner, start, end = neighbours[rows, rng.integers(neighbours.shape[1], size=(3, size))]
    steps = rng.random((size, anchors.shape[1]), dtype=np.float32) * 1.5 - 0.5
    far = int(size * FAR_SHARE)  # these cover the space between the clusters, where a drifting instrument lands
    partner[:far], steps[:far] = rng.choice(len(anchors), far, p=shares), steps[:far] / 2
    steps *= anchors[partner] - anchors[rows]
    steps += 0.5 * rng.standard_normal((size, 1), dtype=np.float32) * (anchors[start] - anchors[end])
    z: Reals = anchors[rows] + steps * radius[rows, None] ** rng.random((size, 1), dtype=np.float32)
    # A value that many rows share at the end of a feature's range, such as a count of 0, is a natural bound.
    for end, keep_inside in ((anchors.min(axis=0), np.maximum), (anchors.max(axis=0), np.minimum)):
        keep_inside(z, end, out=z, where=(anchors == end).mean(axis=0) > 0.05)
    return z


def _neighbours(z: Reals) -> Ints:
    """The nearest rows of each row, itself among them."""
    count = min(NEIGHBOURS, len(z))
    if z.shape[1] <= 10:
        return np.asarray(KDTree(z).query(z, count)[1]).reshape(len(z), count)
    points = z.astype(np.float64)
    blocks = np.array_split(points, 1 + len(z) // 128)
    return np.vstack([squared_distances(block, points).argpartition(count - 1)[:, :count].copy() for block in blocks])
