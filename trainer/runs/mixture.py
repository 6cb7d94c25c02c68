"""Describing the classes of the registered runs by a few Gaussian parts, whose means are the alignment's anchors."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, ward
from scipy.cluster.vq import kmeans2
from scipy.special import logsumexp

from plainsvm.model import Floats, Ints, Mixture
from plainsvm.prediction.mixture import MAX_POSITION, VARIANCES, fit_to_run, part_memberships

ROUNDS, PULL = 3, 0.7
EXTRA_PARTS, FEW_PARTS, MAX_PARTS = 2, 7, 16
"""There is a part for each class and up to two more, or up to seven in all. The last limit bounds the tables."""
MAX_DIMENSIONS = 8
LEAST_GAIN, N_STARTS = 0.03, 3
"""A class gets another part only if its rows' mean log likelihood rises by this much, at the best of so many starts."""
MAX_CLASS_ROWS, MIN_PART_ROWS = 2000, 30
LEAST_UNIT = 0.1
"""In standard deviations of a feature."""
NEIGHBOURS, COMPARED_ROWS, ERROR_RATIO = 9, 2000, 1.5


@dataclass(frozen=True, eq=False)
class FoundParts:
    unit: Floats
    """Each feature's deviation about the anchors."""
    anchors: Floats
    codes: Ints
    """The commonest class of each part."""
    mixture: Mixture


def find_parts(z: Floats, codes: Ints, rng: np.random.Generator) -> FoundParts:
    """`z` is standardised. A rare class counts as much as a common one, except in the parts' shares."""
    groups = _merged(z, codes)
    rows = [rng.permutation(np.flatnonzero(groups == group))[:MAX_CLASS_ROWS] for group in np.unique(groups)]
    means, covariances = _moments([(z[r], np.ones(len(r))) for r in rows])
    varies = np.ptp(z, axis=0) > 0
    axes = _axes(means, covariances.mean(axis=0), varies)
    splits = _split([z[r] @ axes.T for r in rows], np.bincount(groups)[np.unique(groups)] / len(z), rng)

    members = [(r, weights) for r, split in zip(rows, splits, strict=True) for weights in split]
    means, covariances = _moments([(z[r], weights) for r, weights in members])
    pooled = covariances.mean(axis=0)
    unit, axes = np.maximum(np.sqrt(pooled.diagonal()), LEAST_UNIT), _axes(means, pooled, varies)
    # The covariance of a part of few rows leans on the pooled one, which is about the identity along the axes.
    trust = np.array([weights.sum() / (weights.sum() + len(axes)) for _, weights in members])[:, None, None]
    along_axes = trust * (axes @ covariances @ axes.T) + (1 - trust + 2 * VARIANCES[0]) * np.eye(len(axes))
    mixture = Mixture(
        axes=axes * unit,
        shares=np.array([weights.mean() * np.mean(groups == groups[r[0]]) for r, weights in members]),
        centres=np.clip(means @ axes.T, -MAX_POSITION, MAX_POSITION),
        covariances=np.clip(along_axes, -VARIANCES[1], VARIANCES[1]).reshape(len(members), -1),
        rounds=ROUNDS,
        pull=PULL,
    )
    commonest = np.array([np.bincount(codes[r], weights).argmax() for r, weights in members])
    return FoundParts(unit, np.clip(means / unit, -MAX_POSITION, MAX_POSITION), commonest, mixture)


def describes_classes(parts: FoundParts, u: Floats, codes: Ints, runs: list[Ints], rng: np.random.Generator) -> bool:
    """Whether the fitted parts tell the classes nearly as well as the nearest rows of other runs do.

    Otherwise the pull would crowd together rows that the classifier has to tell apart.
    """
    by_parts, run_of_row = np.empty(len(u), dtype=np.int64), np.empty(len(u), dtype=np.int64)
    for number, rows in enumerate(runs):
        fitted = fit_to_run(parts.mixture, u[rows[:: len(rows) // (5 * COMPARED_ROWS) + 1]])
        by_parts[rows] = parts.codes[part_memberships(parts.mixture, fitted, u[rows]).argmax(axis=0)]
        run_of_row[rows] = number if len(runs) > 1 else rows
    sample = rng.permutation(len(u))[:COMPARED_ROWS]
    z = u[sample] * parts.unit
    distances = np.square(z).sum(axis=1) - 2 * z @ z.T
    distances[run_of_row[sample, None] == run_of_row[sample]] = np.inf
    count = min(NEIGHBOURS, len(sample) - 1)
    nearest = codes[sample][np.argpartition(distances, count, axis=1)[:, : max(count, 1)]]
    by_neighbours = np.array([np.bincount(votes).argmax() for votes in nearest])
    errors = [np.count_nonzero(guess != codes[sample]) for guess in (by_parts[sample], by_neighbours)]
    return bool(errors[0] < ERROR_RATIO * errors[1])


def _merged(z: Floats, codes: Ints) -> Ints:
    """Of too many classes, those with the nearest means share a part."""
    if codes.max() < MAX_PARTS:
        return codes
    means = np.array([z[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    return np.asarray(fcluster(ward(means), MAX_PARTS, "maxclust")[codes])


def _moments(groups: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The mean and the covariance of each group of (rows, weights)."""
    means = np.array([weights @ rows / weights.sum() for rows, weights in groups])
    centred = [(rows - mean, weights) for (rows, weights), mean in zip(groups, means, strict=True)]
    return means, np.array([rows.T * weights @ rows / weights.sum() for rows, weights in centred])


def _axes(means: Floats, pooled: Floats, varies: NDArray[np.bool_]) -> Floats:
    """Along them the pooled covariance is the identity. Of many, those are kept along which the means differ most.

    A feature that never varied has no say.
    """
    if not varies.any():
        return np.zeros((1, len(varies)))
    variances, directions = np.linalg.eigh(pooled[np.ix_(varies, varies)])
    whitening = np.zeros((len(variances), len(varies)))
    whitening[:, varies] = (directions / np.sqrt(np.maximum(variances, LEAST_UNIT**2))).T
    if len(whitening) <= MAX_DIMENSIONS:
        return whitening
    leading = np.linalg.svd((means - means.mean(axis=0)) @ whitening.T, full_matrices=False)[2]
    return np.asarray(leading[: np.clip(len(means) - 1, 1, MAX_DIMENSIONS)] @ whitening)


def _split(classes: list[Floats], shares: Floats, rng: np.random.Generator) -> list[Floats]:
    """For each class, its rows' memberships (parts, rows).

    Each further part goes to the class whose gain, times the root of its share, is largest.
    """
    fits = [_gaussians(v, 1, rng) for v in classes]
    offers = [_best_gaussians(v, 2, rng) for v in classes]
    for _ in range(min(max(len(classes) + EXTRA_PARTS, FEW_PARTS), MAX_PARTS) - len(classes)):
        gains = np.array([offer[1] - fit[1] for offer, fit in zip(offers, fits, strict=True)])
        best = int(np.argmax(np.where(gains < LEAST_GAIN, 0, gains) * np.sqrt(shares)))
        if gains[best] < LEAST_GAIN:
            break
        fits[best], offers[best] = offers[best], _best_gaussians(classes[best], len(offers[best][0]) + 1, rng)
    return [memberships for memberships, _ in fits]


def _best_gaussians(v: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, float]:
    return max((_gaussians(v, count, rng) for _ in range(N_STARTS)), key=lambda fit: fit[1])


def _gaussians(v: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, float]:
    """The memberships under a mixture of so many parts, and a row's mean log likelihood, less Akaike's penalty."""
    shares, n_dimensions = np.ones((1, len(v))), v.shape[1]
    if count > 1:
        if len(np.unique(v, axis=0)) < count * MIN_PART_ROWS:
            return shares, -np.inf
        with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which is refused below
            shares = np.eye(count)[:, kmeans2(v, count, minit="++", seed=rng)[1]]
    for _ in range(1 if count == 1 else 15):
        if count > 1 and shares.sum(axis=1).min() < MIN_PART_ROWS:
            return shares, -np.inf
        means, covariances = _moments([(v, weights) for weights in shares])
        roots = np.linalg.inv(np.linalg.cholesky(covariances + VARIANCES[0] * np.eye(n_dimensions)))
        heights = np.log(shares.mean(axis=1)) + np.linalg.slogdet(roots)[1]
        densities = heights[:, None] - np.square(roots @ (v.T - means[:, :, None])).sum(axis=1) / 2
        likelihoods = logsumexp(densities, axis=0)
        shares = np.exp(densities - likelihoods)
    return shares, float(likelihoods.mean()) - count * (n_dimensions + 1) * (n_dimensions + 2) / 2 / len(v)
