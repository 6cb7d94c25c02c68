"""Seeded training problems, and the textbook kernels by which their solutions are judged."""

import numpy as np

from plainsvm.dataset import Categories, Dataset
from support import shared


def dataset(x, labels, weights=None):
    x = np.asarray(x, dtype=float)
    return Dataset(tuple(f"x{j + 1}" for j in range(x.shape[1])), x, Categories.of("class", labels), None, weights)


def overlapping(seed, n_rows=80, n_features=3, noise=0.5):
    """Simulated points, and signs from a noisy plane."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n_rows, n_features))
    return points, np.where(points[:, 0] + 0.5 * points[:, -1] + noise * rng.normal(size=n_rows) > 0.2, 1.0, -1.0)


def blobs(seed, n_rows=240, n_classes=3, n_features=3):
    """Simulated classes that overlap, in features of unlike size."""
    rng = np.random.default_rng(seed)
    codes = np.arange(n_rows) % n_classes
    x = 1.5 * rng.normal(size=(n_classes, n_features))[codes] + rng.normal(size=(n_rows, n_features))
    return (x + 3) * 10.0 ** (np.arange(n_features) % 3), codes


def checkerboard():
    table = np.loadtxt(shared("benchmarks/checker.txt"))
    return table[:, 1:] / 100, np.where(table[:, 0] > 0, 1.0, -1.0)


def textbook_gram(kernel, rows, centres):
    if kernel.kind == "rbf":
        return np.exp(-kernel.gamma * ((rows[:, None] - centres) ** 2).sum(axis=2))
    products = rows @ centres.T
    if kernel.is_linear:
        return products
    argument = kernel.gamma * products + kernel.coef0
    return np.tanh(argument) if kernel.kind == "sigmoid" else argument**kernel.degree
