"""A boundary of few centres that runs where a full one does."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from plainsvm.model import Floats
from plainsvm.prediction.scores import squared_distances
from plainsvm.trainer.one_class.machine import Boundary
from plainsvm.trainer.one_class.synthetic import synthetic_anomalies

NORMAL_ROWS, SYNTHETIC_ROWS = 1500, 3000
ITERATIONS, CLUSTERING_ROUNDS = 60, 8
TYPICAL_LOGIT = 4.0
"""The log-odds of being normal that the loss gives the median normal row."""
LEAST_DEPTH = 0.03
"""Of that row, as the logarithm of its density. A flatter boundary would drown in the bound of generated code."""
MOST_LOG_WEIGHT = 5.0


def distil(teacher: Boundary, normal: Floats, count: int, rng: np.random.Generator) -> Boundary:
    """Learns centres, weights and gamma from the teacher's answers, at normal points and all around them.

    Every weight stays positive, so a point far from all centres is an anomaly as it is to the teacher.
    """
    normal = normal[rng.permutation(len(normal))[:NORMAL_ROWS]]
    points = np.vstack([normal, synthetic_anomalies(normal, SYNTHETIC_ROWS, rng)])
    depths = np.log(np.maximum(teacher.density(points), 1e-300))
    slope = TYPICAL_LOGIT / max(float(np.median(depths[: len(normal)])), LEAST_DEPTH)
    targets, width = expit(slope * depths), points.shape[1]
    shares = np.concatenate([np.full(n, 1 / n) for n in (len(normal), SYNTHETIC_ROWS)])

    def unpacked(numbers: Floats) -> tuple[float, Floats, Floats]:
        return float(np.exp(numbers[0])), numbers[1 : 1 + count], numbers[1 + count :].reshape(count, width)

    def cross_entropy(numbers: Floats) -> tuple[float, Floats]:
        gamma, log_weights, centres = unpacked(numbers)
        distances = squared_distances(points, centres)
        terms = log_weights - gamma * distances
        largest = terms.max(axis=1)
        terms = np.exp(np.maximum(terms - largest[:, None], -60))
        totals = terms.sum(axis=1)
        logits = slope * (largest + np.log(totals))
        pulls = terms * (slope * shares * (expit(logits) - targets) / totals)[:, None]
        by_weight = pulls.sum(axis=0)
        by_centre = 2 * gamma * (pulls.T @ points - by_weight[:, None] * centres)
        gradient = np.concatenate([[-gamma * np.vdot(pulls, distances)], by_weight, by_centre.ravel()])
        return float(shares @ (np.logaddexp(0, logits) - targets * logits)), gradient

    centres = _cluster_centres(normal, count, rng)
    gamma = teacher.gamma * min(count / 8, 1) ** 0.5
    typical = np.median(logsumexp(-gamma * squared_distances(normal, centres), axis=1))
    log_weight = min(TYPICAL_LOGIT / slope - typical, MOST_LOG_WEIGHT)
    start = np.concatenate([[np.log(gamma)], np.full(count, log_weight), centres.ravel()])
    limits = [np.log(teacher.gamma * np.array([1 / 256, 4])), *[(-20, MOST_LOG_WEIGHT)] * count]
    limits += list(zip(points.min(axis=0), points.max(axis=0), strict=True)) * count
    found = minimize(cross_entropy, start, jac=True, method="L-BFGS-B", bounds=limits, options={"maxiter": ITERATIONS})
    gamma, log_weights, centres = unpacked(found.x)
    return Boundary(gamma, centres, np.exp(log_weights))


def _cluster_centres(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """By k-means, from seeds that are spread in proportion to their squared distance."""
    centres = points[[rng.integers(len(points))]]
    gaps = squared_distances(points, centres)[:, 0] + 1e-12
    while len(centres) < count:
        centres = np.vstack([centres, points[rng.choice(len(points), p=gaps / gaps.sum())]])
        gaps = np.minimum(gaps, squared_distances(points, centres[-1:])[:, 0] + 1e-12)
    for _ in range(CLUSTERING_ROUNDS):
        members = squared_distances(points, centres).argmin(axis=1) == np.arange(count)[:, None]
        centres = (members @ points + centres) / (members.sum(axis=1, keepdims=True) + 1)
    return centres
