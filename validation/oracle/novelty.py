"""How far a row lies from the balls that cover the training data, and from the middle of its class's box."""

import numpy as np

from plainsvm.model import Floats, Ints, Model, Novelty
from plainsvm.validation.oracle.kernels import squared_distances
from plainsvm.validation.oracle.transform import features


def least_relative_distance(novelty: Novelty, z: Floats) -> Floats:
    """The least of distance² / radius² over the balls."""
    least = np.full(len(z), np.inf)
    for centre, radius in zip(novelty.centres, novelty.radii, strict=True):
        least = np.minimum(least, squared_distances(centre[None], z.T)[0] / radius**2)
    return least


def box_distance(model: Model, x: Floats, class_index: Ints) -> Floats:
    """The greatest squared distance from the middle of the box, in half widths. 0 where the model has no boxes."""
    if not model.novelty or model.novelty.lows is None or model.novelty.highs is None:
        return np.zeros(len(x))
    lows, highs, values = (
        model.novelty.lows[class_index],
        model.novelty.highs[class_index],
        features(model, x, "double"),
    )
    return np.asarray(np.square(((values - lows) - (highs - values)) / (highs - lows)).max(axis=1))


def depth(novelty: Novelty, z: Floats) -> Floats:
    """The greatest of radius² - distance² over the balls, as a share of the largest ball's radius²."""
    inside = novelty.radii[:, None] ** 2 - squared_distances(novelty.centres, z.T)
    return np.asarray(inside.max(axis=0) / novelty.radii.max() ** 2)
