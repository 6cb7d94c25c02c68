"""A row's position among the anchors, and its sharing among them. The alignment and its mixture both need these."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, count, index, shape_of, table
from plainsvm.codegen.ir.nodes import Const, ConstTable, Expr, Function, Record, Type, Variable, select
from plainsvm.codegen.numerics.elementary import (
    ARGUMENT_BITS,
    RECIPROCAL_BITS,
    UNIT_BITS,
    exponential,
    exponential_anywhere,
    reciprocal,
)
from plainsvm.codegen.numerics.vectors import Vector
from plainsvm.codegen.stages.runs.sums import Numbers
from plainsvm.model import Alignment, Floats
from plainsvm.prediction.mixture import MAX_POSITION

GAIN_BITS = 24
_SCALE_BITS = 36
"""A position within MAX_POSITION has room for so many further bits."""


@dataclass(frozen=True)
class Anchors:
    builder: ProgramBuilder
    values: Vector
    """The rows that are aligned."""
    alignment: Alignment

    @property
    def numbers(self) -> Numbers:
        return Numbers(self.builder)

    @property
    def length(self) -> Const:
        return count("N_ANCHORS", "The places where the rows of a usual run gather.", len(self.alignment.anchors))

    @property
    def places(self) -> ConstTable:
        return self.numbers.table("anchors", "Where the rows of a usual run gather", self.alignment.anchors)

    @property
    def pivots(self) -> ConstTable:
        stored = self.builder.arithmetic.round(self.alignment.origins, self.values.bits)
        return table("pivots", "The inputs at position 0. The gain turns about them.", stored)

    @property
    def u(self) -> Variable:
        """A position, as a parameter."""
        return Variable("u", self.builder.arithmetic.real, (self.builder.n_features,))

    def limited(self, position: Expr) -> Expr:
        return self.numbers.within(position, "POSITION", "position in the alignment", (-MAX_POSITION, MAX_POSITION))

    def write_position(self, body: Body, run: Variable, row: Variable) -> Variable:
        assert run.record
        u = body.array("u", self.u.type, self.builder.n_features)
        body.do(self._locate(run.record)(run, row, u))
        return u

    def _locate(self, record: Record) -> Function:
        builder, numbers, arithmetic, body = self.builder, self.numbers, self.builder.arithmetic, Body()
        run, x, bits = record.parameter(), self.values.variable, self.values.bits
        u = Variable("u", arithmetic.real, (builder.n_features,), writable=True)
        stored = arithmetic.round(self.alignment.scales, UNIT_BITS + _SCALE_BITS - bits)
        scales = table("position_scales", "What one unit of each input is in the alignment's unit.", stored)
        with body.loop("j", builder.n_features) as j:
            gap: Expr = body.let("gap", x[j].to(numbers.wide) - self.pivots[j].to(numbers.wide))
            if arithmetic.fixed:
                reaches = np.ceil(np.minimum(np.ldexp(MAX_POSITION / self.alignment.scales, bits), 2.0**31))
                farthest = table("position_reaches", "A longer gap is beyond MAX_POSITION.", arithmetic.round(reaches))
                reach = body.let("reach", farthest[j].to(numbers.wide))
                gap = numbers.clamp(gap, 0 - reach, reach)
            seen = body.let("seen", self.limited(numbers.times(gap, scales[j], _SCALE_BITS)))
            moved = numbers.times(seen, run.member("gain")[j], GAIN_BITS) + run.member("offset")[j].to(numbers.wide)
            body.set(u[j], self.limited(moved).to(u.type))
        scaled = f"({x.name}[j] - pivots[j]) * position_scales[j]{builder.times_power(_SCALE_BITS)}"
        return builder.define(
            "locate",
            (run, x, u),
            body,
            doc="The position of a row in the alignment's unit, corrected as far as is known.",
            formula=f"seen = {scaled}; u[j] = seen * run->gain[j]{builder.times_power(GAIN_BITS)} + run->offset[j]; "
            "each is clamped",
            contract={x.name: self.values.quantity, **numbers.contract(u.name)},
            outlined=True,
        )

    def rate(self, softness: Floats | float) -> Floats:
        """The argument of the exponential for a cost of 1, such that a share is exp(-cost / (2 · softness))."""
        return np.asarray(exponential(self.builder).rate.middle / (2 * softness))

    def _parameters(self) -> tuple[Variable, Variable]:
        shape, arithmetic = shape_of(self.length), self.builder.arithmetic
        return Variable("costs", arithmetic.wide, shape), Variable("shares", arithmetic.real, shape, writable=True)

    def give_to_nearest(self) -> Function:
        (costs, shares), body = self._parameters(), Body()
        nearest = body.variable("nearest", Type.INDEX, index(0))
        with body.loop("a", self.length) as a:
            body.set(shares[a], 0)
            body.set(nearest, select(costs[a] < costs[nearest], a, nearest))
        body.set(shares[nearest], self.builder.one(UNIT_BITS))
        doc, contract = "Gives all of a row to its nearest anchor.", self.numbers.contract(costs.name, shares.name)
        return self.builder.define("give_to_nearest", (costs, shares), body, doc=doc, contract=contract)

    def share_row(self) -> Function:
        builder, numbers, body = self.builder, self.numbers, Body()
        (costs, shares), rate = self._parameters(), Variable("rate", numbers.wide)
        least = body.variable("least", costs.type, costs[0])
        with body.loop("a", self.length) as a:
            body.set(least, numbers.least(least, costs[a]))
        total, decay = body.variable("total", shares.type, 0), exponential_anywhere(builder)
        with body.loop("a", self.length) as a:
            body.set(shares[a], decay(numbers.times(rate, costs[a] - least)))
            body.add(total, shares[a])
        inverse = body.let("inverse", reciprocal(builder, max(int(self.length.value), 2))[0](total))
        with body.loop("a", self.length) as a:
            share = numbers.times(shares[a], inverse, RECIPROCAL_BITS)
            body.set(shares[a], numbers.clamp(share, Const(0, share.type), numbers.one).to(shares.type))
        return builder.define(
            "share_row",
            (costs, rate, shares),
            body,
            doc="Shares a row among the anchors, most to that of least cost. The shares add up to 1.",
            formula=f"shares[a] = {decay.name}(rate * (costs[a] - least)) / total",
            contract={rate.name: builder.quantity(ARGUMENT_BITS), **numbers.contract(costs.name, shares.name)},
            outlined=True,
        )


def entry(row: Expr, width: Const, column: Expr, below_diagonal: bool = False) -> Expr:
    """The place of an entry, where rows follow each other."""
    place = row * width + column
    return place.equivalent("the only such column is 0") if width.value <= 1 + below_diagonal else place


def has_share(share: Expr) -> Expr:
    return (share > 0).equivalent("at the tie, every term that is added is 0")
