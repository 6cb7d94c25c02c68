"""The section on the alignment and the alarm, and how the alarm did on the test runs."""

from functools import partial

from plainsvm.provenance import AlarmCalibration, NoAlarm
from plainsvm.text import counted, percent, sentence, some_of
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.formatting import PROPORTION_COLUMNS, proportion_cells
from plainsvm.validation.report.blocks import Alert, Blocks, Figure, Heading, Note, Text, statement, table
from plainsvm.validation.report.performance import mechanisms
from plainsvm.validation.report.performance.charts import run_accuracy_figure


def bad_below(evidence: Evidence) -> float | None:
    record = evidence.model.provenance.alarm
    return record.bad_below if evidence.model.has_alarm and isinstance(record, AlarmCalibration) else None


def missed_runs(evidence: Evidence) -> str:
    """Of test data that has runs. It is an Alert if a bad run was not flagged."""
    runs, limit = evidence.performance.evaluation.runs or [], bad_below(evidence)
    unflagged = sorted((run for run in runs if run.reliable is not False), key=lambda run: run.accuracy)
    if not unflagged:
        return "Every run was flagged."
    worst = (
        f"The least accurate run that was not flagged is {unflagged[0].run}, at {percent(unflagged[0].accuracy, 1)}."
    )
    if limit is None:
        return worst
    bad, meaning = [run for run in runs if run.accuracy < limit], f"below {percent(limit, 1)} accuracy"
    if missed := [f"{run.run} ({percent(run.accuracy, 1)})" for run in unflagged if run.accuracy < limit]:
        return Alert(f"Of {counted(len(bad), 'bad run')} {meaning}, the alarm missed: {some_of(missed, 10)}.")
    if not bad:
        return f"No test run was bad ({meaning}), so whether the alarm catches one was not tested. {worst}"
    return f"None was missed, of {counted(len(bad), 'bad run')} {meaning}. {worst}"


def alarm(evidence: Evidence) -> Blocks:
    model = evidence.model
    if model.alignment:
        yield from mechanisms.alignment(evidence, model.alignment)
        yield from mechanisms.corrections(evidence)
    if model.alarm:
        yield from mechanisms.alarm_rules(evidence, model.alarm)
    if model.alignment or model.alarm:
        yield Heading("How the alarm was set, and how it did")
    yield from _results(evidence)


def _results(evidence: Evidence) -> Blocks:
    evaluation = evidence.performance.evaluation
    record = evidence.model.provenance.alarm
    if not evidence.model.has_alarm:
        why = f" ({record.reason})" if isinstance(record, NoAlarm) else ""
        yield Text(f"The model has no alarm, and gives no verdict on a run{why}.")
    elif isinstance(record, AlarmCalibration):
        bad, mixes = record.simulated_bad, record.simulated_mixes
        how = "each held out in turn" if record.held_out else "which the compacted model had also learned from"
        yield Text(
            f"The alarm is meant to flag a run whose accuracy would be below {percent(record.bad_below, 1)}, and sees "
            f"no labels. Calibration used {counted(len(record.runs), 'training run')}, {how}. There it flagged "
            f"{bad.flagged:,} of {bad.runs:,} simulated bad runs, and {mixes.flagged:,} of {mixes.runs:,} "
            "good runs with a simulated mix of classes. Those figures guided it, and are no test result."
        )
    else:
        yield Text("How the alarm was calibrated is not recorded.")
    yield statement("Response to a flagged run or a row without a class", evidence.statements.on_alarm)
    if not evidence.model.has_alarm:
        return
    if not evaluation.runs:
        yield Text("The alarm was not tested: the test data has no run column.")
        return
    flagged = evaluation.flagged_runs
    groups = {
        "all": evaluation.correct,
        "accepted": evaluation.correct_in_reliable_runs,
        "flagged": evaluation.correct_in_flagged_runs,
    }
    yield from table(
        ("test runs", "runs", "accuracy", *PROPORTION_COLUMNS),
        ((name, found.runs if found else 0, *proportion_cells(found)) for name, found in groups.items()),
        "lr",
    )
    if any(found and found.runs == 1 for found in groups.values()):
        yield Note("An interval from one run holds for that run alone.")
    rows = ((str(run.run), sentence(run.reason or ""), percent(run.accuracy)) for run in flagged)
    yield from table(("flagged run", "reason", "accuracy"), rows, "llr")
    yield Text(missed_runs(evidence), "Bad runs:")
    draw = partial(run_accuracy_figure, evaluation.runs, bad_below(evidence))
    yield Figure(draw, "The accuracy of each test run, and the alarm's verdict on it.")
