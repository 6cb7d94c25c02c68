"""The entry point for one row, which calls the stages in their order."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, status
from plainsvm.codegen.ir.nodes import Expr, Function, Record, Type, Variable
from plainsvm.codegen.numerics.vectors import WHOLE, Features, Vector
from plainsvm.codegen.stages.conversion import Conversion, write_conversion
from plainsvm.codegen.stages.head import doubt_limit, write_choice
from plainsvm.codegen.stages.inputs import unchecked
from plainsvm.codegen.stages.loud import write_loud_result, write_measured_test
from plainsvm.codegen.stages.narrow.choice import write_narrow
from plainsvm.codegen.stages.novelty import NoveltyCode, write_novelty
from plainsvm.codegen.stages.probabilities import ProbabilityCode, probabilities_parameter, write_probabilities
from plainsvm.codegen.stages.range_test import write_range_test
from plainsvm.codegen.stages.scores import Scores, write_scores
from plainsvm.codegen.stages.transform import write_transform
from plainsvm.codegen.stages.windows.features import WindowCode, write_window
from plainsvm.codegen.stages.windows.samples import write_window_test
from plainsvm.model import Status


@dataclass(frozen=True)
class Classifier:
    inputs: Vector
    """As the caller gives them. Only the range test reads them; all arithmetic starts from `values`."""
    conversion: Conversion | None
    features: Features
    result: Record
    predict: Function
    classify: Function
    """For a model that aligns or has a window: as `predict`, for a row of `values` within their limits."""
    in_range: Function
    scores: Scores
    probabilities: ProbabilityCode | None
    novelty: NoveltyCode | None
    window: WindowCode | None
    """Its features are the `values`."""
    report_loud: Function | None
    """For a one-class model: it fills the result of a row beyond the ranges."""

    @property
    def values(self) -> Vector:
        return self.conversion.values if self.conversion else self.inputs

    def to_values(self, body: Body, x: Variable) -> Variable:
        """Of inputs that have passed the range test."""
        return self.conversion.write(body, x) if self.conversion else x


def write_classifier(builder: ProgramBuilder, inputs: Vector) -> Classifier:
    model, given, x = builder.model, builder.model.head.probabilities, inputs.variable
    window = write_window(builder, builder.whole_model.window, inputs) if builder.whole_model.window else None
    in_range = write_window_test(window.layout, WHOLE) if window else write_range_test(builder, inputs, WHOLE)
    conversion = window.conversion if window else write_conversion(builder, inputs)
    converted = conversion.values if conversion else inputs
    transform = write_transform(builder, converted)
    if narrow := write_narrow(builder, converted if window else inputs, converted, transform.steps):
        transform = replace(transform, steps=narrow.steps)
    scores = narrow.scores if narrow else write_scores(builder, transform.features)
    probabilities = write_probabilities(builder, scores) if given else None
    novelty = write_novelty(builder, transform.features) if model.novelty else None
    record = _result_record(builder, scores)
    result = record.parameter(writable=True)
    report_loud = write_loud_result(builder, scores, record) if model.is_one_class else None
    rejections: dict[Status, Expr] = {}

    def classify(body: Body, values: Variable, outcome: Variable, chosen: Variable) -> None:
        features = transform.write(body, values)
        body.do(scores.function(features, result.member("scores")))
        if probabilities:
            body.do(probabilities.function(result.member("scores"), result.member("probabilities")))
        best = body.let("best", write_choice(builder, scores, result))
        if novelty:
            far: Expr = novelty.function(features)
            if novelty.of_box:
                far = novelty.of_box(features, best, body.let("of_balls", far))
            body.set(result.member("novelty"), far)
            rejections[Status.NOVEL] = result.member("novelty") > 0
        if given and given.doubt_below:
            rejections[Status.DOUBTFUL] = result.member("probabilities")[best] < doubt_limit(builder, given)
        with ExitStack() as accepted:
            for reason, condition in rejections.items():
                with body.when(condition):
                    body.set(outcome, status(reason))
                accepted.enter_context(body.otherwise())
            body.set(chosen, best.to(Type.I32))
            body.set(outcome, status(Status.OK))

    body, of_values = Body(), None
    outcome = body.variable("status", Type.STATUS, status(Status.INVALID_INPUT))
    chosen = body.variable("class_index", Type.I32, -1)
    # A corrected row is no number of counts, and a stream has no whole window, so they enter behind the conversion.
    if conversion and (model.alignment or window):
        values = conversion.values.variable
        classify(body, values, outcome, chosen)
        body.set(result.member("class_index"), chosen)
        doc, contract = "Classifies the values of one row.", {values.name: conversion.values.quantity}
        of_values = builder.define("classify_values", (values, result), body, outcome, doc=doc, contract=contract)
        body = Body()
        outcome = body.variable("status", Type.STATUS, status(Status.INVALID_INPUT))
        body.set(result.member("class_index"), -1)
        with body.when(in_range(x)):
            body.set(outcome, of_values(conversion.write(body, x), result))
    else:
        with body.when(in_range(x)):
            as_given = narrow and narrow.takes_counts
            classify(body, conversion.write(body, x) if conversion and not as_given else x, outcome, chosen)
        body.set(result.member("class_index"), chosen)
    if report_loud:
        is_measured = write_measured_test(builder, "is_measured", x, unchecked(inputs))
        with body.when(outcome.equals(status(Status.INVALID_INPUT))), body.when(is_measured(x)):
            body.set(outcome, report_loud(result))

    name, doc = "predict", "Classifies one row. It fails only by its status, and no loop's length depends on the input."
    if window:
        doc = doc.replace("one row", "one window, given sample after sample")
    if model.alignment:
        name = "predict_corrected"
        doc = "Classifies one row that run_correct has given. Raw rows would get wrong classes: give them to run_add."
        doc += " That also keeps the fractions of a count, which run_correct rounds away." * bool(conversion)
    outcomes = tuple(map(status, (Status.OK, Status.INVALID_INPUT, *rejections)))
    predict = builder.define(
        name, (x, result), body, outcome, doc=doc, public=True, contract=unchecked(inputs), outcomes=outcomes
    )
    return Classifier(
        inputs,
        conversion,
        transform.features,
        record,
        predict,
        of_values or predict,
        in_range,
        scores,
        probabilities,
        novelty,
        window,
        report_loud,
    )


def _result_record(builder: ProgramBuilder, scores: Scores) -> Record:
    members = [
        Variable("class_index", Type.I32, doc="The class, or -1 if the status is not OK."),
        replace(scores.parameter(builder), doc="The decision values."),
    ]
    if builder.model.head.probabilities:
        members.append(replace(probabilities_parameter(builder), doc="The probability of each class."))
    if builder.model.novelty:
        members.append(
            Variable("novelty", builder.arithmetic.real, doc="Above 0 for a row far from all training data.")
        )
    return Record("result", "What one prediction gives. After INVALID_INPUT only class_index is set.", tuple(members))
