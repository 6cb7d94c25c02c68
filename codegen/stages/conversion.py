"""From counts to numbers with fraction bits, where integer code cannot compute with the counts themselves.

That is so if a step is no power of two, and if an alignment moves rows by less than a count.
"""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.counts import Counts
from plainsvm.codegen.ir.builder import Body, ProgramBuilder, table
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, maximum, minimum
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.inputs import HIGH, LOW, range_table
from plainsvm.model.inputs import COUNT_BITS

_FEW_COUNTS = 1 << 11
"""Up to so many, a product of 32 bits errs by at most 1/256 of a count."""
_FACTOR_BITS = 16
"""The further fraction bits of the factors, where the products have 64 bits."""
_CORRECTION_ROUNDINGS = 8
"""An allowance for the roundings with which a run's gain and offset are applied to a value."""


@dataclass(frozen=True)
class Conversion:
    builder: ProgramBuilder
    inputs: Vector
    values: Vector
    function: Function

    def write(self, body: Body, x: Variable) -> Variable:
        """The values of inputs that have passed the range test."""
        values = body.array("values", x.type, self.builder.n_features)
        body.do(self.function(x, values))
        return values

    def nearest_count(self, body: Body, values: Variable, j: Expr) -> Expr:
        """The way back for one value. It stays within the range."""
        builder, limits = self.builder, range_table(self.inputs, WHOLE)
        per_value = np.ldexp(Counts.of(builder.model).per_unit, -self.values.bits)
        doc = "The counts that one unit of each value makes, times 2^31."
        factors = table("count_inverse", doc, builder.arithmetic.round(per_value, 31))
        nearest = body.let("nearest", builder.product(body, "nearest", values[j], factors[j], 31))
        raised = body.let("raised", maximum(nearest, limits[j][LOW].to(Type.I32)))
        return minimum(raised, limits[j][HIGH].to(Type.I32))


def write_conversion(builder: ProgramBuilder, inputs: Vector) -> Conversion | None:
    """None where the inputs serve as they are."""
    model, arithmetic, counts, raw = builder.model, builder.arithmetic, Counts.of(builder.model), inputs.limits.raw
    if not arithmetic.fixed:
        return None
    most = np.maximum(np.abs(raw).max(axis=1), 1)
    bits = arithmetic.bits(np.maximum(most[WHOLE] * counts.steps, np.abs(counts.ranges).max(axis=0)), COUNT_BITS)
    bits = np.maximum(bits, 1 - np.frexp(counts.steps)[1])  # never coarser than the counts
    if counts.bits is not None and not (model.alignment and (bits > counts.bits).any()):
        return None
    shift = _FACTOR_BITS * bool(((counts.tolerances > 0) & (most[WHOLE] > _FEW_COUNTS)).any())
    stored = arithmetic.store(counts.steps, bits + shift)

    ranges = np.array([model.ranges, model.usual_ranges])
    limits = (raw * stored.raw + (1 << shift >> 1)) >> shift
    error = stored.error * most + counts.error(raw[WHOLE]) + arithmetic.quantum(bits) * bool(shift)
    error += arithmetic.quantum(bits) * (_CORRECTION_ROUNDINGS if model.alignment else 0)
    out = replace(inputs.variable, name="values", alias="", writable=True)
    held, error = arithmetic.stored_as(limits, ranges, bits), Interval.of(error.upper[WHOLE])
    values = Vector(replace(out, writable=False), bits, ranges, held, error, inputs.relative)

    body, x = Body(), inputs.variable
    doc = "What one count of each input is worth, with the fraction bits of its value"
    factors = table("count_factor", doc + f" and {shift} more" * bool(shift) + ".", stored.raw)
    for j in body.each("j", builder.n_features, unrolled=1):
        body.set(
            out[j], builder.product(body, "value", x[j], factors[j], shift) if shift else x[j] * factors[j].to(x.type)
        )
    function = builder.define(
        "convert_counts",
        (x, out),
        body,
        doc="Turns counts into values with fraction bits.",
        formula=f"values[j] = x[j] * count_factor[j]{builder.times_power(shift)}",
        contract={x.name: inputs.quantity, out.name: values.quantity},
    )
    return Conversion(builder, inputs, values, function)
