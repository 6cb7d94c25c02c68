"""A run's correction. A row x has the position u = (x - origin) · scale, and the aligned one gain · u + offset.

In each pass every row is shared among the anchors as exp(-distance² / (2 · softness)), or at a softness of 0 joins the
nearest. It deviates from an anchor by d. With n rows of N at an anchor, and m = n + N / 128, its signals for a feature
are

    shift = Σ d / m        spread = Σ (|d| - 0.8) / m        presence = n / m

The pass's two maps turn the signals into f and t, and the position v becomes (1 + f) · v + t. That is the
aligned row. A mixture then adds pull · (Σ posterior · anchor - v), which gives the corrected row.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Alignment, Floats, Ints, Model
from plainsvm.validation.oracle.kernels import squared_distances
from plainsvm.validation.oracle.mixture import MAX_POSITION, Part, fitted_parts, posteriors, softmin
from plainsvm.validation.oracle.transform import in_range

MAX_ROWS = 4_194_304
MAX_DEVIATION = 3
MAX_GAIN = 4


@dataclass(frozen=True, eq=False)
class Correction:
    gain: Floats
    offset: Floats
    parts: list[Part] | None = None


def correction_of(model: Model, x: Floats, repeats: Ints, near_ties: float = 0.0) -> Correction | None:
    """Of a run in which each row of x stands so many times. None if it cannot be aligned.

    `near_ties` shows what rounding can do: a row that is as near to several anchors, within so much, joins the last of
    them if it is positive, and the first if it is negative. Where rows are shared, it is added to each share.
    """
    alignment, valid = model.alignment, in_range(model, x)
    if not alignment or repeats.sum() > MAX_ROWS or repeats[valid].sum() < alignment.min_rows:
        return None
    u, repeats = _limited((x[valid] - alignment.origins) * alignment.scales), repeats[valid]
    gain, offset = np.ones(x.shape[1]), np.zeros(x.shape[1])
    for step in alignment.steps:
        signals = _signals(alignment.anchors, step.softness, _limited(gain * u + offset), repeats, near_ties)
        signals = signals[: step.gain.shape[1]]
        factor, move = 1 + np.einsum("js,sj->j", step.gain, signals), np.einsum("js,sj->j", step.offset, signals)
        gain, offset = np.clip(factor * gain, 1 / MAX_GAIN, MAX_GAIN), _limited(factor * offset + move)
    parts = fitted_parts(alignment.mixture, _limited(gain * u + offset), repeats) if alignment.mixture else None
    return Correction(gain, offset, parts)


def positions(alignment: Alignment, correction: Correction, x: Floats) -> Floats:
    """Of valid rows, as the mixture sees them."""
    return _limited(correction.gain * _limited((x - alignment.origins) * alignment.scales) + correction.offset)


def aligned(model: Model, correction: Correction, x: Floats) -> Floats:
    """Valid rows as the alarm sees them, in the inputs' own units. They stay within the declared range."""
    return corrected(model, Correction(correction.gain, correction.offset), x)


def corrected(model: Model, correction: Correction, x: Floats) -> Floats:
    """The same, as the classifier sees them."""
    alignment = model.alignment
    assert alignment
    position = correction.gain * (x - alignment.origins) * alignment.scales + correction.offset
    if alignment.mixture and correction.parts:
        v = positions(alignment, correction, x)
        targets = posteriors(alignment.mixture, correction.parts, v).T @ alignment.anchors
        position += alignment.mixture.pull * (targets - v)
    return np.asarray(np.clip(position / alignment.scales + alignment.origins, *model.ranges))


def _limited(position: Floats) -> Floats:
    return np.clip(position, -MAX_POSITION, MAX_POSITION)


def _signals(anchors: Floats, softness: float, v: Floats, repeats: Ints, near_ties: float) -> Floats:
    """(signals, features)"""
    squared = squared_distances(anchors, np.ascontiguousarray(v.T))
    if softness:
        shares = np.maximum(softmin(squared / (2 * softness)) + near_ties, 0)
    else:
        least = squared.min(axis=0)
        nearest = squared <= least + abs(near_ties) * (1 + np.sqrt(least))
        joined = len(anchors) - 1 - nearest[::-1].argmax(axis=0) if near_ties > 0 else nearest.argmax(axis=0)
        shares = (joined == np.arange(len(anchors))[:, None]).astype(np.float64)
    signals = []
    for anchor, members in zip(anchors, shares * repeats, strict=True):
        d, m = np.clip(v - anchor, -MAX_DEVIATION, MAX_DEVIATION), members.sum() + repeats.sum() / 128
        signals.append([members @ values / m for values in (d, np.abs(d) - 0.8, np.ones_like(d))])
    return np.vstack([np.ones(v.shape[1]), *np.swapaxes(signals, 0, 1)])
