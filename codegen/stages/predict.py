"""The entry point for one row, which calls the stages in their order."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, status
from plainsvm.codegen.ir.nodes import (
    Function,
    Record,
    Type,
    Variable,
)
from plainsvm.codegen.numerics.vectors import WHOLE, Features, Vector
from plainsvm.codegen.stages.head import doubt_limit, write_choice
from plainsvm.codegen.stages.inputs import unchecked, write_range_test
from plainsvm.codegen.stages.narrow.scores import write_narrow_scores
from plainsvm.codegen.stages.novelty import NoveltyCode, write_novelty
from plainsvm.codegen.stages.probabilities import ProbabilityCode, probabilities_parameter, write_probabilities
from plainsvm.codegen.stages.scores import Scores, write_scores
from plainsvm.codegen.stages.transform import write_transform
from plainsvm.model import Status


@dataclass(frozen=True)
class Classifier:
    inputs: Vector
    features: Features
    result: Record
    predict: Function
    in_range: Function
    scores: Scores
    probabilities: ProbabilityCode | None
    novelty: NoveltyCode | None


def write_classifier(builder: ProgramBuilder, inputs: Vector) -> Classifier:
    model, given, x = builder.model, builder.model.head.probabilities, inputs.variable
    in_range, transform = write_range_test(builder, inputs, WHOLE), write_transform(builder, inputs)
    scores = write_narrow_scores(builder, transform.features.vector, None) or write_scores(builder, transform.features)
    probabilities = write_probabilities(builder, scores) if given else None
    novelty = write_novelty(builder, transform.features) if model.novelty else None
    record = _result_record(builder, scores)

    body, result = Body(), record.parameter(writable=True)
    outcome = body.variable("status", Type.STATUS, status(Status.INVALID_INPUT))
    chosen = body.variable("class_index", Type.I32, -1)
    with body.when(in_range(x)), ExitStack() as accepted:
        features = transform.write(body, x)
        body.do(scores.function(features, result.member("scores")))
        if probabilities:
            body.do(probabilities.function(result.member("scores"), result.member("probabilities")))
        best = body.let("best", write_choice(builder, scores, result))
        rejections = {}
        if novelty:
            body.set(result.member("novelty"), novelty.function(features))
            rejections[Status.NOVEL] = result.member("novelty") > 0
        if given and given.doubt_below:
            rejections[Status.DOUBTFUL] = result.member("probabilities")[best] < doubt_limit(builder, given)
        for reason, condition in rejections.items():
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
    outcomes = tuple(map(status, (Status.OK, Status.INVALID_INPUT, *rejections)))
    predict = builder.define(
        name, (x, result), body, outcome, doc=doc, public=True, contract=unchecked(inputs), outcomes=outcomes
    )
    return Classifier(inputs, transform.features, record, predict, in_range, scores, probabilities, novelty)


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
