"""A run's mixture. A corrected position u lies at v = axes · u, and at the gap e = v - centre from a trained part.

A row belongs to the parts in proportion to share · N(e; mean, covariance). With the rows of a run of N weighted by
that, n the sum of the weights, and J = N / 32, a round of fitting gives each part

    mean = Σ e / (n + J)        covariance = (Σ e eᵀ + J · trained) / (n + J) - mean meanᵀ
    share = n / N + trained share / 2

A covariance is kept as L D Lᵀ, with L unit lower triangular. Each step of that factoring is limited.

A readout then changes each part. For axis i its signals are s = (1, mean[i], -ln D[i], cost), all as they were fitted:

    mean[i] += a · s        1 / D[i] *= 1 + b · s        cost += c · s        L = factor · L + added
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Ints, Mixture

MAX_POSITION, MAX_GAP, MAX_VARIANCE = 64, 16, 256
MAX_FACTOR, MAX_COST = 8, 256


@dataclass(frozen=True, eq=False)
class Part:
    mean: Floats
    lower: Floats
    """L, without its diagonal."""
    diagonal: Floats
    cost: float
    """ln det D - 2 ln(128 · share), before any readout."""


def fitted_parts(mixture: Mixture, u: Floats, repeats: Ints, nudge: float = 0.0) -> list[Part]:
    """Of a run in which each row stands so many times.

    `nudge` shows what rounding can do: it is added to each row's membership of each part, and to each variance.
    """
    gaps, n_rows = _gaps(mixture, u), int(repeats.sum())
    weights = np.zeros((len(gaps), len(u)))
    parts: list[Part] = []
    for _ in range(1 + mixture.rounds):
        if parts:
            weights = np.maximum(posteriors(mixture, parts, u) + nudge, 0) * repeats
        parts = []
        for e, w, share, trained in zip(gaps, weights, mixture.shares, mixture.covariances, strict=True):
            size = w.sum() + n_rows / 32
            mean = w @ e / size
            covariance = (e.T * w @ e + n_rows / 32 * trained.reshape(len(mean), -1)) / size - np.outer(mean, mean)
            lower, diagonal = _factors(covariance + nudge * np.eye(len(mean)))
            weight = _as_variance(128 * (w.sum() / n_rows + share / 2))
            parts.append(Part(mean, lower, diagonal, float(np.log(diagonal).sum() - 2 * np.log(weight))))
    if not (readout := mixture.readout):
        return parts
    by_part = zip(parts, np.split(readout.axis_weights, len(parts)), readout.slope_weights, strict=True)
    return [_read_out(*each) for each in by_part]


def _read_out(part: Part, axis_weights: Floats, slope_weights: Floats) -> Part:
    mean, diagonal, cost = part.mean.copy(), part.diagonal.copy(), part.cost
    for i, weights in enumerate(axis_weights):
        a, b, c = weights.reshape(3, 4) @ [1, part.mean[i], -np.log(part.diagonal[i]), part.cost]
        mean[i] += a
        diagonal[i] = _as_variance(diagonal[i] / min(max(1 + b, 1 / MAX_FACTOR), MAX_FACTOR))
        cost += c
    lower = np.tril(slope_weights[-1] * part.lower + slope_weights[:-1].reshape(part.lower.shape), -1)
    mean, lower = np.clip(mean, -MAX_GAP, MAX_GAP), np.clip(lower, -MAX_GAP, MAX_GAP)
    return Part(mean, lower, diagonal, float(np.clip(cost, -MAX_COST, MAX_COST)))


def posteriors(mixture: Mixture, parts: list[Part], u: Floats) -> Floats:
    """(parts, rows)"""
    costs = []
    for part, e in zip(parts, _gaps(mixture, u), strict=True):
        y = np.zeros(e.shape)
        for i in range(e.shape[1]):  # solves L y = e - mean
            y[:, i] = np.clip(e[:, i] - part.mean[i] - y[:, :i] @ part.lower[i, :i], -MAX_POSITION, MAX_POSITION)
        costs.append(part.cost + (y**2 / part.diagonal).sum(axis=1))
    return softmin(np.array(costs) / 2)


def softmin(costs: Floats) -> Floats:
    """Over the first axis."""
    weights = np.exp(costs.min(axis=0) - costs)
    return np.asarray(weights / weights.sum(axis=0))


def _gaps(mixture: Mixture, u: Floats) -> list[Floats]:
    v = np.clip(u @ mixture.axes.T, -MAX_POSITION, MAX_POSITION)
    return [np.clip(v - centre, -MAX_GAP, MAX_GAP) for centre in mixture.centres]


def _as_variance(value: float) -> float:
    return min(max(value, 1 / MAX_VARIANCE), MAX_VARIANCE)


def _factors(covariance: Floats) -> tuple[Floats, Floats]:
    """Column by column. `scaled` is L D."""
    lower, scaled, diagonal = np.zeros(covariance.shape), np.zeros(covariance.shape), np.zeros(len(covariance))
    for j in range(len(covariance)):
        column = covariance[j:, j] - lower[j:, :j] @ scaled[j, :j]
        diagonal[j] = _as_variance(column[0])
        scaled[j + 1 :, j] = np.clip(column[1:], -MAX_VARIANCE, MAX_VARIANCE)
        lower[:, j] = np.clip(scaled[:, j] / diagonal[j], -MAX_GAP, MAX_GAP)
    return lower, diagonal
