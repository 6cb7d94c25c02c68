"""The exponential and the reciprocal, from additions, multiplications and a small table."""

from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache, reduce
from math import factorial
from typing import cast

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, table
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.codegen.numerics.interval import LOG2_E, Enclosure

_DIGITS = Context(prec=50)
_LN_2 = Fraction(_DIGITS.ln(Decimal(2)))

ARGUMENT_BITS = 20
"""Fraction bits of the integer exponential's argument."""
UNIT_BITS = 16
"""Fraction bits of its result, and of probabilities."""
RECIPROCAL_BITS = 24

# Table entries for each halving, the degree of the polynomial between them, and the halvings after which 0 is given.
_FLOAT_SHAPES = {Type.F32: (2, 4, 24), Type.F64: (8, 6, 50)}


@dataclass(frozen=True)
class Exponential:
    """`function(t)` is exp(-t / rate) for 0 ≤ t < cutoff. From the cutoff on, callers take 0."""

    function: Function
    rate: Enclosure
    cutoff: Const
    error: Enclosure
    """Absolute, and that 0 included."""


def exponential(draft: Draft) -> Exponential:
    return _integer_exponential(draft) if draft.arithmetic.fixed else _float_exponential(draft)


def _power_of_half(exponent: Fraction) -> Fraction:
    power = -exponent * _LN_2
    return Fraction(_DIGITS.exp(_DIGITS.divide(power.numerator, power.denominator)))


@cache
def _polynomial(steps: int, degree: int) -> tuple[list[Fraction], Fraction]:
    """Coefficients, lowest first, for 2^(-f / steps) on [0, 1], and the absolute error.

    Chebyshev economisation of the Taylor series: the highest power is removed with a shifted Chebyshev polynomial,
    which never exceeds 1 on the interval, until `degree` is left.
    """
    order = degree + 12
    coefficients = [(-_LN_2 / steps) ** k / factorial(k) for k in range(order + 1)]
    error = 2 * abs(coefficients[-1])  # the series alternates; this also covers the 50 digits of ln 2
    for n in range(order, degree, -1):
        chebyshev = [
            Fraction((-1) ** (n - k) * n * factorial(n + k - 1) * 4**k, factorial(n - k) * factorial(2 * k))
            for k in range(n + 1)
        ]
        multiple = coefficients[n] / chebyshev[n]
        coefficients = [c - multiple * t for c, t in zip(coefficients[:n], chebyshev, strict=False)]
        error += abs(multiple)
    return coefficients, error


def relative_error(arithmetic: Arithmetic) -> Enclosure:
    """Of the floating exponential. In Horner's rule the term of power k is rounded at most 2k + 2 times."""
    steps, degree, _ = _FLOAT_SHAPES[arithmetic.real]
    coefficients, error = _polynomial(steps, degree)
    sizes = Enclosure.near([float(abs(c)) for c in coefficients])
    horner = (sizes * arithmetic.growth(2 * np.arange(degree + 1) + 2)).sum() + Enclosure.near(float(error))
    relative = horner * Enclosure.near(float(1 / _power_of_half(Fraction(1, steps))))
    return relative + (1 + relative) * arithmetic.growth(2.01)  # the table entry, rounded twice, and the product


def _float_exponential(draft: Draft) -> Exponential:
    arithmetic = draft.arithmetic
    steps, degree, halvings = _FLOAT_SHAPES[arithmetic.real]
    *lower, leading = _polynomial(steps, degree)[0]
    entries = [float(leading * _power_of_half(Fraction(n, steps))) for n in range(steps * halvings)]
    powers = table(
        "powers", f"2^(-n/{steps}), times the leading coefficient of the polynomial.", arithmetic.round(entries)
    )
    error = relative_error(arithmetic)

    body, t = Body(), Variable("t", arithmetic.real)
    whole = body.let("whole", t.to(Type.I32))
    rest = body.let("rest", t - whole.to(arithmetic.real))
    first, *others = (float(coefficient / leading) for coefficient in reversed(lower))
    polynomial = body.variable("p", arithmetic.real, _plus(rest, first))
    for start in range(0, len(others), 2):  # two of Horner's steps to a line
        body.set(polynomial, reduce(lambda p, c: _plus(p * rest, c), others[start : start + 2], cast(Expr, polynomial)))
    function = draft.define(
        "decay",
        (t,),
        body,
        powers[whole] * polynomial,
        doc=f"The exponential, for 0 <= t < {steps * halvings}: a table for the whole part of t, and a polynomial for "
        f"the rest. Its relative error is below {float(error.upper) * 1.05:.1e}.",
        formula=f"2^(-t/{steps})",
    )
    cutoff = Const(float(steps * halvings), arithmetic.real, "CUTOFF", f"From here on, 2^(-t/{steps}) is taken as 0.")
    return Exponential(function, LOG2_E * steps, cutoff, error)  # the error exceeds what is cut off, 2^-halvings


def _plus(value: Expr, constant: float) -> Expr:
    return value + constant if constant > 0 else value - -constant


INTEGER_ERROR = 2.5
"""Of the integer exponential, in units of its result. The tests try every argument."""


def _integer_exponential(draft: Draft) -> Exponential:
    table_bits = 6
    rest_bits, one = ARGUMENT_BITS - table_bits, 1 << UNIT_BITS
    # Between entries the curve follows its chord. The chord and the truncated drop both err upward, by up to one
    # part in 2^16 each, so the entries are lowered by as much as their mean.
    entries = [round((one - 1) * _power_of_half(Fraction(n, 1 << table_bits))) for n in range(1 << table_bits)]
    powers = table("powers", f"2^(-n/{1 << table_bits}), times 2^{UNIT_BITS} - 1.", np.array(entries))
    slope = round((1 - _power_of_half(Fraction(1, 1 << table_bits))) * 2 ** (2 * UNIT_BITS - rest_bits))

    body, t = Body(), Variable("t", Type.U32)
    halvings = body.let("halvings", t >> ARGUMENT_BITS)
    entry = body.let("entry", (t >> rest_bits) & ((1 << table_bits) - 1))
    drop = body.let("drop", ((t & ((1 << rest_bits) - 1)) * slope) >> UNIT_BITS)
    scaled = body.let("scaled", powers[entry].to(Type.U32) * (one - drop))
    rounded = body.let("rounded", ((scaled >> (halvings + (UNIT_BITS - 1))) + 1) >> 1)
    function = draft.define(
        "decay",
        (t,),
        body,
        rounded.to(Type.I32),
        doc=f"The exponential, for t < {UNIT_BITS} * 2^{ARGUMENT_BITS}: a shift for the whole part, a table for the "
        f"next {table_bits} bits and a straight line for the rest. It errs by less than {INTEGER_ERROR} units.",
        formula=f"2^{UNIT_BITS} * 2^(-t * 2^-{ARGUMENT_BITS})",
    )
    cutoff = Const(UNIT_BITS << ARGUMENT_BITS, Type.U32, "CUTOFF", "From here on, the exponential is taken as 0.")
    return Exponential(function, LOG2_E, cutoff, Enclosure.of(INTEGER_ERROR / one))


def decay_anywhere(draft: Draft) -> Function:
    """The exponential of any wide argument. One below 0 counts as 0."""
    decay, arithmetic = exponential(draft), draft.arithmetic
    body, t = Body(), Variable("t", arithmetic.wide)
    value = body.variable("value", arithmetic.real, draft.number(1, UNIT_BITS))
    with body.when(t > 0):
        inside = decay.function(t.to(decay.cutoff.type))
        body.set(value, select(t < decay.cutoff.to(t.type), inside, 0))
    return draft.define(
        "decay_anywhere", (t,), body, value, doc="The exponential, for any t.", formula="decay(max(t, 0))"
    )


def reciprocal(draft: Draft, most: int) -> tuple[Function, Enclosure]:
    """1 / v for 1 ≤ v ≤ most, from UNIT_BITS to RECIPROCAL_BITS, and its relative error."""
    arithmetic = draft.arithmetic
    unit = arithmetic.roundoff or 2.0 ** -(RECIPROCAL_BITS + 1)
    # The first residual is at most 1 - 1/most, so that after n steps it is below exp(-2^n / most).
    steps = (most * (37 if arithmetic.real is Type.F64 else 18) - 1).bit_length()
    guess = draft.number(1 / most * (1 - 2.0**-12), RECIPROCAL_BITS)

    body, v = Body(), Variable("v", arithmetic.real)
    estimate = body.variable("estimate", arithmetic.real, guess)
    covered = draft.product(body, "covered", v, guess, UNIT_BITS)
    residual = body.variable("residual", arithmetic.real, draft.number(1, RECIPROCAL_BITS) - covered)
    with body.loop("step", steps):
        body.add(estimate, draft.product(body, "gain", estimate, residual, RECIPROCAL_BITS))
        body.set(residual, draft.product(body, "square", residual, residual, RECIPROCAL_BITS))
    function = draft.define(
        f"reciprocal_to_{most}",
        (v,),
        body,
        estimate,
        doc=f"For 1 <= v <= {most}, by {steps} of Newton's steps. The residual is 1 - v * estimate.",
        formula="1 / v",
    )
    return function, Enclosure.of(4 * most * (steps + 2)) * unit


def wide_reciprocal(draft: Draft) -> Function:
    """1 / v in floating point for 1 ≤ v < 2^127, with a relative error below 70 roundings."""
    arithmetic, body = draft.arithmetic, Body()
    exponents = 2 ** np.arange(6, -1, -1)
    steps = table(
        "binades",
        "Powers of two, and their reciprocals.",
        arithmetic.round(np.ldexp(1.0, exponents[:, None] * [1, -1])),
    )
    v = Variable("v", arithmetic.real)
    scale = body.variable("scale", arithmetic.real, 1)
    with body.loop("n", len(exponents)) as n, body.when(v * scale >= steps[n][0]):
        body.set(scale, scale * steps[n][1])
    result = reciprocal(draft, 2)[0](v * scale) * scale
    return draft.define(
        "reciprocal", (v,), body, result, doc="For v >= 1, which is first scaled below 2.", formula="1 / v"
    )
