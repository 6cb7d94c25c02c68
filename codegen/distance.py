"""Squared distances from the inputs to a table of centres, for the Gaussian kernel and for novelty."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.affine import AffineMap, Inputs, write_map
from plainsvm.codegen.draft import Body, Draft, table
from plainsvm.codegen.elementary import ARGUMENT_BITS
from plainsvm.codegen.enclosure import Enclosure
from plainsvm.codegen.nodes import Expr, Function, Type, Variable, select
from plainsvm.model import Floats

COORDINATE_BITS = 14
REACH = 4
"""In `fixed`, a coordinate that differs by this much makes the squared distance at least REACH², and no more is known."""
_FAR = REACH**2 << ARGUMENT_BITS


@dataclass(frozen=True)
class Distance:
    """`write` gives t, where √(t + truncation) lies within (r ± slip) · (1 ± stretch) of the exact distance r."""

    u: Variable
    write: Callable[[Body, Expr], Variable]
    slip: Enclosure
    """(range, centre)"""
    stretch: Enclosure
    truncation: Enclosure


def distance_to(
    draft: Draft, body: Body, inputs: Inputs, names: tuple[str, str], exact: AffineMap, centres: Enclosure
) -> Distance:
    """Scale the inputs in `body`. `names` are those of the scaling function and of the table."""
    arithmetic, (n_centres, width) = draft.arithmetic, centres.middle.shape
    # Distances do not change when both ends move: floats need no bias then, and integer centres no sign.
    moved = centres.middle.min(axis=0) if arithmetic.fixed else exact.bias
    centres = centres - moved
    exact = AffineMap(exact.matrix, exact.bias - moved if arithmetic.fixed else Enclosure.of(np.zeros(width)))
    u, signal = write_map(draft, body, inputs, names[0], exact, np.full(width, arithmetic.shift(COORDINATE_BITS)))
    stored, coordinate = (_integer_centres if arithmetic.fixed else _float_centres)(draft, names[1], centres.middle)
    arithmetic.check_size(signal.size.upper.max() + np.abs(stored).max(), 2.0**50)
    squared_gap = _squared_gap(draft)

    def write(body: Body, i: Expr) -> Variable:
        t = body.variable("t", squared_gap(u[0], u[0]).type, squared_gap(u[0], coordinate(body, i, 0)))
        for j in body.blocks("j", width, start=1):
            body.add(t, squared_gap(u[j], coordinate(body, i, j)))
            if arithmetic.fixed and width > 255:
                body.set(t, select(t < _FAR, t, _FAR))
        return t

    # An input's error is at most error + relative·|u|, and |u| ≤ |centre| + |u - centre|.
    shared = abs(centres - stored) + abs(centres) * signal.relative
    slips = [_norm(shared + signal.error[row]) for row in range(2)]
    slip = Enclosure.of(np.array([s.upper for s in slips]).reshape(2, n_centres)) * (1 + signal.relative * 2)
    stretch = (1 + signal.relative) * (1 + arithmetic.growth(2 + width / 2)) - 1
    truncation = Enclosure.of(width * 2.0**-ARGUMENT_BITS) if arithmetic.fixed else arithmetic.quantum(0, width)
    return Distance(u, write, slip, stretch, truncation)


def _norm(rows: Enclosure) -> Enclosure:
    return Enclosure.of((rows * rows).sum().upper).sqrt()


Coordinate = Callable[[Body, Expr, Expr | int], Expr]
_DOC = "One row for each centre, scaled as the inputs are."


def _float_centres(draft: Draft, name: str, centres: Floats) -> tuple[Floats, Coordinate]:
    stored = draft.arithmetic.round(np.where(np.abs(centres) < draft.arithmetic.tiny**0.25, 0.0, centres))
    rows = table(name, _DOC, stored)
    return stored.astype(np.float64), lambda _, i, j: rows[i][j]


def _integer_centres(draft: Draft, name: str, centres: Floats) -> tuple[Floats, Coordinate]:
    """8 bits where the centres lie on a grid, 16 where that loses at most two bits, and otherwise 32."""
    units = np.ldexp(centres, COORDINATE_BITS)
    draft.arithmetic.check_size(units, 2.0**29)
    if units.size > 512 and (spacing := _grid_spacing(units)) is not None:
        levels, steps = np.rint(units / spacing).astype(np.int64), np.rint(spacing * 256).astype(np.int64)
        grid = table(name, "One row for each centre, in steps of its grid.", levels)
        step_table = table(f"{name}_step", "The step of the grid, scaled as the inputs are, times 256.", steps)
        body, level, j = Body(), Variable("level", Type.U32), Variable("j", Type.INDEX)
        scaled = body.let("scaled", (level * step_table[j].to(Type.U32)) >> 8)
        place = draft.define(f"{name}_place", (level, j), body, scaled.to(Type.I32), doc="A coordinate of the grid.")
        return np.ldexp((levels * steps) >> 8, -COORDINATE_BITS), lambda _, i, j: place(grid[i][j].to(Type.U32), j)
    step = max(1, int(np.ceil(units.max() / 65535)))
    step = step if step <= 4 and units.size > 64 else 1
    counts = np.rint(units / step).astype(np.int64)
    rows = table(name, _DOC if step == 1 else f"{_DOC[:-1]}, in steps of {step}.", counts)
    stored = np.ldexp(counts * step, -COORDINATE_BITS)
    return stored, lambda _, i, j: rows[i][j].to(Type.I32) * step if step > 1 else rows[i][j].to(Type.I32)


def _grid_spacing(units: Floats) -> Floats | None:
    """For each column, a spacing of which every entry is a multiple from 0 to 255."""
    gaps = np.diff(np.sort(units, axis=0), axis=0)
    least = np.where(gaps > 0.01, gaps, 2.0**23).min(axis=0, initial=2.0**23)
    widths = np.maximum(units.max(axis=0), 1.0)
    spacings = np.array([widths / np.clip(np.rint(widths / least), 1, 255), widths / 255])
    fits = (np.abs(units - np.rint(units / spacings[:, None]) * spacings[:, None]) < 0.01).all(axis=1)
    return np.where(fits[0], *spacings) if fits.any(axis=0).all() and widths.max() < 2**23 else None


def _squared_gap(draft: Draft) -> Function:
    real, body = draft.arithmetic.real, Body()
    a, b = Variable("a", real), Variable("b", real)
    gap = body.let("gap", a - b)
    if not draft.arithmetic.fixed:
        return draft.define("squared_gap", (a, b), body, gap * gap, doc="One term of a distance.", formula="(a - b)^2")
    size = body.let("size", body.let("absolute", select(gap < 0, 0 - gap, gap)).to(Type.U32))
    dropped = 2 * COORDINATE_BITS - ARGUMENT_BITS
    return draft.define(
        "squared_gap",
        (a, b),
        body,
        select(size < (REACH << COORDINATE_BITS), (size * size) >> dropped, _FAR),
        doc=f"One term of a distance, from {COORDINATE_BITS} fraction bits to {ARGUMENT_BITS}.",
        formula=f"min((a - b)^2, {REACH**2})",
    )
