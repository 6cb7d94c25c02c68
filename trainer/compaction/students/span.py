"""For rows of very many features: the few directions that matter, in which students then learn.

Those are the directions in which the teacher's scores rise, and those in which the rows vary most. A student is held in
the features, so that it can pass from one fold's span to another's. Its projection lies in the span.
"""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.model import Expansion, Floats, Model
from plainsvm.prediction.scores import gram
from plainsvm.trainer.compaction.students.normalisation import Normalisation
from plainsvm.trainer.compaction.students.student import Shape, Student
from plainsvm.trainer.fit.logistic import Reals

MOST_FEATURES = 256
"""Up to so many, students learn in the features themselves."""
DIRECTIONS, SCORE_DIRECTIONS = 64, 32
MOST_ROWS = 4000


def is_wide(model: Model) -> bool:
    """And of a kind whose scores can be had within a span."""
    plain = not any(expansion.inputs or expansion.kernel.function for expansion in model.expansions)
    return plain and model.transform.n_features > MOST_FEATURES


@dataclass(frozen=True, eq=False)
class Span:
    basis: Reals
    """(directions, features), orthonormal."""
    residuals: Reals
    """The deviation of each feature outside the span."""
    intercepts: Floats
    inputs: Floats
    """(1 + directions, coordinates): from 1 and a point of the span to what the kernels of `expansions` see."""
    expansions: tuple[Expansion, ...]

    def scores(self, points: Reals) -> Floats:
        """The teacher's, for rows that lie at these points of the span and are ordinary in all other directions."""
        u = self.inputs[0] + points @ self.inputs[1:]
        return np.asarray(
            self.intercepts + sum(gram(part.kernel, u, part.centres) @ part.coefficients for part in self.expansions)
        )

    def features(self, points: Reals, kept: tuple[int, ...]) -> Reals:
        """Some features of rows at these points, each with noise for what it has outside the span."""
        noise = np.random.default_rng(0).random((len(points), len(kept)), dtype=np.float32) - 0.5
        return np.asarray(points @ self.basis[:, kept] + noise * (12**0.5 * self.residuals[list(kept)]))

    def reduced(self, student: Student) -> Student:
        """The nearest student of the points of the span."""
        rotation = (student.metric if student.rotation.size else student.rotation) @ self.basis.T
        size = float(np.linalg.norm(rotation, axis=1).mean()) if rotation.size else 1.0
        log_scales = np.full(len(self.basis), np.log(size), dtype=np.float32)
        limits = student.limits[:0, : len(self.basis)]
        return replace(
            student,
            shape=within_a_span(student.shape),
            centres=student.centres @ self.basis.T,
            log_scales=log_scales,
            rotation=rotation / size,
            limits=limits,
        )

    def lifted(self, student: Student, shape: Shape, units: Normalisation) -> Student:
        """The same logits from the features."""
        n_features = self.basis.shape[1]
        rotation, centres = student.metric @ self.basis, student.centres @ self.basis
        if not student.rotation.size:  # a linear one, whose centres are weights
            rotation, centres = rotation[:0], (student.centres * student.metric**2) @ self.basis
        limits = np.empty((0, n_features)) if units.limits is None else units.scaling.apply(units.limits)
        return replace(
            student,
            shape=shape,
            centres=centres,
            log_scales=np.zeros(1, dtype=np.float32),
            rotation=rotation,
            limits=limits.astype(np.float32),
        )


def within_a_span(shape: Shape) -> Shape:
    """What is clipped or rounded are the features and their weights, and not the directions."""
    return replace(shape, scales_features=True, narrow=False, clipped=False)


def span_for(units: Normalisation, teacher: Model, x: Floats, rng: np.random.Generator) -> Span:
    x = x[rng.permutation(len(x))[:MOST_ROWS]]
    z, scaled = units.points(x), teacher.transform.scaled(x)
    centred = z - z.mean(axis=0)

    # Where kernels have like values, as in many dimensions, a score rises along the weighted sum of its centres.
    rising = np.vstack([part.coefficients.T @ (part.centres - _origin(part)) for part in teacher.expansions])
    if projection := teacher.transform.projection:
        rising = rising @ projection.matrix
    rising *= np.einsum("nj,nj->j", centred, scaled) / np.maximum(np.einsum("nj,nj->j", centred, centred), 1e-30)
    rising /= np.maximum(np.linalg.norm(rising, axis=1, keepdims=True), 1e-30)
    first = _leading(rising.astype(np.float32), min(SCORE_DIRECTIONS, len(rising)), rng)
    fitted, spared = slice(1 + len(z) // 10, None), slice(1 + len(z) // 10)  # the span fits its own rows too well
    others = _leading((centred - centred @ first.T @ first)[fitted], DIRECTIONS - len(first), rng)
    basis = np.linalg.qr(np.vstack([first, others]).T)[0].T
    basis = _principal_axes(centred @ basis.T) @ basis

    # What the kernels see follows from the points by least squares. It lies in a space as small as the span.
    points, u = np.column_stack([np.ones(len(z)), z @ basis.T]), teacher.transform.projected(scaled)
    inputs = np.linalg.pinv(points[fitted], rcond=1e-5) @ u[fitted]
    frame = np.linalg.qr(inputs.T)[0]
    unexplained = float(np.median(np.square(u[spared] - points[spared] @ inputs).sum(axis=1)))
    expansions = tuple(_within(frame, part, unexplained) for part in teacher.expansions)
    return Span(basis, (z - z @ basis.T @ basis).std(axis=0), teacher.intercepts, inputs @ frame, expansions)


def _origin(expansion: Expansion) -> Floats | float:
    return expansion.centres.mean(axis=0) if expansion.kernel.facts.of_distance else 0.0


def _leading(rows: Reals, count: int, rng: np.random.Generator) -> Reals:
    """About the first right singular vectors, by subspace iteration."""
    directions = rng.standard_normal((rows.shape[1], count + 8), dtype=np.float32)
    for _ in range(3):
        directions = np.linalg.qr(rows.T @ (rows @ directions))[0]
    return np.asarray(_principal_axes(rows @ directions)[:count] @ directions.T)


def _principal_axes(points: Reals) -> Reals:
    """As rows, the longest first."""
    return np.asarray(np.linalg.eigh(points.T @ points)[1].T[::-1])


def _within(frame: Floats, expansion: Expansion, unexplained: float) -> Expansion:
    """Outside the frame, a row and a centre are taken to be at right angles."""
    centres, coefficients = expansion.centres @ frame, expansion.coefficients
    if expansion.kernel.facts.of_distance:
        outside = np.square(expansion.centres).sum(axis=1) - np.square(centres).sum(axis=1) + unexplained
        coefficients = coefficients.multiply(np.exp(-expansion.kernel.gamma * outside)[:, None])
    return expansion.replace(centres=centres, coefficients=coefficients)
