"""Learning where the labels put the borders between a run's parts.

Expectation and maximisation finds the parts that describe a run's rows best, which are not those that tell its classes
best. The readout's weights are learned from the labels, by gradient descent on altered copies of the training runs.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Ints, Mixture, Readout
from plainsvm.model.runs import MAX_READOUT_WEIGHT, READOUT_UNIT
from plainsvm.prediction.mixture import (
    Parts,
    fit_to_run,
    memberships,
    part_gaps,
    part_residuals,
    read_out,
    readout_signals,
    row_costs,
    trained_parts,
)
from plainsvm.trainer.runs.drift import remix, warp

N_BATCHES, N_QUICK_BATCHES, BATCH_RUNS = 72, 24, 12
STEPS_A_BATCH = 5
COPY_ROWS = 250
"""So few that the readout learns not to follow chance, which would add to the scatter of a count."""
MIX_DEVIATION = 0.2
"""Of the logarithm of a class's share in a copy."""
RARE_SHARE, RARE_POWER = 0.03, 0.5
"""The rows of a rarer class weigh more, by this power of how much rarer it is."""
SHARPNESS = 2.0
"""The descent starts from a readout that multiplies each row's costs by this, since classes overlap less than parts."""
LEAST_POSTERIOR = 0.05
"""Added to that of a row's own class, so that a row that is hopelessly wrong has little say."""
LEARNING_RATE, DECAY, MOMENTUM, MEMORY = 0.05, 3e-4, 0.8, 0.95


@dataclass(frozen=True, eq=False)
class _Batch:
    """Copies of runs. Each array starts with an axis for them."""

    gaps: Floats
    parts: Parts
    own: Floats
    """(runs, parts, rows): 1 where the part is of the row's class."""
    weights: Floats
    """(runs, 1, rows), which add up to 1."""


@dataclass(frozen=True, eq=False)
class _Units:
    """The descent moves free numbers, of which all are about equally strong. At 0 the readout only sharpens."""

    of_signals: Floats
    """(parts, dimensions, 4, 4): makes each signal 0 for the trained part, and about 1 for a large change."""
    of_changes: Floats
    """(parts, dimensions, 3, 4)"""
    of_slopes: Floats

    @staticmethod
    def of(trained: Parts) -> "_Units":
        widths, (n_parts, n_dimensions) = np.sqrt(trained.variances), trained.shifts.shape
        sizes = np.stack(np.broadcast_arrays(1.0, widths, 1.0, 2.0), axis=-1)
        of_signals = np.eye(4) / sizes[..., None]
        of_signals[..., 1:, 0] = -(readout_signals(trained) / sizes)[..., 1:]
        of_changes = np.ones((n_parts, n_dimensions, 3, 4))
        of_changes[:, :, 0] = widths[..., None]
        of_changes[:, :, 2] = [4 / n_dimensions, 1, 1, 2 / n_dimensions]  # the axes share the first and last signal
        of_changes[:, :, 1:] *= SHARPNESS
        of_slopes = np.tril(widths[:, :, None] / widths[:, None] / 2, -1).reshape(n_parts, -1)
        return _Units(of_signals, of_changes, np.c_[of_slopes, np.ones(n_parts)])

    def readout(self, free: Floats) -> Readout:
        for_axes, for_slopes = np.split(free, [self.of_changes.size])
        axis_weights = (self.of_changes * for_axes.reshape(self.of_changes.shape)) @ self.of_signals
        axis_weights[:, :, 1, 0] += SHARPNESS - 1
        axis_weights[:, 0, 2, 3] += SHARPNESS - 1
        slope_weights = self.of_slopes * for_slopes.reshape(self.of_slopes.shape)
        slope_weights[:, -1] += 1
        return Readout(axis_weights=_rounded(axis_weights.reshape(-1, 12)), slope_weights=_rounded(slope_weights))

    def free_gradient(self, of_axis_weights: Floats, of_slope_weights: Floats) -> Floats:
        for_axes = self.of_changes * (of_axis_weights @ self.of_signals.swapaxes(-1, -2))
        return np.append(for_axes, self.of_slopes * of_slope_weights)


def fit_readout(
    mixture: Mixture, part_codes: Ints, runs: list[tuple[Floats, Ints]], rng: np.random.Generator, quick: bool = False
) -> Readout:
    """Each run is its aligned positions and their classes."""
    n_batches = N_QUICK_BATCHES if quick else N_BATCHES
    n_steps = STEPS_A_BATCH * n_batches
    shares = np.bincount(np.concatenate([codes for _, codes in runs])) / sum(len(codes) for _, codes in runs)
    class_weights = (RARE_SHARE / np.clip(shares, RARE_SHARE / 10, RARE_SHARE)) ** RARE_POWER
    turns = np.resize(rng.permutation(len(runs)), (n_batches, BATCH_RUNS))
    batches = [_batch(mixture, part_codes, [runs[k] for k in turn], class_weights, rng) for turn in turns]
    units = _Units.of(trained_parts(mixture))

    free = np.zeros(units.of_changes.size + units.of_slopes.size)
    mean, square = np.zeros(free.shape), np.zeros(free.shape)
    for step in range(n_steps):  # Adam, whose rate falls to 0 in the second half
        gradient = units.free_gradient(*_gradient(units.readout(free), batches[step % n_batches])) + DECAY * free
        mean += (1 - MOMENTUM) * (gradient - mean)
        square += (1 - MEMORY) * (gradient**2 - square)
        direction = mean / (1 - MOMENTUM ** (step + 1)) / (np.sqrt(square / (1 - MEMORY ** (step + 1))) + 1e-6)
        free -= LEARNING_RATE * min(1, 2 * (1 - step / n_steps)) * direction
    return units.readout(free)


def _rounded(weights: Floats) -> Floats:
    return np.rint(np.clip(weights, -MAX_READOUT_WEIGHT, MAX_READOUT_WEIGHT) / READOUT_UNIT) * READOUT_UNIT + 0.0


def _batch(
    mixture: Mixture, part_codes: Ints, runs: list[tuple[Floats, Ints]], class_weights: Floats, rng: np.random.Generator
) -> _Batch:
    copies, classes = [], []
    for u, codes in runs:
        rows = remix(codes, np.exp(rng.normal(0, MIX_DEVIATION, len(class_weights))), COPY_ROWS, rng)
        copies.append(warp(u[rows] @ mixture.axes.T, codes[rows], rng))
        classes.append(codes[rows])
    # The copies lie along the axes already.
    along, v, codes = mixture.replace(axes=np.eye(len(mixture.axes))), np.array(copies), np.array(classes)[:, None]
    weights = class_weights[codes]
    return _Batch(
        part_gaps(along, v), fit_to_run(along, v), 1.0 * (part_codes[:, None] == codes), weights / weights.sum()
    )


def _gradient(readout: Readout, batch: _Batch) -> tuple[Floats, Floats]:
    """Of the mean of -ln(the posterior of a row's class), by the two kinds of weight. It leaves out the clipping."""
    parts = read_out(readout, batch.parts)
    residuals = part_residuals(parts, batch.gaps)
    posteriors = memberships(row_costs(parts, residuals))
    right = (posteriors * batch.own).sum(axis=1, keepdims=True)
    by_row_cost = posteriors * (batch.own - right) * (batch.weights / 2 / (right + LEAST_POSTERIOR))

    # A row's cost is the part's plus yᵀ D⁻¹ y, where the residuals are y = L⁻¹ (gap - shift).
    weighted = residuals * by_row_cost[:, :, None]
    first, second = weighted.sum(axis=-1, keepdims=True), weighted @ residuals.swapaxes(-1, -2)
    back = -2 * np.linalg.inv(parts.slopes + np.eye(first.shape[-2])).swapaxes(-1, -2) / parts.variances[:, :, None]
    by_shift, by_slope = (back @ first)[..., 0], back @ second
    by_factor, by_cost = second.diagonal(axis1=-2, axis2=-1) / batch.parts.variances, by_row_cost.sum(axis=-1)

    by_change = np.stack(np.broadcast_arrays(by_shift, by_factor, by_cost[..., None]), axis=-1)
    by_added, by_slope_factor = by_slope.sum(axis=0), np.einsum("raim,raim->a", by_slope, batch.parts.slopes)
    return (
        np.einsum("raik,rais->aiks", by_change, readout_signals(batch.parts)),
        np.c_[by_added.reshape(len(by_added), -1), by_slope_factor],
    )
