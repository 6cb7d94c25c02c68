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
