"""The function that computes every score of a narrow model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plainsvm.codegen.ir.builder import UNROLLED, Body, ProgramBuilder, constant, count, table
from plainsvm.codegen.ir.nodes import Const, Expr, Type, Variable
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import Signal, Vector
from plainsvm.codegen.stages.narrow.bound import kernel_sum_error
from plainsvm.codegen.stages.narrow.grid import Grid
from plainsvm.codegen.stages.narrow.kernel import KernelCode, write_kernel
from plainsvm.codegen.stages.narrow.position import width_of, write_position
from plainsvm.codegen.stages.narrow.weights import Weights
from plainsvm.codegen.stages.scores import Scores
from plainsvm.model import Ints

WRITTEN_OUT_SUMS = 10
GROUP_FROM = 4
"""From so many centres a score, a loop for each score is quicker than looking up each centre's score."""


def write_narrow_scores(builder: ProgramBuilder, grid: Grid, weights: Weights, features: Vector) -> Scores:
    model = builder.model
    dedicated = model.n_scores > 1 and (np.count_nonzero(grid.coefficients, axis=1) <= 1).all()
    if dedicated:
        order = np.argsort(_owners(grid), kind="stable")
        grid = replace(grid, centres=grid.centres[order], coefficients=grid.coefficients[order])

    body, x, bits = Body(), features.variable, grid.coefficient_bits + grid.kernel_bits
    scores = Variable("scores", Type.I32, (builder.n_scores,), writable=True, alias="score_t")
    u = body.array("u", Type.I32, width_of(grid))
    body.do(write_position(builder, grid, weights, features)(x, u))
    kernel, intercepts = write_kernel(builder, grid, body, u), builder.arithmetic.store(model.intercepts, bits)
    start = _starts(intercepts.raw, bits)
    formula = (_write_dedicated if dedicated else _write_dense)(builder, grid, body, kernel, start, scores)

    gamma, both_ranges = model.expansions[0].kernel.gamma, np.ones((2, 1))
    error = (kernel_sum_error(grid, gamma, weights.error, kernel.relative_error) + intercepts.error) * both_ranges
    sizes = Interval.of(np.abs(model.expansions[0].coefficients.toarray().T)).sum()
    magnitude = (sizes + np.abs(model.intercepts)) * both_ranges
    known = Signal(np.array(bits), magnitude, error, Interval.of(0.0))
    function = builder.define(
        "compute_scores",
        (x, scores),
        body,
        doc="The decision values.",
        formula=f"scores[s] = INTERCEPT_UNIT * intercepts[s] + {formula}",
        contract={x.name: features.quantity, scores.name: known.quantity},
    )
    return Scores(function, Type.I32, bits, magnitude, error)


def _starts(intercepts: Ints, bits: int) -> Callable[[Expr], Expr]:
    """Intercepts whose low bits are all 0 are stored without them."""
    used = int(np.bitwise_or.reduce(np.abs(intercepts)))
    spare = (used & -used).bit_length() - 1 if used else 0
    stored = table("intercepts", f"Where each score starts, times 2^{bits - spare}.", intercepts >> spare)
    unit = constant("INTERCEPT_UNIT", "Gives an intercept the fraction bits of a score.", 1 << spare, Type.I32)
    return lambda s: stored[s].to(Type.I32) * unit


def _owners(grid: Grid) -> Ints:
    return np.asarray(np.abs(grid.coefficients).argmax(axis=1))


def _n_centres(grid: Grid) -> Const:
    return count("N_CENTRES", "The rows of centres.", len(grid.centres))


def _write_dense(
    builder: ProgramBuilder, grid: Grid, body: Body, kernel: KernelCode, start: Callable[[Expr], Expr], scores: Variable
) -> str:
    """Where the sums are written out, a score that no centre serves gets no column."""
    served = np.flatnonzero(grid.coefficients.any(axis=0))
    written_out = len(served) <= (2 if grid.looped else WRITTEN_OUT_SUMS)
    doc = f"For each centre, its weight in {'each score' if not written_out else 'the scores ' + str(served.tolist())}"
    stored = grid.coefficients[:, served] if written_out else grid.coefficients
    coefficients = table("coefficients", f"{doc}, times 2^{grid.coefficient_bits}.", stored)
    for s in body.each("s", builder.n_scores, unrolled=len(served) + 1 if written_out else 0):
        body.set(scores[s], start(s))
    with body.loop("i", _n_centres(grid)) as i:
        k = body.let("k", kernel.of(i))
        if written_out:
            for column, score in enumerate(served.tolist()):
                body.add(scores[score], coefficients[i][column].to(Type.I32) * k)
        else:
            every = body.each("s", builder.n_scores, unrolled=0)
            for s in every if grid.looped else body.blocks("s", coefficients.name, len(grid.coefficients.T)):
                body.add(scores[s], coefficients[i][s].to(Type.I32) * k)
    return "sum over i of kernel(i) * what coefficients[i] adds to s"


def _write_dedicated(
    builder: ProgramBuilder, grid: Grid, body: Body, kernel: KernelCode, start: Callable[[Expr], Expr], scores: Variable
) -> str:
    owners, n_scores = _owners(grid), len(grid.coefficients.T)
    doc = f"The weight of each centre in the one score that it serves, times 2^{grid.coefficient_bits}."
    coefficients = table("coefficients", doc, grid.coefficients.sum(axis=1))
    if len(owners) < GROUP_FROM * n_scores:
        served = table("centre_scores", "The score that each centre serves.", owners)
        for s in body.each("s", builder.n_scores, unrolled=1 if grid.looped else UNROLLED):
            body.set(scores[s], start(s))
        with body.loop("i", _n_centres(grid)) as i:
            body.add(scores[served[i]], coefficients[i].to(Type.I32) * kernel.of(i))
        return "sum of coefficients[i] * kernel(i) over each i with centre_scores[i] = s"
    doc = "The first centre of each score, and the end of the last."
    first = table("first_centres", doc, np.searchsorted(owners, np.arange(n_scores + 1)))
    with body.loop("s", builder.n_scores) as s:
        total = body.variable("total", Type.I32, start(s))
        stop = body.let("stop", first[s + 1].to(Type.INDEX))
        with body.loop("i", stop, first[s].to(Type.INDEX), trips=len(owners) / n_scores) as i:
            body.add(total, coefficients[i].to(Type.I32) * kernel.of(i))
        body.set(scores[s], total)
    return "sum of coefficients[i] * kernel(i) for first_centres[s] <= i < first_centres[s + 1]"
