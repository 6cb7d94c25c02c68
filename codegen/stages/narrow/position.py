"""From the features to a position u among the centres."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, table
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.narrow.features import write_place
from plainsvm.codegen.stages.narrow.grid import Grid
from plainsvm.codegen.stages.narrow.weights import Weights
from plainsvm.model import Ints

REGISTER_SUMS = 6
"""So many sums stay in the registers of a small chip, and each feature is then read once for all of them."""
UNSIGNED_FROM = 4
"""A small chip reads an unsigned byte in one instruction and a signed one in two. From so many sums, that pays."""
WRITTEN_OUT_BOXES = 2
LIST_BYTES = 24
"""About the code that reads features through a list."""


def width_of(grid: Grid) -> Const:
    return count("N_COORDINATES", "The length of a centre.", grid.width)


@dataclass(frozen=True)
class _Values:
    """The features that have a weight, or their places."""

    x: Variable
    n_used: Const
    columns: Expr | None
    """Unless all are read."""
    place: Function | None
    skips_zeros: bool
    """`place` takes only a feature above 0. That of any other is 0, and sparse rows have many."""
    sizes: Ints
    """Of each value, the greatest."""

    def feature(self, j: Expr) -> Expr:
        return self.x[self.columns[j] if self.columns else j]

    def of(self, j: Expr) -> Expr:
        return self.place(self.feature(j), j) if self.place else self.feature(j)

    def text(self, j: str) -> str:
        feature = f"{self.x.name}[{f'used_features[{j}]' if self.columns else j}]"
        return f"{self.place.name}({feature}, {j})" if self.place else feature

    def kept(self, body: Body) -> "_Values":
        """For values that are read several times. Those that take work are made once."""
        if not (self.place or self.columns):
            return self
        made = body.array("gathered", Type.I32, self.n_used)
        with body.loop("j", self.n_used) as j:
            body.set(made[j], self.of(j))
        return _Values(made, self.n_used, None, None, False, self.sizes)

    def each(self, body: Body) -> Iterator[tuple[Expr, Expr]]:
        """Each number and its value, inside a loop that is open meanwhile."""
        for j in body.each("j", self.n_used, unrolled=2):
            if self.place and self.skips_zeros:
                feature = body.let("feature", self.feature(j))
                with body.when((feature > 0).equivalent("at the tie the place is 0, and adds nothing")):
                    yield j, body.let("v", self.place(feature, j))
            else:
                yield j, body.let("v", self.of(j))


def write_position(builder: ProgramBuilder, grid: Grid, weights: Weights, features: Vector) -> Function:
    """`project(features, u)` fills u with the steps from the grid's middle."""
    body, x = Body(), features.variable
    u = Variable("u", Type.I32, (width_of(grid),), writable=True)
    doc = f"Where each sum starts, times 2^{weights.bits}, counted from the edge of the box."
    bias, passed = table("position_bias", doc, weights.bias), _sides_passed(grid, weights, features)
    in_box = _write_in_box(builder, grid, weights, *passed)
    used = np.flatnonzero(weights.matrix.any(axis=0) | (not weights.projects))
    n_dropped = weights.matrix.shape[1] - len(used)
    if n_dropped < len(used) / 8 and n_dropped * grid.width < len(used) + LIST_BYTES:
        used = np.arange(weights.matrix.shape[1])  # multiplying a few features by 0 costs less than listing the others
    in_one_pass = weights.projects and grid.width <= REGISTER_SUMS and not grid.looped
    matrix, values = weights.matrix[:, used], _values_for(builder, weights, features, used, in_one_pass)

    if not weights.projects:
        factors = table("position_weights", "The scale of each feature.", matrix[0])
        for j in body.each("j", values.n_used, unrolled=3):
            body.set(u[j], in_box(bias[j].to(Type.I32) + factors[j].to(Type.I32) * values.of(j)))
        terms = f"position_weights[k] * {values.text('k')}"
    elif not in_one_pass:
        by_row = table("position_weights", "For each coordinate, the weight of each feature.", matrix)
        read = values if grid.looped and not values.place else values.kept(body)
        with body.loop("k", width_of(grid)) as k:
            total = body.variable("sum", Type.I32, bias[k].to(Type.I32))
            for j in body.each("j", read.n_used, unrolled=0) if grid.looped else _in_blocks(body, len(used)):
                body.add(total, by_row[k][j].to(Type.I32) * read.of(j))
            body.set(u[k], in_box(total))
        terms = f"sum over j of position_weights[k][j] * {values.text('j')}"
    else:
        # With a lift, the range analysis can no longer see that a sum stays on one side of the box.
        weight = _write_sums(body, values, matrix, _lift(matrix, values, weights.bias) * all(passed), u)
        for row in body.each("k", width_of(grid), unrolled=WRITTEN_OUT_BOXES):
            body.set(u[row], in_box(bias[row].to(Type.I32) + u[row]))
        terms = f"sum over j of {weight} * {values.text('j')}"
    return builder.define(
        "project",
        (x, u),
        body,
        doc="The model's scaling and projection in one: the position of a row, in the steps of the centres.",
        formula=f"u[k] = in_box(position_bias[k] + {terms})",
        contract={x.name: features.quantity, u.name: Quantity(np.array(grid.position_bits))},
    )


def _values_for(builder: ProgramBuilder, weights: Weights, features: Vector, used: Ints, in_one_pass: bool) -> _Values:
    x, n_used, columns = features.variable, features.length, None
    if len(used) < weights.matrix.shape[1]:
        doc = "The features that have a weight."
        n_used, columns = count("N_USED_FEATURES", doc, len(used)), table("used_features", doc, used)
    if not weights.intervals:
        return _Values(x, n_used, columns, None, False, np.abs(features.limits.raw[WHOLE][:, used]).max(axis=0))
    intervals = weights.intervals.take(used)
    skips_zeros = in_one_pass and not intervals.starts.any()
    place = write_place(builder, intervals, features.bits[used], weights.place_bits, above_zero=skips_zeros)
    return _Values(x, n_used, columns, place, skips_zeros, np.full(len(used), 1 << weights.place_bits))


def _lift(matrix: Ints, values: _Values, bias: Ints) -> int:
    """What makes every weight an unsigned byte, where that pays and the sums still fit. Otherwise 0."""
    lift = max(-int(matrix.min()), 0)
    fits = ((matrix + 2 * lift) @ values.sizes + np.abs(bias)).max() < 2**31 and matrix.max() + lift < 2**8
    return lift if fits and len(matrix) >= UNSIGNED_FROM else 0


def _write_sums(body: Body, values: _Values, matrix: Ints, lift: int, sums: Variable) -> str:
    """Fills `sums` with matrix · values, and gives the formula of a weight."""
    doc = f"For each feature, its weight in each coordinate{', plus WEIGHT_LIFT' * bool(lift)}."
    stored = table("position_weights", doc, matrix.T + lift)
    totals = [body.variable(f"sum_{k}", Type.I32, 0) for k in range(len(matrix))]
    unweighted = body.variable("unweighted", Type.I32, 0) if lift else None
    for j, v in values.each(body):
        if unweighted:
            body.add(unweighted, v)
        for k, total in enumerate(totals):
            body.add(total, stored[j][k].to(Type.I32) * v)
    doc = "Added to each of position_weights, so that none is below 0."
    excess = unweighted and body.let("excess", constant("WEIGHT_LIFT", doc, lift, Type.I32) * unweighted)
    for k, total in enumerate(totals):
        body.set(sums[k], total - excess if excess else total)
    return "(position_weights[j][k] - WEIGHT_LIFT)" if lift else "position_weights[j][k]"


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


def _sides_passed(grid: Grid, weights: Weights, features: Vector) -> tuple[bool, bool]:
    """Whether an accepted row can lie below the box, and above it."""
    ends = features.limits.raw[WHOLE][:, None] if not weights.intervals else [[[0]], [[1 << weights.place_bits]]]
    terms = np.sort(ends * weights.matrix, axis=0)
    least, most = (terms.sum(axis=2) if weights.projects else terms[:, 0]) + weights.bias
    return bool(least.min() < 0), bool(most.max() > grid.box << weights.bits)


def _write_in_box(builder: ProgramBuilder, grid: Grid, weights: Weights, below: bool, above: bool) -> Function:
    """A side of the box that no accepted row passes gets no test."""
    body, given = Body(), Variable("sum", Type.I32)
    doc = f"The length of the box, which ends {grid.reach} steps beyond the centres, times 2^{weights.bits}."
    box, tests = constant("BOX", doc, grid.box << weights.bits, Type.I32), []
    far = "at the edge of the box every kernel is 0 either way"
    if below:
        tests.append((given >= 0).equivalent(far))
    if above:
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
