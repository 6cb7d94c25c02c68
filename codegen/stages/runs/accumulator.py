"""The entry points for a whole run: begin, add a row, finish."""

from contextlib import ExitStack
from dataclasses import dataclass
from math import ceil, gcd

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, status, verdict
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Expr, Function, Record, Type, Variable
from plainsvm.codegen.stages.inputs import unchecked
from plainsvm.codegen.stages.predict import Classifier
from plainsvm.codegen.stages.runs.alarm import ALARM_VERDICTS, AlarmCode
from plainsvm.codegen.stages.runs.alignment import AlignmentCode
from plainsvm.codegen.stages.runs.sums import ROW_LIMIT
from plainsvm.model import Alarm, Status, Verdict
from plainsvm.prediction.alignment import MAX_ROWS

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


def write_runs(builder: ProgramBuilder, classifier: Classifier) -> RunCode:
    model = builder.model
    alarm = AlarmCode(builder, classifier, model.alarm) if model.alarm else None
    alignment = AlignmentCode(builder, classifier, model.alignment) if model.alignment else None
    members = [
        Variable("rows", Type.U32, doc="The rows that were added. Counting stops one beyond MAX_ROWS."),
        Variable("rejected", Type.U32, doc="The rows without a class."),
        Variable("counts", Type.U32, (builder.n_classes,), doc="The rows of each class."),
        *(alarm.members() if alarm else ()),
        *(alignment.members() if alignment else ()),
    ]
    record = Record("run", "One run, such as a specimen. The caller owns it and may read it.", tuple(members))
    run, body = record.parameter(writable=True), Body()

    body.clear(run)
    doc = "Starts a run, whatever `run` held. Then call run_add for each row, and last run_finish."
    if model.alignment and alignment:
        alignment.write_estimate(body, run)
        doc = (
            f"Starts a run, and estimates its gain and offset in {len(model.alignment.steps)} passes over `rows`, "
            "which holds n_rows rows of N_FEATURES inputs and is not changed. Then give each of them to run_add, "
            "and last call run_finish."
        )
    buffer, contract = (alignment.buffer(), {"rows": Quantity(classifier.inputs.bits)}) if alignment else ((), {})
    begin = builder.define("run_begin", (run, *buffer), body, doc=doc, public=True, contract=contract)
    correct = alignment.correct(record) if alignment else None
    count = _count(builder, classifier, run, alarm)
    return RunCode(
        record,
        begin,
        _add(builder, classifier, run, correct, count),
        _finish(builder, run, alarm, alignment),
        alignment.correct_counts(record, correct) if alignment and correct else None,
        count,
    )


def _count(builder: ProgramBuilder, classifier: Classifier, run: Variable, alarm: AlarmCode | None) -> Function:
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
            if alarm:
                alarm.write_tally(body, run, chosen, result.member("scores"))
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
        x = body.array("corrected", x.type, builder.n_features)
        outcome = body.variable("status", Type.STATUS, correct(run, classifier.inputs.variable, x))
        body.set(result.member("class_index"), -1)
        with body.when(outcome.equals(status(Status.OK))):
            body.set(outcome, classifier.classify(x, result))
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


def _finish(
    builder: ProgramBuilder, run: Variable, alarm: AlarmCode | None, alignment: AlignmentCode | None
) -> Function:
    body = Body()
    rows = body.let("rows", run.member("rows"))
    faults: list[tuple[Expr, Verdict]] = [(rows > ROW_LIMIT, Verdict.TOO_MANY_ROWS)]
    if alarm:
        fewest = constant("MIN_ROWS", "The alarm judges no run with fewer rows.", alarm.alarm.min_rows, Type.U32)
        faults.append((rows < fewest, Verdict.TOO_FEW_ROWS))
        if alignment and alarm.alarm.correction_limits is not None:
            assert run.record
            faults.append(
                (alignment.too_large(run.record, alarm.alarm.correction_limits)(run), Verdict.CORRECTION_TOO_LARGE)
            )
        faults.append((_too_many_rejected(run, rows, alarm.alarm), Verdict.REJECTED_ROWS))
    outcome = body.variable("verdict", Type.VERDICT, verdict(Verdict.NO_VERDICT))
    with ExitStack() as sound:
        for position, (condition, reason) in enumerate(faults, start=1):
            with body.when(condition):
                body.set(outcome, verdict(reason))
            if position < len(faults) or alarm:
                sound.enter_context(body.otherwise())
        if alarm:
            body.set(outcome, alarm.weigh(run)(run))
    doc = "The verdict on the rows since run_begin; more rows may follow it. "
    doc += "Only RELIABLE vouches for the counts." if alarm else "Without an alarm, none vouches for the counts."
    verdicts = [reason for _, reason in faults] + list(ALARM_VERDICTS if alarm else [Verdict.NO_VERDICT])
    outcomes, deviations = tuple(map(verdict, sorted(verdicts))), () if alarm else ("8.13",)
    return builder.define(
        "run_finish", (run,), body, outcome, doc=doc, public=True, outcomes=outcomes, deviations=deviations
    )


def _too_many_rejected(run: Variable, rows: Expr, alarm: Alarm) -> Expr:
    whole, part = 1 << _SHARE_BITS, ceil(alarm.max_rejected * (1 << _SHARE_BITS))
    one = constant("SHARE_ONE", f"A share of 1: 2^{_SHARE_BITS}.", whole, Type.I64)
    doc = f"The share of a run's rows that may have no class, {alarm.max_rejected:g}, times SHARE_ONE."
    allowed = rows.to(Type.I64) * constant("MAX_REJECTED_SHARE", doc, part, Type.I64)
    too_many = run.member("rejected").to(Type.I64) * one > allowed
    if whole // gcd(whole, part) > MAX_ROWS:
        return too_many.equivalent("only a run of more than MAX_ROWS rows could have exactly that share rejected")
    return too_many
