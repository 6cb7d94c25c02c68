"""How far a row lies from the balls that cover the training data."""

import numpy as np

from plainsvm.model import Floats, Novelty
from plainsvm.validation.oracle.kernels import squared_distances


def least_relative_distance(novelty: Novelty, z: Floats) -> Floats:
    """The least of distance² / radius² over the balls."""
    least = np.full(len(z), np.inf)
    for centre, radius in zip(novelty.centres, novelty.radii, strict=True):
        least = np.minimum(least, squared_distances(centre[None], z.T)[0] / radius**2)
    return least


def depth(novelty: Novelty, z: Floats) -> Floats:
    """The greatest of radius² - distance² over the balls, as a share of the largest ball's radius²."""
    inside = novelty.radii[:, None] ** 2 - squared_distances(novelty.centres, z.T)
    return np.asarray(inside.max(axis=0) / novelty.radii.max() ** 2)
