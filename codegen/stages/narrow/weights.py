"""The scaling and the projection of a Model as one table of whole weights, and the error that this leaves."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.narrow.features import START_BITS, Intervals, intervals_of
from plainsvm.codegen.stages.narrow.grid import Grid, whole_numbers
from plainsvm.model import Floats, Ints, Transform
from plainsvm.model.steps import Clip

MOST_PLACE_BITS, FEWEST_PLACE_BITS = 24, 12


@dataclass(frozen=True)
class Weights:
    """u = (bias + matrix · v) · 2^-bits - reach, in steps. v is the features, or their places in `intervals`."""

    matrix: Ints
    """(coordinates, features); without a projection, a single row that holds the diagonal."""
    projects: bool
    bias: Ints
    bits: int
    intervals: Intervals | None
    place_bits: int
    error: Interval
    """Of each coordinate of u, in steps, with its rounding to the grid's position_bits."""


def weights_for(
    transform: Transform, grid: Grid, features: Vector, count_values: Floats, clip: Clip | None
) -> Weights | None:
    """None unless whole weights give the Model's map within 32 bits. `features` have yet to take the `clip`."""
    scaling, projection = transform.scaling, transform.projection
    limits = features.limits.raw[WHOLE]
    rows = Interval.of(projection.matrix if projection else np.ones((1, len(count_values))))
    intervals, ends = None, np.array([[0.0], [2**START_BITS]]) * count_values
    if clip:
        ends[:, clip.columns] = clip.lows, clip.highs  # any interval will do for a feature without a say
        used = np.flatnonzero((rows.middle * scaling.scales).any(axis=0))
        intervals = intervals_of(ends / count_values, features)
        if not (intervals and np.isin(used, clip.columns).all()):
            return None
    # A feature is origin + unit · v, where a place v runs from 0 to 1.
    origin = Interval.of(intervals.lows if intervals else 0.0) * count_values
    unit = Interval.of(np.ldexp(1.0, intervals.exponents) if intervals else 1.0) * count_values

    def summed(terms: Interval) -> Interval:
        return terms.sum() if projection else terms[0]

    exact = rows * scaling.scales * unit
    if not (found := whole_numbers(exact.middle)):
        return None
    matrix, matrix_bits = found
    if matrix_bits < 0 and not intervals:
        matrix, matrix_bits = matrix << -matrix_bits, 0
    offset = summed(rows * scaling.scales * (origin - scaling.offsets)) + (projection.offset if projection else 0.0)
    size = np.ones(len(count_values)) if intervals else np.abs(limits).max(axis=0)
    largest = summed(Interval.of(np.abs(matrix) * size.astype(np.float64))).upper
    largest += np.ldexp(offset.upper + grid.box + 2, matrix_bits)
    room = 31 - int(np.frexp(largest.max())[1])
    place_bits = min(room, MOST_PLACE_BITS) if intervals else 0
    bits = matrix_bits + place_bits
    if room < (FEWEST_PLACE_BITS if intervals else 0) or not 0 <= bits < 30:
        return None

    v_error = (features.error * np.ones((2, 1)))[WHOLE] * np.ldexp(count_values, features.bits) * unit.reciprocal()
    if intervals:  # a place is rounded down; and the limits are the Model's but for roundoff
        v_error += (intervals.exponents > place_bits) * 2.0**-place_bits
        v_error += (abs(origin - ends[0]) + abs(origin + unit - ends[1])) * unit.reciprocal()
    stored, bias = np.ldexp(matrix, -matrix_bits), np.rint(np.ldexp(offset.middle, bits))
    error = summed(v_error * np.abs(stored) + abs(exact - stored) * (v_error + size))
    error += abs(offset - np.ldexp(bias, -bits))
    dropped = bits - grid.position_bits
    lift = (grid.reach << bits) + (1 << dropped - 1 if dropped > 0 else 0)
    error += (dropped > 0) * 2.0 ** -(grid.position_bits + 1)
    return Weights(matrix, projection is not None, bias.astype(np.int64) + lift, bits, intervals, place_bits, error)
