"""The grid of the narrow integer code, and a student's numbers rounded to it. Rounding them again changes nothing.

    v = (feature - origin) / unit                     a count or, with clipping, the place between the limits
    u = weights · v · 2^-weight_bits + offset         in steps
    kernel = 2^(-‖u - centre‖² · 2^-halving_bits)

The weights, offsets and centres are whole numbers.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.model import Floats, Kernel, Projection, Scaling, Transform
from plainsvm.model.steps import Clip
from plainsvm.trainer.compaction.students.normalisation import Normalisation
from plainsvm.trainer.compaction.students.student import Student
from plainsvm.trainer.fit.logistic import Reals

BYTE, SIGNED_BYTE = 255, 127
COARSEST, FINEST = 7, 12
"""Of halving_bits: a kernel halves at 11 to 64 steps. Centres too far apart for the coarsest take two bytes."""
EIGHTHS = 8
"""Limits are 2^e counts apart, and the lower is a multiple of an eighth of that."""


def _intervals(normalisation: Normalisation, student: Student) -> tuple[Floats, Floats]:
    """The origin and the unit of each kept feature."""
    assert normalisation.counts is not None
    counts = normalisation.counts[normalisation.kept]
    if not student.limits.size:
        return np.zeros(len(counts)), counts
    low, high = normalisation.scaling.invert(student.limits.astype(np.float64)) / counts
    # Limits that are too wide lose less than limits that are too narrow, so they are more often rounded up.
    lengths = 2.0 ** np.minimum(np.ceil(np.log2(np.maximum(high - low, EIGHTHS)) - 0.35), 30)
    eighths = lengths / EIGHTHS
    starts = np.rint((low + high - lengths) / 2 / eighths) * (not normalisation.clips_from_zero)
    return np.clip(starts * eighths, eighths - 2.0**30, 2.0**30 - lengths) * counts, lengths * counts


def rounded_limits(normalisation: Normalisation, student: Student) -> Floats:
    origins, units = _intervals(normalisation, student)
    return normalisation.scaling.apply(np.array([origins, origins + units]))


@dataclass(frozen=True)
class Geometry:
    origins: Floats
    units: Floats
    weights: Floats
    """(coordinates, kept features); without a projection, a single row that holds the diagonal."""
    projects: bool
    weight_bits: int
    halving_bits: int
    offset: Floats
    centres: Floats

    @property
    def kernel(self) -> Kernel:
        return Kernel(kind="rbf", gamma=math.ldexp(math.log(2), -self.halving_bits))

    def weighted(self, v: Floats) -> Floats:
        return np.ldexp(v @ self.weights.T if self.projects else v * self.weights[0], -self.weight_bits)

    def places(self, normalisation: Normalisation, z: Reals) -> Floats:
        return (normalisation.scaling.invert(z.astype(np.float64)) - self.origins) / self.units


def geometry_of(normalisation: Normalisation, student: Student) -> Geometry:
    """The finest steps in which every centre fits a byte, and its squared distance from the middle two."""
    origins, units = _intervals(normalisation, student)
    by_place = student.metric.astype(np.float64) * normalisation.scaling.scales * units
    for halving_bits in range(FINEST, COARSEST - 1, -1):
        exact = by_place * math.sqrt(2**halving_bits / math.log(2))
        (weights, bits), unknown = _as_bytes(exact, normalisation.scaling.scales * units), np.empty(0)
        found = Geometry(origins, units, weights, bool(student.rotation.size), bits, halving_bits, unknown, unknown)
        centres = np.rint(found.weighted(found.places(normalisation, student.centres)))
        offset = -centres.min(axis=0)
        centres += offset
        norms = np.square(centres - (centres.max() + 1) // 2).sum(axis=1)
        if centres.max() <= BYTE and (norms.max() < 2**16 or student.shape.looped):
            break
    return replace(found, offset=offset, centres=centres)


def _as_bytes(exact: Floats, scales: Floats) -> tuple[Floats, int]:
    """With their fraction bits. The large weight of a feature that hardly varies may be cut, for the others' sake."""
    fewest = min(math.floor(math.log2((SIGNED_BYTE + 0.49) / max(np.abs(exact).max(), 1e-30))), 16)
    options = [
        (np.rint(np.ldexp(exact, bits)).clip(-SIGNED_BYTE, SIGNED_BYTE), bits) for bits in range(fewest, fewest + 4)
    ]
    spreads = 1 / np.where(scales, scales, np.inf)
    return min(options, key=lambda option: np.square((np.ldexp(option[0], -option[1]) - exact) * spreads).sum())


def on_grid(normalisation: Normalisation, student: Student) -> Student:
    """The student with its metric and its centres rounded."""
    geometry = geometry_of(normalisation, student)
    per_step, per_point = math.sqrt(geometry.kernel.gamma), normalisation.scaling.scales * geometry.units
    by_point = np.ldexp(geometry.weights, -geometry.weight_bits) / np.where(per_point, per_point, 1.0)
    positions = geometry.weighted(geometry.places(normalisation, student.centres)) + geometry.offset
    short = np.subtract(geometry.centres, positions)
    if geometry.projects:
        rotation = by_point * per_step / np.exp(student.log_scales)
        return replace(student, rotation=rotation, centres=student.centres + short @ np.linalg.pinv(by_point).T)
    centres = student.centres + short / np.where(by_point[0], by_point[0], 1.0)
    return replace(student, log_scales=np.log(np.maximum(by_point[0] * per_step, 1e-9)), centres=centres)


def narrow_transform(normalisation: Normalisation, geometry: Geometry, clips: bool) -> Transform:
    """Its offsets lie near the middle of the data, on whole counts or on eighths between the limits."""
    kept, given = normalisation.kept, normalisation.transform
    middle = np.rint(geometry.places(normalisation, np.zeros(len(kept))) * EIGHTHS**clips) / EIGHTHS**clips
    at_middle = geometry.weighted(middle) + geometry.offset
    offsets, scales = given.scaling.offsets.copy(), np.zeros(given.n_features)
    offsets[kept] = geometry.origins + middle * geometry.units
    scales[kept] = 2.0**-geometry.weight_bits / geometry.units * geometry.weights.any(axis=0)
    projection = None
    if geometry.projects:
        matrix = np.zeros((len(geometry.weights), given.n_features))
        matrix[:, kept] = geometry.weights
        projection = Projection(matrix=matrix, offset=at_middle)
    else:
        scales *= geometry.weights[0]
        offsets -= at_middle / np.where(scales, scales, 1.0)
    clip = Clip(columns=tuple(kept.tolist()), lows=geometry.origins, highs=geometry.origins + geometry.units)
    steps = (*given.steps, clip) if clips else given.steps
    return Transform(steps=steps, scaling=Scaling(offsets=offsets, scales=scales), projection=projection)


def narrow_coefficients(table: Floats) -> tuple[Floats, float]:
    """Intercepts above coefficients, rounded after a factor near 1 has made the largest coefficient fill its byte."""
    per_unit = SIGNED_BYTE / max(np.abs(table[1:]).max(), 2.0**-10)
    bits = max(round(math.log2(per_unit)), 0)
    whole = np.vstack([np.rint(table[:1] * per_unit * 16) / 16, np.rint(table[1:] * per_unit)])
    return np.ldexp(whole, -bits), per_unit / 2**bits
