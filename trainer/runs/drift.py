"""Simulated changes to a run: of the specimen's mix of classes, of the laboratory, and of the instrument."""

import numpy as np

from plainsvm.model import Floats, Ints

SITE_SHIFT, SITE_STRETCH = 0.5, 0.15
"""At most, in a class's standard deviations and in the logarithm of its width."""
WARP_SHIFT, WARP_STRETCH = 0.1, 0.1
N_WAVES, WAVE_HEIGHT, WAVE_NUMBER = 3, 0.25, 0.3
"""The deviations of a warp, in a unit in which a class is about 1 wide."""


def remix(codes: Ints, factors: Floats, n_rows: int, rng: np.random.Generator) -> Ints:
    """Draw rows, with each class as many times likelier as its factor says."""
    cumulative = np.cumsum(factors[codes])
    return np.asarray(cumulative.searchsorted(np.sort(rng.random(n_rows)) * cumulative[-1], side="right"))


def other_site(x: Floats, codes: Ints, rng: np.random.Generator) -> Floats:
    """The run as another laboratory might measure it: each class lies a little elsewhere, and has another width.

    Half of the change is common to the classes.
    """
    size, common, moved = rng.random(), rng.normal(size=(2, x.shape[1])), x.copy()
    for code in np.unique(codes):
        rows = x[codes == code]
        centre = rows.mean(axis=0)
        shift, stretch = (rng.normal(size=common.shape) + common) * size * [[SITE_SHIFT], [SITE_STRETCH]]
        moved[codes == code] = centre + (rows - centre) * np.exp(stretch) + shift * rows.std(axis=0)
    return moved


def warp(v: Floats, codes: Ints, rng: np.random.Generator) -> Floats:
    """The run as another specimen might be: each class has another width, and long waves bend the whole space.

    So neighbours move together, and the borders between them move too.
    """
    members, n_dimensions = np.arange(codes.max() + 1)[:, None] == codes, v.shape[1]
    centres = members @ v / np.maximum(members.sum(axis=1, keepdims=True), 1)
    stretched = v + (v - centres[codes]) * rng.normal(0, WARP_STRETCH, centres.shape)[codes]
    directions = rng.normal(0, WAVE_NUMBER * np.sqrt(2 / n_dimensions), (n_dimensions, N_WAVES))
    waves = np.sin(stretched @ directions + rng.uniform(0, 2 * np.pi, N_WAVES))
    bends = waves @ rng.normal(0, WAVE_HEIGHT, (N_WAVES, n_dimensions))
    return np.asarray(stretched + bends + rng.normal(0, WARP_SHIFT, n_dimensions))


def lose_channel(x: Floats, rng: np.random.Generator) -> Floats:
    """One feature says nothing of some or all rows: they get any of its values, or of its low or its high ones."""
    spoiled, j = x.copy(), rng.integers(x.shape[1])
    low, high = [(0, 1), (0, rng.uniform(0.1, 0.7)), (rng.uniform(0.3, 0.9), 1)][rng.integers(3)]
    hit = rng.random(len(x)) < rng.uniform(0.2, 1.8)
    spoiled[hit, j] = np.sort(x[:, j])[(rng.uniform(low, high, np.count_nonzero(hit)) * len(x)).astype(np.int64)]
    return spoiled


def random_drift(size: float, deviations: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A gain about the centre of the data and an offset, for features of these standard deviations.

    A gain acts about the sensor's zero, which is unknown, so it brings an offset of its own.
    """
    log_gain, offset, zero = rng.normal(size=(3, len(deviations)))
    return np.exp(size * log_gain), size * (1.5 * offset + 1.5 * zero * log_gain) * deviations
