"""What the code for whole runs shares: limiting a value, and turning a sum over rows into a mean."""

from plainsvm.codegen.ir.builder import Body, Draft
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.elementary import RECIPROCAL_BITS, UNIT_BITS, reciprocal, wide_reciprocal
from plainsvm.prediction.runs import MAX_ROWS

FRACTION_BITS = 31
"""Of a mean, which is scaled to lie between 0 and 1."""

ROW_LIMIT = Const(MAX_ROWS, Type.U32, "MAX_ROWS")


def lesser(draft: Draft) -> Function:
    a, b = Variable("a", draft.arithmetic.wide), Variable("b", draft.arithmetic.wide)
    return draft.define("lesser", (a, b), Body(), select(a < b, a, b), doc="The lesser of two numbers.")


def clamp(draft: Draft) -> Function:
    value, low, high = (Variable(name, draft.arithmetic.wide) for name in ("value", "low", "high"))
    result = 0 - lesser(draft)(0 - lesser(draft)(value, high), 0 - low)
    doc = "The nearest number from low to high."
    return draft.define("clamp", (value, low, high), Body(), result, doc=doc, formula="max(min(value, high), low)")


def add_deviation(draft: Draft, body: Body, gap: Expr, reach: Expr, above: Expr, below: Expr) -> None:
    """Add the size of a gap, up to `reach`, to the sum for its side."""
    gap, wide = body.let("gap", gap), draft.arithmetic.wide
    with body.when(gap < 0):
        body.add(below, lesser(draft)(draft.converted(body, "size", 0 - gap, wide), reach.to(wide)))
    with body.otherwise():
        body.add(above, lesser(draft)(gap.to(wide), reach.to(wide)))


def mean(draft: Draft) -> Function:
    """total / count, where total has FRACTION_BITS and the quotient is at most 1."""
    arithmetic, body = draft.arithmetic, Body()
    total, count = Variable("total", arithmetic.wide), Variable("count", Type.U32)
    doc = "For 0 <= total <= count, and count >= 1."
    if not arithmetic.fixed:
        result = total * wide_reciprocal(draft)(count.to(arithmetic.real))
        return draft.define("mean", (total, count), body, result, doc=doc, formula="total / count")

    top = 30  # a count is doubled until it lies between 2^top and twice that
    lifted, surplus = body.variable("lifted", Type.U32, count), body.variable("surplus", Type.U32, top)
    with body.loop("step", top), body.when(lifted < 1 << top):
        body.set(lifted, lifted * 2)
        body.set(surplus, surplus - 1)
    divisor = body.let("divisor", lifted >> (top - UNIT_BITS))
    inverse = body.let("inverse", reciprocal(draft, 2)[0](divisor.to(Type.I32)))
    scaled = lesser(draft)(body.let("scaled", total.to(Type.U64) >> surplus).to(Type.I64), 2 << FRACTION_BITS)
    quotient = draft.product(body, "quotient", scaled, inverse, RECIPROCAL_BITS, Type.I64)
    result = lesser(draft)(quotient, 1 << FRACTION_BITS)
    return draft.define("mean", (total, count), body, result, doc=doc, formula="total / count")


class GroupMeans:
    """Means over one group's rows, damped by a share of all rows so that a rare group reads as usual."""

    def __init__(self, draft: Draft, body: Body, count: Expr, n_rows: Expr, damping: float) -> None:
        self._draft, self._parts = draft, round(1 / damping)
        self._divisor = body.let("divisor", count * self._parts + n_rows)
        self.presence = body.let("presence", self.of_count(count))

    def of_sum(self, total: Expr, gauge: Expr) -> Expr:
        """`gauge` scales the greatest term of the sum to at most 1."""
        return mean(self._draft)(total * gauge * self._parts, self._divisor)

    def of_count(self, count: Expr) -> Expr:
        wide = self._draft.arithmetic.wide
        return mean(self._draft)(count.to(wide) * self._draft.number(self._parts, FRACTION_BITS, wide), self._divisor)
