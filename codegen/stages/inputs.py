"""The first stage: the format in which the code takes measurements, and their ranges."""

import numpy as np

from plainsvm.codegen.counts import Counts
from plainsvm.codegen.ir.builder import ProgramBuilder, count, table
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import ConstTable, Type, Variable
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE, Vector


def describe_inputs(builder: ProgramBuilder) -> Vector:
    """The inputs that pass the range test. Their error is that of encoding a measurement.

    Where a step is no power of two, this describes bare counts, and only `write_conversion` says what they are worth.
    """
    model, arithmetic = builder.whole_model, builder.arithmetic
    ranges, none = np.array([model.ranges, model.usual_ranges]), np.zeros(model.row_length, dtype=np.int64)
    x = Variable("x", arithmetic.real, (builder.row_length,), alias="input_t")
    relative = arithmetic.growth(int(arithmetic.real is Type.F32))  # a float64 is the measurement itself
    if not arithmetic.fixed:
        return Vector(x, none, ranges, arithmetic.store(ranges), arithmetic.quantum(0) * np.ones(len(none)), relative)
    counts = Counts.of(model)
    raw = np.array([counts.limits(ranges[WHOLE]), counts.limits(ranges[USUAL])])
    bits, unit = (none, counts.steps) if counts.bits is None else (counts.bits, np.ones(len(none)))
    limits = arithmetic.stored_as(raw, ranges / unit, bits)
    return Vector(x, bits, ranges / unit, limits, Interval.of(counts.error(raw[WHOLE]) / unit), relative)


def unchecked(inputs: Vector) -> dict[str, Quantity]:
    """The contract of a function that takes any inputs."""
    return {inputs.variable.name: Quantity(inputs.bits)}


LOW = count("LOW", "The column of a table of ranges that holds the least values.", 0)
HIGH = count("HIGH", "The column of a table of ranges that holds the greatest values.", 1)
RANGES = {WHOLE: ("range", "declared range"), USUAL: ("usual_range", "range of the training data")}


def range_table(inputs: Vector, which: int) -> ConstTable:
    name, doc = RANGES[which]
    return table(name, f"The least and the greatest value of each input in the {doc}.", inputs.limits.raw[which].T)
