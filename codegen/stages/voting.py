"""From scores to a class by votes or by the highest score, and whether the exact model must agree."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, table
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Const, Equivalence, Expr, Function, Type, Variable, select


def each_pair(builder: ProgramBuilder, body: Body) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Loops over the first class, the second class and the number of each pair."""
    n_classes = len(builder.model.classes)
    pair = body.variable("pair", Type.INDEX, 0)
    nothing_left = Equivalence("the added round is for the last class, which has no later class to pair with")
    with (
        body.loop("first", _n_rivals(builder), equivalence=nothing_left) as first,
        body.loop("second", builder.n_classes, first + 1, n_classes / 2) as second,
    ):
        yield first, second, pair
        only_pair = Equivalence("two classes have one pair, so the next is never read")
        body.add(pair, 1, only_pair if n_classes == 2 else None)


def _n_rivals(builder: ProgramBuilder) -> Const:
    return count("N_RIVALS", "The classes that each class is paired with.", len(builder.model.classes) - 1)


def write_highest(builder: ProgramBuilder, name: str, values: Variable, quantity: Quantity, doc: str) -> Function:
    body = Body()
    best, top = body.variable("best", Type.INDEX, 0), body.variable("top", values.type, values[0])
    n_classes = len(builder.model.classes)
    for k in body.each("k", builder.n_classes, start=1):
        with body.when(values[k] > top):
            body.set(best, k)
            if not (isinstance(k, Const) and k.value == n_classes - 1):
                body.set(top, values[k])
    return builder.define(
        name,
        (values,),
        body,
        best,
        doc=f"{doc} Of equals, the first wins.",
        formula=f"argmax over k of {values.name}[k]",
        contract={values.name: quantity},
    )


def _start_points(builder: ProgramBuilder, body: Body) -> Variable:
    doc = "What each class starts with: less than one vote, so it settles ties only."
    starts = table("tie_points", doc, len(builder.model.classes) - 1 - np.argsort(builder.model.precedence))
    points = body.array("points", Type.I32, builder.n_classes)
    with body.loop("k", builder.n_classes) as k:
        body.set(points[k], starts[k].to(Type.I32))
    return points


def _vote(builder: ProgramBuilder) -> Const:
    return constant("VOTE_POINTS", "What one vote is worth.", len(builder.model.classes), Type.I32)


def write_votes(builder: ProgramBuilder, scores: Variable, quantity: Quantity) -> Function:
    body, n_classes = Body(), len(builder.model.classes)
    doc = "A score above 0 votes for the first class of its pair, and any other for the second."
    if n_classes == 2:
        return builder.define(
            "choose", (scores,), body, select(scores[0] > 0, index(0), 1), doc=doc, contract={scores.name: quantity}
        )
    points = _start_points(builder, body)
    for first, second, pair in each_pair(builder, body):
        body.add(points[body.let("winner", select(scores[pair] > 0, first, second))], _vote(builder))
    highest = write_highest(
        builder, "most_points", replace(points, writable=False), builder.quantity(0), "The class with the most points."
    )
    formula = "argmax over k of tie_points[k] + VOTE_POINTS * votes for k"
    return builder.define(
        "choose", (scores,), body, highest(points), doc=doc, formula=formula, contract={scores.name: quantity}
    )


def require_sure_votes(
    builder: ProgramBuilder, body: Body, scores: Expr, bounds: Expr, chosen: Expr, certain: Variable
) -> None:
    """The chosen class must win even if every vote within its bound of 0 goes against it."""
    points = _start_points(builder, body)
    for first, second, pair in each_pair(builder, body):
        score, bound = body.let("score", scores[pair]), body.let("bound", bounds[pair].to(scores.type))
        with body.when(select(first.equals(chosen), score > bound, score >= 0 - bound)):
            body.add(points[first], _vote(builder))
        with body.when(select(second.equals(chosen), score < 0 - bound, score <= bound)):
            body.add(points[second], _vote(builder))
    with body.loop("k", builder.n_classes) as k, body.when(points[k] > points[chosen]):
        body.set(certain, False)


def count_close_pairs(
    builder: ProgramBuilder, body: Body, scores: Expr, chosen: Expr, margin: Expr, n_close: Expr
) -> None:
    """Adds 1 to `n_close` for each pair in which the chosen class leads by less than the margin."""
    model = builder.model
    pairs = np.array([[n for n, pair in enumerate(model.pairs) if k in pair] for k in range(len(model.classes))])
    rivals = table("pairs_of_class", "The scores that each class has a part in.", pairs)
    with body.loop("n", _n_rivals(builder)) as n:
        score = body.let("score", scores[rivals[chosen][n]])
        with body.when(select(n < chosen, 0 - score, score) < margin):
            body.add(n_close, 1, Equivalence("only whether the count is 0 is used"))
