"""How far a narrow score can lie from the exact one, for any accepted row.

The centres and the coefficients are exact, and all kernels see the same computed position. So the errors of the
kernels need not all be added up: a weighted sum of Gaussians f has a norm ‖f‖ = √(cᵀKc), where K is the centres' Gram
matrix, and |f(u)| ≤ ‖f‖ and |f(u) - f(v)| ≤ ‖f‖ · √(2 gamma) · ‖u - v‖ everywhere.
"""

import numpy as np

from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.stages.narrow.grid import Grid
from plainsvm.model import Floats

GRAM_BITS = 18
"""K is rounded to so many bits, and every sum over it is then exact, in any order and on any machine."""
STEEPEST = 0.8578
"""Above √(2/e), the greatest slope of exp(-r²)."""
ROUNDOFF = 1e-9
"""Covers what `grid_of` lets pass: a gamma within 1e-12 of the grid's, and coefficients within 1e-9 of a unit."""


def kernel_sum_error(grid: Grid, gamma: float, position_error: Interval, relative_error: float) -> Interval:
    """For each score. `position_error` is in steps, and `relative_error` that of a kernel."""
    sizes = np.abs(grid.coefficients).sum(axis=0).astype(np.float64)
    norm, norm_of_sizes = _norms(grid, sizes)
    moved = Interval.of((position_error * position_error).sum().upper).sqrt() * Interval.of(gamma).sqrt()
    by_position = moved * np.minimum((Interval.of(sizes) * STEEPEST).upper, (Interval.of(2.0).sqrt() * norm).upper)
    by_exponential = Interval.of(relative_error) * np.minimum(sizes, norm_of_sizes)
    # Each kernel is rounded down by at most a unit, so coefficients of opposite signs offset each other's error. That
    # holds too where a position is moved to the edge of the box: every kernel is then 0, and was at most a unit.
    of_one_sign = (sizes + np.abs(grid.coefficients.sum(axis=0))) / 2
    by_rounding = Interval.of(of_one_sign) * 2.0**-grid.kernel_bits + Interval.of(sizes) * ROUNDOFF
    total: Interval = by_position + by_exponential + by_rounding + ROUNDOFF * len(grid.centres)
    return total * 2.0**-grid.coefficient_bits


def _norms(grid: Grid, sizes: Floats) -> tuple[Floats, Floats]:
    """Upper limits on ‖f‖ for each score: with its coefficients, and with their absolute values."""
    centres = grid.centres.astype(np.float64)
    weights = np.hstack([grid.coefficients, np.abs(grid.coefficients)]).astype(np.float64)
    lengths, forms = np.square(centres).sum(axis=1), np.zeros(weights.shape[1])
    for rows in np.array_split(np.arange(len(centres)), 1 + len(centres) // 256):
        distances = lengths[rows, None] + lengths - 2 * centres[rows] @ centres.T
        gram = np.rint(np.exp2(GRAM_BITS - np.minimum(np.ldexp(distances, -grid.halving_bits), 40)))
        forms += (weights[rows] * (gram @ weights)).sum(axis=0)
    squares = (Interval.of(forms) + np.tile(sizes, 2) ** 2) * 2.0**-GRAM_BITS  # an entry of K errs by below a unit
    norm, norm_of_sizes = np.split(Interval.of(squares.upper).sqrt().upper, 2)
    return norm, norm_of_sizes
