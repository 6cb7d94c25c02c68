"""A Model's scores for many rows at once, in float64."""

import numpy as np

from plainsvm.model import Floats, Kernel, Model

BLOCK_ENTRIES = 1 << 16


def squared_distances(rows: Floats, centres: Floats) -> Floats:
    origin = centres.mean(axis=0)  # the expansion of the square cancels badly far from the origin
    rows, centres = rows - origin, centres - origin
    distances: Floats = (rows**2).sum(axis=1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(axis=1)
    return np.maximum(distances, 0)


def gram(kernel: Kernel, rows: Floats, centres: Floats) -> Floats:
    """kernel(row, centre) for every row and centre."""
    if kernel.function:
        return np.asarray(kernel.function(rows, centres), dtype=np.float64)
    if kernel.kind == "rbf":
        return np.exp(-kernel.gamma * squared_distances(rows, centres))
    products = rows @ centres.T
    if kernel.kind == "linear":
        return products
    argument = kernel.gamma * products + kernel.coef0
    return np.tanh(argument) if kernel.kind == "sigmoid" else argument**kernel.degree


def scores_of(model: Model, x: Floats) -> Floats:
    """(rows, scores) for raw measurements, whatever their range."""
    z = model.scaled(x)
    if model.projection:
        z = z @ model.projection.matrix.T + model.projection.offset
    scores = np.tile(model.intercepts, (len(x), 1))
    for expansion in model.expansions:
        u = np.stack([z[:, factors].prod(axis=1) for factors in expansion.factors()], axis=1)
        step = max(64, BLOCK_ENTRIES // len(expansion.centres))
        for start in range(0, len(x), step):
            block = slice(start, start + step)
            scores[block] += gram(expansion.kernel, u[block], expansion.centres) @ expansion.coefficients
    return scores
