"""All that differs from head to head: how the class is chosen, when it is certain, and when it is inside the margin.

Probabilities that decide take the place of the head's own rule.
"""

from typing import assert_never

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, table
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.elementary import UNIT_BITS
from plainsvm.codegen.numerics.interval import ordered_sum
from plainsvm.codegen.stages.probabilities import probabilities_parameter, probability_contract
from plainsvm.codegen.stages.scores import Scores
from plainsvm.codegen.stages.voting import count_close_pairs, require_sure_votes, write_highest, write_votes
from plainsvm.model import Floats, Model, Probabilities
from plainsvm.model.head import HighestScore, OneClass, Votes

_LOSS_BITS = 30


def describe_head(model: Model) -> str:
    """What the scores mean, for the header."""
    head, given = model.head, model.head.probabilities
    match head:
        case OneClass():
            scores = "There is one score. Above 0 the row is an anomaly, and otherwise normal."
            rule = f"A row with a measurement beyond its range is an anomaly with the score {model.loud_score:.9g}."
        case Votes():
            scores = (
                "There is a score for each pair of classes, in the order (0,1), (0,2), ..., (1,2), ...; it is positive "
                "for the pair's first class."
            )
            order = ", ".join(map(str, model.precedence))
            first = f"the first in the order {order}" if head.precedence else "the one with the lowest index"
            rule = f"The class with the most votes wins; in a tie, {first}."
        case HighestScore():
            scores, rule = "There is a score for each class.", "The highest wins; of equals, the first."
        case _:
            assert_never(head)
    if head.members > 1:
        scores += f" The model has {head.members} members, whose scores stand one after another."
    if given and given.decides:
        best = "the likeliest" if given.loss is None else "the one of least expected loss"
        rule = f"The class is {best}, by the probabilities that follow from the scores."
    return f"{scores} {rule}"


def write_choice(builder: ProgramBuilder, scores: Scores, result: Variable) -> Expr:
    """The best class, from the scores and probabilities in `result`."""
    head, s = builder.model.head, scores.parameter(builder)
    if head.probabilities and head.probabilities.decides:
        return _by_probabilities(builder, head.probabilities)(result.member("probabilities"))
    match head:
        case Votes() | OneClass():
            choose = write_votes(builder, s, scores.quantity)
        case HighestScore():
            choose = write_highest(builder, "choose", s, scores.quantity, "The class with the highest score.")
        case _:
            assert_never(head)
    return choose(result.member("scores"))


def require_sure_scores(
    builder: ProgramBuilder, body: Body, s: Expr, bounds: Expr, chosen: Expr, certain: Variable
) -> None:
    """Clears `certain` unless the head's rule gives the chosen class wherever each score moves within its bound."""
    match head := builder.model.head:
        case Votes() | OneClass():
            require_sure_votes(builder, body, s, bounds, chosen, certain)
        case HighestScore():
            with body.loop("k", builder.n_classes) as k, body.when(k.differs(chosen)):
                lead = body.let("lead", s[chosen] - s[k])
                body.set(certain, select(lead > bounds[chosen].to(s.type) + bounds[k].to(s.type), certain, False))
        case _:
            assert_never(head)


def write_inside_margin(builder: ProgramBuilder, scores: Scores, width: float) -> Function:
    body, s, chosen = Body(), scores.parameter(builder), Variable("chosen", Type.INDEX)
    largest = float(scores.magnitude.upper.max())
    doc = "A class that leads a rival by less is inside the margin"
    margin = builder.constant("MARGIN", doc, float(np.clip(width, -largest, largest)), scores.bits, scores.type)
    n_close = body.variable("n_close", Type.U32, 0)
    match head := builder.model.head:
        case Votes() | OneClass():
            count_close_pairs(builder, body, s, chosen, margin, n_close)
            inside = n_close > 0
        case HighestScore():
            least = body.let("least", s[chosen] - margin)
            for k in body.each("k", builder.n_classes, unrolled=8):
                with body.when(s[k] > least):
                    body.add(n_close, 1)
            inside = n_close > int(width > 0)  # the class itself is among them
        case _:
            assert_never(head)
    doc = "Whether the chosen class leads a rival by less than MARGIN."
    return builder.define("inside_margin", (s, chosen), body, inside, doc=doc, contract={s.name: scores.quantity})


def doubt_limit(builder: ProgramBuilder, given: Probabilities) -> Const:
    return builder.constant(
        "DOUBT_BELOW", "The probability below which no class is given", given.doubt_below, UNIT_BITS
    )


def _by_probabilities(builder: ProgramBuilder, given: Probabilities) -> Function:
    p, contract = probabilities_parameter(builder), probability_contract(builder)
    if given.loss is None:
        return write_highest(builder, "choose", p, contract[p.name], "The likeliest class.")
    body, utility = Body(), Variable("utility", builder.arithmetic.wide, (builder.n_classes,))
    local = body.array(utility.name, utility.type, builder.n_classes)
    expected = _expected_loss(builder, given.loss)
    with body.loop("k", builder.n_classes) as k:
        body.set(local[k], 0 - expected(p, k))
    highest = write_highest(
        builder, "most_utility", utility, expected.contract[RESULT], "The class of greatest utility."
    )
    doc, formula = "The class of least expected loss.", "argmin over k of expected_loss(probabilities, k)"
    return builder.define("choose", (p,), body, highest(local), doc=doc, formula=formula, contract=contract)


def scaled_loss(loss: Floats) -> Floats:
    """To at most 1, which changes no choice."""
    return np.asarray(loss / (loss.max() or 1))


def _expected_loss(builder: ProgramBuilder, matrix: Floats) -> Function:
    wide, stored = builder.arithmetic.wide, builder.arithmetic.round(scaled_loss(matrix), _LOSS_BITS)
    loss = table(
        "loss",
        f"By true class and then by predicted class, scaled to at most 1{builder.times_power(-_LOSS_BITS)}.",
        stored,
    )
    body, p, k = Body(), probabilities_parameter(builder), Variable("k", Type.INDEX)
    total = body.variable("total", wide, 0)
    with body.loop("j", builder.n_classes) as j:
        body.add(total, p[j].to(wide) * loss[j][k].to(wide))
    return builder.define(
        "expected_loss",
        (p, k),
        body,
        total,
        doc="The expected loss of predicting class k.",
        formula="sum over j of probabilities[j] * loss[j][k]",
        contract=probability_contract(builder) | {RESULT: builder.quantity(UNIT_BITS + _LOSS_BITS)},
    )


def require_sure_probabilities(
    builder: ProgramBuilder, body: Body, given: Probabilities, p: Expr, bound: Expr, chosen: Expr, certain: Variable
) -> None:
    """Clears `certain` unless the chosen class stays the best wherever each probability moves within the bound."""
    with body.loop("k", builder.n_classes) as k, body.when(k.differs(chosen)):
        if given.loss is None:
            body.set(certain, select(p[chosen] - p[k] > bound * 2, certain, False))
            return
        # The difference of two expected losses moves by at most the bound times Σⱼ |loss[j][k] - loss[j][chosen]|.
        wide, expected = builder.arithmetic.wide, _expected_loss(builder, given.loss)
        by_choice = scaled_loss(given.loss).T
        most = ordered_sum(np.abs(by_choice[:, None] - by_choice)).max() + 2  # 2 for its rounding
        doc = "How far an error of 1 in each probability can move the difference of two expected losses"
        margin = bound.to(wide) * builder.constant("LOSS_SWING", doc, most, _LOSS_BITS, wide)
        body.set(certain, select(expected(p, k) - expected(p, chosen) > margin, certain, False))
