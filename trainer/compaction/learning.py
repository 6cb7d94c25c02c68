"""Placing a student's centres, and then moving everything by Adam until it answers as the teacher does."""

from dataclasses import replace

import numpy as np

from plainsvm.model import Floats, Ints
from plainsvm.prediction.scores import squared_distances
from plainsvm.progress import advance
from plainsvm.trainer.compaction.distillation import DistillationSet
from plainsvm.trainer.compaction.student import Shape, Student, loss_and_gradient
from plainsvm.trainer.fit.logistic import Reals

BATCH = 256
RIDGE = 1e-7
"""Keeps coefficients from growing and cancelling, which 16 bits could not bear."""
MAX_WORK = 1.1e9
"""Steps times the numbers in a student, at full effort: about half a minute."""


def first_guess(shape: Shape, n_centres: int, z: Reals, labels: Ints, n_classes: int) -> Student:
    """k-means within each class of the points `z`, which are in random order."""
    claims = np.bincount(labels, minlength=n_classes)[:, None] ** 0.7 / (np.arange(n_centres) + 0.01)
    owners = np.sort(np.argsort(-claims, axis=None, kind="stable")[:n_centres] // n_centres)
    centres = np.vstack([_means(z[labels == k], count) for k, count in enumerate(np.bincount(owners)) if count])
    n_features, width = z.shape[1], shape.projected(n_centres, z.shape[1])
    rotation = np.eye(n_features)[:width]
    if shape.narrowed:  # the directions in which the centres differ, and after those the ones in which the points do
        scatter = np.cov(centres.T, bias=True) + 0.01 * np.cov(z.T, bias=True)
        rotation = np.linalg.eigh(scatter)[1].T[::-1][:width]
    coefficients = (np.arange(n_classes)[:, None] == owners) * (2.0 if shape.kind == "rbf" else 0.1)
    log_scales = np.zeros(n_features if shape.scales_features else 1)
    student = Student(shape, centres, coefficients, np.zeros(n_classes), log_scales, rotation, owners)
    radius = _spacing(student, z) if shape.kind == "rbf" else float(np.mean(student.mapped(z) ** 2)) * n_features
    log_scales -= np.log(2 * max(radius, 1e-6) * shape.degree) / 2
    return student.with_parameters([values.astype(np.float32) for values in student.parameters])


def _means(z: Reals, count: int) -> Floats:
    points = z[: max(200, 20 * count)].astype(np.float64)
    centres = np.resize(points, (count, z.shape[1]))
    for _ in range(8):
        nearest = squared_distances(points, centres).argmin(axis=1)
        np.add.at(centres, nearest, points)
        centres /= 1 + np.bincount(nearest, minlength=count)[:, None]
    return centres


def _spacing(student: Student, z: Reals) -> float:
    """The median squared distance from a point to its nearest centre."""
    points, centres = (student.mapped(rows).astype(np.float64) for rows in (z[:2000], student.centres))
    return float(np.median(squared_distances(points, centres).min(axis=1)))


def learn(examples: DistillationSet, shape: Shape, n_centres: int, effort: float, rng: np.random.Generator) -> Student:
    drawn = examples.draw(rng, max(5000, 40 * n_centres))
    guess = first_guess(shape, n_centres, examples.z[drawn], examples.labels[drawn], examples.targets.shape[1])
    return improve(examples, guess, effort, rng)


def improve(examples: DistillationSet, start: Student, effort: float, rng: np.random.Generator) -> Student:
    """An effort of 1 is that of a final fit. Small students always get enough steps to settle."""
    n_features = examples.z.shape[1]
    sizes = [values.size for values in start.parameters]
    steps = int(max(1500, effort * min(220 * sum(sizes) ** 0.5, MAX_WORK / sum(sizes))))
    vector = np.concatenate([values.ravel() for values in start.parameters])
    views = zip(np.split(vector, np.cumsum(sizes)[:-1]), start.parameters, strict=True)
    student = start.with_parameters([view.reshape(values.shape) for view, values in views])

    plain = replace(start, log_scales=np.zeros(1), rotation=start.rotation[:0])
    stride = 0.1 * (_spacing(plain, examples.z[examples.draw(rng, 2000)]) / n_features) ** 0.5
    by_coefficient = 0.3 if start.shape.kind == "rbf" else 0.03
    rates = np.repeat([stride, by_coefficient, 0.3, 0.01, 0.02 / n_features**0.5], sizes).astype(np.float32)
    weights = (1 / (examples.chances * len(examples.z) * BATCH)).astype(np.float32)
    mean, square = np.zeros_like(vector), np.zeros_like(vector)
    for step, batch in enumerate(examples.draw(rng, steps * BATCH).reshape(steps, BATCH), 1):
        targets = np.ascontiguousarray(examples.targets.take(batch, axis=0).T)
        _, parts = loss_and_gradient(student, examples.z.take(batch, axis=0), targets, weights[batch], RIDGE)
        gradient = np.concatenate([part.ravel() for part in parts]).clip(-10, 10)  # a far point of a polynomial
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient + 1e-20 - square)
        pace = min(step / 50, 1, 1.5 * (1 - step / steps)) * (1 - 0.99**step) ** 0.5
        vector -= pace * rates * mean / np.sqrt(square)
        if start.shape.snapped and step == steps * 9 // 10:  # the coefficients have the rest of the steps to adapt
            to_features = np.linalg.pinv(student.mapped(np.eye(n_features, dtype=np.float32)))
            student.centres[:] += (student.mapped_centres() - student.mapped(student.centres)) @ to_features
            rates *= np.repeat([0, 1, 1, 0, 0], sizes)
        if step % 500 == 0:
            advance(f"Learning {len(start)} centres", step, steps)
    return _match_shares(examples, student)


def _match_shares(examples: DistillationSet, student: Student) -> Student:
    """Moves the intercepts until each class gets as many points as the teacher gives it.

    A smoother boundary cuts into the smaller class, so without this the rare classes would pay for the compaction.
    """
    stride = 1 + examples.targets.size // 1_000_000
    logits = student.logits(examples.z[::stride])
    wanted, shifts = np.bincount(examples.labels[::stride], minlength=len(logits)), np.zeros_like(student.intercepts)
    limit = 0.5 if examples.normalisation.parent.head.probabilities else 2.0
    for k in np.tile(np.argsort(-wanted)[: np.count_nonzero(wanted)], 3):
        merits = examples.normalisation.merits(logits + shifts[:, None])
        behind = np.delete(merits, k, axis=0).max(axis=0) - merits[k]
        shifts[k] = np.clip(shifts[k] + np.quantile(behind, wanted[k] / len(behind)), -limit, limit)
    return replace(student, intercepts=student.intercepts + shifts)
