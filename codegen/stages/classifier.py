"""The two entry points for one row: `predict`, and `is_certain`."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, index, table
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Record, Table, Type, Variable, select
from plainsvm.codegen.numerics.affine import USUAL, WHOLE, Inputs
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS, UNIT_BITS
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.codegen.stages.novelty import NoveltyCode, write_novelty
from plainsvm.codegen.stages.probabilities import ProbabilityCode, probabilities_parameter, write_probabilities
from plainsvm.codegen.stages.scores import Scores, write_scores
from plainsvm.codegen.stages.voting import require_sure_votes, write_highest, write_votes
from plainsvm.model import Status


def status(value: Status) -> Const:
    return Const(int(value), Type.STATUS, value.name)


@dataclass(frozen=True)
class Classifier:
    result: Record
    predict: Function
    in_range: Function
    scores: Scores
    probabilities: ProbabilityCode | None
    novelty: NoveltyCode | None


def write_classifier(draft: Draft, inputs: Inputs) -> Classifier:
    model, given = draft.model, draft.model.head.probabilities
    in_range = _range_test(draft, inputs, WHOLE)
    scores = write_scores(draft, inputs)
    probabilities = write_probabilities(draft, scores) if given else None
    novelty = write_novelty(draft, inputs) if model.novelty else None
    members = [
        Variable("class_index", Type.I32, doc="The class, or -1 if the status is not OK."),
        replace(scores.parameter(draft), doc="The decision values."),
    ]
    if probabilities:
        members.append(replace(probabilities_parameter(draft), doc="Of each class."))
    if novelty:
        members.append(Variable("novelty", draft.arithmetic.real, doc="Above 0 for a row far from all training data."))
    record = Record("result", "What one prediction gives. After INVALID_INPUT only class_index is set.", tuple(members))

    body, result = Body(), record.parameter(writable=True)
    outcome = body.variable("status", Type.STATUS, status(Status.INVALID_INPUT))
    chosen = body.variable("class_index", Type.I32, -1)
    with body.when(in_range(draft.x)), ExitStack() as accepted:
        body.do(scores.function(draft.x, result.member("scores")))
        if probabilities:
            body.do(probabilities.function(result.member("scores"), result.member("probabilities")))
        deciding = result.member("probabilities" if given and given.decides else "scores")
        best = body.let("best", _choice(draft, scores)(deciding))
        rejections = []
        if novelty:
            body.set(result.member("novelty"), novelty.function(draft.x))
            rejections.append((result.member("novelty") > 0, Status.NOVEL))
        if given and given.doubt_below:
            rejections.append((result.member("probabilities")[best] < _doubt_limit(draft), Status.DOUBTFUL))
        for condition, reason in rejections:
            with body.when(condition):
                body.set(outcome, status(reason))
            accepted.enter_context(body.otherwise())
        body.set(chosen, best.to(Type.I32))
        body.set(outcome, status(Status.OK))
    body.set(result.member("class_index"), chosen)
    name, doc = "predict", "Classifies one row. It fails only by its status, and no loop's length depends on the input."
    if model.alignment:
        name = "predict_corrected"
        doc = "Classifies one row that run_correct has given. Raw rows would get wrong classes: give them to run_add."
    predict = draft.define(name, (draft.x, result), body, outcome, doc=doc, public=True)
    return Classifier(record, predict, in_range, scores, probabilities, novelty)


def _doubt_limit(draft: Draft) -> Const:
    assert draft.model.head.probabilities
    limit = draft.arithmetic.round(draft.model.head.probabilities.doubt_below, UNIT_BITS).item()
    return Const(limit, draft.arithmetic.real, "DOUBT_BELOW", "A class that is less probable is not given.")


_RANGES = [("range", "declared range"), ("usual_range", "range of the training data")]


def range_table(inputs: Inputs, which: int) -> Table:
    name, doc = _RANGES[which]
    return table(name, f"The least and the greatest value of each input in the {doc}.", inputs.limits[which].T)


def _range_test(draft: Draft, inputs: Inputs, which: int) -> Function:
    (name, doc), limits = _RANGES[which], range_table(inputs, which)
    body, x = Body(), draft.x

    def inside(j: Expr | int) -> Expr:
        return (x[j] >= limits[j][0].to(x.type)) & (x[j] <= limits[j][1].to(x.type))

    valid = body.variable("inside", Type.BOOL, inside(0))
    for j in body.each("j", draft.n_features, start=1, unrolled=3):
        body.set(valid, valid & inside(j))
    doc = f"Whether every input lies in the {doc}." + " NaN does not." * (not draft.arithmetic.fixed)
    return draft.define(f"in_{name}", (x,), body, valid, doc=doc)


def _choice(draft: Draft, scores: Scores) -> Function:
    given = draft.model.head.probabilities
    if given and given.decides:
        p = probabilities_parameter(draft)
        if given.loss is None:
            return write_highest(draft, "choose", p, "The likeliest class.")
        body, worth = Body(), Variable("worth", draft.arithmetic.wide, (draft.n_classes,))
        local = body.array("worth", worth.type, draft.n_classes)
        with body.loop("k", draft.n_classes) as k:
            body.set(local[k], 0 - _expected_loss(draft)(p, k))
        highest = write_highest(draft, "most_worth", worth, "The class that is worth most.")
        return draft.define("choose", (p,), body, highest(local), doc="The class of least expected loss.")
    if not draft.model.head.pairwise:
        return write_highest(draft, "choose", scores.parameter(draft), "The class with the highest score.")
    return write_votes(draft, scores.parameter(draft))


def _expected_loss(draft: Draft) -> Function:
    """The loss is scaled to at most 1, which changes no choice."""
    given, wide = draft.model.head.probabilities, draft.arithmetic.wide
    assert given and given.loss is not None
    stored = draft.arithmetic.round(given.loss / (given.loss.max() or 1), _LOSS_BITS)
    loss = table("loss", "By true class and then by predicted class, scaled to at most 1.", stored)
    body, p, k = Body(), probabilities_parameter(draft), Variable("k", Type.INDEX)
    total = body.variable("total", wide, 0)
    with body.loop("j", draft.n_classes) as j:
        body.add(total, p[j].to(wide) * loss[j][k].to(wide))
    formula = "sum over j of probability[j] * loss[j][k]"
    return draft.define("expected_loss", (p, k), body, total, doc="Of predicting class k.", formula=formula)


_LOSS_BITS = 30


def write_certainty(draft: Draft, inputs: Inputs, classifier: Classifier) -> Function:
    arithmetic, given, scores = draft.arithmetic, draft.model.head.probabilities, classifier.scores
    body, result = Body(), classifier.result.parameter()
    probabilities = classifier.probabilities
    # The usual range gets bounds of its own where they are much tighter, as under a polynomial kernel.
    errors = [scores.error, probabilities and probabilities.error, classifier.novelty and classifier.novelty.error]
    two_ranges = any((error.upper[WHOLE] > 2 * error.upper[USUAL]).any() for error in errors if error)

    def bounds(name: str, doc: str, error: Enclosure, bits: int) -> Expr:
        stored = arithmetic.store_above(Enclosure.of(np.minimum(error.upper, _huge(draft, bits))), bits)
        if two_ranges:
            return table(name, f"{doc} The second is for the usual range.", stored)[span]
        whole = table(name, doc, np.atleast_1d(stored[WHOLE]))
        return whole if stored.ndim > 1 else whole[0]

    class_index = body.let("class_index", result.member("class_index"))
    certain = body.variable("certain", Type.BOOL, False)
    with body.when(class_index >= 0):
        body.set(certain, True)
        chosen = body.let("chosen", class_index.to(Type.INDEX))
        span = body.let("span", select(_range_test(draft, inputs, USUAL)(draft.x), index(1), 0)) if two_ranges else 0
        score_bounds = bounds("score_bounds", "No score errs by more.", scores.error, scores.bits)
        s = result.member("scores")

        def require(condition: Expr) -> None:
            body.set(certain, select(condition, certain, False))

        if given and probabilities and (given.decides or given.doubt_below):
            p, n_classes = result.member("probabilities"), len(draft.model.classes)
            error = probabilities.error or Enclosure.of([1.0, 1.0])
            error = (
                Enclosure.of(np.minimum(error.upper, 1))
                + arithmetic.growth(2 * n_classes)
                + arithmetic.quantum(UNIT_BITS)
            )
            bound = body.let(
                "bound", bounds("probability_bound", "No probability errs by more.", error, UNIT_BITS).to(p.type)
            )
            if given.doubt_below:
                require(p[chosen] - bound > _doubt_limit(draft))
            if given.decides:
                _require_sure_probabilities(draft, body, p, bound, chosen, certain)
            if probabilities.needs_signs:
                with body.loop("n", draft.n_scores) as n:
                    require(select(s[n] < 0, 0 - s[n], s[n]) > score_bounds[n].to(s.type))
        if not (given and given.decides):
            if draft.model.head.pairwise:
                require_sure_votes(draft, body, s, score_bounds, chosen, certain)
            else:
                with body.loop("k", draft.n_classes) as k, body.when(k.differs(chosen)):
                    lead = body.let("lead", s[chosen] - s[k])
                    require(lead > score_bounds[chosen].to(s.type) + score_bounds[k].to(s.type))
        if classifier.novelty:
            depth = bounds(
                "novelty_bound",
                "So deep inside a ball, a row is surely inside.",
                classifier.novelty.error,
                ARGUMENT_BITS,
            )
            require(0 - result.member("novelty") > depth.to(arithmetic.real))
    doc = (
        "Whether the exact model must give the same class as `result`, the prediction for x, in view of the proven "
        "bounds. False without a class. Callers who do not ask pay nothing for it."
    )
    return draft.define("is_certain", (draft.x, result), body, certain, doc=doc, public=True)


def _huge(draft: Draft, bits: int) -> float:
    return 2.0 ** (60 - bits) if draft.arithmetic.fixed else 2.0**110


def _require_sure_probabilities(
    draft: Draft, body: Body, p: Expr, bound: Expr, chosen: Expr, certain: Variable
) -> None:
    given, wide = draft.model.head.probabilities, draft.arithmetic.wide
    assert given
    with body.loop("k", draft.n_classes) as k, body.when(k.differs(chosen)):
        if given.loss is None:
            body.set(certain, select(p[chosen] - p[k] > bound * 2, certain, False))
            return
        # The difference of two expected losses moves by at most the bound times Σⱼ |loss[j][k] - loss[j][chosen]|.
        scaled = given.loss / (given.loss.max() or 1)
        swing = np.abs(scaled[:, :, None] - scaled[:, None, :]).sum(axis=0).max() + 2  # 2 for its rounding
        margin = bound.to(wide) * draft.number(swing, _LOSS_BITS, wide)
        lead = _expected_loss(draft)(p, k) - _expected_loss(draft)(p, chosen)
        body.set(certain, select(lead > margin, certain, False))
