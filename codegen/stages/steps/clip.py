"""The code of a Clip."""

import numpy as np

from plainsvm.codegen.ir.builder import ProgramBuilder
from plainsvm.codegen.ir.nodes import maximum, minimum
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.steps.columns import ColumnWriter, Replaced, StepCode
from plainsvm.model import Floats
from plainsvm.model.steps import Clip


def write_clip(step: Clip, name: str, builder: ProgramBuilder, before: Vector) -> StepCode:
    """Clipping moves no two values apart, so it adds only the rounding of its limits to the error before it."""
    arithmetic, writer = builder.arithmetic, ColumnWriter(builder, name, before, step.columns)
    columns, body = writer.columns, writer.body
    ranges = np.clip(before.ranges[..., columns], step.lows, step.highs)
    wanted = ranges[WHOLE]  # a limit that no value reaches need not be stored, and might not fit
    gained = _gained_bits(builder, before, columns, wanted)
    bits = before.bits[columns] + gained
    ends = arithmetic.store(wanted, bits)

    for k, column in writer.rounds():
        value, text = body.let("value", writer.x[column]), writer.x_text
        if gained.any():
            doc = "Gives each value the fraction bits that its limits need."
            factor, factor_text = writer.number("factor", doc, 2**gained, k, value.type)
            value, text = body.let("finer", value * factor), f"{text} * {factor_text}"
        low, low_text = writer.number("low", f"The least value that {name} gives.", ends.raw[0], k, value.type)
        high, high_text = writer.number("high", f"The greatest value that {name} gives.", ends.raw[1], k, value.type)
        body.set(writer.y[column], minimum(body.let("raised", maximum(value, low)), high))

    # An error in proportion to a value beyond a limit matters only while the value is still near that limit.
    relative = writer.own(before.relative)
    error = writer.own(before.error) * (1 + relative * 2) + ends.error.upper.max(axis=0)
    limits = np.clip(before.limits.raw[..., columns] * (2**gained if gained.any() else 1), *ends.raw)
    new = Replaced(bits, ranges, limits, error, Interval.of(relative.upper))
    return writer.finish(new, "Holds values between their limits.", f"min(max({text}, {low_text}), {high_text})")


def _gained_bits(builder: ProgramBuilder, before: Vector, columns: list[int], ends: Floats) -> np.ndarray:
    """Integers get more fraction bits, if there is room, where a limit lies between two of their values."""
    arithmetic, bits = builder.arithmetic, before.bits[columns]
    if not arithmetic.fixed:
        return np.zeros(len(columns), dtype=np.int64)
    between = (arithmetic.store(ends, bits).value != ends).any(axis=0)
    room = arithmetic.bits(np.abs(before.limits.value[WHOLE][:, columns]).max(axis=0), 30) - bits
    return np.asarray(np.clip(room, 0, 29) * between)
