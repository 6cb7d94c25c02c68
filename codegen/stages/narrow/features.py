"""Small whole numbers from the features, for byte weights to multiply: the features as they are, or clipped.

A feature that the Model clips to an interval of 2^e counts, which starts at a multiple of an eighth of that, becomes
its place in the interval. Two bytes describe it, whatever its unit and however wide its range.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, table
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, maximum, minimum
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.model import Floats, Ints

START_BITS = 3
"""An interval starts at a multiple of 2^-START_BITS of its length."""


@dataclass(frozen=True)
class Intervals:
    """Feature j is clipped to 2^exponents[j] counts, from starts[j] · 2^(exponents[j] - START_BITS) on."""

    exponents: Ints
    starts: Ints

    @property
    def lows(self) -> Ints:
        return self.starts << (self.exponents - START_BITS)

    def take(self, features: Ints) -> "Intervals":
        return Intervals(self.exponents[features], self.starts[features])


def intervals_of(counts: Floats, features: Vector) -> Intervals | None:
    """`counts` are the limits of the clipping in the features' own format: (lower or upper, feature)."""
    low, high = counts
    if not (np.abs(counts) < 2**31).all() or (high - low < 2**START_BITS).any() or (high - low > 2**30).any():
        return None
    exponents = np.rint(np.log2(high - low)).astype(np.int64)
    found = Intervals(exponents, np.rint(np.ldexp(low, START_BITS - exponents)).astype(np.int64))
    on_grid = np.allclose(counts, [found.lows, found.lows + (1 << exponents)], rtol=1e-14, atol=0)
    return found if on_grid and np.abs(features.limits.raw[WHOLE] - found.lows).max() < 2**31 else None


def write_place(
    builder: ProgramBuilder, intervals: Intervals, value_bits: Ints, bits: int, above_zero: bool
) -> Function:
    """`place(value, j)`, which has `bits` fraction bits, rounded down. Callers may promise values `above_zero`."""
    body, value, j = Body(), Variable("value", Type.I32), Variable("j", Type.INDEX)

    def entry(name: str, doc: str, values: Ints, kind: Type) -> Expr:
        if np.ptp(values):
            return table(f"clip_{name}s", f"For each feature, {doc}", values)[j].to(kind)
        return constant(f"CLIP_{name}", f"For every feature, {doc}", values[0], kind)

    doc = "the shift that makes the length of its interval CLIP_FULL."
    shift = body.let("shift", entry("shift", doc, 31 - intervals.exponents, Type.U32))
    length = body.let("length", constant("CLIP_FULL", "2^31.", 1 << 31, Type.U32) >> shift)
    above: Expr = value
    if intervals.starts.any():
        to_eighth = constant("CLIP_START_BITS", "A shift by this gives an eighth.", START_BITS, Type.U32)
        eighth = body.let("eighth", length >> to_eighth)
        start = entry("start", "where its interval starts, in eighths of its length.", intervals.starts, Type.I32)
        above = body.let("above", value - start * eighth.to(Type.I32))
    raised = above if above_zero else body.let("raised", maximum(above, 0))
    text = "value" if above_zero else f"max({'value' if above is value else 'above'}, 0)"
    clipped = body.let("clipped", minimum(body.let("counts", raised.to(Type.U32)), length))
    dropped = constant("CLIP_DROPPED_BITS", f"A shift by this leaves {bits} of 31 fraction bits.", 31 - bits, Type.U32)
    place = body.let("place", (clipped << shift) >> dropped)
    return builder.define(
        "clipped_place",
        (value, j),
        body,
        place.to(Type.I32),
        doc="Where a value of feature j lies in the interval to which the model clips it, from 0 to 1.",
        formula=f"2^{bits} * min({text}, length) / length",
        contract={value.name: Quantity(value_bits), RESULT: Quantity(np.array(bits))},
    )
