"""Squared distances from the inputs to a table of centres, for the Gaussian kernel and for novelty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import BLOCK, Body, Draft, table
from plainsvm.codegen.ir.nodes import Expr, Square, Type, Variable, select
from plainsvm.codegen.numerics.affine import WHOLE, AffineMap, Inputs, write_map
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.model import Floats

REACH = 4
"""In `fixed`, distances are known up to this. A greater one gives at least FAR."""
FAR = REACH**2 << ARGUMENT_BITS

_GAP_LIMIT = 1 << 16
"""The square of a smaller gap fits 32 bits."""
_FINEST, _COARSEST = 8, 4
"""Bits that a square drops to have ARGUMENT_BITS. A length of 1 is then 2^(10 + dropped / 2) units: 16,384 to 4,096."""

Coordinate = Callable[[Expr, Expr | int], Expr]


@dataclass(frozen=True)
class Distance:
    """`write` gives t, where √(t + truncation) lies within (r ± slip) · (1 ± stretch) of the exact distance r."""

    u: Variable
    write: Callable[[Body, Expr], Variable]
    slip: Enclosure
    """(range, centre)"""
    stretch: Enclosure
    truncation: Enclosure
    greatest: float
    """No t is greater."""


def distance_to(
    draft: Draft, body: Body, inputs: Inputs, names: tuple[str, str], exact: AffineMap, centres: Enclosure
) -> Distance:
    """Scale the inputs in `body`. `names` are those of the scaling function and of the table."""
    arithmetic, width = draft.arithmetic, centres.middle.shape[1]
    # Distances do not change when both ends move: floats need no bias then, and integer centres no sign.
    moved = centres.middle.min(axis=0) if arithmetic.fixed else exact.bias
    centres = centres - moved
    exact = AffineMap(exact.matrix, exact.bias - moved if arithmetic.fixed else Enclosure.of(np.zeros(width)))
    dropped, boxed = _integer_format(float(centres.middle.max())) if arithmetic.fixed else (0, False)
    unit = Enclosure.of(2.0 ** (ARGUMENT_BITS + dropped)).sqrt() if arithmetic.fixed else Enclosure.of(1.0)
    centres = centres * unit

    u, signal = write_map(draft, body, inputs, names[0], exact.times(unit), np.zeros(width, dtype=np.int64))
    stored, coordinate = (_integer_centres if arithmetic.fixed else _float_centres)(draft, names[1], centres.middle)
    arithmetic.check_size(signal.size.upper.max() + np.abs(stored).max(), 2.0**50)
    image = exact.times(unit).image(inputs) + Enclosure(np.zeros(width), signal.worst_error.upper[WHOLE])
    if boxed:
        reach = int(np.ceil(REACH * unit.middle))
        _clamp_to_box(draft, body, names[1], u, image, (-reach, int(stored.max()) + reach))
    square = _integer_square(draft, dropped, boxed) if arithmetic.fixed else lambda gap: gap * gap
    could_overflow = arithmetic.fixed and width >= 1 << dropped

    def write(body: Body, i: Expr) -> Variable:
        gap = body.variable("gap", u.type, u[0] - coordinate(i, 0))
        t = body.variable("t", square(gap).type, square(gap))
        for count, j in enumerate(body.blocks("j", width, start=1), start=1):
            body.set(gap, u[j] - coordinate(i, j))
            body.add(t, square(gap))
            if could_overflow and count % BLOCK == 0:
                body.set(t, select(t < FAR, t, FAR))
        return t

    # An input's error is at most error + relative·|u|, and |u| ≤ |centre| + |u - centre|.
    shared = abs(centres - stored) + abs(centres) * signal.relative
    slip = Enclosure.of([_norm(shared + error).upper for error in (signal.error[0], signal.error[1])])
    slip *= (1 + signal.relative * 2) * unit.reciprocal()
    stretch = (1 + signal.relative) * (1 + arithmetic.growth(2 + width / 2)) - 1
    truncation = Enclosure.of(width * 2.0**-ARGUMENT_BITS) if arithmetic.fixed else arithmetic.quantum(0, width)
    farthest = _norm(image - stored) * unit.reciprocal() * (1 + stretch)
    return Distance(u, write, slip, stretch, truncation, float((farthest * farthest).upper.max()))


def _norm(rows: Enclosure) -> Enclosure:
    return Enclosure.of((rows * rows).sum().upper).sqrt()


def _integer_format(extent: float) -> tuple[int, bool]:
    """The finest unit in which no gap is too large once the inputs are clamped to within REACH of the centres.

    Centres that lie too far apart for that get the finest unit, and each gap is tested instead.
    """
    for dropped in range(_FINEST, _COARSEST - 1, -1):
        if (extent + REACH) * np.sqrt(2.0 ** (ARGUMENT_BITS + dropped)) < _GAP_LIMIT - 4:
            return dropped, True
    return _FINEST, False


def _clamp_to_box(draft: Draft, outer: Body, name: str, u: Variable, image: Enclosure, box: tuple[int, int]) -> None:
    """A side that no accepted input reaches gets no test."""
    body, given = Body(), Variable("value", u.type)
    value = given
    if (image.middle - image.radius < box[0]).any():
        value = body.let("raised", select(value > box[0], value, box[0]))
    if (image.middle + image.radius > box[1]).any():
        value = body.let("lowered", select(value < box[1], value, box[1]))
    doc = "From so far beyond the centres on, every distance counts as far. Within these limits, no square overflows."
    near = draft.define(f"near_{name}", (given,), body, value, doc=doc)
    for j in outer.each("j", u.lengths[0], unrolled=1) if body.statements else ():
        outer.set(u[j], near(u[j]))


_DOC = "One row for each centre, scaled as the inputs are."


def _float_centres(draft: Draft, name: str, centres: Floats) -> tuple[Floats, Coordinate]:
    stored = draft.arithmetic.round(np.where(np.abs(centres) < draft.arithmetic.tiny**0.25, 0.0, centres))
    rows = table(name, _DOC, stored)
    return stored.astype(np.float64), lambda i, j: rows[i][j]


def _integer_centres(draft: Draft, name: str, centres: Floats) -> tuple[Floats, Coordinate]:
    """Many centres that lie on a grid take a byte for each coordinate."""
    draft.arithmetic.check_size(centres, 2.0**29)
    spacing = _grid_spacing(centres) if centres.size > 512 else None
    if spacing is None:
        rows = table(name, _DOC, draft.arithmetic.round(centres))
        return rows.values.astype(np.float64), lambda i, j: rows[i][j].to(Type.I32)
    levels, steps = np.rint(centres / spacing).astype(np.int64), np.rint(spacing * 256).astype(np.int64)
    grid = table(name, "One row for each centre, in steps of its grid.", levels)
    step_table = table(f"{name}_step", "The step of the grid, scaled as the inputs are, times 256.", steps)
    body, i, j = Body(), Variable("i", Type.INDEX), Variable("j", Type.INDEX)
    scaled = body.let("scaled", (grid[i][j].to(Type.U32) * step_table[j].to(Type.U32)) >> 8)
    place = draft.define(f"{name}_at", (i, j), body, scaled.to(Type.I32), doc="Coordinate j of centre i.")
    return ((levels * steps) >> 8).astype(np.float64), place


def _grid_spacing(units: Floats) -> Floats | None:
    """For each column, a spacing of which every entry is a multiple from 0 to 255."""
    gaps = np.diff(np.sort(units, axis=0), axis=0)
    least = np.where(gaps > 0.01, gaps, 2.0**23).min(axis=0, initial=2.0**23)
    widths = np.maximum(units.max(axis=0), 1.0)
    spacings = np.array([widths / np.clip(np.rint(widths / least), 1, 255), widths / 255])
    fits = (np.abs(units - np.rint(units / spacings[:, None]) * spacings[:, None]) < 0.01).all(axis=1)
    return np.where(fits[0], *spacings) if fits.any(axis=0).all() and widths.max() < 2**23 else None


def _integer_square(draft: Draft, dropped: int, boxed: bool) -> Callable[[Expr], Expr]:
    """One term of a distance, with ARGUMENT_BITS."""
    if boxed:
        return lambda gap: Square.of(gap) >> dropped
    gap = Variable("gap", Type.I32)
    limited = select((gap > -_GAP_LIMIT) & (gap < _GAP_LIMIT), Square.of(gap) >> dropped, FAR)
    formula = f"min(gap^2 * 2^-{dropped}, {FAR})"
    return draft.define("squared", (gap,), Body(), limited, doc="One term of a distance.", formula=formula)
