"""From scores to a class by votes or by the highest score, and whether the exact model must agree."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, index, table
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, select


def each_pair(draft: Draft, body: Body) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Loops over the first class, the second class and the number of each pair."""
    n_classes = len(draft.model.classes)
    pair = body.variable("pair", Type.INDEX, 0)
    with (
        body.loop("first", n_classes - 1) as first,
        body.loop("second", draft.n_classes, first + 1, n_classes / 2) as second,
    ):
        yield first, second, pair
        body.add(pair, 1)


def write_highest(draft: Draft, name: str, values: Variable, doc: str) -> Function:
    body = Body()
    best, top = body.variable("best", Type.INDEX, 0), body.variable("top", values.type, values[0])
    n_classes = len(draft.model.classes)
    for k in body.each("k", draft.n_classes, start=1):
        with body.when(values[k] > top):
            body.set(best, k)
            if not (isinstance(k, Const) and k.value == n_classes - 1):
                body.set(top, values[k])
    return draft.define(
        name, (values,), body, best, doc=f"{doc} Of equals, the first wins.", formula=f"argmax {values.name}"
    )


def _start_points(draft: Draft) -> Expr:
    n_classes = len(draft.model.classes)
    points = n_classes - 1 - np.argsort(draft.model.precedence)
    return table("tie_points", "What each class starts with: less than one vote, so it settles ties only.", points)


def write_votes(draft: Draft, scores: Variable) -> Function:
    body, n_classes = Body(), len(draft.model.classes)
    doc = "A score above 0 votes for the first class of its pair, and any other for the second."
    if n_classes == 2:
        return draft.define("choose", (scores,), body, select(scores[0] > 0, index(0), 1), doc=doc)
    points = body.array("points", Type.I32, draft.n_classes)
    with body.loop("k", draft.n_classes) as k:
        body.set(points[k], _start_points(draft)[k].to(Type.I32))
    for first, second, pair in each_pair(draft, body):
        body.add(points[body.let("winner", select(scores[pair] > 0, first, second))], n_classes)
    highest = write_highest(draft, "most_points", replace(points, writable=False), "The class with the most points.")
    doc += f" A vote is worth {n_classes} points."
    return draft.define("choose", (scores,), body, highest(points), doc=doc, formula="the class with the most votes")


def require_sure_votes(draft: Draft, body: Body, scores: Expr, bounds: Expr, chosen: Expr, certain: Variable) -> None:
    """The chosen class must win even if every vote within its bound of 0 goes against it."""
    n_classes = len(draft.model.classes)
    points = body.array("points", Type.I32, draft.n_classes)
    with body.loop("k", draft.n_classes) as k:
        body.set(points[k], _start_points(draft)[k].to(Type.I32))
    for first, second, pair in each_pair(draft, body):
        score, bound = body.let("score", scores[pair]), body.let("bound", bounds[pair].to(scores.type))
        with body.when(select(first.equals(chosen), score > bound, score >= 0 - bound)):
            body.add(points[first], n_classes)
        with body.when(select(second.equals(chosen), score < 0 - bound, score <= bound)):
            body.add(points[second], n_classes)
    with body.loop("k", draft.n_classes) as k, body.when(points[k] > points[chosen]):
        body.set(certain, False)
