"""Class probabilities from the scores, by the methods that `model.Probabilities` defines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, table
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, absolute, maximum, minimum, select
from plainsvm.codegen.numerics.elementary import (
    ARGUMENT_BITS,
    RECIPROCAL_BITS,
    UNIT_BITS,
    exponential,
    exponential_anywhere,
    reciprocal,
    wide_reciprocal,
)
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE
from plainsvm.codegen.stages.coupling import write_coupled
from plainsvm.codegen.stages.scores import Scores
from plainsvm.codegen.stages.voting import each_pair


@dataclass(frozen=True)
class ProbabilityCode:
    function: Function
    error: Interval | None
    """For each range, of any probability. None where no bound is proven."""
    needs_signs: bool = False
    """The bound holds only where the sign of every score is certain."""


def probabilities_parameter(builder: ProgramBuilder, writable: bool = False) -> Variable:
    return Variable("probabilities", builder.arithmetic.real, (builder.n_classes,), writable, alias="probability_t")


def probability_contract(builder: ProgramBuilder) -> dict[str, Quantity]:
    return {"probabilities": builder.quantity(UNIT_BITS)}


def write_probabilities(builder: ProgramBuilder, scores: Scores) -> ProbabilityCode:
    model, arithmetic, given = builder.model, builder.arithmetic, builder.model.head.probabilities
    assert given
    n_classes, body = len(model.classes), Body()
    against_rest = model.head.against_rest(n_classes)
    if arithmetic.fixed and (against_rest or given.method == "coupled"):
        remedy = "import it with --no-probabilities"
        raise arithmetic.refusal("its imported probabilities need floating point", remedy)
    s, p = scores.parameter(builder), probabilities_parameter(builder, writable=True)
    size, error = scores.magnitude, scores.error
    if against_rest:  # each value is below n_classes, and its slope in any of its scores at most 1/3
        spread = error.sum() + (size + error).sum() * arithmetic.growth(n_classes)
        arithmetic.check_size(size.sum().upper, 2.0**100)
        error = (spread + arithmetic.growth(200 + 4 * n_classes))[:, None] * np.ones(len(given.slopes))
        size = error * 0 + n_classes
    log_odds, logit_error = _log_odds(builder, scores, size, error)

    if given.method == "coupled":
        write_coupled(builder, body, lambda pair: log_odds(s[pair], pair), p)
        return ProbabilityCode(_define(builder, body, scores, "Pairwise coupling, as LIBSVM does it.", "", None), None)

    add_shares, share_error = _shares(
        builder, squashed=given.method == "sigmoids" and (n_classes > 2 or not model.head.pairwise)
    )
    logits = body.array("logits", arithmetic.wide, builder.n_classes)
    for k in body.each("k", builder.n_classes):
        body.set(p[k], 0)
    for first_score, first_slope in _members(builder, body, len(given.slopes)):
        if not model.head.pairwise or against_rest:
            values = _against_rest(builder, body, s, first_score) if against_rest else None
            for k in body.each("k", builder.n_classes, unrolled=0):
                body.set(logits[k], log_odds(values[k] if values else s[_at(first_score, k)], _at(first_slope, k)))
        else:
            for k in body.each("k", builder.n_classes):
                body.set(logits[k], 0)
            for first, second, pair in each_pair(builder, body):
                odds = body.let("odds", log_odds(s[_at(first_score, pair)], _at(first_slope, pair)))
                against = body.let("against", 0 - odds)
                body.set(logits[first], minimum(odds, logits[first]))
                body.set(logits[second], minimum(against, logits[second]))
        body.do(add_shares(logits, p))
    if against_rest:
        logit = "log_odds(values[k]), where values[k] = votes for k + sums[k] / (3 * (|sums[k]| + 1))"
    elif model.head.pairwise:
        logit = "min(0, the odds for k in each pair), where odds = log_odds(scores[pair])"
    else:
        logit = "log_odds(scores[k])"
    formula = f"add_shares(logits){' for each member' * (model.head.members > 1)}, with logits[k] = {logit}"
    # A softmax moves by at most half of the largest change of a logit.
    error = logit_error * 0.5 + share_error
    function = _define(
        builder, body, scores, "The probability of each class.", formula, None if against_rest else error
    )
    return ProbabilityCode(function, error, against_rest)


def _define(
    builder: ProgramBuilder, body: Body, scores: Scores, doc: str, formula: str, error: Interval | None
) -> Function:
    s, p = scores.parameter(builder), probabilities_parameter(builder, writable=True)
    bound = error.upper[WHOLE] if error else None
    ends = None if bound is None else (0, 1 + bound)
    contract = {s.name: scores.quantity, p.name: builder.quantity(UNIT_BITS, ends, bound)}
    return builder.define("compute_probabilities", (s, p), body, doc=doc, formula=formula, contract=contract)


def _at(start: Expr | None, position: Expr) -> Expr:
    return position if start is None else start + position


def _members(builder: ProgramBuilder, body: Body, n_slopes: int) -> Iterator[tuple[Expr | None, Expr | None]]:
    """Where each member's scores and slopes start."""
    members = builder.model.head.members
    if members == 1:
        yield None, None
        return
    with body.loop("member", count("N_MEMBERS", "The members of the ensemble.", members)) as member:
        each_has = count("MEMBER_SCORES", "The scores of one member.", builder.model.n_scores // members)
        first_score = body.let("first_score", member * each_has)
        each_has = count("MEMBER_SLOPES", "The slopes of one member.", n_slopes // members)
        yield first_score, body.let("first_slope", member * each_has)


def _log_odds(builder: ProgramBuilder, scores: Scores, size: Interval, error: Interval) -> tuple[Function, Interval]:
    """slope·score + offset in the unit of the exponential's argument, and its greatest error in natural units."""
    arithmetic, given, rate = builder.arithmetic, builder.model.head.probabilities, exponential(builder).rate
    assert given
    exact_slopes, exact_offsets = rate * given.slopes, rate * given.offsets
    magnitude = (size + error) * abs(exact_slopes) + abs(exact_offsets)
    room = int(arithmetic.bits(magnitude.upper.max(), 61)) - scores.bits
    bits = min(int(arithmetic.bits(exact_slopes.upper.max(), 30)), room)
    slopes, offsets = arithmetic.store(exact_slopes, bits), arithmetic.store(exact_offsets, bits + scores.bits)
    arithmetic.check_size(magnitude.upper)
    slope_table = table("slopes", "Turns each score into log-odds, in the unit of the exponential.", slopes.raw)
    offset_table = table("offsets", "Added to those log-odds.", offsets.raw)

    body, score, n = Body(), Variable("score", scores.type, alias="score_t"), Variable("n", Type.INDEX)
    odds = slope_table[n].to(arithmetic.wide) * score.to(arithmetic.wide) + offset_table[n].to(arithmetic.wide)
    shift = bits + scores.bits - ARGUMENT_BITS
    result = builder.rescaled(body, "odds", odds, shift, arithmetic.wide)
    function = builder.define(
        "log_odds",
        (score, n),
        body,
        result,
        doc="The log-odds that a score stands for, in the unit of the exponential's argument.",
        formula=f"(slopes[n] * score + offsets[n]){builder.times_power(shift)}",
        contract={score.name: builder.quantity(scores.bits), RESULT: builder.quantity(ARGUMENT_BITS)},
    )
    moved = error * np.abs(slopes.value) + size * slopes.error + offsets.error
    moved += (magnitude + moved) * arithmetic.growth(2) + arithmetic.quantum(ARGUMENT_BITS)
    return function, Interval.of(moved.upper.max(axis=1)) * rate.reciprocal()


def _shares(builder: ProgramBuilder, squashed: bool) -> tuple[Function, Interval]:
    """Adds one member's share of the probabilities: its weights are exp(logit) or, `squashed`, sigmoid(logit)."""
    arithmetic, n_classes, body = builder.arithmetic, len(builder.model.classes), Body()
    logits = Variable("logits", arithmetic.wide, (builder.n_classes,))
    p = probabilities_parameter(builder, writable=True)
    exp, one = exponential_anywhere(builder), builder.one(UNIT_BITS)
    weight_error = exponential(builder).error + arithmetic.growth(1)

    def exponent(k: Expr | int) -> Expr:  # sigmoid(t) = exp(min(t, 0)) / (1 + exp(-|t|)), which never underflows here
        return minimum(logits[k], 0) if squashed else logits[k]

    weights = body.array("weights", arithmetic.real, builder.n_classes)
    top = body.variable("top", arithmetic.wide, logits[0])
    for k in body.each("k", builder.n_classes, start=1, unrolled=1):
        body.set(top, maximum(logits[k], top))
    if squashed:
        body.set(top, minimum(top, 0))
    total = body.variable("total", arithmetic.real, 0)
    with body.loop("k", builder.n_classes) as k:
        weight: Expr = exp(top - exponent(k))
        if squashed:  # doubled, so that the greatest weight is at least 1
            invert, relative = reciprocal(builder, 2)
            share = invert(one + exp(absolute(logits[k])))
            weight = builder.product(body, "weight", weight * 2, share, RECIPROCAL_BITS)
            weight_error = weight_error * 4 + relative * 2 + arithmetic.growth(4) + arithmetic.quantum(UNIT_BITS)
        body.set(weights[k], weight)
        body.add(total, weights[k])
    members = builder.model.head.members
    invert, relative = reciprocal(builder, n_classes * (1 + squashed) * members)
    divisor = constant("MEMBERS_TO_AVERAGE", "The members whose shares are averaged.", members, total.type)
    scale = body.let("scale", invert(total * divisor if members > 1 else total))
    with body.loop("k", builder.n_classes) as k:
        body.add(p[k], builder.product(body, "share", weights[k], scale, RECIPROCAL_BITS))
    weight_text = f"{exp.name}(top - logits[k])"
    if squashed:
        weight_text = f"2 * {exp.name}(top - min(logits[k], 0))"
        weight_text += f" / ({2 ** arithmetic.shift(UNIT_BITS)} + {exp.name}(|logits[k]|))"
        weight_text += builder.times_power(-UNIT_BITS)
    share_text = f"weights[k] / total{f' / {divisor.name}' * (members > 1)}{builder.times_power(-UNIT_BITS)}"
    function = builder.define(
        "add_shares",
        (logits, p),
        body,
        doc=f"Adds {'normalised sigmoids' if squashed else 'the softmax'} of the logits to the probabilities.",
        formula=f"probabilities[k] += {share_text}, where weights[k] = {weight_text} and total is their sum",
        contract=probability_contract(builder) | {logits.name: builder.quantity(ARGUMENT_BITS)},
    )
    # Weights whose sum is at least 1 and that each err by e give shares that err by at most n·e / (1 - n·e).
    moved = weight_error * n_classes
    rounding = arithmetic.growth(n_classes + members + 2) + arithmetic.quantum(UNIT_BITS) * members
    return function, (moved * (1 + moved * 2) + relative + rounding) * 1.01  # 1.01 covers products of errors


def _against_rest(builder: ProgramBuilder, body: Body, scores: Variable, start: Expr | None) -> Variable:
    """scikit-learn's value for each class: its votes, plus its summed scores squeezed into (-1/3, 1/3)."""
    real = builder.arithmetic.real
    values, sums = body.array("values", real, builder.n_classes), body.array("sums", real, builder.n_classes)
    with body.loop("k", builder.n_classes) as k:
        body.set(values[k], 0)
        body.set(sums[k], 0)
    for first, second, pair in each_pair(builder, body):
        score = body.let("score", scores[_at(start, pair)])
        body.add(values[select(score > 0, first, second)], 1)
        body.add(sums[first], score)
        body.set(sums[second], sums[second] - score)
    invert, third = wide_reciprocal(builder), builder.constant("THIRD", "1 / 3", 1 / 3)
    with body.loop("k", builder.n_classes) as k:
        body.add(values[k], sums[k] * invert(absolute(sums[k]) + 1) * third)
    return values
