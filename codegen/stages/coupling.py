"""LIBSVM's probabilities for imported models: the second method of Wu, Lin and Weng (2004), in floating point."""

from collections.abc import Callable

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, table
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.elementary import decay_anywhere, reciprocal, wide_reciprocal
from plainsvm.codegen.stages.voting import each_pair
from plainsvm.prediction.probabilities import COUPLING_ROUNDS, COUPLING_TOLERANCE, PAIR_FLOOR

_LIFT = 2.0**50
"""Brings the least diagonal entry, PAIR_FLOOR², above 1."""


def _pair_probability(draft: Draft) -> Function:
    body, t = Body(), Variable("t", draft.arithmetic.real)
    e = body.let("e", decay_anywhere(draft)(select(t < 0, 0 - t, t)))
    lesser = body.let("lesser", e * reciprocal(draft, 2)[0](e + 1))
    floored = body.let("floored", select(lesser > PAIR_FLOOR, lesser, PAIR_FLOOR))
    doc = f"Kept {PAIR_FLOOR} away from 0 and 1."
    result = select(t < 0, floored, 1 - floored)
    return draft.define("pair_probability", (t,), body, result, doc=doc, formula="1 / (1 + exp(-t))")


def write_coupled(draft: Draft, body: Body, log_odds: Callable[[Expr], Expr], p: Variable) -> None:
    """Minimise pᵀQp with Σp = 1, one class at a time, and stop where LIBSVM stops."""
    real, n, sigmoid, invert = draft.arithmetic.real, draft.n_classes, _pair_probability(draft), wide_reciprocal(draft)
    n_classes = len(draft.model.classes)
    order = table("visits", "The order in which the classes are updated.", np.array(draft.model.precedence))
    q, qp = body.array("q", real, n, n), body.array("qp", real, n)
    with body.loop("k", n) as k:
        body.set(q[k][k], 0)
        body.set(p[k], 1 / n_classes)
    for first, second, pair in each_pair(draft, body):
        odds = body.let("odds", log_odds(pair))
        wins, loses = body.let("wins", sigmoid(odds)), body.let("loses", sigmoid(0 - odds))
        body.add(q[first][first], loses * loses)
        body.add(q[second][second], wins * wins)
        body.set(q[first][second], 0 - wins * loses)
        body.set(q[second][first], q[first][second])

    unsettled = body.variable("unsettled", Type.BOOL, True)
    with body.loop("turn", max(COUPLING_ROUNDS, n_classes)), body.when(unsettled):
        pqp = body.variable("pqp", real, 0)
        with body.loop("k", n) as k:
            body.set(qp[k], 0)
            with body.loop("j", n) as j:
                body.add(qp[k], q[k][j] * p[j])
            body.add(pqp, p[k] * qp[k])
        body.set(unsettled, False)
        with body.loop("k", n) as k:
            gap = body.let("gap", qp[k] - pqp)
            with body.when(select(gap < 0, 0 - gap, gap) >= COUPLING_TOLERANCE / n_classes):
                body.set(unsettled, True)
        with body.when(unsettled), body.loop("visit", n) as visit:
            c = body.let("c", order[visit].to(Type.INDEX))
            change = body.let("change", (pqp - qp[c]) * (invert(q[c][c] * _LIFT) * _LIFT))
            shrink = body.let("shrink", invert((change + 1) * _LIFT) * _LIFT)
            body.set(pqp, (pqp + change * (change * q[c][c] + qp[c] * 2)) * shrink * shrink)
            body.add(p[c], change)
            with body.loop("j", n) as j:
                body.set(qp[j], (qp[j] + change * q[c][j]) * shrink)
                body.set(p[j], p[j] * shrink)
