"""A few balls that cover the training rows, so that a row far from all of them can be given no class."""

import numpy as np

from plainsvm.model import Floats, Novelty
from plainsvm.prediction.scores import squared_distances

SEARCH_ROWS = 2000
STARTS = 6
LEAST_WIDENING = 1.1
COVERAGE = 0.999
"""The share of held-out rows that the balls must take in."""


def fit_novelty(z: Floats, n_balls: int, seed: int = 0) -> Novelty:
    """No training row is novel, and the radii are widened until held-out rows hardly ever are."""
    rng = np.random.default_rng(seed)
    parts = np.array_split(rng.permutation(len(z)), min(3, len(z)))
    reach = [_reach(z[part], *_cover(np.delete(z, part, axis=0), n_balls, rng)) for part in parts]
    # Rows that lie far outside are the outliers that should be refused, so they do not set the widening.
    widening = np.clip(np.quantile(np.concatenate(reach), COVERAGE), LEAST_WIDENING, 2.0)
    centres, radii = _cover(z, n_balls, rng)
    return Novelty(centres=centres, radii=radii * widening)


def _reach(z: Floats, centres: Floats, radii: Floats) -> Floats:
    """Each row's distance from its nearest ball's centre, in radii."""
    return np.asarray(np.sqrt((squared_distances(z, centres) / radii**2).min(axis=1)))


def _cover(z: Floats, n_balls: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Of several coverings, the one of least volume."""
    sample = z
    if len(z) > SEARCH_ROWS:  # the outermost rows decide the radii, so the sample has them
        outermost = np.argsort(squared_distances(z, z.mean(axis=0, keepdims=True))[:, 0])[-SEARCH_ROWS // 4 :]
        sample = z[np.union1d(outermost, rng.choice(len(z), SEARCH_ROWS, replace=False))]
    searches = (_search(sample, n_balls, rng, farthest=start % 2 == 0) for start in range(STARTS))
    coverings = [_enclose(z, centres) for centres in searches]
    return min(coverings, key=lambda covering: np.logaddexp.reduce(z.shape[1] * np.log(covering[1])))


def _search(z: Floats, n_balls: int, rng: np.random.Generator, farthest: bool) -> Floats:
    """Seeds spread as for k-centres or k-means; then each centre creeps to the middle of its smallest ball."""
    centres = z[[rng.integers(len(z))]]
    while len(centres) < n_balls and (gaps := squared_distances(z, centres).min(axis=1)).max() > 0:
        centres = np.vstack([centres, z[gaps.argmax() if farthest else rng.choice(len(z), p=gaps / gaps.sum())]])
    for step in range(40):  # Bădoiu and Clarkson's steps towards the farthest member
        distances = squared_distances(z, centres)
        members = distances.argmin(axis=1)[:, None] == np.arange(len(centres))
        centres += (z[np.where(members, distances, -1).argmax(axis=0)] - centres) / (step / 2 + 3)
    return centres


def _enclose(z: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """Each ball reaches the farthest of the rows that are nearest to it. One without rows is dropped."""
    distances = squared_distances(z, centres)
    squares = np.full(len(centres), -1.0)
    np.maximum.at(squares, distances.argmin(axis=1), distances.min(axis=1))
    radii = np.sqrt(squares[squares >= 0])
    return centres[squares >= 0], np.maximum(radii, radii.max() / 10 or 1.0)
