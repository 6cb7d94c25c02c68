"""The arithmetic that the code for whole runs shares. In `fixed`, its numbers have UNIT_BITS and 64 bits."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, table
from plainsvm.codegen.ir.contracts import RESULT, Contract
from plainsvm.codegen.ir.nodes import Const, ConstTable, Expr, Type, Variable, absolute, maximum, minimum, select
from plainsvm.codegen.numerics.elementary import RECIPROCAL_BITS, UNIT_BITS, reciprocal, wide_reciprocal
from plainsvm.model import Floats
from plainsvm.prediction.alignment import MAX_ROWS

ROW_LIMIT = Const(MAX_ROWS, Type.U32, "MAX_ROWS")
_LEAST_DIVISOR, _MOST_QUOTIENT = 1 / 256, 512


@dataclass(frozen=True)
class Numbers:
    builder: ProgramBuilder

    @property
    def wide(self) -> Type:
        return self.builder.arithmetic.wide

    @property
    def one(self) -> Expr:
        return self.builder.one(UNIT_BITS, self.wide)

    def constant(self, name: str, doc: str, value: float) -> Const:
        return self.builder.constant(name, doc, value, UNIT_BITS, self.wide)

    def table(self, name: str, doc: str, values: Floats, bits: int = UNIT_BITS) -> ConstTable:
        """`doc` has no full stop, since the format may follow it."""
        doc += f", times 2^{bits}." if self.builder.arithmetic.fixed else "."
        return table(name, doc, self.builder.arithmetic.round(values, bits))

    def contract(self, *names: str) -> Contract:
        return dict.fromkeys(names, self.builder.quantity(UNIT_BITS))

    def of_count(self, rows: Expr) -> Expr:
        """A number of rows in this format."""
        return rows.to(self.wide) * self.one if self.builder.arithmetic.fixed else rows.to(self.wide)

    def times(self, left: Expr, right: Expr, bits: int = UNIT_BITS) -> Expr:
        """`right` has so many fraction bits."""
        return self.builder.rescaled(Body(), "", left.to(self.wide) * right.to(self.wide), bits, self.wide)

    def least(self, a: Expr, b: Expr) -> Expr:
        first, second = Variable("a", self.wide), Variable("b", self.wide)
        doc = "The lesser of two numbers that have one format."
        return self.builder.define("min", (first, second), Body(), minimum(first, second), doc=doc)(a, b)

    def clamp(self, value: Expr, low: Expr, high: Expr) -> Expr:
        given = tuple(Variable(name, self.wide) for name in ("value", "low", "high"))
        body = Body()
        result = maximum(body.let("capped", self.least(given[0], given[2])), given[1])
        doc, formula = "The nearest number from low to high, all three in one format.", "max(min(value, high), low)"
        function = self.builder.define("clamp", given, body, result, doc=doc, formula=formula, outlined=True)
        return function(value, low, high)

    def within(self, value: Expr, what: str, doc: str, ends: tuple[float, float], bits: int = UNIT_BITS) -> Expr:
        """The value clamped to MIN_<what> and MAX_<what>. `doc` follows "The least" and "The greatest"."""
        low, high = (
            self.builder.constant(f"{side}_{what}", f"The {word} {doc}", end, bits, self.wide)
            for side, word, end in zip(("MIN", "MAX"), ("least", "greatest"), ends, strict=True)
        )
        return self.clamp(value, low, high)

    def divide(self, total: Expr, whole: Expr) -> Expr:
        builder, body = self.builder, Body()
        parameters = Variable("total", self.wide), Variable("whole", self.wide)
        lift = builder.constant("DIVISOR_LIFT", "Lifts the least divisor to 1", 1 / _LEAST_DIVISOR, kind=self.wide)
        if builder.arithmetic.fixed:
            result = self._integer_quotient(body, *parameters, lift)
        else:
            result = parameters[0] * (wide_reciprocal(builder)(parameters[1] * lift) * lift)
        return builder.define(
            "divide",
            parameters,
            body,
            result,
            doc=f"For whole >= 1/{1 / _LEAST_DIVISOR:g} and a quotient within {_MOST_QUOTIENT}, by a reciprocal.",
            formula="total / whole",
            contract=self.contract("total", "whole", RESULT),
            outlined=True,
        )(total, whole)

    def _integer_quotient(self, body: Body, total: Variable, whole: Variable, lift: Expr) -> Expr:
        """Both are lifted, and then shifted down together until the divisor lies between 1 and 2."""
        builder, zero = self.builder, Const(0, self.wide)
        signed = builder.model.alignment is not None  # the alarm divides only counts and distances
        magnitude = body.let("magnitude", 0 - self.least(0 - (absolute(total) if signed else total), zero))
        positive = body.let("positive", 0 - self.least(0 - whole, zero))
        size = body.variable("size", Type.U64, body.let("lifted_size", magnitude * lift).to(Type.U64))
        divisor = body.variable("divisor", Type.U64, body.let("lifted_whole", positive * lift).to(Type.U64))
        strides = table("strides", "The shifts that bring any divisor below 2.", 2 ** np.arange(4, -1, -1))
        one = constant("UNSIGNED_ONE", f"1, times 2^{UNIT_BITS}.", 1 << UNIT_BITS, Type.U64)
        with body.loop("n", count("N_STRIDES", "The entries of strides.", len(strides.values))) as n:
            stride = body.let("stride", strides[n].to(Type.U32))
            with body.when((divisor >> stride) >= one):
                body.set(divisor, divisor >> stride)
                body.set(size, size >> stride)
        # Neither limit is reached. They show a range analysis that the product fits.
        most = self.constant("MAX_DIVIDEND", "No dividend is larger once it is shifted", 2 * _MOST_QUOTIENT)
        scaled = self.clamp(divisor.to(self.wide), self.one, self.constant("WIDE_TWO", "2 in 64 bits", 2))
        inverse = body.let("inverse", reciprocal(builder, 2)[0](scaled.to(Type.I32)))
        quotient = body.let("quotient", self.times(self.least(size.to(self.wide), most), inverse, RECIPROCAL_BITS))
        if not signed:
            return quotient
        return select((total < 0).equivalent("at the tie the quotient is 0"), 0 - quotient, quotient)
