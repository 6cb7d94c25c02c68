"""A few balls that cover the training rows, and a box around each class. A row outside them gets no class."""

import numpy as np

from plainsvm.model import Floats, Ints, Novelty
from plainsvm.prediction.scores import squared_distances

SEARCH_ROWS = 2000
STARTS = 6
LEAST_WIDENING = 1.1
COVERAGE = 0.999
"""The share of held-out rows that the balls must take in."""
BOX_MARGIN = 0.3
"""The least by which a box reaches beyond its class on each side, in spans of the class."""
BOX_COVERAGE = 0.998
FEWEST_BOX_ROWS = 20
LEAST_SPAN = 0.01
"""In deviations of all rows. A class that is constant in a feature still gets some room in it."""
UNLIMITED = 1e150


def fit_novelty(z: Floats, n_balls: int, seed: int = 0) -> Novelty:
    """No training row is novel, and the radii are widened until held-out rows hardly ever are."""
    rng = np.random.default_rng(seed)
    parts = np.array_split(rng.permutation(len(z)), min(3, len(z)))
    reach = [_reach(z[part], *_cover(np.delete(z, part, axis=0), n_balls, rng)) for part in parts]
    # Rows that lie far outside are the outliers that should be refused, so they do not set the widening.
    widening = np.clip(np.quantile(np.concatenate(reach), COVERAGE), LEAST_WIDENING, 2.0)
    centres, radii = _cover(z, n_balls, rng)
    return Novelty(centres=centres, radii=radii * widening)


def with_boxes(novelty: Novelty, features: Floats, codes: Ints, n_classes: int, seed: int = 0) -> Novelty:
    """The balls are as large as the largest classes, so a tight one, such as a healthy machine's, needs its own limits.

    A class of few rows gets none, and neither does a feature that was constant.
    """
    rng, varies = np.random.default_rng(seed), np.ptp(features, axis=0) > 0
    lows = np.full((n_classes, features.shape[1]), -UNLIMITED)
    highs, least_spans = -lows, LEAST_SPAN * features[:, varies].std(axis=0)
    for k in range(n_classes):
        if len(rows := features[codes == k][:, varies]) < FEWEST_BOX_ROWS or not varies.any():
            continue
        parts = np.array_split(rng.permutation(len(rows)), 10)
        needed = np.concatenate([_excess(rows[part], np.delete(rows, part, axis=0), least_spans) for part in parts])
        margin = max(BOX_MARGIN + 5 / len(rows), np.quantile(needed, BOX_COVERAGE))
        room = margin * np.maximum(np.ptp(rows, axis=0), least_spans)
        lows[k, varies] = np.nextafter(rows.min(axis=0) - room, -np.inf)
        highs[k, varies] = rows.max(axis=0) + room
    return novelty.replace(lows=lows, highs=highs)


def _excess(held_out: Floats, rows: Floats, least_spans: Floats) -> Floats:
    """How far each held-out row lies beyond the extremes of the others, in their spans."""
    least, most = rows.min(axis=0), rows.max(axis=0)
    return np.asarray(
        (np.maximum(least - held_out, held_out - most) / np.maximum(most - least, least_spans)).max(axis=1)
    )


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
