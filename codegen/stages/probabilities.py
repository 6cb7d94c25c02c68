"""Class probabilities from the scores, by the methods that `model.Probabilities` defines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, table
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.elementary import (
    ARGUMENT_BITS,
    RECIPROCAL_BITS,
    UNIT_BITS,
    decay_anywhere,
    exponential,
    reciprocal,
    wide_reciprocal,
)
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.codegen.stages.coupling import write_coupled
from plainsvm.codegen.stages.scores import Scores
from plainsvm.codegen.stages.voting import each_pair


@dataclass(frozen=True)
class ProbabilityCode:
    function: Function
    error: Enclosure | None
    """For each range, of any probability. None where no bound is proven."""
    needs_signs: bool = False
    """The bound holds only where the sign of every score is certain."""


def probabilities_parameter(draft: Draft, writable: bool = False) -> Variable:
    return Variable("probabilities", draft.arithmetic.real, (draft.n_classes,), writable, alias="probability_t")


def write_probabilities(draft: Draft, scores: Scores) -> ProbabilityCode:
    model, arithmetic, given = draft.model, draft.arithmetic, draft.model.head.probabilities
    assert given
    n_classes, body = len(model.classes), Body()
    against_rest = given.method == "sigmoids" and model.head.pairwise and n_classes > 2
    if arithmetic.fixed and (against_rest or given.method == "coupled"):
        remedy = "import it with --no-probabilities"
        raise arithmetic.refusal("its imported probabilities need floating point", remedy)
    s, p = scores.parameter(draft), probabilities_parameter(draft, writable=True)
    size, error = scores.magnitude, scores.error
    if against_rest:  # each value is below n_classes, and its slope in any of its scores at most 1/3
        spread = error.sum() + (size + error).sum() * arithmetic.growth(n_classes)
        arithmetic.check_size(size.sum().upper, 2.0**100)
        error = (spread + arithmetic.growth(200 + 4 * n_classes))[:, None] * np.ones(len(given.slopes))
        size = error * 0 + n_classes
    log_odds, logit_error = _log_odds(draft, scores, size, error)

    if given.method == "coupled":
        write_coupled(draft, body, lambda pair: log_odds(s[pair], pair), p)
        return ProbabilityCode(_define(draft, body, s, p, "Pairwise coupling, as LIBSVM does it."), None)

    add_shares, share_error = _shares(
        draft, squashed=given.method == "sigmoids" and (n_classes > 2 or not model.head.pairwise)
    )
    logits = body.array("logits", arithmetic.wide, draft.n_classes)
    for k in body.each("k", draft.n_classes):
        body.set(p[k], 0)
    for first_score, first_slope in _members(draft, body, len(given.slopes)):
        if not model.head.pairwise or against_rest:
            values = _against_rest(draft, body, s, first_score) if against_rest else None
            for k in body.each("k", draft.n_classes, unrolled=0):
                body.set(logits[k], log_odds(values[k] if values else s[_at(first_score, k)], _at(first_slope, k)))
        else:
            for k in body.each("k", draft.n_classes):
                body.set(logits[k], 0)
            for first, second, pair in each_pair(draft, body):
                odds = body.let("odds", log_odds(s[_at(first_score, pair)], _at(first_slope, pair)))
                against = body.let("against", 0 - odds)
                body.set(logits[first], select(odds < logits[first], odds, logits[first]))
                body.set(logits[second], select(against < logits[second], against, logits[second]))
        body.do(add_shares(logits, p))
    function = _define(draft, body, s, p, "The probability of each class, from its logit.")
    # A softmax moves by at most half of the largest change of a logit.
    return ProbabilityCode(function, logit_error * 0.5 + share_error, against_rest)


def _define(draft: Draft, body: Body, scores: Variable, probabilities: Variable, doc: str) -> Function:
    return draft.define("compute_probabilities", (scores, probabilities), body, doc=doc)


def _at(start: Expr | None, position: Expr) -> Expr:
    return position if start is None else start + position


def _members(draft: Draft, body: Body, n_slopes: int) -> Iterator[tuple[Expr | None, Expr | None]]:
    """Where each member's scores and slopes start."""
    members = draft.model.head.members
    if members == 1:
        yield None, None
        return
    with body.loop("member", members) as member:
        first_score = body.let("first_score", member * (draft.model.n_scores // members))
        yield first_score, body.let("first_slope", member * (n_slopes // members))


def _log_odds(draft: Draft, scores: Scores, size: Enclosure, error: Enclosure) -> tuple[Function, Enclosure]:
    """slope·score + offset in the unit of the exponential's argument, and its greatest error in natural units."""
    arithmetic, given, rate = draft.arithmetic, draft.model.head.probabilities, exponential(draft).rate
    assert given
    exact_slopes, exact_offsets = rate * given.slopes, rate * given.offsets
    reach = (size + error) * abs(exact_slopes) + abs(exact_offsets)
    room = int(arithmetic.bits(reach.upper.max(), 61)) - scores.bits
    bits = min(int(arithmetic.bits(exact_slopes.upper.max(), 30)), room)
    slopes, offsets = arithmetic.store(exact_slopes, bits), arithmetic.store(exact_offsets, bits + scores.bits)
    arithmetic.check_size(reach.upper)
    slope_table = table("slopes", "Turns each score into log-odds, in the unit of the exponential.", slopes.raw)
    offset_table = table("offsets", "Added to those log-odds.", offsets.raw)

    body, score, n = Body(), Variable("score", scores.type, alias="score_t"), Variable("n", Type.INDEX)
    odds = slope_table[n].to(arithmetic.wide) * score.to(arithmetic.wide) + offset_table[n].to(arithmetic.wide)
    result = draft.rescaled(body, "odds", odds, bits + scores.bits - ARGUMENT_BITS, arithmetic.wide)
    function = draft.define(
        "log_odds", (score, n), body, result, doc="Calibrates.", formula="slope[n] * score + offset[n]"
    )
    moved = error * np.abs(slopes.value) + size * slopes.error + offsets.error
    moved += (reach + moved) * arithmetic.growth(2) + arithmetic.quantum(ARGUMENT_BITS)
    return function, Enclosure.of(moved.upper.max(axis=1)) * rate.reciprocal()


def _shares(draft: Draft, squashed: bool) -> tuple[Function, Enclosure]:
    """Adds one member's share of the probabilities: its weights are exp(logit) or, `squashed`, sigmoid(logit)."""
    arithmetic, n_classes, body = draft.arithmetic, len(draft.model.classes), Body()
    logits, p = Variable("logits", arithmetic.wide, (draft.n_classes,)), probabilities_parameter(draft, writable=True)
    decay, one = decay_anywhere(draft), draft.number(1, UNIT_BITS)
    weight_error = exponential(draft).error + arithmetic.growth(1)

    def exponent(k: Expr | int) -> Expr:  # sigmoid(t) = exp(min(t, 0)) / (1 + exp(-|t|)), which never underflows here
        return select(logits[k] < 0, logits[k], 0) if squashed else logits[k]

    weights = body.array("weights", arithmetic.real, draft.n_classes)
    top = body.variable("top", arithmetic.wide, logits[0])
    for k in body.each("k", draft.n_classes, start=1, unrolled=1):
        body.set(top, select(logits[k] > top, logits[k], top))
    if squashed:
        body.set(top, select(top < 0, top, 0))
    total = body.variable("total", arithmetic.real, 0)
    with body.loop("k", draft.n_classes) as k:
        weight: Expr = decay(top - exponent(k))
        if squashed:  # doubled, so that the greatest weight is at least 1
            invert, relative = reciprocal(draft, 2)
            share = invert(one + decay(select(logits[k] < 0, 0 - logits[k], logits[k])))
            weight = draft.product(body, "weight", weight * 2, share, RECIPROCAL_BITS)
            weight_error = weight_error * 4 + relative * 2 + arithmetic.growth(4) + arithmetic.quantum(UNIT_BITS)
        body.set(weights[k], weight)
        body.add(total, weights[k])
    members = draft.model.head.members
    invert, relative = reciprocal(draft, n_classes * (1 + squashed) * members)
    scale = body.let("scale", invert(total * members if members > 1 else total))
    with body.loop("k", draft.n_classes) as k:
        body.add(p[k], draft.product(body, "share", weights[k], scale, RECIPROCAL_BITS))
    weight_name = "sigmoid" if squashed else "exp"
    formula = f"p[k] += {weight_name}(logit[k]) / (sum over j of {weight_name}(logit[j]))" + f" / {members}" * (
        members > 1
    )
    function = draft.define("add_shares", (logits, p), body, doc="Normalises.", formula=formula)
    # Weights whose sum is at least 1 and that each err by e give shares that err by at most n·e / (1 - n·e).
    moved = weight_error * n_classes
    rounding = arithmetic.growth(n_classes + members + 2) + arithmetic.quantum(UNIT_BITS) * members
    return function, (moved * (1 + moved * 2) + relative + rounding) * 1.01


def _against_rest(draft: Draft, body: Body, scores: Variable, start: Expr | None) -> Variable:
    """scikit-learn's value for each class: its votes, plus its summed scores squeezed into (-1/3, 1/3)."""
    real = draft.arithmetic.real
    values, sums = body.array("values", real, draft.n_classes), body.array("sums", real, draft.n_classes)
    with body.loop("k", draft.n_classes) as k:
        body.set(values[k], 0)
        body.set(sums[k], 0)
    for first, second, pair in each_pair(draft, body):
        score = body.let("score", scores[_at(start, pair)])
        body.add(values[select(score > 0, first, second)], 1)
        body.add(sums[first], score)
        body.set(sums[second], sums[second] - score)
    invert = wide_reciprocal(draft)
    with body.loop("k", draft.n_classes) as k:
        body.add(values[k], sums[k] * invert(select(sums[k] < 0, 0 - sums[k], sums[k]) + 1) * (1 / 3))
    return values
