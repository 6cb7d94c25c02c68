"""The entry points for a whole run: begin, add a row, finish."""

from contextlib import ExitStack
from dataclasses import dataclass
from math import ceil

from plainsvm.codegen.ir.builder import Body, Draft
from plainsvm.codegen.ir.nodes import Expr, Function, Record, Type, Variable
from plainsvm.codegen.numerics.affine import Inputs
from plainsvm.codegen.stages.classifier import Classifier, status
from plainsvm.codegen.stages.runs.alarm import AlarmCode, verdict
from plainsvm.codegen.stages.runs.alignment import AlignmentCode
from plainsvm.codegen.stages.runs.sums import ROW_LIMIT
from plainsvm.model import Status, Verdict

_SHARE_BITS = 24


@dataclass(frozen=True)
class RunCode:
    record: Record
    begin: Function
    add: Function
    finish: Function
    correct: Function | None
    count: Function
    """The part of `add` that follows the prediction."""


def write_runs(draft: Draft, inputs: Inputs, classifier: Classifier) -> RunCode:
    model = draft.model
    alarm = AlarmCode(draft, inputs, classifier, model.alarm) if model.alarm else None
    alignment = AlignmentCode(draft, inputs, classifier, model.alignment) if model.alignment else None
    members = [
        Variable("rows", Type.U32, doc="The rows that were added. Counting stops one beyond MAX_ROWS."),
        Variable("rejected", Type.U32, doc="Those without a class."),
        Variable("counts", Type.U32, (draft.n_classes,), doc="Those of each class."),
        *(alarm.members() if alarm else ()),
        *(alignment.members() if alignment else ()),
    ]
    record = Record("run", "One run, such as a specimen. The caller owns it and may read it.", tuple(members))
    run, body = record.parameter(writable=True), Body()

    body.clear(run)
    doc = "Starts a run."
    if model.alignment and alignment:
        alignment.write_estimate(body, run)
        doc = (
            f"Starts a run, and estimates its gain and offset in {len(model.alignment.steps)} passes over `rows`, "
            "which holds n_rows rows of N_FEATURES inputs and is not changed. Then give each of them to run_add."
        )
    begin = draft.define("run_begin", (run, *(alignment.buffer() if alignment else ())), body, doc=doc, public=True)
    correct = alignment.correct(record) if alignment else None
    count = _count(draft, classifier, run, alarm)
    return RunCode(
        record,
        begin,
        _add(draft, classifier, run, correct, count),
        _finish(draft, run, alarm, alignment),
        correct,
        count,
    )


def _count(draft: Draft, classifier: Classifier, run: Variable, alarm: AlarmCode | None) -> Function:
    body, result = Body(), classifier.result.parameter()
    with body.when(run.member("rows") <= ROW_LIMIT):
        body.add(run.member("rows"), 1)
        class_index = body.let("class_index", result.member("class_index"))
        with body.when(class_index < 0):
            body.add(run.member("rejected"), 1)
        with body.otherwise():
            chosen = body.let("chosen", class_index.to(Type.INDEX))
            body.add(run.member("counts")[chosen], 1)
            if alarm:
                alarm.write_tally(body, run, chosen, result.member("scores"))
    return draft.define("count_row", (run, draft.x, result), body, doc="Adds a classified row to the run's sums.")


def _add(draft: Draft, classifier: Classifier, run: Variable, correct: Function | None, count: Function) -> Function:
    body, result, x = Body(), classifier.result.parameter(writable=True), draft.x
    if correct:
        x = body.array("corrected", x.type, draft.n_features)
        outcome = body.variable("status", Type.STATUS, correct(run, draft.x, x))
        body.set(result.member("class_index"), -1)
        with body.when(outcome.equals(status(Status.OK))):
            body.set(outcome, classifier.predict(x, result))
    else:
        outcome = body.let("status", classifier.predict(x, result))
    body.do(count(run, x, result))
    doc = f"{'Corrects, classifies' if correct else 'Classifies'} and counts one row. Without a class it is rejected."
    return draft.define("run_add", (run, draft.x, result), body, outcome, doc=doc, public=True)


def _finish(draft: Draft, run: Variable, alarm: AlarmCode | None, alignment: AlignmentCode | None) -> Function:
    body = Body()
    rows = body.let("rows", run.member("rows"))
    faults: list[tuple[Expr, Verdict]] = [(rows > ROW_LIMIT, Verdict.TOO_MANY_ROWS)]
    if alarm:
        faults.append((rows < alarm.alarm.min_rows, Verdict.TOO_FEW_ROWS))
        if alignment and alarm.alarm.correction_limits is not None:
            assert run.record
            faults.append(
                (alignment.too_large(run.record, alarm.alarm.correction_limits)(run), Verdict.CORRECTION_TOO_LARGE)
            )
        allowed = rows.to(Type.I64) * ceil(alarm.alarm.max_rejected * (1 << _SHARE_BITS))
        faults.append((run.member("rejected").to(Type.I64) * (1 << _SHARE_BITS) > allowed, Verdict.REJECTED_ROWS))
    outcome = body.variable("verdict", Type.VERDICT, verdict(Verdict.NO_VERDICT))
    with ExitStack() as sound:
        for position, (condition, reason) in enumerate(faults, start=1):
            with body.when(condition):
                body.set(outcome, verdict(reason))
            if position < len(faults) or alarm:
                sound.enter_context(body.otherwise())
        if alarm:
            body.set(outcome, alarm.weigh(run)(run))
    doc = "The verdict on the rows so far. Only RELIABLE vouches for the counts."
    return draft.define("run_finish", (run,), body, outcome, doc=doc, public=True)
