"""Fitting a mixture of Gaussian parts to one run, without labels, in float64. The generated code follows this.

Each part is estimated as though some rows of the training data had joined the run, so a rare or absent one stays as
it was trained. Every value is clipped, so that the generated code needs no relation between its sums.
An array may start with a further axis, for several runs of one length.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Mixture, Readout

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
PRECISION_FACTORS = (1 / 8, 8.0)
MAX_COST = 256.0
"""These two limit what a readout gives."""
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
    """ln det(covariance) - 2 ln(SHARE_SCALE * share), until a readout changes it."""


def blocks(rows: Floats, values_a_row: int) -> Iterator[Floats]:
    """Few enough rows at a time for the processor's cache."""
    step = max(_BLOCK_VALUES // values_a_row, 16)
    return (rows[..., start : start + step, :] for start in range(0, rows.shape[-2], step))


def memberships(costs: Floats) -> Floats:
    """(groups, rows): each row is shared among the groups as exp(-cost / 2)."""
    least = costs.min(axis=-2, keepdims=True)
    weights = np.exp(np.maximum(least - costs, -200) / 2)  # no subnormals, which are slow
    return np.asarray(weights / weights.sum(axis=-2, keepdims=True))


def part_memberships(mixture: Mixture, parts: Parts, u: Floats) -> Floats:
    """(parts, rows)"""
    shares = [_memberships(parts, part_gaps(mixture, block)) for block in blocks(u, mixture.centres.size)]
    return np.hstack([np.empty((len(mixture.shares), 0)), *shares])


def trained_parts(mixture: Mixture, n_rows: int = 1) -> Parts:
    """The rows of the run change only the rounding."""
    return _estimate(mixture, n_rows, *_no_moments(mixture.centres.shape))


def fit_to_run(mixture: Mixture, u: Floats) -> Parts:
    """Expectation and maximisation, from the trained parts, and then the readout."""
    parts = trained_parts(mixture, u.shape[-2])
    for _ in range(mixture.rounds):
        counts, sums, products = _no_moments(u.shape[:-2] + mixture.centres.shape)
        for block in blocks(u, mixture.centres.size):
            gaps = part_gaps(mixture, block)
            shares = _memberships(parts, gaps)
            weighted = gaps * shares[..., None, :]
            counts += shares.sum(axis=-1)
            sums += weighted.sum(axis=-1)
            products += weighted @ gaps.swapaxes(-1, -2)
        parts = _estimate(mixture, u.shape[-2], counts, sums, products)
    return read_out(mixture.readout, parts) if mixture.readout else parts


def readout_signals(parts: Parts) -> Floats:
    """(parts, dimensions, 4)"""
    return np.stack(np.broadcast_arrays(1.0, parts.shifts, -np.log(parts.variances), parts.costs[..., None]), axis=-1)


def read_out(readout: Readout, parts: Parts) -> Parts:
    n_parts, n_dimensions = parts.shifts.shape[-2:]
    weights = readout.axis_weights.reshape(n_parts, n_dimensions, 3, 4)
    to_shift, to_factor, to_cost = np.einsum("aiks,...ais->k...ai", weights, readout_signals(parts))
    added = readout.slope_weights[:, :-1].reshape(n_parts, n_dimensions, n_dimensions)
    slopes = parts.slopes * readout.slope_weights[:, -1, None, None] + np.tril(added, -1)
    return Parts(
        shifts=np.clip(parts.shifts + to_shift, -MAX_GAP, MAX_GAP),
        slopes=np.clip(slopes, -MAX_GAP, MAX_GAP),
        variances=np.clip(parts.variances / np.clip(1 + to_factor, *PRECISION_FACTORS), *VARIANCES),
        costs=np.clip(parts.costs + to_cost.sum(axis=-1), -MAX_COST, MAX_COST),
    )


def part_gaps(mixture: Mixture, u: Floats) -> Floats:
    """(parts, dimensions, rows): from the trained centres."""
    v = np.clip(mixture.axes @ u.swapaxes(-1, -2), -MAX_POSITION, MAX_POSITION)
    return np.clip(v[..., None, :, :] - mixture.centres[:, :, None], -MAX_GAP, MAX_GAP)


def part_residuals(parts: Parts, gaps: Floats) -> Floats:
    """The gaps, less the shifts and what L explains."""
    residuals = gaps - parts.shifts[..., None]
    for i in range(1, residuals.shape[-2]):
        explained = (parts.slopes[..., i, None, :i] @ residuals[..., :i, :])[..., 0, :]
        residuals[..., i, :] = np.clip(residuals[..., i, :] - explained, -MAX_POSITION, MAX_POSITION)
    return residuals


def row_costs(parts: Parts, residuals: Floats) -> Floats:
    """(parts, rows)"""
    distances = ((1 / parts.variances)[..., None, :] @ np.square(residuals))[..., 0, :]
    return np.asarray(distances + parts.costs[..., None])


def _memberships(parts: Parts, gaps: Floats) -> Floats:
    return memberships(row_costs(parts, part_residuals(parts, gaps)))


def _no_moments(shape: tuple[int, ...]) -> tuple[Floats, Floats, Floats]:
    return np.zeros(shape[:-1]), np.zeros(shape), np.zeros((*shape, shape[-1]))


def _estimate(mixture: Mixture, n_rows: int, counts: Floats, sums: Floats, products: Floats) -> Parts:
    joined = PART_DAMPING * n_rows
    shifts = sums / (counts + joined)[..., None]
    trained = mixture.covariances.reshape(products.shape[-3:])
    moments = (products + joined * trained) / (counts + joined)[..., None, None]
    left = moments - shifts[..., None] * shifts[..., None, :]
    slopes, variances = np.zeros(products.shape), np.empty(sums.shape)
    for i in range(sums.shape[-1]):  # Gaussian elimination, on the lower triangle
        variances[..., i] = np.clip(left[..., i, i], *VARIANCES)
        column = np.clip(left[..., i + 1 :, i], -VARIANCES[1], VARIANCES[1])
        slopes[..., i + 1 :, i] = np.clip(column / variances[..., i, None], -MAX_GAP, MAX_GAP)
        left[..., i + 1 :, i + 1 :] -= slopes[..., i + 1 :, i, None] * column[..., None, :]
    shares = np.clip(SHARE_SCALE * (counts / n_rows + SHARE_DAMPING * mixture.shares), *VARIANCES)
    return Parts(shifts, slopes, variances, np.log(variances).sum(axis=-1) - 2 * np.log(shares))
