"""The Gaussian kernel of a position and a centre in 32 bits: a squared distance in halvings, and a power of two."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, table
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Square, Type, Variable, select
from plainsvm.codegen.numerics.elementary import EXPONENTIAL
from plainsvm.codegen.stages.narrow.grid import KERNEL_BITS, MAX_GAP_WIDTH, Grid
from plainsvm.codegen.stages.narrow.position import width_of
from plainsvm.model import Ints

FRACTION_BITS = 16
"""The exponential reads at most so many fraction bits of its argument."""
GAP_BITS = 20
"""The most fraction bits of a sum of squared gaps. Each square is rounded to them."""
NARROW_EXPONENTIAL = f"{EXPONENTIAL}_narrow"
_CENTRE = Variable("i", Type.INDEX)


@dataclass(frozen=True)
class KernelCode:
    """`of(i)` is the exact kernel at the computed position, within relative_error, and then rounded down."""

    of: Callable[[Expr], Expr]
    relative_error: float


def write_kernel(builder: ProgramBuilder, grid: Grid, outer: Body, u: Variable) -> KernelCode:
    """What all centres share is computed in `outer`, from the position u."""
    centres = table("centres", "One row for each centre, in steps.", grid.centres)
    write = _by_dot_product if grid.uses_dot_product else _by_gaps
    body, read = Body(), replace(u, writable=False)
    distance = write(builder, grid, outer, body, read, centres)
    power, error = _write_power(builder, grid, distance.bits)
    # An error of x halvings in t changes a kernel by a share of 2^x - 1, which is at most x · (0.7 + x) up to x = 1.
    slack = grid.width * 2.0**-distance.bits
    error += (1 + error) * slack * (0.7 + slack)
    position = Quantity(np.array(grid.position_bits))
    function = builder.define(
        "kernel",
        (*distance.parameters, _CENTRE),
        body,
        select(distance.near, power(distance.t.to(Type.U32)), 0),
        doc="The kernel of centre i, exp(-gamma * squared distance). With the model's gamma, it halves for each "
        f"2^{grid.halving_bits} square steps.",
        formula=f"{power.name}(t), or 0 from NARROW_CUTOFF on, where t = {distance.formula}",
        contract={given.name: position for given in distance.parameters}
        | {RESULT: Quantity(np.array(grid.kernel_bits))},
    )
    return KernelCode(lambda i: function(*distance.arguments, i), error)


@dataclass(frozen=True)
class _Distance:
    """t is in halvings, with `bits` fraction bits. It errs by at most a unit for each coordinate."""

    t: Expr
    near: Expr
    """Whether t is below the cutoff."""
    bits: int
    parameters: tuple[Variable, ...]
    arguments: tuple[Expr, ...]
    formula: str


def _below_cutoff(builder: ProgramBuilder, t: Expr, bits: int) -> Expr:
    cutoff = builder.constant("NARROW_CUTOFF", "The halvings from which a kernel is 0", KERNEL_BITS, bits, t.type)
    return (t < cutoff).equivalent("at the cutoff, the exponential has shifted all its bits out")


def _step(builder: ProgramBuilder, grid: Grid) -> Const:
    return builder.constant("CENTRE_STEP", "One step of the centres", 1, grid.position_bits)


def _by_gaps(builder: ProgramBuilder, grid: Grid, outer: Body, body: Body, u: Variable, centres: Expr) -> _Distance:
    square_bits = grid.halving_bits + 2 * grid.position_bits
    bits = min(GAP_BITS, square_bits - max(grid.width - 1, 1).bit_length())  # the sum then fits 32 bits
    doc = f"A shift by this turns the square of a gap into halvings, times 2^{bits}."
    dropped, step = constant("SQUARE_DROPPED_BITS", doc, square_bits - bits, Type.U32), _step(builder, grid)
    t = body.variable("t", Type.U32, 0)
    for j in body.each("j", width_of(grid), unrolled=1 if grid.looped else MAX_GAP_WIDTH):
        gap = body.let("gap", u[j] - centres[_CENTRE][j].to(Type.I32) * step)
        body.add(t, Square.of(gap) >> dropped)
    formula = f"sum over j of (u[j] - CENTRE_STEP * centres[i][j])^2{builder.times_power(square_bits - bits)}"
    return _Distance(t, _below_cutoff(builder, t, bits), bits, (u,), (u,), formula)


def _by_dot_product(
    builder: ProgramBuilder, grid: Grid, outer: Body, body: Body, u: Variable, centres: Expr
) -> _Distance:
    """With c counted from the middle m as u is, ‖u - c‖² = ‖u‖² + 2 m·u + ‖c‖² - 2 u·centre."""
    pull, shared = replace(u, name="pull"), Variable("shared", Type.I32)
    pulls = outer.array(pull.name, Type.I32, width_of(grid))
    common = outer.let(shared.name, _write_shared(builder, grid, u, pulls)(u, pulls))
    doc = f"The squared distance of each centre from step {grid.middle} of every coordinate."
    norms = table("centre_norms", doc, np.square(grid.centres - grid.middle).sum(axis=1))
    t = body.variable("t", Type.I32, shared + norms[_CENTRE].to(Type.I32) * _step(builder, grid))
    for j in body.blocks("j", "centres", grid.width):
        body.add(t, pull[j] * centres[_CENTRE][j].to(Type.I32))
    bits = grid.halving_bits + grid.position_bits
    # The range analysis cannot see that t is a square. Compilers make one comparison of the two.
    positive = (t >= 0).equivalent("t is a squared distance that was rounded up, so it is never 0")
    formula = "shared + CENTRE_STEP * centre_norms[i] + sum over j of pull[j] * centres[i][j]"
    return _Distance(t, positive & _below_cutoff(builder, t, bits), bits, (pull, shared), (pulls, common), formula)


def _write_shared(builder: ProgramBuilder, grid: Grid, u: Variable, pull: Variable) -> Function:
    body, bits = Body(), grid.position_bits
    doc = "A unit for each square, which is rounded down, so that no distance is below 0."
    total = body.variable("total", Type.I32, constant("SQUARES_LIFT", doc, grid.width, Type.I32))
    dropped = constant("COORDINATE_BITS", "The fraction bits of a position.", bits, Type.U32)
    twice = constant("TWICE_MIDDLE", "Twice the step from which a position is counted.", 2 * grid.middle, Type.I32)
    with body.loop("j", width_of(grid)) as j:
        value = body.let("value", u[j])
        square = body.let("square", Square.of(value) >> dropped)
        body.add(total, square.to(Type.I32) + twice * value)
        body.set(pull[j], 0 - (value + value))
    position = Quantity(np.array(bits))
    return builder.define(
        "shared_terms",
        (u, pull),
        body,
        total,
        doc="Of the squared distance from u to a centre, the part that is the same for all centres. It also sets "
        "pull[j] = -2 * u[j], by which the centres are multiplied.",
        formula=f"SQUARES_LIFT + sum over j of (u[j]^2{builder.times_power(bits)} + TWICE_MIDDLE * u[j])",
        contract={u.name: position, pull.name: position, RESULT: position},
    )


@cache
def power_table(table_bits: int, fraction_bits: int) -> tuple[Ints, int, float]:
    """Entries, a line's start and a relative error: entries[n] · (start - rest) ≈ 2^(fraction_bits + 16 - f).

    The error is the greatest over every fraction f that the code can meet, and over all that are rounded down to it.
    """
    n_rests = 1 << fraction_bits - table_bits
    start = round(2**fraction_bits / math.log(2) + n_rests / 2)
    fractions = np.arange(1 << fraction_bits).reshape(-1, n_rests) * 2.0**-fraction_bits
    line = (start - np.arange(n_rests)) * 2.0 ** -(fraction_bits + 16)
    high, low = line / np.exp2(-fractions - 2.0**-fraction_bits), line / np.exp2(-fractions)
    entries = np.rint(2 / (high.max(axis=1) + low.min(axis=1)))
    error = max((entries[:, None] * high).max() - 1, 1 - (entries[:, None] * low).min())
    return entries.astype(np.int64), start, math.ceil(error * 2**24 + 0.5) / 2**24


def _write_power(builder: ProgramBuilder, grid: Grid, bits: int) -> tuple[Function, float]:
    """More coefficients add up more error, and can spare more bytes for the table."""
    n_terms = int(np.count_nonzero(grid.coefficients))
    table_bits, read = 4 + (n_terms > 32) + (grid.centres.size > 512), min(bits, FRACTION_BITS)
    entries, start, error = power_table(table_bits, read)
    powers = table("narrow_powers", f"2^(-n/{len(entries)}), times about 2^16 * ln(2).", entries)

    def named(name: str, doc: str, value: int) -> Const:
        return constant(f"POWER_{name}", doc, value, Type.U32)

    body, t = Body(), Variable("t", Type.U32)
    halvings = body.let(
        "halvings", t >> named("ARGUMENT_BITS", f"The fraction bits of t in {NARROW_EXPONENTIAL}.", bits)
    )
    upper = t >> named("REST_BITS", "The bits of t below those that choose an entry.", bits - table_bits)
    entry = body.let("entry", upper & named("ENTRY_MASK", "The last entry of narrow_powers.", len(entries) - 1))
    lower = t >> named("IGNORED_BITS", "The lowest bits of t, which are not read.", bits - read) if bits > read else t
    mask = named("REST_MASK", "The bits of t that place it between two entries.", (1 << read - table_bits) - 1)
    line = named("LINE_START", f"About 2^{read} / ln(2): from there, the line falls by 1 a unit.", start)
    scaled = body.let("scaled", powers[entry].to(Type.U32) * (line - (lower & mask)))
    doc = f"A shift by this leaves {grid.kernel_bits} fraction bits."
    result = body.let("result", (scaled >> named("DROPPED_BITS", doc, read + 16 - grid.kernel_bits)) >> halvings)
    absolute = np.array(error + 2.0**-grid.kernel_bits)
    function = builder.define(
        NARROW_EXPONENTIAL,
        (t,),
        body,
        result.to(Type.I32),
        doc=f"The exponential: a shift for the whole part of t, a table for the next {table_bits} bits and a straight "
        "line for the rest.",
        formula=f"2^{grid.kernel_bits} * 2^(-t * 2^-{bits})",
        contract={t.name: Quantity(np.array(bits)), RESULT: Quantity(np.array(grid.kernel_bits), error=absolute)},
    )
    return function, error
