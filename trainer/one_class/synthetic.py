"""Synthetic anomalies. Of two boundaries with the same false alarms, the tighter one finds more of them."""

import numpy as np

from plainsvm.model import Floats

NOISE, SHIFT = (0.25, 3.0), (1.0, 8.0)
"""The least and the greatest size, in deviations of the normal rows."""


def synthetic_anomalies(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Normal points, of which half get noise in every coordinate, and the others a shift in one."""
    deviations = points.std(axis=0)
    noisy, shifted = np.array_split(points[rng.integers(len(points), size=count)], 2)
    noisy += _sizes(NOISE, len(noisy), rng)[:, None] * deviations * rng.normal(size=noisy.shape)
    columns = rng.choice(np.flatnonzero(deviations) if deviations.any() else 1, len(shifted))
    shifts = _sizes(SHIFT, len(shifted), rng) * rng.choice([-1, 1], len(shifted))
    shifted[np.arange(len(shifted)), columns] += shifts * deviations[columns]
    return np.vstack([noisy, shifted])


def _sizes(ends: tuple[float, float], count: int, rng: np.random.Generator) -> Floats:
    return np.asarray(np.exp(rng.uniform(np.log(ends[0]), np.log(ends[1]), count)))
