"""The code of a Compand."""

import numpy as np

from plainsvm.codegen.ir.builder import ProgramBuilder, constant
from plainsvm.codegen.ir.nodes import Expr, Type, absolute, minimum
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.steps.columns import ColumnWriter, Replaced, StepCode, with_sign_of
from plainsvm.model.steps import Compand
from plainsvm.model.steps.compand import HEIGHTS, KNOTS, companded

ARGUMENT_BITS = 22
"""The last knot is then 2^31."""
RESULT_BITS = 16
"""So few that 32 bits hold the sum of many results, each times a weight of a byte."""
SLOPE_BITS = 3
RISE = 7 / 8
"""Line n is a · 2^(-n · SLOPE_BITS) + n · RISE."""


def write_compand(step: Compand, name: str, builder: ProgramBuilder, before: Vector) -> StepCode:
    arithmetic, writer = builder.arithmetic, ColumnWriter(builder, name, before, step.columns)
    columns, body = writer.columns, writer.body
    centres, factors = arithmetic.store(step.centres, before.bits[columns]), 1 / step.cofactors
    arithmetic.check_size([np.abs(before.limits.value[WHOLE][:, columns] - centres.value).max(axis=0) * factors])
    arithmetic.check_size([factors, step.cofactors])

    for k, column in writer.rounds():
        offset, text = writer.from_centre(k, column, centres, f"Where {name} gives 0.")
        in_cofactors = _shifted if arithmetic.fixed else _multiplied
        a, a_text = in_cofactors(writer, step, k, body.let("size", absolute(offset)))
        height = _lowest_line(writer, body.let("a", a))
        body.set(writer.y[column], with_sign_of(offset, height))

    # The slope is at most 1 / cofactor. The curve is concave, so an error in proportion to x - centre moves the result
    # by at most that share of itself. Floating point rounds the subtraction, and the sum in a line.
    ranges = companded((before.ranges[..., columns] - step.centres) * factors)
    ranges += np.array([[-1], [1]]) * 2.0**-48
    relative = writer.own(before.relative)
    share = (1 + relative) * (1 + arithmetic.growth(2)) - 1
    moved = (writer.own(before.error) + relative * np.abs(step.centres) + centres.error) * factors
    # Integers are rounded down: a, a line and the result.
    rounding = (arithmetic.quantum(ARGUMENT_BITS) * 2 + arithmetic.quantum(RESULT_BITS)) * 2
    error = moved * (1 + share) + share * np.abs(ranges).max(axis=1) + rounding
    # The range analysis sees neither on which side of the centre a value lies, nor which line is lowest.
    limits = arithmetic.round(np.ones_like(ranges) * [[-HEIGHTS[-1]], [HEIGHTS[-1]]], RESULT_BITS)
    lines = "min(a, a/8 + 7/8, a/64 + 14/8, a/512 + 21/8)"
    scale = f"2^{RESULT_BITS} * " * arithmetic.fixed
    formula = f"{scale}sign(offset) * {lines}, where offset = {text} and a = min({a_text}, {KNOTS[-1]:.0f})"
    new = Replaced(arithmetic.shift(RESULT_BITS), ranges, limits, error, Interval.of(0.0))
    return writer.finish(new, "Draws in the tails along straight lines, each flatter than the one before.", formula)


def _multiplied(writer: ColumnWriter, step: Compand, k: Expr, size: Expr) -> tuple[Expr, str]:
    """The size in cofactors, up to the last knot, and its formula."""
    factors = writer.builder.arithmetic.round(1 / step.cofactors)
    factor, text = writer.number("factor", "The reciprocal of the cofactor.", factors, k, size.type)
    last = writer.builder.constant("COMPAND_LAST_KNOT", "From so many cofactors on, the curve is level", KNOTS[-1])
    return minimum(writer.body.let("cofactors", size * factor), last), f"|offset| * {text}"


def _shifted(writer: ColumnWriter, step: Compand, k: Expr, size: Expr) -> tuple[Expr, str]:
    """The same in integers, with ARGUMENT_BITS. A shift beyond 31 would give what one by 31 gives."""
    body, shifts = writer.body, ARGUMENT_BITS - writer.before.bits[writer.columns] - (np.frexp(step.cofactors)[1] - 1)
    counts, text = body.let("counts", size.to(Type.U32)), ""
    if (shifts < 0).any():
        doc = f"The shift to the right that leaves a cofactor 2^{ARGUMENT_BITS}, if it is more."
        drop, drop_text = writer.number("drop", doc, np.clip(-shifts, 0, 31), k, Type.U32)
        counts, text = body.let("coarser", counts >> drop), f" - {drop_text}"
    doc = f"The shift to the left that makes a cofactor 2^{ARGUMENT_BITS}, if it is less."
    entry, shift_text = writer.number("shift", doc, np.clip(shifts, 0, 31), k, Type.U32)
    shift = body.let("shift", entry)
    doc = f"From so many cofactors on, the curve is level, times 2^{ARGUMENT_BITS}."
    limit = body.let("limit", constant("COMPAND_LAST_KNOT", doc, 2**31, Type.U32) >> shift)
    return body.let("held", minimum(counts, limit)) << shift, f"|offset| * 2^({shift_text}{text} - {ARGUMENT_BITS})"


def _lowest_line(writer: ColumnWriter, a: Expr) -> Expr:
    builder, body, lowest = writer.builder, writer.body, a
    for n in range(1, len(KNOTS) - 1):
        start = builder.constant(f"COMPAND_START_{n}", f"Line {n} at 0", n * RISE, ARGUMENT_BITS, a.type)
        if builder.arithmetic.fixed:
            doc = f"A shift by this gives the slope of line {n}."
            flatter = a >> constant(f"COMPAND_SLOPE_BITS_{n}", doc, n * SLOPE_BITS, Type.U32)
        else:
            flatter = a * builder.constant(f"COMPAND_SLOPE_{n}", f"The slope of line {n}", 2.0 ** -(n * SLOPE_BITS))
        lowest = body.let(f"lowest_{n}", minimum(lowest, body.let(f"line_{n}", flatter + start)))
    if not builder.arithmetic.fixed:
        return lowest
    doc = f"A shift by this leaves {RESULT_BITS} fraction bits."
    dropped = constant("COMPAND_DROPPED_BITS", doc, ARGUMENT_BITS - RESULT_BITS, Type.U32)
    return body.let("height", body.let("coarse", lowest >> dropped).to(Type.I32))
