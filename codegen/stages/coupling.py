"""LIBSVM's probabilities for imported models: the second method of Wu, Lin and Weng (2004), in floating point."""

from collections.abc import Callable

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, count, table
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, absolute, maximum, select
from plainsvm.codegen.numerics.elementary import ONLY_TIE_IS_ZERO, exponential_anywhere, reciprocal, wide_reciprocal
from plainsvm.codegen.stages.voting import each_pair
from plainsvm.prediction.probabilities import COUPLING_ROUNDS, COUPLING_TOLERANCE, PAIR_FLOOR

_LIFT = 2.0**50
"""Brings the least diagonal entry, PAIR_FLOOR², above 1."""


def _pair_probability(builder: ProgramBuilder) -> Function:
    body, t = Body(), Variable("t", builder.arithmetic.real)
    e = body.let("e", exponential_anywhere(builder)(absolute(t)))
    smaller = body.let("smaller", e * reciprocal(builder, 2)[0](e + 1))
    floor = builder.constant("PAIR_FLOOR", "No class is less probable than this in a pair", PAIR_FLOOR)
    floored = body.let("floored", maximum(smaller, floor))
    return builder.define(
        "pair_probability",
        (t,),
        body,
        select((t < 0).equivalent(ONLY_TIE_IS_ZERO, once_tried=True), floored, 1 - floored),
        doc="The sigmoid of the log-odds t, kept PAIR_FLOOR away from 0 and 1.",
        formula="e / (1 + e) if t < 0, else 1 / (1 + e), where e = exp2_neg_clamped(|t|)",
        contract={RESULT: builder.quantity(0, (floor.value, 1))},
    )


def write_coupled(builder: ProgramBuilder, body: Body, log_odds: Callable[[Expr], Expr], p: Variable) -> None:
    """Minimise pᵀQp with Σp = 1, one class at a time, and stop where LIBSVM stops."""
    real, n = builder.arithmetic.real, builder.n_classes
    sigmoid, invert = _pair_probability(builder), wide_reciprocal(builder)
    n_classes = len(builder.model.classes)
    order = table("visits", "The order in which the classes are updated.", np.array(builder.model.precedence))
    lift = builder.constant("COUPLING_LIFT", "Brings PAIR_FLOOR squared above 1, as reciprocal needs", _LIFT)
    even = builder.constant("EVEN_SHARE", "1 / N_CLASSES, from which the coupling starts", 1 / n_classes)
    doc = "The coupling has settled when no class is so far off"
    tolerance = builder.constant("COUPLING_TOLERANCE", doc, COUPLING_TOLERANCE / n_classes)
    rounds = count("COUPLING_ROUNDS", "The most rounds of the coupling.", max(COUPLING_ROUNDS, n_classes))
    q, qp = body.array("q", real, n, n), body.array("qp", real, n)
    with body.loop("k", n) as k:
        body.set(q[k][k], 0)
        body.set(p[k], even)
    for first, second, pair in each_pair(builder, body):
        odds = body.let("odds", log_odds(pair))
        wins, loses = body.let("wins", sigmoid(odds)), body.let("loses", sigmoid(0 - odds))
        body.add(q[first][first], loses * loses)
        body.add(q[second][second], wins * wins)
        body.set(q[first][second], 0 - wins * loses)
        body.set(q[second][first], q[first][second])

    unsettled = body.variable("unsettled", Type.BOOL, True)
    with body.loop("turn", rounds), body.when(unsettled):
        pqp = body.variable("pqp", real, 0)
        with body.loop("k", n) as k:
            body.set(qp[k], 0)
            with body.loop("j", n) as j:
                body.add(qp[k], q[k][j] * p[j])
            body.add(pqp, p[k] * qp[k])
        body.set(unsettled, False)
        with body.loop("k", n) as k:
            gap = body.let("gap", qp[k] - pqp)
            with body.when(absolute(gap) >= tolerance):
                body.set(unsettled, True)
        with body.when(unsettled), body.loop("visit", n) as visit:
            c = body.let("c", order[visit].to(Type.INDEX))
            change = body.let("change", (pqp - qp[c]) * (invert(q[c][c] * lift) * lift))
            shrink = body.let("shrink", invert((change + 1) * lift) * lift)
            body.set(pqp, (pqp + change * (change * q[c][c] + qp[c] * 2)) * shrink * shrink)
            body.add(p[c], change)
            with body.loop("j", n) as j:
                body.set(qp[j], (qp[j] + change * q[c][j]) * shrink)
                body.set(p[j], p[j] * shrink)
