"""The entry point `is_certain`, which applies the proven bounds to one result."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, index, table
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, absolute, select
from plainsvm.codegen.numerics.elementary import ARGUMENT_BITS, UNIT_BITS
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE
from plainsvm.codegen.stages.head import doubt_limit, require_sure_probabilities, require_sure_scores
from plainsvm.codegen.stages.inputs import unchecked
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.range_test import write_range_test
from plainsvm.codegen.stages.windows.samples import write_window_test


@dataclass(frozen=True)
class Certainty:
    is_certain: Function
    has_two_ranges: bool
    of_result: Function
    """For a model with a window: `(result)`, or `(span, result)` if the usual range has bounds of its own."""


def span_of(is_usual: Expr) -> Expr:
    """The row of a table of bounds."""
    return select(is_usual, index(USUAL), index(WHOLE))


def write_certainty(builder: ProgramBuilder, classifier: Classifier) -> Certainty:
    arithmetic, given, scores = builder.arithmetic, builder.model.head.probabilities, classifier.scores
    body, result, x = Body(), classifier.result.parameter(), classifier.inputs.variable
    probabilities, novelty = classifier.probabilities, classifier.novelty
    # The usual range gets bounds of its own where they are much tighter, as under a polynomial kernel.
    errors = [scores.error, probabilities and probabilities.error, novelty and novelty.error]
    two_ranges = any((error.upper[WHOLE] > 2 * error.upper[USUAL]).any() for error in errors if error)
    two_ranges &= not builder.model.alignment  # a usual row may be corrected into an unusual one

    def bounds(name: str, doc: str, error: Interval, bits: int) -> Expr:
        largest = 2.0 ** (60 - bits) if arithmetic.fixed else 2.0**110  # that can still be stored and added
        stored = arithmetic.store_above(Interval.of(np.minimum(error.upper, largest)), bits)
        if two_ranges:
            return table(name, f"{doc} The second is for the usual range.", stored)[span]
        whole = table(name, doc, np.atleast_1d(stored[WHOLE]))
        return whole if stored.ndim > 1 else whole[0]

    class_index = body.let("class_index", result.member("class_index"))
    certain, span = body.variable("certain", Type.BOOL, False), Variable("span", Type.INDEX)

    def require(condition: Expr) -> None:
        body.set(certain, select(condition, certain, False))

    with body.when(class_index >= 0):
        body.set(certain, True)
        chosen, s = body.let("chosen", class_index.to(Type.INDEX)), result.member("scores")
        if two_ranges and not classifier.window:
            span = body.let("span", span_of(write_range_test(builder, classifier.inputs, USUAL)(x)))
        score_bounds = bounds("score_bounds", "No score errs by more.", scores.error, scores.bits)
        if given and probabilities and (given.decides or given.doubt_below):
            p = result.member("probabilities")
            error = Interval.of(np.minimum(probabilities.error.upper, 1) if probabilities.error else [1.0, 1.0])
            error = error + arithmetic.growth(2 * len(builder.model.classes)) + arithmetic.quantum(UNIT_BITS)
            bound = body.let(
                "bound", bounds("probability_bound", "No probability errs by more.", error, UNIT_BITS).to(p.type)
            )
            if given.doubt_below:
                require(p[chosen] - bound > doubt_limit(builder, given))
            if given.decides:
                require_sure_probabilities(builder, body, given, p, bound, chosen, certain)
            if probabilities.needs_signs:
                with body.loop("n", builder.n_scores) as n:
                    require(absolute(s[n]) > score_bounds[n].to(s.type))
        if not builder.model.head.probabilities_decide:
            require_sure_scores(builder, body, s, score_bounds, chosen, certain)
        if novelty:
            depth = bounds(
                "novelty_bound", "So deep inside a ball, a row is surely inside.", novelty.error, ARGUMENT_BITS
            )
            require(0 - result.member("novelty") > depth.to(arithmetic.real))
    answer: Expr = certain
    of_result = None
    if classifier.window:  # a stream has no x, and keeps its own note of unusual samples
        doc = "Whether the margins of a result exceed the proven bounds."
        of_result = builder.define("is_settled", (*[span] * two_ranges, result), body, certain, doc=doc)
        spans = [span_of(write_window_test(classifier.window.layout, USUAL)(x))] if two_ranges else []
        body, answer = Body(), of_result(*spans, result)
    doc = (
        "Whether the exact model must give the same class as `result`, the prediction for x, in view of the proven "
        "bounds. False without a class. Callers who do not ask pay nothing for it."
    )
    is_certain = builder.define(
        "is_certain", (x, result), body, answer, doc=doc, public=True, contract=unchecked(classifier.inputs)
    )
    return Certainty(is_certain, two_ranges, of_result or is_certain)
