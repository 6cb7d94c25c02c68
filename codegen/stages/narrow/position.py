"""From the features to a position u among the centres: scaling and projection as one table of whole weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, table
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.narrow.features import START_BITS, Intervals, intervals_of, write_place
from plainsvm.codegen.stages.narrow.grid import Grid, whole_numbers
from plainsvm.model import Floats, Ints, Transform
from plainsvm.model.steps import Clip

REGISTER_SUMS = 4
"""So many sums stay in the registers of a small chip, and each feature is then read once."""
LIST_BYTES = 24
"""About the code that reads features through a list."""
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


def width_of(grid: Grid) -> Const:
    return count("N_COORDINATES", "The length of a centre.", grid.width)


def write_position(builder: ProgramBuilder, grid: Grid, weights: Weights, features: Vector) -> Function:
    """`project(features, u)` fills u with the steps from the grid's middle."""
    body, x = Body(), features.variable
    u = Variable("u", Type.I32, (width_of(grid),), writable=True)
    doc = f"Where each sum starts, times 2^{weights.bits}, counted from the edge of the box."
    bias, in_box = table("position_bias", doc, weights.bias), _write_in_box(builder, grid, weights, features)
    used = np.flatnonzero(weights.matrix.any(axis=0) | (not weights.projects))
    n_dropped = weights.matrix.shape[1] - len(used)
    if n_dropped < len(used) / 8 and n_dropped * grid.width < len(used) + LIST_BYTES:
        used = np.arange(weights.matrix.shape[1])  # multiplying a few features by 0 costs less than listing the others
    matrix, reads_all = weights.matrix[:, used], len(used) == weights.matrix.shape[1]
    n_used = features.length if reads_all else count("N_USED_FEATURES", "The features that have a weight.", len(used))
    columns = table("used_features", "The features that have a weight.", used)
    place = weights.intervals and write_place(
        builder, weights.intervals.take(used), features.bits[used], weights.place_bits
    )

    def value(j: Expr) -> Expr:
        feature = x[j if reads_all else columns[j]]
        return place(feature, j) if place else feature

    if not weights.projects:
        factors = table("position_weights", "The scale of each feature.", matrix[0])
        for j in body.each("j", n_used, unrolled=3):
            body.set(u[j], in_box(bias[j].to(Type.I32) + factors[j].to(Type.I32) * value(j)))
        j_name, terms = "k", "position_weights[k] * {}"
    elif grid.width <= REGISTER_SUMS and not grid.looped:
        by_feature = table("position_weights", "For each feature, its weight in each coordinate.", matrix.T)
        sums = [body.variable(f"sum_{k}", Type.I32, bias[k].to(Type.I32)) for k in range(grid.width)]
        for j in body.each("j", n_used, unrolled=2):
            v = body.let("v", value(j))
            for row, total in enumerate(sums):
                body.add(total, by_feature[j][row].to(Type.I32) * v)
        for row, total in enumerate(sums):
            body.set(u[row], in_box(total))
        j_name, terms = "j", "sum over j of position_weights[j][k] * {}"
    else:
        by_row = table("position_weights", "For each coordinate, the weight of each feature.", matrix)
        read_value: Callable[[Expr], Expr] = value
        if place or not (reads_all or grid.looped):  # each value is then made once, and kept
            values = body.array("v", Type.I32, n_used)
            with body.loop("j", n_used) as each:
                body.set(values[each], value(each))
            read_value = values.__getitem__
        with body.loop("k", width_of(grid)) as k:
            total = body.variable("sum", Type.I32, bias[k].to(Type.I32))
            for j in body.each("j", n_used, unrolled=0) if grid.looped else _in_blocks(body, len(used)):
                body.add(total, by_row[k][j].to(Type.I32) * read_value(j))
            body.set(u[k], in_box(total))
        j_name, terms = "j", "sum over j of position_weights[k][j] * {}"
    read = f"{x.name}[{j_name if reads_all else f'used_features[{j_name}]'}]"
    read = f"{place.name}({read}, {j_name})" if place else read
    return builder.define(
        "project",
        (x, u),
        body,
        doc="The model's scaling and projection in one: the position of a row, in the steps of the centres.",
        formula=f"u[k] = in_box(position_bias[k] + {terms.format(read)})",
        contract={x.name: features.quantity, u.name: Quantity(np.array(grid.position_bits))},
    )


def _in_blocks(body: Body, n_terms: int) -> Iterator[Expr]:
    """A loop of a few terms a round. Terms that are left over cost flash, so the block is chosen to leave fewest."""
    lengths = [length for length in (6, 7, 5, 8, 4, 3) if 2 * length <= n_terms]
    length = min(lengths, key=lambda length: n_terms % length, default=n_terms + 1)
    turns = n_terms // length
    if turns:
        named = count("WEIGHTS_BLOCK_LENGTH", "So many weights are written out in each round.", length)
        with body.loop("block", count("WEIGHTS_BLOCKS", "Whole blocks in a row of position_weights.", turns)) as turn:
            first = body.let("j", turn * named)
            yield from (first + step if step else first for step in range(length))
    yield from map(index, range(turns * length, n_terms))


def _write_in_box(builder: ProgramBuilder, grid: Grid, weights: Weights, features: Vector) -> Function:
    """A side of the box that no accepted row passes gets no test."""
    body, given = Body(), Variable("sum", Type.I32)
    ends = features.limits.raw[WHOLE][:, None] if not weights.intervals else [[[0]], [[1 << weights.place_bits]]]
    terms = np.sort(ends * weights.matrix, axis=0)
    least, most = (terms.sum(axis=2) if weights.projects else terms[:, 0]) + weights.bias
    doc = f"The length of the box, which ends {grid.reach} steps beyond the centres, times 2^{weights.bits}."
    box, tests = constant("BOX", doc, grid.box << weights.bits, Type.I32), []
    far = "at the edge of the box every kernel is 0 either way"
    if least.min() < 0:
        tests.append((given >= 0).equivalent(far))
    if most.max() > box.value:
        tests.append((given <= box).equivalent(far))
    inside = body.let("inside", select(tests[0] & tests[1] if tests[1:] else tests[0], given, 0)) if tests else given
    dropped = weights.bits - grid.position_bits
    if dropped > 0:
        doc = "The fraction bits that a sum has beyond those of a position."
        shifted = body.let("shifted", inside.to(Type.U32) >> constant("BOX_DROPPED_BITS", doc, dropped, Type.U32))
        scaled = shifted.to(Type.I32)
    else:
        doc = "Gives a sum the fraction bits of a position."
        scaled = inside * constant("BOX_FACTOR", doc, 1 << -dropped, Type.I32) if dropped else inside
    doc = f"Where in the box a position of 0 lies, which is step {grid.middle} of the centres"
    origin = builder.constant("BOX_ORIGIN", doc, grid.reach + grid.middle, grid.position_bits)
    return builder.define(
        "in_box",
        (given,),
        body,
        scaled - origin,
        doc="One coordinate of a position. Outside a box around the centres every kernel is 0, as it is at the box's "
        "edge, so such a coordinate is moved there, where no square overflows.",
        formula=f"{'inside' if tests else 'sum'}{builder.times_power(dropped)} - BOX_ORIGIN",
        contract={given.name: Quantity(np.array(weights.bits)), RESULT: Quantity(np.array(grid.position_bits))},
    )
