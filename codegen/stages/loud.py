"""To a one-class model, a measurement beyond its range is an anomaly. No arithmetic is done on it."""

import numpy as np

from plainsvm.codegen.counts import NO_INPUT
from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, status
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Expr, Function, Record, Type, Variable
from plainsvm.codegen.stages.scores import Scores
from plainsvm.model import Status


def write_measured_test(builder: ProgramBuilder, name: str, x: Variable, contract: dict[str, Quantity]) -> Function:
    body = Body()
    n_measured = body.variable("n_measured", Type.INDEX, 0)
    with body.loop("j", x.shape[0], split="n_measured >= j") as j, body.when(_is_measured(builder, x[j])):
        body.add(n_measured, 1)
    doc = f"Whether no value is {'NO_INPUT' if builder.arithmetic.fixed else 'NaN or infinite'}."
    return builder.define(name, (x,), body, n_measured.equals(x.shape[0]), doc=doc, contract=contract)


def _is_measured(builder: ProgramBuilder, value: Expr) -> Expr:
    if builder.arithmetic.fixed:
        return value.differs(constant("UNMEASURED", "The value of NO_INPUT.", NO_INPUT, Type.I32))
    largest = float(np.finfo(value.type.dtype).max)
    low = constant("LEAST_FINITE", "The least finite number.", -largest, value.type)
    high = constant("GREATEST_FINITE", "The greatest finite number.", largest, value.type)
    return (value >= low).refusing_nan() & (value <= high)


def write_loud_result(builder: ProgramBuilder, scores: Scores, record: Record) -> Function:
    """The score is rounded as the intercept is, so the bound covers it."""
    body, result = Body(), record.parameter(writable=True)
    doc = "The score of a row beyond the ranges"
    body.set(
        result.member("scores")[0],
        builder.constant("LOUD_SCORE", doc, builder.model.loud_score, scores.bits, scores.type),
    )
    body.set(result.member("class_index"), 0)
    doc = "A row that is measured, and lies beyond the range of an input, is an anomaly."
    return builder.define("report_loud", (result,), body, status(Status.OK), doc=doc)
