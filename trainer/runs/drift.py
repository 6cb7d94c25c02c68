"""Simulated changes to a run: of the mix of classes, which is the specimen's, and of the instrument."""

import numpy as np

from plainsvm.model import Floats, Ints


def remix(codes: Ints, factors: Floats, n_rows: int, rng: np.random.Generator) -> Ints:
    """Draw rows, with each class as many times likelier as its factor says."""
    cumulative = np.cumsum(factors[codes])
    return np.asarray(cumulative.searchsorted(np.sort(rng.random(n_rows)) * cumulative[-1], side="right"))


def random_drift(size: float, deviations: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A gain about the centre of the data and an offset, for features of these standard deviations.

    A gain acts about the sensor's zero, which is unknown, so it brings an offset of its own.
    """
    log_gain, offset, zero = rng.normal(size=(3, len(deviations)))
    return np.exp(size * log_gain), size * (1.5 * offset + 1.5 * zero * log_gain) * deviations
