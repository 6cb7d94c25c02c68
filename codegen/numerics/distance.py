"""Squared distances from the inputs to a table of centres, for the Gaussian kernel and for novelty."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.ir.builder import BLOCK, Body, ProgramBuilder, constant, index, table
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Expr, Square, Type, Variable, maximum, minimum, select
from plainsvm.codegen.numerics.affine import AffineMap, write_map
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Features
from plainsvm.model import Floats

CLIP_LIMIT = 4
"""In `fixed`, distances are known up to this. A greater one gives at least FAR."""
FAR = constant(
    "FAR",
    f"Stands for any squared distance from {CLIP_LIMIT**2} on, times 2^{ARGUMENT_BITS}.",
    CLIP_LIMIT**2 << ARGUMENT_BITS,
    Type.U32,
)

_GAP_LIMIT = 1 << 16
"""The square of a smaller gap fits 32 bits."""
_STEP_BITS = constant("GRID_STEP_BITS", "The fraction bits of a grid's step.", 8, Type.U32)
_FINEST, _COARSEST = 8, 4
"""Bits that a square drops to have ARGUMENT_BITS. A length of 1 is then 2^(10 + dropped / 2) units: 16,384 to 4,096."""
_WIDEST_WRITTEN_OUT, _MANY_CENTRES = 64, 48
"""Without a loop over its terms, a distance lets the compiler keep much of u in an FPU's 32 registers from centre to
centre. That takes about 20 bytes of code a term, which beside so many centres is at most a tenth of their table."""

Coordinate = Callable[[Expr, Expr | int], Expr]


@dataclass(frozen=True)
class Distance:
    """`write` gives t. For the exact distance r, √(t + truncation) is in (r ± absolute_error)(1 ± relative_error)."""

    u: Variable
    write: Callable[[Body, Expr], Variable]
    absolute_error: Interval
    """(range, centre)"""
    relative_error: Interval
    truncation: Interval
    greatest: float
    """No t is greater."""
    u_quantity: Quantity
    formula: str
    """Of t, for centre i."""


def distance_to(
    builder: ProgramBuilder, body: Body, features: Features, names: tuple[str, str], exact: AffineMap, centres: Interval
) -> Distance:
    """Scale the features in `body`. `names` are those of the scaling function and of the table."""
    arithmetic, width = builder.arithmetic, centres.middle.shape[1]
    # Distances do not change when both ends move: floats need no bias then, and integer centres no sign.
    moved = centres.middle.min(axis=0) if arithmetic.fixed else exact.bias
    centres = centres - moved
    exact = replace(exact, bias=exact.bias - moved if arithmetic.fixed else Interval.of(np.zeros(width)))
    dropped, boxed = _integer_format(float(centres.middle.max())) if arithmetic.fixed else (0, False)
    unit = Interval.of(2.0 ** (ARGUMENT_BITS + dropped)).sqrt() if arithmetic.fixed else Interval.of(1.0)
    centres = centres * unit

    doc = f"Scales the features to the unit of the table {names[1]}."
    u, signal = write_map(builder, body, features, names[0], doc, exact.times(unit), np.zeros(width, dtype=np.int64))
    stored, coordinate, centre_text = (_integer_centres if arithmetic.fixed else _float_centres)(
        builder, names[1], centres.middle
    )
    arithmetic.check_size(signal.size.upper.max() + np.abs(stored).max(), 2.0**50)
    image = exact.times(unit).image(features) + Interval(np.zeros(width), signal.worst_error.upper[WHOLE])
    if boxed:
        clip_limit = int(np.ceil(CLIP_LIMIT * unit.middle))
        _clamp_to_box(builder, body, names[1], u, image, (-clip_limit, int(stored.max()) + clip_limit))
    square = _integer_square(builder, names[1], dropped, boxed) if arithmetic.fixed else lambda gap: gap * gap
    could_overflow = arithmetic.fixed and width >= 1 << dropped
    written_out = not arithmetic.fixed and width <= _WIDEST_WRITTEN_OUT and len(stored) >= _MANY_CENTRES

    def write(body: Body, i: Expr) -> Variable:
        gap = body.variable("gap", u.type, u[0] - coordinate(i, 0))
        t = body.variable("t", square(gap).type, square(gap))
        others = map(index, range(1, width)) if written_out else body.blocks("j", names[1], width, start=1)
        for terms, j in enumerate(others, start=1):
            body.set(gap, u[j] - coordinate(i, j))
            body.add(t, square(gap))
            if could_overflow and terms % BLOCK == 0:
                body.set(t, minimum(t, FAR))
        return t

    # An input's error is at most error + relative·|u|, and |u| ≤ |centre| + |u - centre|.
    shared = abs(centres - stored) + abs(centres) * signal.relative
    absolute_error = Interval.of([_norm(shared + error).upper for error in (signal.error[0], signal.error[1])])
    absolute_error *= (1 + signal.relative * 2) * unit.reciprocal()
    relative_error = (1 + signal.relative) * (1 + arithmetic.growth(2 + width / 2)) - 1
    truncation = Interval.of(width * 2.0**-ARGUMENT_BITS) if arithmetic.fixed else arithmetic.quantum(0, width)
    farthest = _norm(image - stored) * unit.reciprocal() * (1 + relative_error)
    formula = f"sum over j of (u[j] - {centre_text})^2{builder.times_power(dropped)}"
    greatest = float((farthest * farthest).upper.max())
    # Clamping, which only `fixed` does, moves u away from its exact value.
    quantity = Quantity(signal.bits) if boxed else signal.quantity
    return Distance(u, write, absolute_error, relative_error, truncation, greatest, quantity, formula)


def _norm(rows: Interval) -> Interval:
    return Interval.of((rows * rows).sum().upper).sqrt()


def _integer_format(extent: float) -> tuple[int, bool]:
    """The finest unit in which no gap is too large once the inputs are clamped to within CLIP_LIMIT of the centres.

    Centres that lie too far apart for that get the finest unit, and each gap is tested instead.
    """
    for dropped in range(_FINEST, _COARSEST - 1, -1):
        if (extent + CLIP_LIMIT) * np.sqrt(2.0 ** (ARGUMENT_BITS + dropped)) < _GAP_LIMIT - 4:
            return dropped, True
    return _FINEST, False


def _clamp_to_box(
    builder: ProgramBuilder, outer: Body, name: str, u: Variable, image: Interval, box: tuple[int, int]
) -> None:
    """A side that no accepted input reaches gets no test."""
    body, given = Body(), Variable("value", u.type)
    value, formula = given, "value"
    low, high = (
        constant(f"{name}_{side}", f"{way} this, an entry of u is far from all {name}.", end, u.type)
        for side, way, end in zip(("LOW", "HIGH"), ("Below", "Above"), box, strict=True)
    )
    if (image.middle - image.radius < box[0]).any():
        value, formula = body.let("raised", maximum(value, low)), f"max({formula}, {low.name})"
    if (image.middle + image.radius > box[1]).any():
        value, formula = body.let("lowered", minimum(value, high)), f"min({formula}, {high.name})"
    doc = "Limits an entry of u to where no square overflows. Beyond those limits, every distance counts as far."
    contract = dict.fromkeys((given.name, RESULT), builder.quantity(0))
    near = builder.define(f"near_{name}", (given,), body, value, doc=doc, formula=formula, contract=contract)
    for j in outer.each("j", u.shape[0], unrolled=1) if body.statements else ():
        outer.set(u[j], near(u[j]))


_DOC = "One row for each centre, scaled as the inputs are."


def _float_centres(builder: ProgramBuilder, name: str, centres: Floats) -> tuple[Floats, Coordinate, str]:
    stored = builder.arithmetic.round(np.where(np.abs(centres) < builder.arithmetic.tiny**0.25, 0.0, centres))
    rows = table(name, _DOC, stored)
    return stored.astype(np.float64), lambda i, j: rows[i][j], f"{name}[i][j]"


def _integer_centres(builder: ProgramBuilder, name: str, centres: Floats) -> tuple[Floats, Coordinate, str]:
    """Many centres that lie on a grid take a byte for each coordinate."""
    builder.arithmetic.check_size(centres, 2.0**29)
    spacing = _grid_spacing(centres) if centres.size > 512 else None
    if spacing is None:
        rows = table(name, _DOC, builder.arithmetic.round(centres))
        return rows.values.astype(np.float64), lambda i, j: rows[i][j].to(Type.I32), f"{name}[i][j]"
    levels, steps = np.rint(centres / spacing).astype(np.int64), np.rint(spacing * 2**_STEP_BITS.value).astype(np.int64)
    grid = table(name, "One row for each centre, in steps of its grid.", levels)
    step_table = table(f"{name}_step", "The step of the grid, scaled as the inputs are, times 2^GRID_STEP_BITS.", steps)
    body, i, j = Body(), Variable("i", Type.INDEX), Variable("j", Type.INDEX)
    scaled = body.let("scaled", (grid[i][j].to(Type.U32) * step_table[j].to(Type.U32)) >> _STEP_BITS)
    place = builder.define(
        f"{name}_at",
        (i, j),
        body,
        scaled.to(Type.I32),
        doc="Coordinate j of centre i.",
        formula=f"{name}[i][j] * {name}_step[j] * 2^-GRID_STEP_BITS",
        contract={RESULT: builder.quantity(0)},
    )
    return ((levels * steps) >> int(_STEP_BITS.value)).astype(np.float64), place, f"{name}_at(i, j)"


def _grid_spacing(units: Floats) -> Floats | None:
    """For each column, a spacing of which every entry is a multiple from 0 to 255."""
    gaps = np.diff(np.sort(units, axis=0), axis=0)
    least = np.where(gaps > 0.01, gaps, 2.0**23).min(axis=0, initial=2.0**23)
    widths = np.maximum(units.max(axis=0), 1.0)
    spacings = np.array([widths / np.clip(np.rint(widths / least), 1, 255), widths / 255])
    fits = (np.abs(units - np.rint(units / spacings[:, None]) * spacings[:, None]) < 0.01).all(axis=1)
    return np.where(fits[0], *spacings) if fits.any(axis=0).all() and widths.max() < 2**23 else None


def _integer_square(builder: ProgramBuilder, name: str, dropped: int, boxed: bool) -> Callable[[Expr], Expr]:
    """One term of a distance, with ARGUMENT_BITS."""
    doc = f"A squared gap drops so many bits, and then has {ARGUMENT_BITS} fraction bits."
    shift = constant(f"{name}_SHIFT" if boxed else "SQUARE_SHIFT", doc, dropped, Type.U32)
    if boxed:
        return lambda gap: Square.of(gap) >> shift
    gap = Variable("gap", Type.I32)
    limit = constant("GAP_LIMIT", "A smaller gap's square fits 32 bits.", _GAP_LIMIT, Type.I32)
    limited = select((gap > 0 - limit) & (gap < limit), Square.of(gap) >> shift, FAR)
    return builder.define(
        "squared",
        (gap,),
        Body(),
        limited,
        doc="One term of a distance.",
        formula="min(gap^2 * 2^-SQUARE_SHIFT, FAR)",
        contract={gap.name: builder.quantity(0), RESULT: builder.quantity(ARGUMENT_BITS)},
    )
