"""Faults of a channel and changes of the mix, by which the alarm is tried. Training simulates only a few of them."""

from collections.abc import Iterator

import numpy as np

from plainsvm.model import Floats, Ints

MIXED_ROWS = 1500
RARE = 0.02
"""A class whose usual share is below this is counted apart."""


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


def later_faults(x: Floats, rng: np.random.Generator) -> Iterator[tuple[str, Floats]]:
    """Kinds that were devised after the alarm's method was settled."""
    (n_rows, n_features), uniform, time = x.shape, rng.uniform, np.linspace(0, 1, len(x))
    for j, v in enumerate(x.T):
        other, side = x[:, (j + 1 + rng.integers(n_features - 1)) % n_features], rng.choice([-1, 1])
        (low, high), part = np.quantile(v, [0.02, 0.98]), rng.random(n_rows) < uniform(0.25, 0.7)
        step, last_read = (high - low) / uniform(1, 4), np.maximum.accumulate(np.arange(n_rows) * ~part)
        columns = {
            "quantised": np.rint(v / step) * step,
            "jumping within the run": v + (time > uniform(0.3, 0.7)) * side * v.std() * uniform(1, 3),
            "bursts of noise": v + (np.sin(40 * time) > 0) * rng.normal(size=n_rows) * v.std() * uniform(1, 4),
            "hum": v + np.sin(300 * time) * v.std() * uniform(0.7, 2.5),
            "fading": v * (1 - time * uniform(0.4, 1)),
            "freezing": np.where(time > uniform(0.3, 0.7), rng.choice(v), v),
            "holding the last value": v[last_read],
            "wrapping round": low + (v - low) % ((high - low) * uniform(0.5, 0.8)),
            "averaged with the row before": (v + np.roll(v, 1)) / 2,
            "half as large in a part": np.where(part, v / 2, v),
            "another's in a part": np.where(part, other, v),
            "overcompensated": v - uniform(0.3, 1) * (other - other.min()),
        }
        for name, column in columns.items():
            yield f"{name} **", np.where(np.arange(n_features) == j, column[:, None], x)


def mixes(codes: Ints, training: Floats, rng: np.random.Generator) -> Iterator[tuple[list[str], Ints]]:
    """The run with more or fewer of one class, and the groups in which that counts.

    `training` holds the true shares of the training runs, (runs, classes). Their median is the usual share.
    """
    for code in np.unique(codes):
        members, others = np.flatnonzero(codes == code), np.flatnonzero(codes != code)
        usual, own = np.median(training[:, code]), len(members) / len(others)
        shares = {
            "none of a class": 0.0,
            "a thirtieth of the usual share": usual / 30,
            "three times the usual share": 3 * usual,
            "ten times the usual share": 10 * usual,
            "three times the run's own rows": 3 * own / (1 + 3 * own),
            "ten times the run's own rows": 10 * own / (1 + 10 * own),
        }
        for name, share in shares.items():
            if share > 0.95:
                continue
            groups, n_members = [name], round(share * MIXED_ROWS)
            if usual >= RARE:
                groups.append(f"{name}, of a class that is not rare")
            if "own" in name and share <= max(3 * usual, training[:, code].max()):
                groups.append(f"{name}, but at most three times the usual or a training run's share")
            drawn = ((members, n_members), (others, MIXED_ROWS - n_members))
            yield groups, np.concatenate([rng.choice(rows, n, replace=n > len(rows)) for rows, n in drawn])
