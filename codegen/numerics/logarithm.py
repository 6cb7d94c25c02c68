"""The logarithm and asinh, from additions, multiplications and a small table. Integer products have 32 bits."""

from dataclasses import dataclass
from decimal import Decimal, localcontext
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, maximum, minimum, select
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.codegen.numerics.interval import Interval, Real
from plainsvm.codegen.numerics.pieces import (
    DIGITS,
    ORDER,
    POSITION_BITS,
    POSITION_MASK,
    WORD,
    Pieces,
    Polynomial,
    economised,
    normalise,
    position_in,
    power_of_two,
    searched_octaves,
    store_pieces,
)
from plainsvm.model import Floats

RESULT_BITS = 24
"""Fraction bits of both integer results."""
FACTOR_BITS = 16
"""The integer asinh takes its argument as a number times a factor of so many bits."""

_LN_2 = Interval.near(0.6931471805599453)
_PIECE_BITS = 3
_LOG_DEGREES = {Type.I32: 3, Type.F32: 4, Type.F64: 9}
# The degree, and the last octave that has a piece. Each later one adds ln 2, which errs by less than 4^-(last + 1).
_ASINH_SHAPES = {Type.I32: (5, 7), Type.F32: (7, 10), Type.F64: (21, 26)}


def ln(values: ArrayLike) -> Floats:
    """Correctly rounded, and so the same on every machine."""
    return np.asarray(np.vectorize(lambda v: float(DIGITS.ln(Decimal(v))), otypes=[float])(values))


def arcsinh(values: ArrayLike) -> Floats:
    """Like `ln`."""
    magnitudes = np.vectorize(lambda v: float(_asinh(Decimal(v))), otypes=[float])(np.abs(values))
    return np.asarray(np.copysign(magnitudes, values))


def _asinh(v: Decimal) -> Decimal:
    with localcontext(DIGITS):
        return v if v < Decimal("1e-20") else (v + (v * v + 1).sqrt()).ln()


@dataclass(frozen=True)
class Curve:
    function: Function
    bits: int
    """Of its result."""
    near: Interval
    growth: Interval

    def error(self, size: Real) -> Interval:
        """For results up to this size."""
        return self.near + self.growth * size


def logarithm(builder: ProgramBuilder, most: float) -> Curve:
    """`function(v, exponent)` is ln(v · 2^exponent), for 1 ≤ v ≤ most. In `fixed`, v is any uint32 above 0."""
    arithmetic, octaves, n_pieces = builder.arithmetic, searched_octaves(builder, most), 1 << _PIECE_BITS
    about = f"Piece i is ln(m) from m = 1 + i/{n_pieces} on."
    pieces = store_pieces(builder, "ln", about, _log_pieces(_LOG_DEGREES[arithmetic.real]))

    body, exponent = Body(), Variable("exponent", Type.I32)
    v = Variable("v", Type.U32 if arithmetic.fixed else arithmetic.real)
    mantissa = body.variable("mantissa", v.type, v)
    octave = body.variable("octave", Type.I32, exponent + _top_bit() if arithmetic.fixed else exponent)
    normalise(body, mantissa, octave, octaves)
    if arithmetic.fixed:
        below = constant("LN_PIECE_SHIFT", "The bits below those that choose a piece.", WORD - 1 - _PIECE_BITS, v.type)
        piece = body.let("piece", (mantissa >> below) & constant("LN_LAST_PIECE", "Of ln.", n_pieces - 1, v.type))
        position = body.let("position", position_in(builder, body, "LN", mantissa, 1 + _PIECE_BITS))
    else:
        place = body.let("place", (mantissa - 1) * builder.constant("LN_PIECES", "The pieces of an octave", n_pieces))
        piece = body.let("piece", place.to(Type.I32))
        position = body.let("position", (place - piece.to(v.type)) * 2 - 1)
    value = pieces.write(builder, body, piece, position)

    truncation = 2.0 ** -(_PIECE_BITS + POSITION_BITS + 1) * arithmetic.fixed
    curve_error, growth = _with_octaves(arithmetic, pieces.error + truncation)
    function = builder.define(
        _name("ln", arithmetic, octaves),
        (v, exponent),
        body,
        _plus_octaves(builder, pieces, value, octave),
        doc="The natural logarithm, for v >= 1: ln 2 for each octave, and a polynomial for the rest. "
        + _stated(curve_error, growth),
        formula=f"{_format(arithmetic)}ln(v * 2^exponent)",
        contract={
            v.name: builder.quantity(0, (1, _greatest(arithmetic, octaves))),
            exponent.name: builder.quantity(0),
            RESULT: builder.quantity(RESULT_BITS),
        },
    )
    return Curve(function, arithmetic.shift(RESULT_BITS), curve_error, growth)


def asinh(builder: ProgramBuilder, most: float) -> Curve:
    """`function(v)` for 0 ≤ v ≤ most. In `fixed`, `function(v, factor, exponent)` is asinh(v · factor · 2^exponent).

    Below 1 the piece is asinh(v) / v, so there the error falls in proportion to the result.
    """
    arithmetic, octaves = builder.arithmetic, searched_octaves(builder, most)
    degree, last = _ASINH_SHAPES[arithmetic.real]
    about = "Piece 0 is asinh(v) / v below 1, and piece i is asinh(v) from v = 2^(i - 1) on."
    pieces = store_pieces(builder, "asinh", about, _asinh_pieces(degree, last))
    body = Body()
    write = _integer_asinh if arithmetic.fixed else _float_asinh
    parameters, result = write(builder, body, pieces, octaves)

    # Each of these moves the result by at most its share of the argument: cutting v and the product to 16 bits, and
    # the position. Below 1, halving the piece's value and rounding the position and the last product add theirs.
    cuts = 2.0**-15 * 2 + 2.0**-16 * 2 if arithmetic.fixed else arithmetic.growth(2)
    curve_error, growth = _with_octaves(arithmetic, pieces.error + cuts + 4.0 ** -(last + 1))
    argument = "v * factor * 2^exponent" if arithmetic.fixed else "v"
    function = builder.define(
        _name("arsinh", arithmetic, octaves),
        parameters,
        body,
        result,
        doc="The inverse hyperbolic sine, for v >= 0: a polynomial for each octave, and ln 2 for each beyond them. "
        + _stated(curve_error, growth),
        formula=f"{_format(arithmetic)}asinh({argument})",
        contract={parameter.name: builder.quantity(0) for parameter in parameters}
        | {"v": builder.quantity(0, (0, _greatest(arithmetic, octaves))), RESULT: builder.quantity(RESULT_BITS)},
    )
    return Curve(function, arithmetic.shift(RESULT_BITS), curve_error, growth)


def _float_asinh(
    builder: ProgramBuilder, body: Body, pieces: Pieces, octaves: int
) -> tuple[tuple[Variable, ...], Expr]:
    v = Variable("v", builder.arithmetic.real)
    mantissa, octave = body.variable("mantissa", v.type, v), body.variable("octave", Type.I32, 0)
    normalise(body, mantissa, octave, octaves)
    small, last = body.let("small", v < 1), _last_octave(pieces)
    passes_last = octaves > last.value + 1
    tabled = body.let("tabled", minimum(octave, last)) if passes_last else octave
    piece = body.let("piece", select(small, Const(0, Type.I32), tabled + 1))
    position = body.let("position", select(small, v, mantissa - 1) * 2 - 1)
    value: Expr = pieces.write(builder, body, piece, position)
    far = _plus_octaves(builder, pieces, value, body.let("beyond", octave - tabled)) if passes_last else value
    return (v,), select(small, v * value, far)


def _integer_asinh(
    builder: ProgramBuilder, body: Body, pieces: Pieces, octaves: int
) -> tuple[tuple[Variable, ...], Expr]:
    v, factor, exponent = Variable("v", Type.U32), Variable("factor", Type.U32), Variable("exponent", Type.I32)
    half = constant("HALF_WORD", "Two numbers of so many bits have a product that fits.", FACTOR_BITS, Type.U32)
    result, last = body.variable("result", Type.I32, 0), _last_octave(pieces)
    with body.when(v.differs(0)):
        mantissa = body.variable("mantissa", v.type, v)
        top = constant("PRODUCT_TOP_BIT", "The highest bit of v * factor.", WORD - 1 + FACTOR_BITS, Type.I32)
        octave = body.variable("octave", Type.I32, exponent + top)
        normalise(body, mantissa, octave, octaves)
        body.set(mantissa, (mantissa >> half) * factor)
        with body.when(mantissa < power_of_two(WORD - 1, v.type)):
            body.set(mantissa, mantissa * 2)
            body.set(octave, octave - 1)
        # Now the argument is mantissa · 2^(octave - 31). One below 1 loses its leading bit to the position.
        piece, halvings = body.variable("piece", Type.I32, 0), body.variable("halvings", Type.I32, 0)
        place = body.variable("place", v.type, mantissa)
        with body.when(octave < 0):
            wanted = body.let("wanted", 0 - octave)
            doc = "From here on, the result is 0."
            body.set(halvings, minimum(wanted, constant("ASINH_MOST_HALVINGS", doc, RESULT_BITS + 1, Type.I32)))
            body.set(place, mantissa >> halvings.to(Type.U32))
        with body.otherwise():
            body.set(piece, minimum(octave, last) + 1)
        position = body.let("position", position_in(builder, body, "ASINH", place, 1))
        value = pieces.write(builder, body, piece, position)
        with body.when(piece.equals(0)):
            # The mask changes nothing. It shows a range analysis that the product fits.
            ratio = body.let("ratio", (value.to(Type.U32) >> 1) & POSITION_MASK)
            product = body.let("product", (mantissa >> half) * ratio)
            spare = (FACTOR_BITS - 1) + (pieces.bits - 1) - RESULT_BITS
            dropped = halvings.to(Type.U32) + constant("ASINH_SPARE_BITS", "Of the product.", spare, Type.U32)
            body.set(result, body.let("small", product >> dropped).to(Type.I32))
        with body.otherwise():
            body.set(result, _plus_octaves(builder, pieces, value, body.let("beyond", maximum(octave, last) - last)))
    return (v, factor, exponent), result


def _top_bit() -> Const:
    return constant("TOP_BIT", "The highest bit of a uint32_t.", WORD - 1, Type.I32)


def _last_octave(pieces: Pieces) -> Const:
    return constant("ASINH_LAST_OCTAVE", "The last that has a piece.", len(pieces.coefficients.values) - 2, Type.I32)


def _plus_octaves(builder: ProgramBuilder, pieces: Pieces, value: Expr, octaves: Variable) -> Expr:
    if builder.arithmetic.fixed:
        value = value * builder.one(RESULT_BITS - pieces.bits)
    return value + octaves.to(value.type) * builder.constant("LN_2", "ln 2", float(_LN_2.middle), RESULT_BITS)


def _with_octaves(arithmetic: Arithmetic, error: Interval) -> tuple[Interval, Interval]:
    """The error near 0, and its growth with the result. The octaves' part is at most the result and ln 2."""
    growth = arithmetic.store(_LN_2, RESULT_BITS).error * _LN_2.reciprocal() + arithmetic.growth(2)
    return error * (1 + growth) + growth * _LN_2, growth * (1 + growth)


def _name(stem: str, arithmetic: Arithmetic, octaves: int) -> str:
    return f"{stem}_u32" if arithmetic.fixed else f"{stem}_{octaves}_octaves"


def _format(arithmetic: Arithmetic) -> str:
    return f"2^{RESULT_BITS} * " * arithmetic.fixed


def _greatest(arithmetic: Arithmetic, octaves: int) -> float:
    if arithmetic.fixed:
        return 2.0**WORD - 1
    return float(np.ldexp(1 - arithmetic.roundoff, octaves))


def _stated(error: Interval, growth: Interval) -> str:
    """1.05 keeps two digits from rounding down."""
    return f"Its error is below {float(error.upper) * 1.05:.1e} + {float(growth.upper) * 1.05:.1e} * |result|."


@cache
def _log_pieces(degree: int) -> list[Polynomial]:
    """ln(c + h·f) = ln c - Σ (-h·f / c)^n / n"""
    pieces = []
    with localcontext(DIGITS):
        half = Decimal(1) / (2 << _PIECE_BITS)
        for centre in (1 + (2 * i + 1) * half for i in range(1 << _PIECE_BITS)):
            series = [centre.ln(), *(-((-half / centre) ** n) / n for n in range(1, ORDER))]
            pieces.append(economised(series, degree))
    return pieces


@cache
def _asinh_pieces(degree: int, last: int) -> list[Polynomial]:
    with localcontext(DIGITS):
        half = Decimal("0.5")
        quotient = [Decimal(0)]
        for term in _asinh_series(half, half):  # the series of asinh, divided by v = (1 + f) / 2
            quotient.append(2 * term - quotient[-1])
        octaves = (_asinh_series(3 * half * 2**octave, half * 2**octave) for octave in range(last + 1))
        return [economised(series, degree) for series in (quotient[1:], *octaves)]


def _asinh_series(centre: Decimal, half: Decimal) -> list[Decimal]:
    """Of asinh(centre + half·f). That of its slope has Legendre's polynomials, which never exceed 1."""
    radius = (1 + centre * centre).sqrt()
    cosine, legendre = -centre / radius, [Decimal(1), -centre / radius]
    for n in range(1, ORDER):
        legendre.append(((2 * n + 1) * cosine * legendre[n] - n * legendre[n - 1]) / (n + 1))
    return [_asinh(centre), *(legendre[n - 1] * (half / radius) ** n / n for n in range(1, ORDER))]
