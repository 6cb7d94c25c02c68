"""The exponential and the reciprocal, from additions, multiplications and a small table."""

from dataclasses import dataclass
from decimal import localcontext
from fractions import Fraction
from functools import cache
from math import factorial

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, table
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Const, Equivalence, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.codegen.numerics.interval import LOG2_E, Interval
from plainsvm.codegen.numerics.pieces import DIGITS, economised

_LN_2 = DIGITS.ln(2)
_TAYLOR_TERMS = 128

ARGUMENT_BITS = 20
"""Fraction bits of the integer exponential's argument."""
UNIT_BITS = 16
"""Fraction bits of its result, and of probabilities."""
RECIPROCAL_BITS = 24
EXPONENTIAL = "exp2_neg"
"""The name of the exponential in the generated code."""

ONLY_TIE_IS_ZERO = "the result depends on that number alone, and its one tie, 0, was tried and gives the same"
"""Why a mutant of the sign test in tanh or in the sigmoid is equivalent."""

# Table entries for each halving, the degree of the polynomial between them, and the halvings after which 0 is given.
_FLOAT_SHAPES = {Type.F32: (2, 4, 24), Type.F64: (8, 6, 50)}


@dataclass(frozen=True)
class Exponential:
    """`function(t)` is exp(-t / rate) for 0 ≤ t < cutoff. From the cutoff on, callers take 0."""

    function: Function
    rate: Interval
    cutoff: Const
    error: Interval
    """Absolute, and that 0 included."""


def exponential(builder: ProgramBuilder) -> Exponential:
    return _integer_exponential(builder) if builder.arithmetic.fixed else _float_exponential(builder)


def _power_of_half(n: int, steps: int) -> Fraction:
    """2^(-n / steps)"""
    with localcontext(DIGITS):
        return Fraction((-n * _LN_2 / steps).exp())


@cache
def _polynomial(steps: int, degree: int) -> tuple[list[Fraction], float]:
    """Coefficients, lowest first, for 2^(-f / steps) on [0, 1], and the absolute error."""
    with localcontext(DIGITS):
        series = [(-_LN_2 / steps) ** k / factorial(k) for k in range(_TAYLOR_TERMS)]
    coefficients, error = economised(series, degree, from_zero=True)
    return list(map(Fraction, coefficients)), float(error)


def relative_error(arithmetic: Arithmetic) -> Interval:
    """Of the floating exponential. In Horner's rule the term of power k is rounded at most 2k + 2 times."""
    steps, degree, _ = _FLOAT_SHAPES[arithmetic.real]
    coefficients, error = _polynomial(steps, degree)
    sizes = Interval.near([float(abs(c)) for c in coefficients])
    horner = (sizes * arithmetic.growth(2 * np.arange(degree + 1) + 2)).sum() + Interval.near(error)
    relative = horner * Interval.near(float(1 / _power_of_half(1, steps)))
    return relative + (1 + relative) * arithmetic.growth(2.01)  # the table entry, rounded twice, and the product


def _float_exponential(builder: ProgramBuilder) -> Exponential:
    arithmetic = builder.arithmetic
    steps, degree, halvings = _FLOAT_SHAPES[arithmetic.real]
    *lower, leading = _polynomial(steps, degree)[0]
    entries = [float(leading * _power_of_half(n, steps)) for n in range(steps * halvings)]
    powers = table(
        "powers", f"2^(-n/{steps}), times the leading coefficient of the polynomial.", arithmetic.round(entries)
    )
    error = relative_error(arithmetic)

    body, t = Body(), Variable("t", arithmetic.real)
    whole = body.let("whole", t.to(Type.I32))
    rest = body.let("rest", t - whole.to(arithmetic.real))
    coefficients = [(power, float(lower[power] / leading)) for power in reversed(range(degree))]
    polynomial = body.variable("p", arithmetic.real, _plus(rest, *coefficients[0]))
    for start in range(1, degree, 2):  # two of Horner's steps to a line
        value: Expr = polynomial
        for power, coefficient in coefficients[start : start + 2]:
            value = _plus(value * rest, power, coefficient)
        body.set(polynomial, value)
    cutoff = builder.constant("CUTOFF", f"From here on, 2^(-t/{steps}) is taken as 0", steps * halvings)
    below_cutoff = np.nextafter(arithmetic.round(cutoff.value), arithmetic.round(0))
    function = builder.define(
        EXPONENTIAL,
        (t,),
        body,
        powers[whole] * polynomial,
        doc="The exponential, for 0 <= t < CUTOFF: a table for the whole part of t, and a polynomial for the rest. "
        f"Its relative error is below {float(error.upper) * 1.05:.1e}.",  # 1.05 keeps two digits from rounding down
        formula=f"2^(-t/{steps})",
        contract={
            t.name: builder.quantity(0, (0, below_cutoff)),
            RESULT: builder.quantity(0, (0, (1 + error).upper), error.upper),
        },
    )
    return Exponential(function, LOG2_E * steps, cutoff, error)  # the error exceeds what is cut off, 2^-halvings


def _plus(value: Expr, power: int, coefficient: float) -> Expr:
    doc = f"The size of the coefficient of rest^{power} in {EXPONENTIAL}, where that of the highest power is 1."
    size = constant(f"EXP_C{power}", doc, abs(coefficient), value.type)
    return value + size if coefficient > 0 else value - size


INTEGER_ERROR = 2.5
"""Of the integer exponential, in units of its result. The tests try every argument."""


def _integer_exponential(builder: ProgramBuilder) -> Exponential:
    table_bits = 6
    rest_bits, one = ARGUMENT_BITS - table_bits, 1 << UNIT_BITS
    # Between entries the curve follows its chord. The chord and the truncated drop both err upward, by up to one
    # part in 2^16 each, so the entries are lowered by as much as their mean.
    entries = [round((one - 1) * _power_of_half(n, 1 << table_bits)) for n in range(1 << table_bits)]
    powers = table("powers", f"2^(-n/{1 << table_bits}), times 2^{UNIT_BITS} - 1.", np.array(entries))
    slope = round((1 - _power_of_half(1, 1 << table_bits)) * 2 ** (2 * UNIT_BITS - rest_bits))

    def named(name: str, doc: str, value: int) -> Const:
        return constant(f"EXP_{name}", doc, value, Type.U32)

    body, t = Body(), Variable("t", Type.U32)
    halvings = body.let(
        "halvings", t >> named("ARGUMENT_BITS", f"The fraction bits of t in {EXPONENTIAL}.", ARGUMENT_BITS)
    )
    upper = t >> named("REST_BITS", "The bits of t below those that choose an entry of powers.", rest_bits)
    entry = body.let("entry", upper & named("ENTRY_MASK", "The last entry of powers.", (1 << table_bits) - 1))
    rest = t & named("REST_MASK", "2^EXP_REST_BITS - 1.", (1 << rest_bits) - 1)
    fall = rest * named("SLOPE", f"The relative fall of the curve for each unit of t, times 2^{2 * UNIT_BITS}.", slope)
    drop = body.let(
        "drop", fall >> named("RESULT_BITS", f"The fraction bits of the result of {EXPONENTIAL}.", UNIT_BITS)
    )
    scaled = body.let("scaled", powers[entry].to(Type.U32) * (named("ONE", "2^EXP_RESULT_BITS.", one) - drop))
    all_but_one = named("ROUNDING_SHIFT", "EXP_RESULT_BITS - 1, which keeps one bit to round by.", UNIT_BITS - 1)
    rounded = body.let("rounded", ((scaled >> (halvings + all_but_one)) + 1) >> 1)
    error = Interval.of(INTEGER_ERROR / one)
    function = builder.define(
        EXPONENTIAL,
        (t,),
        body,
        rounded.to(Type.I32),
        doc="The exponential, for t < CUTOFF: a shift for the whole part of t, a table for the next "
        f"{table_bits} bits and a straight line for the rest.",
        formula=f"2^{UNIT_BITS} * 2^(-t * 2^-{ARGUMENT_BITS})",
        contract={t.name: builder.quantity(ARGUMENT_BITS), RESULT: builder.quantity(UNIT_BITS, error=error.upper)},
    )
    cutoff = builder.constant("CUTOFF", "The t from which 2^-t is taken as 0", UNIT_BITS, ARGUMENT_BITS, Type.U32)
    return Exponential(function, LOG2_E, cutoff, error)


def exponential_anywhere(builder: ProgramBuilder) -> Function:
    """The exponential of any wide argument. One below 0 counts as 0."""
    exp, arithmetic = exponential(builder), builder.arithmetic
    body, t = Body(), Variable("t", arithmetic.wide)
    value = body.variable("value", arithmetic.real, builder.one(UNIT_BITS))
    with body.when((t > 0).refusing_nan()):
        inside = exp.function(t.to(exp.cutoff.type))
        body.set(value, select(t < exp.cutoff.to(t.type), inside, 0))
    return builder.define(
        f"{EXPONENTIAL}_clamped",
        (t,),
        body,
        value,
        doc="The exponential, for any t.",
        formula=f"{EXPONENTIAL}(max(t, 0)), or 0 from CUTOFF on",
        contract={t.name: builder.quantity(ARGUMENT_BITS), RESULT: exp.function.contract[RESULT]},
    )


def reciprocal(builder: ProgramBuilder, most: int) -> tuple[Function, Interval]:
    """1 / v for 1 ≤ v ≤ most, from UNIT_BITS to RECIPROCAL_BITS, and its relative error."""
    arithmetic = builder.arithmetic
    unit = arithmetic.roundoff or 2.0 ** -(RECIPROCAL_BITS + 1)
    # The first residual is at most 1 - 1/most, so that after n steps it is below exp(-2^n / most).
    steps = (most * (37 if arithmetic.real is Type.F64 else 18) - 1).bit_length()
    doc = f"A little less than 1 / {most}"
    guess = builder.constant(f"GUESS_TO_{most}", doc, 1 / most * (1 - 2.0**-12), RECIPROCAL_BITS)
    rounds = count(f"NEWTON_STEPS_TO_{most}", f"They bring GUESS_TO_{most} to the reciprocal.", steps)
    relative = Interval.of(4 * most * (steps + 2)) * unit

    body, v = Body(), Variable("v", arithmetic.real)
    estimate = body.variable("estimate", arithmetic.real, guess)
    covered = builder.product(body, "covered", v, guess, UNIT_BITS)
    residual = body.variable("residual", arithmetic.real, builder.one(RECIPROCAL_BITS) - covered)
    converged = Equivalence("Newton's residual has vanished by then, so the added round adds nothing")
    with body.loop("step", rounds, equivalence=converged):
        body.add(estimate, builder.product(body, "gain", estimate, residual, RECIPROCAL_BITS))
        body.set(residual, builder.product(body, "square", residual, residual, RECIPROCAL_BITS))
    function = builder.define(
        f"reciprocal_to_{most}",
        (v,),
        body,
        estimate,
        doc=f"The reciprocal of a value from 1 to {most}, by Newton's method. The residual is 1 - v * estimate.",
        formula=f"2^{UNIT_BITS + RECIPROCAL_BITS} / v" if arithmetic.fixed else "1 / v",
        contract={v.name: builder.quantity(UNIT_BITS), RESULT: builder.quantity(RECIPROCAL_BITS, error=relative.upper)},
    )
    return function, relative


def wide_reciprocal(builder: ProgramBuilder) -> Function:
    """1 / v in floating point for 1 ≤ v < 2^127, with a relative error below 70 roundings."""
    arithmetic, body = builder.arithmetic, Body()
    exponents = 2 ** np.arange(6, -1, -1)
    steps = table(
        "binades",
        "Powers of two, and their reciprocals.",
        arithmetic.round(np.ldexp(1.0, exponents[:, None] * [1, -1])),
    )
    v = Variable("v", arithmetic.real)
    scale = body.variable("scale", arithmetic.real, 1)
    rows = count("N_BINADES", "The rows of binades.", len(exponents))
    power = count("POWER", "The column of binades that holds the powers.", 0)
    inverse = count("INVERSE", "The column of binades that holds their reciprocals.", 1)
    tie = "every tie is a power of two, which is then scaled to 2 in place of 1; that was tried and gives the same"
    with body.loop("n", rows) as n, body.when((v * scale >= steps[n][power]).equivalent(tie, once_tried=True)):
        body.set(scale, scale * steps[n][inverse])
    result = reciprocal(builder, 2)[0](v * scale) * scale
    return builder.define(
        "reciprocal",
        (v,),
        body,
        result,
        doc="The reciprocal of any v >= 1, which is first scaled below 2.",
        formula="1 / v",
    )
