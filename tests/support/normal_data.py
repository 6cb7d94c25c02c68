"""Simulated normal rows and samples, for one-class models."""

import numpy as np

from plainsvm.dataset import Categories, Dataset

NAMES = ("speed", "load", "current", "supply")


def machine_rows(n_rows, seed=0):
    """Two states of a machine. The load follows the speed, the current has a long tail, and the supply is constant."""
    rng = np.random.default_rng(seed)
    speed = np.rint(rng.choice([1000, 1600], n_rows) + rng.normal(0, 40, n_rows))
    load = speed / 100 + rng.normal(0, 0.3, n_rows)
    return np.column_stack([speed, load, 5 + rng.standard_t(1.5, n_rows) / 10, np.full(n_rows, 3.3)])


def hum(n_samples, seed=0, noise=20):
    """Samples of a vibration, and of a switch that stays off."""
    rng = np.random.default_rng(seed)
    vibration = 100 * np.sin(np.arange(n_samples) * 0.37) + rng.normal(0, noise, n_samples)
    return np.column_stack([np.rint(vibration), np.zeros(n_samples)])


def dataset(x, labels=None, names=NAMES, **more):
    return Dataset(names[: x.shape[1]], x, None if labels is None else Categories.of("class", labels), **more)


def write_csv(path, x, labels=None, names=NAMES):
    rows = [list(map(repr, row)) for row in x.tolist()]
    rows = [names[: x.shape[1]], *rows]
    if labels is not None:
        rows = [[*row, str(label)] for row, label in zip(rows, ["class", *labels], strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    return path
