"""A function in pieces: the search for a number's octave, and a table with a polynomial for each piece."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from functools import cache

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant
from plainsvm.codegen.ir.nodes import ConstTable, Expr, Function, Type, Variable
from plainsvm.codegen.numerics.interval import Interval

DIGITS = Context(prec=80)
"""Decimal arithmetic gives the same tables on every machine."""
ORDER = 64
"""Of the Taylor series from which the polynomials come. Their terms fall faster than 2^-n."""
POSITION_BITS = 15
"""Fraction bits of an integer position in a piece, which runs from -1 to 1."""
POSITION_MASK = constant("POSITION_MASK", "2^16 - 1.", (2 << POSITION_BITS) - 1, Type.U32)
WORD = 32

Polynomial = tuple[list[Decimal], Decimal]
"""Its coefficients, lowest first, and its error."""


@cache
def _chebyshev(n: int) -> tuple[int, ...]:
    if n < 2:
        return (0, 1) if n else (1,)
    return tuple(2 * a - b for a, b in zip((0, *_chebyshev(n - 1)), (*_chebyshev(n - 2), 0, 0), strict=True))


def economised(series: Sequence[Decimal], degree: int, from_zero: bool = False) -> Polynomial:
    """On [-1, 1], or `from_zero` on [0, 1], from a series whose n-th term is below 2^-n.

    The highest power is removed with a Chebyshev polynomial, which never exceeds 1 there, until `degree` is left.
    """
    with localcontext(DIGITS):
        coefficients, error = list(series), Decimal(2) ** (1 - len(series))
        for n in range(len(series) - 1, degree, -1):
            chebyshev = _chebyshev(2 * n)[::2] if from_zero else _chebyshev(n)  # T_n(2x - 1) = T_2n(√x)
            multiple = coefficients[n] / chebyshev[n]
            coefficients = [c - multiple * t for c, t in zip(coefficients[:n], chebyshev, strict=False)]
            error += abs(multiple)
    return coefficients, error


@dataclass(frozen=True)
class Pieces:
    coefficients: ConstTable
    bits: int
    """Of the value."""
    error: Interval
    """Of the value, at an exact position."""

    def write(self, builder: ProgramBuilder, body: Body, piece: Expr, position: Variable) -> Variable:
        """The value, by Horner's rule."""
        row, n_terms = self.coefficients[piece], self.coefficients.values.shape[1]
        value = body.variable("value", builder.arithmetic.real, row[0])
        for power in body.each("n", n_terms, start=1, unrolled=n_terms):
            raised = _times_position(builder)(value, position) if builder.arithmetic.fixed else value * position
            body.set(value, raised + row[power])
        return value


def store_pieces(builder: ProgramBuilder, name: str, about: str, pieces: Sequence[Polynomial]) -> Pieces:
    """`about` says what piece i covers."""
    arithmetic = builder.arithmetic
    exact, own_errors = (Interval.near(np.array(part, dtype=np.float64)) for part in zip(*pieces, strict=True))
    degree = exact.middle.shape[1] - 1
    bits = int(arithmetic.bits(abs(exact[:, 1:]).sum().upper.max(), POSITION_BITS))  # so products fit 31 bits
    stored = arithmetic.store(exact, bits)
    # In Horner's rule the term of power k is rounded 2k + 1 times, or else each product once.
    rounding = (arithmetic.growth(2 * np.arange(degree + 1) + 1) * np.abs(stored.value)).sum()
    error = own_errors + stored.error.sum() + rounding
    error += arithmetic.quantum(bits) * degree
    doc = f"Each piece's coefficients, highest first. {about}"
    raw = stored.raw[:, ::-1].copy()
    if arithmetic.fixed:  # whole words, with the lift taken off beforehand, are quickest on a Cortex-M0
        doc += f" They are times 2^{bits}, and all but the first are less the lift of times_position."
        raw[:, 1:] -= 1 << POSITION_BITS
    coefficients = ConstTable(f"{name}_pieces", doc, raw.astype(arithmetic.real.dtype), arithmetic.real)
    return Pieces(coefficients, bits, Interval.of(error.upper.max()))


def _times_position(builder: ProgramBuilder) -> Function:
    body, value, position = Body(), Variable("value", Type.I32), Variable("position", Type.I32)
    doc = "2^30, and half of what a shift by POSITION_BITS drops."
    lift = constant("POSITION_LIFT", doc, (1 << 30) + (1 << (POSITION_BITS - 1)), Type.I32)
    lifted = body.let("lifted", value * position + lift)
    bits = constant("POSITION_BITS", "The fraction bits of a position in a piece.", POSITION_BITS, Type.U32)
    shifted = body.let("shifted", lifted.to(Type.U32) >> bits)
    return builder.define(
        "times_position",
        (value, position),
        body,
        shifted.to(Type.I32),
        doc="A product in 32 bits, in the format of the value. The lift keeps the shifted number positive.",
        formula="round(value * position * 2^-POSITION_BITS) + 2^POSITION_BITS",
        contract={position.name: builder.quantity(POSITION_BITS)},
    )


def power_of_two(exponent: int, kind: Type) -> Expr:
    name = f"TWO_TO_{'MINUS_' * (exponent < 0)}{abs(exponent)}"
    return constant(name, f"2^{exponent}.", 2**exponent, kind)


def searched_octaves(builder: ProgramBuilder, most: float) -> int:
    """The octaves that `normalise` must search in numbers up to `most`: a power of two."""
    return WORD if builder.arithmetic.fixed else 1 << max(int(np.frexp(most)[1]) - 1, 1).bit_length()


def normalise(body: Body, mantissa: Variable, octave: Variable, octaves: int) -> None:
    """Scales by powers of two, which is exact, and counts them in `octave`.

    A float from 1 to 2^octaves goes down to [1, 2). An integer above 0 goes up until its highest bit is set.
    """
    for width in (octaves >> halvings for halvings in range(1, octaves.bit_length())):
        counted = constant(f"OCTAVES_{width}", "One stride of the search for an octave.", width, Type.I32)
        if mantissa.type.kind == "f":
            tie = "the tie is the end of one piece and the start of the next; it was tried, and both give the same"
            with body.when((mantissa >= power_of_two(width, mantissa.type)).equivalent(tie, once_tried=True)):
                body.set(mantissa, mantissa * power_of_two(-width, mantissa.type))
                body.add(octave, counted)
        else:
            with body.when(mantissa < power_of_two(WORD - width, mantissa.type)):
                body.set(mantissa, mantissa * power_of_two(width, mantissa.type))
                body.set(octave, octave - counted)


def position_in(builder: ProgramBuilder, body: Body, name: str, mantissa: Variable, skipped: int) -> Expr:
    """From -1 to 1: the 16 bits of an integer that follow its `skipped` highest."""
    doc = "The bits of the mantissa below those that give the position in a piece."
    rest = constant(f"{name}_REST_BITS", doc, WORD - skipped - POSITION_BITS - 1, Type.U32)
    return body.let("field", (mantissa >> rest) & POSITION_MASK).to(Type.I32) - builder.one(POSITION_BITS)
