"""What the code for whole runs shares: limiting a value, and turning a sum over rows into a mean."""

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import (
    Const,
    Equivalence,
    Expr,
    Function,
    Type,
    Variable,
    minimum,
)
from plainsvm.codegen.numerics.elementary import RECIPROCAL_BITS, UNIT_BITS, reciprocal, wide_reciprocal
from plainsvm.prediction.alignment import MAX_ROWS

FRACTION_BITS = 31
"""Of a mean, which is scaled to lie between 0 and 1."""

ROW_LIMIT = Const(MAX_ROWS, Type.U32, "MAX_ROWS")


def min_function(builder: ProgramBuilder) -> Function:
    a, b = Variable("a", builder.arithmetic.wide), Variable("b", builder.arithmetic.wide)
    return builder.define("min", (a, b), Body(), minimum(a, b), doc="The lesser of two numbers that have one format.")


def clamp(builder: ProgramBuilder) -> Function:
    value, low, high = (Variable(name, builder.arithmetic.wide) for name in ("value", "low", "high"))
    result = 0 - min_function(builder)(0 - min_function(builder)(value, high), 0 - low)
    doc = "The nearest number from low to high, all three in one format."
    return builder.define("clamp", (value, low, high), Body(), result, doc=doc, formula="max(min(value, high), low)")


def add_deviation(builder: ProgramBuilder, body: Body, gap: Expr, clip_limit: Expr, above: Expr, below: Expr) -> None:
    """Add the size of a gap, up to `clip_limit`, to the sum for its side."""
    gap, wide = body.let("gap", gap), builder.arithmetic.wide
    with body.when((gap < 0).equivalent("at the tie, either side adds 0 to its sum")):
        body.add(below, min_function(builder)(builder.converted(body, "size", 0 - gap, wide), clip_limit.to(wide)))
    with body.otherwise():
        body.add(above, min_function(builder)(gap.to(wide), clip_limit.to(wide)))


def mean(builder: ProgramBuilder) -> Function:
    """total / count, where total has FRACTION_BITS and the quotient is at most 1."""
    arithmetic, body = builder.arithmetic, Body()
    total, count = Variable("total", arithmetic.wide), Variable("count", Type.U32)
    doc = f"A mean from 0 to 1, for count >= 1 and 0 <= total <= count{builder.times_power(-FRACTION_BITS)}."
    contract = dict.fromkeys((total.name, RESULT), builder.quantity(FRACTION_BITS))
    if not arithmetic.fixed:
        result = total * wide_reciprocal(builder)(count.to(arithmetic.real))
        return builder.define("mean", (total, count), body, result, doc=doc, formula="total / count", contract=contract)

    top = constant("MEAN_TOP_BIT", "mean doubles a count until this bit is its highest.", 30, Type.U32)
    least = constant("MEAN_LIFTED", "2^MEAN_TOP_BIT.", 1 << int(top.value), Type.U32)
    doc_shift = f"Leaves the doubled count {UNIT_BITS} bits below its highest."
    shift = constant("MEAN_SHIFT", doc_shift, top.value - UNIT_BITS, Type.U32)
    doublings = constant("MEAN_DOUBLINGS", "They bring a count of 1 to MEAN_LIFTED.", top.value, Type.INDEX)
    two = builder.constant(
        "MEAN_CEILING", "2, which a total does not reach once it is scaled", 2, FRACTION_BITS, Type.I64
    )
    enough = Equivalence("those doublings bring any count to the limit, so the added round does nothing")
    lifted, surplus = body.variable("lifted", Type.U32, count), body.variable("surplus", Type.U32, top)
    with body.loop("step", doublings, equivalence=enough), body.when(lifted < least):
        body.set(lifted, lifted * 2)
        body.set(surplus, surplus - 1)
    divisor = body.let("divisor", lifted >> shift)
    inverse = body.let("inverse", reciprocal(builder, 2)[0](divisor.to(Type.I32)))
    scaled = min_function(builder)(body.let("scaled", total.to(Type.U64) >> surplus).to(Type.I64), two)
    quotient = builder.product(body, "quotient", scaled, inverse, RECIPROCAL_BITS, Type.I64)
    result = min_function(builder)(quotient, builder.one(FRACTION_BITS, Type.I64))
    return builder.define("mean", (total, count), body, result, doc=doc, formula="total / count", contract=contract)


class GroupMeans:
    """Means over one group's rows, damped by a share of all rows so that a rare group reads as usual."""

    def __init__(
        self, builder: ProgramBuilder, body: Body, group: str, count: Expr, n_rows: Expr, damping: float
    ) -> None:
        parts, wide = round(1 / damping), builder.arithmetic.wide
        name, doc = (
            f"DAMPING_OF_{group}",
            f"A mean over the rows of one {group} is divided by their count + all rows / this",
        )
        self._mean, self._parts = (
            mean(builder),
            builder.constant(f"{name}_WIDE", f"{name.upper()} in the type of the sums", parts, kind=wide),
        )
        self._each_row = self._parts
        if builder.arithmetic.fixed:
            self._each_row = builder.constant(f"{name}_Q{FRACTION_BITS}", name.upper(), parts, FRACTION_BITS, wide)
        self._divisor = body.let("divisor", count * constant(name, f"{doc}.", parts, Type.U32) + n_rows)
        self.presence = body.let("presence", self.of_count(count))

    def of_sum(self, total: Expr, scale: Expr) -> Expr:
        """`scale` brings the greatest term of the sum to at most 1."""
        return self._mean(total * scale * self._parts, self._divisor)

    def of_count(self, count: Expr) -> Expr:
        return self._mean(count.to(self._each_row.type) * self._each_row, self._divisor)
