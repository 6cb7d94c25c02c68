"""Estimating one run's gain and offset, and undoing them, in float64. The generated code follows these functions.

Every mean is a sum times one reciprocal for each group, and every term of a sum is clipped.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Alignment, AlignmentPass, Floats, Ints, Model
from plainsvm.prediction.rows import in_range

MAX_ROWS = 1 << 22
MAX_DEVIATION = 3.0
USUAL_DEVIATION = 0.8
"""About the mean size of a standard normal value."""
MAX_POSITION = 64.0
"""Of rows, anchors and offsets, in the alignment's unit."""
GAINS = (0.25, 4.0)
ANCHOR_DAMPING = 1 / 128
"""An anchor's sums are divided by its rows plus this share of all rows, so a rare or absent one reads as usual."""


def group_sums(groups: Ints, values: Floats, n_groups: int) -> Floats:
    """(groups, columns)"""
    return np.array([np.bincount(groups, column, n_groups) for column in values.T], dtype=np.float64).T


@dataclass(frozen=True, eq=False)
class Correction:
    """The corrected row is gain * x + offset."""

    gain: Floats
    origins: Floats
    shift: Floats
    """How far the origins move."""

    @property
    def offset(self) -> Floats:
        return self.shift + (1 - self.gain) * self.origins

    def apply(self, x: Floats) -> Floats:
        return self.gain * (x - self.origins) + self.shift + self.origins


def positions(alignment: Alignment, x: Floats) -> Floats:
    return np.clip((x - alignment.origins) * alignment.scales, -MAX_POSITION, MAX_POSITION)


def survey(anchors: Floats, u: Floats) -> Floats:
    """One pass over a run: (features, signals), in the order that `AlignmentPass` gives."""
    u = np.clip(u, -MAX_POSITION, MAX_POSITION)
    closeness = u @ anchors.T
    closeness -= (anchors**2).sum(axis=1) / 2
    nearest = closeness.argmax(axis=1)
    deviations = np.clip(u - anchors.T.take(nearest, axis=1).T, -MAX_DEVIATION, MAX_DEVIATION)
    counts = np.bincount(nearest, minlength=len(anchors))[:, None]
    reciprocals = 1 / (counts + ANCHOR_DAMPING * len(u))
    shift = group_sums(nearest, deviations, len(anchors)) * reciprocals
    spread = (group_sums(nearest, np.abs(deviations), len(anchors)) - counts * USUAL_DEVIATION) * reciprocals
    presence = np.broadcast_to(counts * reciprocals, shift.shape)
    return np.vstack([np.ones(u.shape[1]), shift, spread, presence]).T


def take_step(step: AlignmentPass, signals: Floats, gain: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Follow the correction so far by the one that the signals call for."""
    used = signals[..., : step.gain.shape[1]]
    factor = 1 + (step.gain * used).sum(axis=-1)
    moved = offset * factor + (step.offset * used).sum(axis=-1)
    return np.clip(gain * factor, *GAINS), np.clip(moved, -MAX_POSITION, MAX_POSITION)


def estimate_correction(alignment: Alignment, x: Floats) -> Correction | None:
    """From the valid rows of one run. None if they are too few or too many."""
    if not alignment.min_rows <= len(x) <= MAX_ROWS:
        return None
    u = positions(alignment, np.asfortranarray(x))  # few features, so numpy is quicker along the rows
    gain, offset = np.ones(x.shape[1]), np.zeros(x.shape[1])
    for step in alignment.steps:
        gain, offset = take_step(step, survey(alignment.anchors, gain * u + offset), gain, offset)
    return Correction(gain, alignment.origins, offset / alignment.scales)


def correction_size(alignment: Alignment, correction: Correction) -> Floats:
    """What `Alarm.correction_limits` bounds."""
    return np.abs(np.column_stack([correction.gain - 1, correction.shift * alignment.scales]))


def align_run(model: Model, x: Floats) -> tuple[Floats, Correction | None]:
    """A valid row stays within the model's range, and an invalid one is left as it is."""
    if not model.alignment:
        return x, None
    valid = in_range(model, x)
    correction = estimate_correction(model.alignment, x[valid])
    corrected = x.copy()
    if correction:
        low, high = model.ranges
        corrected[valid] = np.clip(correction.apply(x[valid]), low, high)
    return corrected, correction
