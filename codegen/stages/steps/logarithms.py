"""The code of an Asinh and of a Log."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.analysis.ranges import Analysis, Overflow, Span
from plainsvm.codegen.ir.builder import ProgramBuilder
from plainsvm.codegen.ir.nodes import Expr, Type, absolute, maximum
from plainsvm.codegen.numerics.interval import ULP, Interval
from plainsvm.codegen.numerics.logarithm import FACTOR_BITS, Curve, arcsinh, asinh, ln, logarithm
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.steps.columns import ColumnWriter, Replaced, StepCode, with_sign_of
from plainsvm.model import Floats, Ints
from plainsvm.model.steps import Asinh, Log

ASINH_OF_1 = 0.88
"""Rounded down."""
_EXACT = Interval.of(0.0)


def write_asinh(step: Asinh, name: str, builder: ProgramBuilder, before: Vector) -> StepCode:
    arithmetic, writer = builder.arithmetic, ColumnWriter(builder, name, before, step.columns)
    columns, body, bits = writer.columns, writer.body, before.bits[writer.columns]
    centres, inverse = arithmetic.store(step.centres, bits), Interval.of(step.cofactors).reciprocal()
    factor_bits = arithmetic.bits(inverse.middle / 1.001 * (1 + 2.0**-FACTOR_BITS), FACTOR_BITS)
    factors, exponents = arithmetic.store(inverse, factor_bits), -bits - factor_bits
    farthest = np.abs(before.limits.value[WHOLE][:, columns] - centres.value).max(axis=0) * factors.value
    arithmetic.check_size(farthest)
    curve = asinh(builder, float(farthest.max()) * 1.001)

    for k, column in writer.rounds():
        offset, text = writer.from_centre(k, column, centres, "Where asinh is 0.")
        size = body.let("size", absolute(offset))
        doc = "The reciprocal of the cofactor" + (", as factor * 2^exponent." if arithmetic.fixed else ".")
        factor, factor_text = writer.number("factor", doc, factors.raw, k, Type.U32 if arithmetic.fixed else size.type)
        text = f"({text}) * {factor_text}" if centres.raw.any() else f"{text} * {factor_text}"
        if arithmetic.fixed:
            doc = "Completes the factor, and takes out the fraction bits of the value."
            exponent, exponent_text = writer.number("exponent", doc, exponents, k, Type.I32)
            warped, text = curve.function(size.to(Type.U32), factor, exponent), f"{text} * 2^{exponent_text}"
        else:
            warped = curve.function(size * factor)
        body.set(writer.y[column], with_sign_of(offset, body.let("warped", warped)))

    ranges = _outward(arcsinh((before.ranges[..., columns] - step.centres) / step.cofactors))
    size_of = np.abs(ranges).max(axis=1)
    # The slope is at most 1 / cofactor, and at most 1 / |x - centre|. So an error in proportion to x - centre moves
    # the result by at most that share of min(1, |result|).
    relative = writer.own(before.relative)
    moved = (writer.own(before.error) + relative * np.abs(step.centres) + centres.error) * inverse
    share = (1 + relative) * (1 + factors.error * step.cofactors) * (1 + arithmetic.growth(2)) - 1
    moved = moved * (1 + share) + arithmetic.quantum(curve.bits) * 4
    near = np.minimum((moved + size_of).upper * (1.001 / ASINH_OF_1), 1)
    error = moved + (share * (1 + share * 2) + curve.near) * near + curve.growth * (moved + size_of)
    limits = arithmetic.limits_around(ranges, error, curve.bits)
    if arithmetic.fixed:
        calls = ([Type.U32.limits, (1, 2**FACTOR_BITS - 1), (e, e)] for e in exponents.tolist())
        limits[WHOLE] = np.outer([-1, 1], _proven(builder, curve, calls)[1])
    formula = f"2^{curve.bits} * " * arithmetic.fixed + f"asinh({text})"
    return writer.finish(Replaced(curve.bits, ranges, limits, error, _EXACT), "Draws in the tails.", formula)


def write_log(step: Log, name: str, builder: ProgramBuilder, before: Vector) -> StepCode:
    arithmetic, writer = builder.arithmetic, ColumnWriter(builder, name, before, step.columns)
    raised = np.maximum(before.ranges[..., writer.columns], step.floors)
    arguments = Interval.of(raised) + step.shifts
    curve, added, least, proven, text = (_integer_log if arithmetic.fixed else _float_log)(step, writer, arguments)

    # The argument w errs by share · w + moved, and is not below `least`. The slope of the logarithm is 1 / w.
    share = writer.own(before.relative) * (abs(Interval.of(raised)) * arguments.reciprocal()).upper.max(axis=1)
    share = (1 + share) * (1 + arithmetic.growth(1)) - 1
    if share.upper.max() > 0.25 or least.min() <= 0:
        remedy = "declare a range (--range) that keeps clear of it"
        raise arithmetic.refusal("the argument of a logarithm comes too near to 0", remedy)
    moved = (writer.own(before.error) + added) * (1 + arithmetic.growth(1))
    lowest = (arguments.middle - arguments.radius)[:, 0] * (1 - share.upper) * (1 - 4 * ULP)
    lowest = np.minimum(lowest, np.maximum((lowest - moved.upper) * (1 - 4 * ULP), least))
    ranges = _outward(ln(arguments.middle))
    error = share * (1 + share * 2) + Interval.near(ln((1 + moved * Interval.of(lowest).reciprocal()).upper))
    error += curve.error(error + np.abs(ranges).max(axis=1))
    limits = arithmetic.limits_around(ranges, error, curve.bits)
    if proven is not None:
        limits[WHOLE] = proven
    formula = f"2^{curve.bits} * " * arithmetic.fixed + f"ln({text})"
    return writer.finish(Replaced(curve.bits, ranges, limits, error, _EXACT), "Takes logarithms.", formula)


_Written = tuple[Curve, Interval, Floats, Ints | None, str]
"""The logarithm; the error that the constants add to its argument; the least argument; the range that the analysis
of integers proves for the result; and the argument's formula."""


def _float_log(step: Log, writer: ColumnWriter, arguments: Interval) -> _Written:
    builder, arithmetic = writer.builder, writer.builder.arithmetic
    shifts, least = arithmetic.store(step.shifts), arithmetic.store(arguments[WHOLE, 0])
    exponent = int(np.frexp(least.value.min())[1]) - 1
    greatest = (writer.before.limits.value[WHOLE, 1, writer.columns] + shifts.value) * 1.001
    most = float(np.ldexp(np.maximum(greatest, least.value).max(), -exponent))
    arithmetic.check_size([most, 2.0**-exponent])
    curve = logarithm(builder, most)
    for k, column in writer.rounds():
        argument, text = _floored(writer, k, writer.x[column], writer.x_text, shifts.raw, least.raw)
        lift = builder.constant(f"{writer.name}_lift", "A power of two that brings each argument to 1", 2.0**-exponent)
        octave, _ = writer.number("exponent", "Takes that power out again.", np.array([exponent]), k, Type.I32)
        writer.body.set(writer.y[column], curve.function(argument * lift if exponent else argument, octave))
    return curve, shifts.error + least.error, least.value, None, text


def _integer_log(step: Log, writer: ColumnWriter, arguments: Interval) -> _Written:
    """The argument keeps the format of the value where its shift and its floor lie on that grid, and it fits."""
    builder, body, arithmetic = writer.builder, writer.body, writer.builder.arithmetic
    given, lows = writer.before.bits[writer.columns], writer.before.limits.value[WHOLE, 0, writer.columns]
    ends = writer.before.limits.value[WHOLE][:, writer.columns]
    size = np.abs([*ends, *(ends + step.shifts), step.shifts, arguments.middle[WHOLE, 0]]).max(axis=0)
    finest, constants = arithmetic.bits(size, 30), np.ldexp([step.shifts, arguments.middle[WHOLE, 0]], given)
    bits = np.where((constants == np.rint(constants)).all(axis=0) & (given <= finest + 1), given, finest)
    bits = np.minimum(bits, given + 30)
    gained, lost = np.maximum(bits - given, 0), np.minimum(np.maximum(given - bits, 0), 31)
    # Only a number that is not negative may be shifted, so then the least value is taken off first.
    shifts = arithmetic.store(Interval.of(step.shifts) + lows * lost.any(), bits)
    least = np.maximum(arithmetic.round(arguments.middle[WHOLE, 0], bits), 1)
    curve = logarithm(builder, 0)

    for k, column in writer.rounds():
        value: Expr = writer.x[column]
        text = writer.x_text
        if lost.any():
            raw_lows = writer.before.limits.raw[WHOLE, 0, writer.columns]
            low, low_text = writer.number("low", "The least of each value.", raw_lows, k, Type.I32)
            drop, drop_text = writer.number(
                "drop", "The fraction bits that make room for the shift.", lost, k, Type.U32
            )
            value = body.let("coarser", body.let("above", value - low).to(Type.U32) >> drop).to(Type.I32)
            text = f"({text} - {low_text}) * 2^-{drop_text}"
        if gained.any():
            doc = "Gives each value the fraction bits that its shift and its floor need."
            factor, factor_text = writer.number("factor", doc, 2**gained, k, Type.I32)
            value, text = value * factor, f"{text} * {factor_text}"
        argument, text = _floored(writer, k, value, text, shifts.raw, least)
        exponent, exponent_text = writer.number(
            "exponent", "Takes out the argument's fraction bits.", -bits, k, Type.I32
        )
        body.set(writer.y[column], curve.function(argument.to(Type.U32), exponent))

    least_value = np.ldexp(least.astype(np.float64), -bits)
    added = shifts.error + abs(arguments[WHOLE, 0] - least_value) + np.ldexp(1.0 * (lost > 0), -bits)
    proven = _proven(builder, curve, ([(1, Type.U32.limits[1]), (e, e)] for e in (-bits).tolist()))
    return curve, added, least_value, proven, f"{text} * 2^{exponent_text}"


def _floored(
    writer: ColumnWriter, k: Expr, value: Expr, text: str, shifts: NDArray[Any], least: NDArray[Any]
) -> tuple[Expr, str]:
    """max(value + shift, least), and its formula."""
    if shifts.any():
        shift, shift_text = writer.number("shift", "Added before the logarithm.", shifts, k, value.type)
        value, text = value + shift, f"{text} + {shift_text}"
    floor, floor_text = writer.number("least", "The least argument of the logarithm.", least, k, value.type)
    argument = writer.body.let("argument", maximum(writer.body.let("shifted", value), floor))
    return argument, f"max({text}, {floor_text})"


def _outward(ranges: Floats) -> Floats:
    """Allows for the roundings of the argument and of the result."""
    return np.asarray(ranges + (np.abs(ranges) + 1) * (4 * ULP) * np.array([[-1], [1]]))


def _proven(builder: ProgramBuilder, curve: Curve, calls: Iterable[list[Span]]) -> Ints:
    """The least and the greatest result of each call, as the range analysis will find them.

    It cannot follow the search for an octave closely, so the later stages must allow for more than can happen.
    """
    wanted = list(map(tuple, calls))
    try:
        found = {call: Analysis(coarse=False).run(curve.function, *call) for call in set(wanted)}
    except Overflow as error:
        raise builder.arithmetic.refusal("the logarithm of its values is too large") from error
    return np.array([found[call] for call in wanted]).T
