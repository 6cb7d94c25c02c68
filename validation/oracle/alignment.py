"""A run's correction. A row x has the position u = (x - origin) · scale, and the corrected one gain · u + offset.

In each pass every row joins the anchor that is nearest to its corrected position, from which it deviates by d. With n
rows of N at an anchor, and m = n + N / 128, the anchor's signals for a feature are

    shift = Σ d / m        spread = Σ (|d| - 0.8) / m        presence = n / m

The pass's two maps turn the signals into f and t, and the corrected position v becomes (1 + f) · v + t.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Alignment, Floats, Ints, Model
from plainsvm.validation.oracle.kernels import squared_distances
from plainsvm.validation.oracle.transform import in_range

MAX_ROWS = 4_194_304
MAX_POSITION = 64
MAX_DEVIATION = 3
MAX_GAIN = 4


@dataclass(frozen=True, eq=False)
class Correction:
    gain: Floats
    offset: Floats


def correction_of(model: Model, x: Floats, repeats: Ints, near_ties: float = 0.0) -> Correction | None:
    """Of a run in which each row of x stands so many times. None if it cannot be aligned.

    `near_ties` shows what rounding can do: a row that is as near to several anchors, within so much, joins the last of
    them if it is positive, and the first if it is negative.
    """
    alignment, valid = model.alignment, in_range(model, x)
    if not alignment or repeats.sum() > MAX_ROWS or repeats[valid].sum() < alignment.min_rows:
        return None
    u, repeats = _limited((x[valid] - alignment.origins) * alignment.scales), repeats[valid]
    gain, offset = np.ones(x.shape[1]), np.zeros(x.shape[1])
    for step in alignment.steps:
        signals = _signals(alignment, _limited(gain * u + offset), repeats, near_ties)[: step.gain.shape[1]]
        factor, move = 1 + np.einsum("js,sj->j", step.gain, signals), np.einsum("js,sj->j", step.offset, signals)
        gain, offset = np.clip(factor * gain, 1 / MAX_GAIN, MAX_GAIN), _limited(factor * offset + move)
    return Correction(gain, offset)


def corrected(model: Model, correction: Correction, x: Floats) -> Floats:
    """Valid rows, in the inputs' own units. They stay within the declared range."""
    assert model.alignment
    origins, scales = model.alignment.origins, model.alignment.scales
    position = correction.gain * (x - origins) * scales + correction.offset
    return np.asarray(np.clip(position / scales + origins, *model.ranges))


def _limited(position: Floats) -> Floats:
    return np.clip(position, -MAX_POSITION, MAX_POSITION)


def _signals(alignment: Alignment, positions: Floats, repeats: Ints, near_ties: float) -> Floats:
    """(signals, features)"""
    anchors = alignment.anchors
    squared = squared_distances(anchors, np.ascontiguousarray(positions.T))
    least = squared.min(axis=0)
    nearest = squared <= least + abs(near_ties) * (1 + np.sqrt(least))
    joined = len(anchors) - 1 - nearest[::-1].argmax(axis=0) if near_ties > 0 else nearest.argmax(axis=0)
    members = (joined == np.arange(len(anchors))[:, None]) * repeats.astype(np.float64)
    d = np.clip(positions - anchors[joined], -MAX_DEVIATION, MAX_DEVIATION)
    m = members.sum(axis=1, keepdims=True) + repeats.sum() / 128
    means = [members @ values / m for values in (d, np.abs(d) - 0.8, np.ones_like(d))]
    return np.vstack([np.ones(d.shape[1]), *means])
