"""Bringing labelled runs onto one another: the answer that the alignment must learn to give without labels."""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Ints

ROUNDS = 4
HALF_WEIGHT_ROWS = 20
"""A class of this many rows in a run counts half as much as a large one."""
PRIOR_WANDER = 0.02
"""Before any run is seen, a class's mean is taken to vary between runs by this share of its variance within one."""
GAIN_DEVIATION, OFFSET_DEVIATION = 0.3, 1.0


@dataclass(frozen=True, eq=False)
class Registration:
    gains: Floats
    offsets: Floats
    """(runs, features): gain * z + offset is registered."""
    wander: Floats
    """(classes, features): the standard deviation of a class's mean between registered runs."""


def register(z: Floats, codes: Ints, runs: list[Ints]) -> Registration:
    """Fit each run's class means to the common ones. `z` is standardised, and every code occurs.

    A class weighs by how steady its mean is from run to run, and hardly by its rows, so the mix does not matter.
    """
    counts, means, variances = map(
        np.array, zip(*(_moments(z[r], codes[r], codes.max() + 1) for r in runs), strict=True)
    )
    trust = counts / (counts + HALF_WEIGHT_ROWS)
    gains, offsets = np.ones((len(runs), 1, z.shape[1])), np.zeros((len(runs), 1, z.shape[1]))
    for _ in range(ROUNDS):
        moved = gains * means + offsets
        centres = (trust * moved).sum(axis=0) / trust.sum(axis=0)
        within = (counts * gains**2 * variances).sum(axis=0) / counts.sum(axis=0) + 1e-4
        wander = ((trust * (moved - centres) ** 2).sum(axis=0) + PRIOR_WANDER * within) / np.maximum(trust.sum(0), 1)
        weights = counts / (counts * wander + within)
        # Where the class means of a feature coincide, only the widths of the classes tell its gain.
        widths = np.exp((trust * np.log((variances + 1e-4) / within)).sum(axis=1) / trust.sum(axis=1) / 2)
        slopes, intercepts = _fit_lines(centres, means, weights, widths)
        slopes = np.clip(slopes, 0.25, 4)
        slopes /= np.exp(np.log(slopes).mean(axis=0))  # the average run stays where it is
        gains, offsets = 1 / slopes[:, None], -((intercepts - intercepts.mean(axis=0)) / slopes)[:, None]
    return Registration(gains[:, 0], offsets[:, 0], np.sqrt(wander))


def _moments(z: Floats, codes: Ints, n_classes: int) -> tuple[Floats, Floats, Floats]:
    member = np.arange(n_classes)[:, None] == codes
    counts = member.sum(axis=1, keepdims=True).astype(np.float64)
    means = member @ z / np.maximum(counts, 1)
    return counts, means, member @ (z - means[codes]) ** 2 / np.maximum(counts, 1)


def _fit_lines(centres: Floats, means: Floats, weights: Floats, likely_slopes: Floats) -> tuple[Floats, Floats]:
    """Ridge regression of means ≈ slope * centres + intercept, for each run and feature."""
    design = np.stack([centres, np.ones_like(centres)], axis=-1)
    precision = np.array([GAIN_DEVIATION, OFFSET_DEVIATION]) ** -2.0
    normal = np.einsum("rcj,cjp,cjq->rjpq", weights, design, design) + np.diag(precision)
    moments = np.einsum("rcj,cjp->rjp", weights * means, design)
    moments[..., 0] += precision[0] * likely_slopes
    lines = np.linalg.solve(normal, moments[..., None])[..., 0]
    return lines[..., 0], lines[..., 1]
