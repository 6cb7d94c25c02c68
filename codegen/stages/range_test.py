"""The test that every input lies in its range. Inputs with the same limits share them, which saves flash and time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, table
from plainsvm.codegen.ir.nodes import Const, ConstTable, Expr, Function, Type
from plainsvm.codegen.numerics.vectors import Vector
from plainsvm.codegen.stages.inputs import HIGH, LOW, RANGES, range_table, unchecked

WRITTEN_OUT = 4
MOST_SERIES = 3
LOOP_BYTES = 48
"""About what a further loop takes, or a look-up within one."""
_ALL_SO_FAR = "n_inside >= j"

Limited = Iterator[tuple[Expr, Expr, Expr]]
"""The number of an input, its least value and its greatest, inside a loop that is open while they are given."""


def write_range_test(builder: ProgramBuilder, inputs: Vector, which: int) -> Function:
    (name, doc), limits = RANGES[which], range_table(inputs, which)
    body, x, pairs = Body(), inputs.variable, limits.values

    def inside(j: Expr | int, low: Expr, high: Expr) -> Expr:
        return (x[j] >= low.to(x.type)).refusing_nan() & (x[j] <= high.to(x.type))

    if len(pairs) <= WRITTEN_OUT:
        valid: Expr = body.variable("inside", Type.BOOL, inside(0, limits[0][LOW], limits[0][HIGH]))
        for j in range(1, len(pairs)):
            body.set(valid, valid & inside(j, limits[j][LOW], limits[j][HIGH]))
    else:  # compilers make shorter loops of a count than of a conjunction
        n_inside = body.variable("n_inside", Type.INDEX, 0)
        for limited in _each_input(body, inputs, limits):
            with body.when(inside(*limited)):
                body.add(n_inside, 1)
        valid = n_inside.equals(inputs.length)
    doc = f"Whether every input lies in the {doc}." + " NaN does not." * (not builder.arithmetic.fixed)
    has_several_calls = builder.model.alignment is not None
    return builder.define(
        f"in_{name}", (x,), body, valid, doc=doc, contract=unchecked(inputs), outlined=has_several_calls
    )


def _each_input(body: Body, inputs: Vector, limits: ConstTable) -> Limited:
    name, pairs = limits.name, limits.values
    starts = [0, *(np.flatnonzero((pairs[1:] != pairs[:-1]).any(axis=1)) + 1).tolist()]
    distinct, places = np.unique(pairs, axis=0, return_inverse=True)
    if len(starts) <= min(MOST_SERIES, 1 + pairs.nbytes // LOOP_BYTES):
        yield from _by_series(body, inputs, limits, starts)
    elif distinct.nbytes + len(pairs) + LOOP_BYTES < pairs.nbytes:
        shared = table(f"shared_{name}s", "Each pair of a least and a greatest value that some input has.", distinct)
        rows = table(f"{name}_of_input", f"The row of {shared.name} for each input.", places.ravel())
        with body.loop("j", inputs.length, split=_ALL_SO_FAR) as j:
            row = body.let("row", rows[j].to(Type.INDEX))
            yield j, shared[row][LOW], shared[row][HIGH]
    else:
        with body.loop("j", inputs.length, split=_ALL_SO_FAR) as j:
            yield j, limits[j][LOW], limits[j][HIGH]


def _by_series(body: Body, inputs: Vector, limits: ConstTable, starts: list[int]) -> Limited:
    """A loop for each series of neighbours with the same limits."""
    name, kind, n_inputs = limits.name, inputs.variable.type, len(limits.values)
    first: Const = index(0)
    for number, (start, stop) in enumerate(pairwise([*starts, n_inputs]), 1):
        these, suffix = f"the inputs {start} to {stop - 1}", f"_{number}" * (len(starts) > 1)
        low = constant(f"{name}_LOW{suffix}", f"The least value of {these}.", limits.values[start, 0], kind)
        high = constant(f"{name}_HIGH{suffix}", f"The greatest value of {these}.", limits.values[start, 1], kind)
        end = count(f"{name}_END{suffix}", f"The end of {these}.", stop) if stop < n_inputs else inputs.length
        with body.loop("j", end, first, split=_ALL_SO_FAR) as j:
            yield j, low, high
        first = end
