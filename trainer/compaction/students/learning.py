"""Placing a student's centres, and then moving everything by Adam until it answers as the teacher does."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plainsvm.model import Floats, Ints
from plainsvm.prediction.scores import squared_distances
from plainsvm.progress import advance
from plainsvm.trainer.compaction.students.distillation import DistillationSet
from plainsvm.trainer.compaction.students.rounding import on_grid, rounded_limits
from plainsvm.trainer.compaction.students.span import within_a_span
from plainsvm.trainer.compaction.students.student import Shape, Student, loss_and_gradient
from plainsvm.trainer.fit.logistic import Reals

BATCH = 256
RIDGE = 1e-7
"""Keeps coefficients from growing and cancelling, which 16 bits could not bear."""
KEPT_SHARE = 0.97
MOST_SPELLS = 8
"""A fit looks at all points between two spells, to see which are missed."""
MANY_CLASSES = 30
"""Beyond so many, the search is cut short in several ways."""
MAX_WORK = 1.1e9
"""Steps times the numbers in a student, at full effort: about half a minute."""


def first_guess(
    shape: Shape, n_centres: int, z: Reals, labels: Ints, n_classes: int, limits: Floats | None = None
) -> Student:
    """k-means within each class of the points `z`, which are in random order."""
    z = z if limits is None else np.clip(z, *limits)
    claims = np.bincount(labels, minlength=n_classes)[:, None] ** 0.7 / (np.arange(n_centres) + 0.01)
    owners = np.sort(np.argsort(-claims, axis=None, kind="stable")[:n_centres] // n_centres)
    centres = np.vstack([_means(z[labels == k], count) for k, count in enumerate(np.bincount(owners)) if count])
    n_features, width = z.shape[1], shape.projected(n_centres, z.shape[1])
    rotation = np.eye(width, n_features)
    if shape.narrowed:  # the directions in which the centres differ, and after those the ones in which the points do
        parts = (centres, 0.1 * z[: max(2 * width, 2_000_000 // n_features**2)])
        spread = np.vstack([(part - part.mean(axis=0)) / len(part) ** 0.5 for part in parts])
        rotation = np.linalg.svd(spread, full_matrices=False)[2][:width]
    coefficients = (np.arange(n_classes)[:, None] == owners) * (2.0 if shape.kind == "rbf" else 0.1)
    log_scales = np.zeros(n_features if shape.scales_features else 1)
    limits = np.empty((0, n_features)) if limits is None else limits
    student = Student(shape, centres, coefficients, np.zeros(n_classes), log_scales, rotation, owners, limits)
    radius = _spacing(student, z) if shape.kind == "rbf" else float(np.mean(student.mapped(z) ** 2)) * n_features
    if shape.narrowed and shape.kind == "rbf":  # projected centres crowd, and kernels so narrow would not learn
        radius = max(radius, _spacing(replace(student, rotation=rotation[:0]), z) * width / n_features)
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
    points, centres = (student.mapped(rows).astype(np.float64) for rows in (student.clipped(z[:2000]), student.centres))
    return float(np.median(squared_distances(points, centres).min(axis=1)))


def guess_for(examples: DistillationSet, shape: Shape, n_centres: int, rng: np.random.Generator) -> Student:
    if span := examples.span:
        guess = guess_for(examples.in_the_span, within_a_span(shape), n_centres, rng)
        return span.lifted(guess, shape, examples.normalisation)
    drawn, given = examples.draw(rng, max(5000, 40 * n_centres)), examples.normalisation
    limits = None if given.limits is None else given.scaling.apply(given.limits[:, given.kept])
    return first_guess(shape, n_centres, examples.z[drawn], examples.labels[drawn], examples.targets.shape[1], limits)


def learn(examples: DistillationSet, shape: Shape, n_centres: int, effort: float, rng: np.random.Generator) -> Student:
    return improve(examples, guess_for(examples, shape, n_centres, rng), effort, rng)


def _most_missed(examples: DistillationSet, student: Student, n_centres: int, rng: np.random.Generator) -> Student:
    drawn, seen = examples.draw(rng, 3000), examples.span.reduced(student) if examples.span else student
    kernels, targets = seen.kernels(examples.z[drawn]), examples.targets[drawn].T
    logits, weights = student.coefficients @ kernels + student.intercepts[:, None], 1 / examples.chances[drawn]
    terms = zip(student.coefficients.T, kernels, strict=True)
    losses = np.array([examples.divergence(logits - np.outer(*term), targets, weights)[0] for term in terms])
    return student.take(np.sort(np.argsort(-losses)[:n_centres]))


def prune(examples: DistillationSet, student: Student, n_centres: int, rng: np.random.Generator) -> Student:
    """Drops the centres that are missed least, and lets the others make up for them."""
    return improve(examples, _most_missed(examples, student, n_centres, rng), 0, rng)


def learn_by_pruning(examples: DistillationSet, shape: Shape, n_centres: int, rng: np.random.Generator) -> Student:
    """A few centres seldom find their best places from a first guess, but are among twice as many."""
    if span := examples.span:
        student = learn_by_pruning(examples.in_the_span, within_a_span(shape), n_centres, rng)
        return span.lifted(student, shape, examples.normalisation)
    student = guess_for(examples, shape, 2 * n_centres, rng)
    for count, steps in ((n_centres * 3 // 2, 600), (n_centres * 6 // 5, 300), (n_centres, 300)):
        student = _most_missed(examples, _descend(examples, student, steps, rng, rounds=False), count, rng)
    return improve(examples, student, 0, rng)


def share_of_effort(n_classes: int) -> float:
    """Each step, and each answer of the teacher, takes time as the square of the classes. Very many get fewer."""
    return min(1.0, (MANY_CLASSES / n_classes) ** 2)


def improve(examples: DistillationSet, start: Student, effort: float, rng: np.random.Generator) -> Student:
    """An effort of 1 is that of a final fit. Small students always get enough steps to settle."""
    if span := examples.span:
        student = improve(examples.in_the_span, span.reduced(start), effort / 3, rng)
        return span.lifted(student, start.shape, examples.normalisation)
    size, share = sum(values.size for values in start.parameters), share_of_effort(len(start.intercepts))
    steps = int(max(1500 * share**0.5, effort * share * min(220 * size**0.5, MAX_WORK / size)))
    return _match_shares(examples, _descend(examples, start, steps, rng, rounds=start.shape.narrow))


def _descend(examples: DistillationSet, start: Student, steps: int, rng: np.random.Generator, rounds: bool) -> Student:
    n_features, sizes = examples.z.shape[1], [values.size for values in start.parameters]
    vector = np.concatenate([values.ravel() for values in start.parameters])
    views = zip(np.split(vector, np.cumsum(sizes)[:-1]), start.parameters, strict=True)
    student = start.with_parameters([view.reshape(values.shape) for view, values in views])

    plain = replace(start, log_scales=np.zeros(1), rotation=start.rotation[:0])
    stride = 0.1 * (_spacing(plain, examples.z[examples.draw(rng, 2000)]) / n_features) ** 0.5
    by_coefficient = 0.3 if start.shape.kind == "rbf" else 0.03
    rates = np.repeat([stride, by_coefficient, 0.3, 0.01, 0.02 / n_features**0.5, 0.02], sizes).astype(np.float32)
    rates_of = start.with_parameters(np.split(rates, np.cumsum(sizes)[:-1]))
    if examples.normalisation.clips_from_zero:
        rates_of.limits[:n_features] = 0
    mean, square = np.zeros_like(vector), np.zeros_like(vector)
    for step, batch in enumerate(_batches(examples, student, steps, rng), 1):
        _, parts = loss_and_gradient(student, *batch, RIDGE, examples.divergence)
        gradient = np.concatenate([part.ravel() for part in parts]).clip(-10, 10)  # a far point of a polynomial
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient + 1e-20 - square)
        pace = min(step / 50, 1, 1.5 * (1 - step / steps)) * (1 - 0.99**step) ** 0.5
        vector -= pace * rates * mean / np.sqrt(square)
        # What is rounded stays so, and the rest has the remaining steps to adapt.
        if rounds and start.shape.clipped and step == steps // 2:
            student.limits[:], rates_of.limits[:] = rounded_limits(examples.normalisation, student), 0
        if rounds and step == steps * 7 // 8:
            for values, rounded in zip(
                student.parameters, on_grid(examples.normalisation, student).parameters, strict=True
            ):
                values[:] = rounded
            rates_of.centres[:] = rates_of.log_scales[:] = rates_of.rotation[:] = 0
        if step % 500 == 0:
            advance(f"Learning {len(start)} centres", step, steps)
    return student


def _batches(
    examples: DistillationSet, student: Student, steps: int, rng: np.random.Generator
) -> Iterator[tuple[Reals, Reals, Reals]]:
    """Points, targets and weights, for a student that changes in place meanwhile."""
    n_spells = min(1 + steps * BATCH // (3 * len(examples.z)), 1 + steps // 300, MOST_SPELLS)
    for spell, length in enumerate(map(len, np.array_split(np.arange(steps), n_spells))):
        source = examples.focused_on(student) if spell else examples
        weights = (1 / (source.chances * len(source.z) * BATCH)).astype(np.float32)
        for batch in source.draw(rng, length * BATCH).reshape(length, BATCH):
            targets = np.ascontiguousarray(source.targets.take(batch, axis=0).T)
            yield source.z.take(batch, axis=0), targets, weights[batch]


def _match_shares(examples: DistillationSet, student: Student) -> Student:
    """Raises the intercept of a class until it gets nearly as many points as the teacher gives it.

    A smoother boundary cuts into the smaller class, so without this the rare classes would pay for the compaction.
    """
    stride = 1 + examples.targets.size // 1_000_000
    logits = student.logits(examples.z[::stride])
    wanted, shifts = np.bincount(examples.labels[::stride], minlength=len(logits)), np.zeros_like(student.intercepts)
    limit = 0.5 if examples.normalisation.parent.head.probabilities else 2.0
    shifted = logits.copy()
    for k in np.tile(np.argsort(-wanted)[: np.count_nonzero(wanted)], 3):
        merits = examples.normalisation.merits(shifted)
        rivals = np.maximum(*(part.max(axis=0, initial=-np.inf) for part in (merits[:k], merits[k + 1 :])))
        shifts[k] = np.clip(shifts[k] + np.quantile(rivals - merits[k], KEPT_SHARE * wanted[k] / len(rivals)), 0, limit)
        shifted[k] = logits[k] + shifts[k]
    return replace(student, intercepts=student.intercepts + shifts)
