"""Estimating one run's gain, offset and shape, and undoing them, in float64.

The generated code follows these functions. Every term of a sum is clipped.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Alignment, AlignmentPass, Floats, Model
from plainsvm.prediction.mixture import MAX_POSITION, Parts, blocks, fit_to_run, memberships, part_memberships
from plainsvm.prediction.rows import in_range

MAX_ROWS = 1 << 22
MAX_DEVIATION = 3.0
USUAL_DEVIATION = 0.8
"""About the mean size of a standard normal value."""
GAINS = (0.25, 4.0)
ANCHOR_DAMPING = 1 / 128
"""An anchor's sums are divided by its rows plus this share of all rows, so a rare or absent one reads as usual."""


@dataclass(frozen=True, eq=False)
class Correction:
    """What was estimated from one run. An aligned row is gain * x + offset."""

    alignment: Alignment
    gain: Floats
    shift: Floats
    """How far the alignment's origins move."""
    parts: Parts | None = None
    """The alignment's mixture, as fitted to this run."""

    @property
    def offset(self) -> Floats:
        return self.shift + (1 - self.gain) * self.alignment.origins

    def aligned(self, x: Floats) -> Floats:
        """The rows without the run's gain and offset, as the alarm sees them."""
        origins = self.alignment.origins
        return self.gain * (x - origins) + self.shift + origins

    def pull(self, x: Floats) -> Floats:
        """How far each aligned row is drawn towards the anchors of the parts that it belongs to."""
        alignment, mixture = self.alignment, self.alignment.mixture
        if not (mixture and self.parts):
            return np.zeros(x.shape)
        u = np.clip(self.gain * positions(alignment, x) + self.shift * alignment.scales, -MAX_POSITION, MAX_POSITION)
        targets = part_memberships(mixture, self.parts, u).T @ alignment.anchors
        return np.asarray(mixture.pull * (targets - u) / alignment.scales)

    def apply(self, x: Floats) -> Floats:
        """The corrected rows, which the classifier takes."""
        return self.aligned(x) + self.pull(x)


def positions(alignment: Alignment, x: Floats) -> Floats:
    return np.clip((x - alignment.origins) * alignment.scales, -MAX_POSITION, MAX_POSITION)


def survey(anchors: Floats, softness: float, u: Floats) -> Floats:
    """One pass over a run: (features, signals), in the order that `AlignmentPass` gives."""
    n_anchors, n_features = anchors.shape
    counts, sums, sizes = np.zeros((n_anchors, 1)), np.zeros(anchors.shape), np.zeros(anchors.shape)
    for block in blocks(np.clip(u, -MAX_POSITION, MAX_POSITION), anchors.size):
        gaps = block.T - anchors[:, :, None]
        distances = np.einsum("ajn,ajn->an", gaps, gaps)
        shares = memberships(distances / softness) if softness else np.eye(n_anchors)[:, distances.argmin(axis=0)]
        np.clip(gaps, -MAX_DEVIATION, MAX_DEVIATION, out=gaps)
        counts += shares.sum(axis=1, keepdims=True)
        sums += np.einsum("an,ajn->aj", shares, gaps)
        sizes += np.einsum("an,ajn->aj", shares, np.abs(gaps, out=gaps))
    means = np.array([sums, sizes - counts * USUAL_DEVIATION, counts.repeat(n_features, axis=1)])
    means /= counts + ANCHOR_DAMPING * len(u)
    return np.vstack([np.ones(n_features), *means]).T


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
        gain, offset = take_step(step, survey(alignment.anchors, step.softness, gain * u + offset), gain, offset)
    u = np.clip(gain * u + offset, -MAX_POSITION, MAX_POSITION)
    parts = fit_to_run(alignment.mixture, u) if alignment.mixture else None
    return Correction(alignment, gain, offset / alignment.scales, parts)


def correction_size(alignment: Alignment, correction: Correction) -> Floats:
    """(features, 2): the gain less 1, and the offset in the unit of this alignment."""
    return np.column_stack([correction.gain - 1, correction.shift * alignment.scales])


def align_run(model: Model, x: Floats) -> tuple[Floats, Floats, Correction | None]:
    """The aligned and the corrected rows. A valid row stays within the model's range, and an invalid one as it is."""
    if not model.alignment:
        return x, x, None
    valid, (low, high) = in_range(model, x), model.ranges
    correction = estimate_correction(model.alignment, x[valid])
    aligned, corrected = x.copy(), x.copy()
    if correction:
        rows = np.asfortranarray(x[valid])
        moved = correction.aligned(rows)
        aligned[valid], corrected[valid] = np.clip(moved, low, high), np.clip(moved + correction.pull(rows), low, high)
    return aligned, corrected, correction
