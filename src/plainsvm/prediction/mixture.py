"""Fitting a mixture of Gaussian parts to one run, without labels, in float64. The generated code follows this.

Each part is estimated as though some rows of the training data had joined the run, so a rare or absent one stays as
it was trained. Every value is clipped, so that the generated code needs no relation between its sums.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Mixture

MAX_POSITION = 64.0
"""Of rows, anchors and offsets, in the alignment's unit, and of a row along the mixture's axes."""
MAX_GAP = 16.0
"""Of a row from the trained centre of a part, and of a slope."""
VARIANCES = (1 / 256, 256.0)
PART_DAMPING = 1 / 32
"""So many rows, as a share of the run's, join each part as it was trained."""
SHARE_DAMPING = 0.5
"""So many rows, as a share of the run's, join it with the trained shares."""
SHARE_SCALE = 128
"""Times this, a share is clipped as a variance is."""
_BLOCK_VALUES = 1 << 16


@dataclass(frozen=True, eq=False)
class Parts:
    """The parts of one run. A covariance is held as L D Lᵀ, where L has ones on its diagonal."""

    shifts: Floats
    """(parts, dimensions): from the trained centres."""
    slopes: Floats
    """(parts, dimensions, dimensions): L below its diagonal."""
    variances: Floats
    """(parts, dimensions): D."""
    costs: Floats
    """ln det(covariance) - 2 ln(SHARE_SCALE * share)"""


def blocks(rows: Floats, values_a_row: int) -> Iterator[Floats]:
    """Few enough rows at a time for the processor's cache."""
    step = max(_BLOCK_VALUES // values_a_row, 16)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def memberships(costs: Floats) -> Floats:
    """(groups, rows): each row is shared among the groups as exp(-cost / 2)."""
    weights = np.exp(np.maximum(costs.min(axis=0) - costs, -200) / 2)  # no subnormals, which are slow
    return np.asarray(weights / weights.sum(axis=0))


def part_memberships(mixture: Mixture, parts: Parts, u: Floats) -> Floats:
    """(parts, rows)"""
    shares = [_memberships(parts, _gaps(mixture, block)) for block in blocks(u, mixture.centres.size)]
    return np.hstack([np.empty((len(mixture.shares), 0)), *shares])


def fit_to_run(mixture: Mixture, u: Floats) -> Parts:
    """Expectation and maximisation, from the trained parts."""
    n_parts, n_dimensions = mixture.centres.shape
    parts = None
    for _ in range(mixture.rounds + 1):
        counts, sums = np.zeros(n_parts), np.zeros((n_parts, n_dimensions))
        products = np.zeros((n_parts, n_dimensions, n_dimensions))
        if parts:
            for block in blocks(u, mixture.centres.size):
                gaps = _gaps(mixture, block)
                shares = _memberships(parts, gaps)
                weighted = gaps * shares[:, None]
                counts += shares.sum(axis=1)
                sums += weighted.sum(axis=2)
                products += weighted @ gaps.transpose(0, 2, 1)
        parts = _estimate(mixture, len(u), counts, sums, products)
    assert parts
    return parts


def _gaps(mixture: Mixture, u: Floats) -> Floats:
    """(parts, dimensions, rows)"""
    v = np.clip(mixture.axes @ u.T, -MAX_POSITION, MAX_POSITION)
    return np.clip(v - mixture.centres[:, :, None], -MAX_GAP, MAX_GAP)


def _memberships(parts: Parts, gaps: Floats) -> Floats:
    residuals = gaps - parts.shifts[:, :, None]
    for i in range(1, residuals.shape[1]):
        explained = (parts.slopes[:, i, None, :i] @ residuals[:, :i])[:, 0]
        residuals[:, i] = np.clip(residuals[:, i] - explained, -MAX_POSITION, MAX_POSITION)
    distances = ((1 / parts.variances)[:, None] @ np.square(residuals, out=residuals))[:, 0]
    return memberships(distances + parts.costs[:, None])


def _estimate(mixture: Mixture, n_rows: int, counts: Floats, sums: Floats, products: Floats) -> Parts:
    joined = PART_DAMPING * n_rows
    shifts = sums / (counts + joined)[:, None]
    moments = (products + joined * mixture.covariances.reshape(products.shape)) / (counts + joined)[:, None, None]
    left = moments - shifts[:, :, None] * shifts[:, None]
    slopes, variances = np.zeros(products.shape), np.empty(sums.shape)
    for i in range(sums.shape[1]):  # Gaussian elimination, on the lower triangle
        variances[:, i] = np.clip(left[:, i, i], *VARIANCES)
        column = np.clip(left[:, i + 1 :, i], -VARIANCES[1], VARIANCES[1])
        slopes[:, i + 1 :, i] = np.clip(column / variances[:, i, None], -MAX_GAP, MAX_GAP)
        left[:, i + 1 :, i + 1 :] -= slopes[:, i + 1 :, i, None] * column[:, None]
    shares = np.clip(SHARE_SCALE * (counts / n_rows + SHARE_DAMPING * mixture.shares), *VARIANCES)
    return Parts(shifts, slopes, variances, np.log(variances).sum(axis=1) - 2 * np.log(shares))
