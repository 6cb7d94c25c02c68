"""The entry points for a whole run: begin, add a row, finish."""

from dataclasses import dataclass, replace

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, index, status, verdict
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Function, Record, Type, Variable
from plainsvm.codegen.stages.inputs import unchecked
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.runs.alarm import AlarmCode, finding_members
from plainsvm.codegen.stages.runs.alignment import AlignmentCode
from plainsvm.codegen.stages.runs.correction import CorrectionCode
from plainsvm.codegen.stages.runs.sums import ROW_LIMIT, Numbers
from plainsvm.codegen.stages.runs.tally import TallyCode
from plainsvm.model import Status, Verdict


@dataclass(frozen=True)
class RunCode:
    record: Record
    begin: Function
    add: Function
    finish: Function
    correct: Function | None
    count: Function
    """The part of `add` that follows the prediction."""


def write_runs(builder: ProgramBuilder, classifier: Classifier) -> RunCode:
    model = builder.model
    tally = TallyCode(builder, classifier, model.alarm) if model.alarm else None
    alignment = AlignmentCode(builder, classifier, model.alignment) if model.alignment else None
    correction = CorrectionCode(alignment) if alignment else None
    members = [
        Variable("rows", Type.U32, doc="The rows that were added. Counting stops one beyond MAX_ROWS."),
        Variable("rejected", Type.U32, doc="The rows without a class."),
        Variable("counts", Type.U32, (builder.n_classes,), doc="The rows of each class."),
        *(finding_members(Numbers(builder)) + tally.members() if tally else ()),
        *(alignment.members() + correction.members() if alignment and correction else ()),
    ]
    named = Record("run", "One run, such as a specimen. The caller owns it and may read it.", tuple(members))
    record = replace(named, members=tuple(map(_for_the_header, members)))
    run, body = record.parameter(writable=True), Body()

    body.clear(named.parameter(writable=True))
    doc = "Starts a run, whatever `run` held. Then call run_add for each row, and last run_finish."
    if model.alignment and alignment:
        alignment.write_estimate(body, run)
        doc = (
            f"Starts a run, and estimates its correction in {model.alignment.n_passes} passes over `rows`, "
            "which holds n_rows rows of N_FEATURES inputs and is not changed. Then give each of them to run_add, "
            "and last call run_finish."
        )
    buffer, contract = (alignment.buffer(), {"rows": Quantity(classifier.inputs.bits)}) if alignment else ((), {})
    begin = builder.define("run_begin", (run, *buffer), body, doc=doc, public=True, contract=contract)
    correct = correction.function(record) if correction else None
    count = _count(builder, classifier, run, tally)
    return RunCode(
        record,
        begin,
        _add(builder, classifier, run, correct, count),
        _finish(builder, run, AlarmCode(tally, run) if tally else None),
        correction.entry_point(record) if correction else None,
        count,
    )


def _for_the_header(member: Variable) -> Variable:
    """A length whose name only the module knows is given as its number."""
    return replace(member, shape=tuple(index(int(side.value)) if side.doc else side for side in member.shape))


def _count(builder: ProgramBuilder, classifier: Classifier, run: Variable, tally: TallyCode | None) -> Function:
    body, result = Body(), classifier.result.parameter()
    row = classifier.values if builder.model.alignment else classifier.inputs
    with body.when(run.member("rows") <= ROW_LIMIT):
        body.add(run.member("rows"), 1)
        class_index = body.let("class_index", result.member("class_index"))
        with body.when(class_index < 0):
            body.add(run.member("rejected"), 1)
        with body.otherwise():
            chosen = body.let("chosen", class_index.to(Type.INDEX))
            body.add(run.member("counts")[chosen], 1)
            if tally:
                tally.write_row(body, run, chosen, result.member("scores"))
    return builder.define(
        "count_row",
        (run, row.variable, result),
        body,
        doc=f"Adds a classified row to the run's sums. {row.variable.name} is read only if it has a class.",
        contract=unchecked(row),
    )


def _add(
    builder: ProgramBuilder, classifier: Classifier, run: Variable, correct: Function | None, count: Function
) -> Function:
    body, result, x = Body(), classifier.result.parameter(writable=True), classifier.inputs.variable
    if correct:
        seen, corrected = run.member("aligned_row"), run.member("corrected_row")
        outcome = body.variable("status", Type.STATUS, correct(run, x, seen, corrected))
        body.set(result.member("class_index"), -1)
        with body.when(outcome.equals(status(Status.OK))):
            body.set(outcome, classifier.classify(corrected, result))
        body.do(count(run, seen, result))
    else:
        outcome = body.let("status", classifier.predict(x, result))
        body.do(count(run, x, result))
    doc = f"{'Corrects, classifies' if correct else 'Classifies'} and counts one row. Without a class it is rejected."
    doc += " Call it after run_begin."
    outcomes = (*classifier.predict.outcomes, *([status(Status.NOT_ALIGNED)] if correct else ()))
    return builder.define(
        "run_add",
        (run, classifier.inputs.variable, result),
        body,
        outcome,
        doc=doc,
        public=True,
        contract=unchecked(classifier.inputs),
        outcomes=outcomes,
    )


def _finish(builder: ProgramBuilder, run: Variable, alarm: AlarmCode | None) -> Function:
    body, doc = Body(), "The verdict on the rows since run_begin; more rows may follow it. "
    if alarm:
        outcome, verdicts = alarm.write_verdict(body), alarm.verdicts
        doc += "Only RELIABLE vouches for the counts. After any other, read the run's subject, value and limit."
    else:
        outcome = body.variable("verdict", Type.VERDICT, verdict(Verdict.NO_VERDICT))
        with body.when(run.member("rows") > ROW_LIMIT):
            body.set(outcome, verdict(Verdict.TOO_MANY_ROWS))
        verdicts = [Verdict.NO_VERDICT, Verdict.TOO_MANY_ROWS]
        doc += "Without an alarm, none vouches for the counts."
    outcomes, deviations = tuple(map(verdict, sorted(verdicts))), () if alarm else ("8.13",)
    return builder.define(
        "run_finish", (run,), body, outcome, doc=doc, public=True, outcomes=outcomes, deviations=deviations
    )
