"""Faults of a channel and changes of the mix, by which the alarm is tried. Training simulates only a few of them."""

from collections.abc import Iterator

import numpy as np

from plainsvm.model import Floats, Ints

MIXES = {"three times a class": 3.0, "a third of a class": 1 / 3, "ten times a class": 10.0, "a class absent": 0.0}


def faults(x: Floats, rng: np.random.Generator) -> Iterator[tuple[str, Floats]]:
    """Each kind of fault in each channel. Training draws shifts, gains, noise and lost channels, but otherwise."""
    (n_rows, n_features), uniform = x.shape, rng.uniform
    for j, v in enumerate(x.T):
        other, side = (j + 1 + rng.integers(n_features - 1)) % n_features, rng.choice([-1, 1])
        (low, high), negative = np.quantile(v, [0.02, 0.98]), v[v <= np.quantile(v, [0.15, 0.85]).mean()]
        bent = (np.maximum(v - low, 0) / (high - low)) ** np.exp(side * uniform(0.7, 1.5))
        columns = {
            "antibody left out": rng.choice(negative, n_rows),
            "shifted": v + side * v.std() * uniform(0.5, 2),
            "scaled": v * np.exp(side * uniform(0.15, 0.9)),
            "noisy": v + rng.normal(size=n_rows) * v.std() * uniform(0.5, 2),
            "shuffled": rng.permutation(v),
            "dead *": np.full(n_rows, rng.choice([0, v.mean(), high])),
            "saturated *": np.minimum(v, np.quantile(v, uniform(0.2, 0.6))),
            "floored *": np.maximum(v, np.quantile(v, uniform(0.4, 0.8))),
            "inverted *": low + high - v,
            "not linear *": low + (high - low) * bent,
            "dropping out *": np.where(rng.random(n_rows) < uniform(0.3, 0.7), 0, v),
            "drifting within the run *": v + np.linspace(0, side, n_rows) * v.std() * uniform(1, 4),
            "spillover *": v + uniform(0.3, 1) * (x[:, other] - rng.choice([0, x[:, other].mean()])),
            "another's copy *": x[:, other],
        }
        for name, column in columns.items():
            yield name, np.where(np.arange(n_features) == j, column[:, None], x)
        swapped = x.copy()
        swapped[:, [j, other]] = x[:, [other, j]]
        yield "swapped *", swapped


def mixes(codes: Ints, rng: np.random.Generator) -> Iterator[tuple[str, Ints]]:
    """The rows of the run with more or fewer of one class."""
    for code in np.unique(codes):
        members, others = np.flatnonzero(codes == code), np.flatnonzero(codes != code)
        for name, factor in MIXES.items():
            yield name, np.concatenate([others, rng.choice(members, round(factor * len(members)))])
