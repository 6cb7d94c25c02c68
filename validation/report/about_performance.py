"""How the deployed code did on the test data."""

from collections.abc import Callable
from functools import partial

from plainsvm.provenance import AlarmCalibration, NoAlarm
from plainsvm.text import counted, percent, points, sentence, some_of
from plainsvm.validation import formatting
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.formatting import PROPORTION_COLUMNS, proportion_cells
from plainsvm.validation.metrics.agreement import Agreement
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.statistics import LEAST_CORRELATION, MOST_POINTS_IN_A_FIT, Bounds
from plainsvm.validation.plots.confusion import confusion_figure
from plainsvm.validation.plots.regions import regions_figure
from plainsvm.validation.plots.runs import runs_figure
from plainsvm.validation.report.blocks import Blocks, Figure, Heading, Note, Strong, Text, marked, statement, table
from plainsvm.validation.report.charts import agreement_figure, robustness_figure, run_accuracy_figure
from plainsvm.validation.report.terms import TERMS

MOST_CLASSES_IN_A_TABLE = 8
MOST_CLASSES_PLOTTED = 30
LONGEST_COLUMN_NAME = 12
PANELS = 5
WORST_RUNS = 20
MOST_CHANGED_ROWS = 60


def per_row(evidence: Evidence) -> Blocks:
    evaluation = evidence.performance.evaluation
    yield Text(
        f"Every figure here comes from running the generated C on the host, in {evidence.arithmetic} arithmetic, on "
        f"the test data. The accuracy is {formatting.proportion_phrase(evaluation.correct)}. Rows without a class "
        f"count as wrong{', and runs that the alarm flagged are counted too' * evidence.model.has_alarm}."
    )
    method = "They are Clopper–Pearson intervals."
    if evaluation.correct.runs > 1:
        method = (
            "They are Korn and Graubard's: Clopper–Pearson intervals for an effective number of rows, which comes from "
            f"a jackknife over the runs and takes the rows of a run to be correlated by at least {LEAST_CORRELATION}. "
            "For a class that occurs in one run only, the variation between runs is unknown."
        )
    yield Note(f"{formatting.interval_basis(evaluation.correct)} {method}")
    yield Heading("Confusion counts")
    if len(evaluation.classes) <= MOST_CLASSES_IN_A_TABLE:
        # Long names would not fit over the columns, which then carry the numbers of the rows.
        numbered = max(map(len, evaluation.model_classes)) > LONGEST_COLUMN_NAME
        columns = [f"({k + 1})" if numbered else name for k, name in enumerate(evaluation.model_classes)]
        rows = [
            (
                f"({k + 1}) " * numbered + result.label,
                *(Strong(f"{n:,}") if j == k < len(row) - 1 else n for j, n in enumerate(row)),
            )
            for k, (result, row) in enumerate(zip(evaluation.classes, evaluation.confusion, strict=True))
        ]
        yield from table(("true \\ given", *columns, "no class"), rows, "lr")
    else:
        caption = "Rows by true class and by the class that they were given."
        yield Figure(partial(confusion_figure, evaluation.model_classes, evaluation.confusion), caption)
    reasons = "; ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in evaluation.unclassified.items())
    yield Text(f"{reasons or 'none'}.", "Rows given no class:")
    yield Heading("Recall and precision")
    yield from table(
        ("class", "recall", *PROPORTION_COLUMNS, "precision", *PROPORTION_COLUMNS),
        ((c.label, *proportion_cells(c.recall), *proportion_cells(c.precision)) for c in evaluation.classes),
        "lr",
    )
    yield Note(f"Recall is {TERMS['recall']}. Precision is {TERMS['precision']}.")
    if evidence.regions:
        caption = (
            "Decision regions of the model, with the test rows and the code's errors counted in bins. The outermost "
            "rows may lie beyond the axes."
        )
        yield Figure(partial(regions_figure, evidence.regions), caption)
    yield Heading("Pairs of classes")
    yield Text("Of the rows of two classes that were given one of the two, those given the right one. Worst first.")
    rows_of_pairs = ((pair.name, *proportion_cells(pair.accuracy)) for pair in evaluation.worst_pairs)
    yield from table(("pair", "accuracy", *PROPORTION_COLUMNS), rows_of_pairs, "lr")


def per_run(evidence: Evidence) -> Blocks:
    performance = evidence.performance
    runs = performance.evaluation.runs or []
    if len(runs) < 2:
        yield Text(
            f"Not measured: the test data has {'one run' if runs else 'no run column'}, so the variation between runs "
            "and the agreement of class fractions are unknown."
        )
    else:
        yield from _agreement(performance.agreement, performance.evaluation)
        yield Heading("The worst runs" if len(runs) > WORST_RUNS else "The runs, worst first")
        worst = sorted(runs, key=lambda run: run.accuracy)[:WORST_RUNS]
        yield from table(
            ("run", "alarm", "rows", "no class", "accuracy"),
            (
                (
                    str(r.run),
                    *marked([formatting.verdict(r.reliable)]),
                    r.rows,
                    r.predicted_counts[-1],
                    percent(r.accuracy),
                )
                for r in worst
            ),
            "llr",
        )
    if evidence.runs_side_by_side:
        caption = "The test runs as they were measured, in bins, each with its accuracy."
        yield Figure(partial(runs_figure, evidence.runs_side_by_side), caption)
    yield Heading("Subgroups")
    if not performance.subgroups:
        yield statement("Subgroup columns", "")
    yield from table(
        ("column", "value", "runs", "accuracy", *PROPORTION_COLUMNS),
        (
            (
                group.column,
                group.value,
                group.correct.runs if runs and group.correct else "-",
                *proportion_cells(group.correct),
            )
            for group in performance.subgroups
        ),
        "llr",
    )


def _agreement(agreement: list[Agreement], evaluation: Evaluation) -> Blocks:
    def between(bounds: Bounds | None, spell: Callable[[float], str] = points) -> str:
        return f"{spell(bounds[0])} to {spell(bounds[1])}" if bounds else "-"

    def fit(each: Agreement) -> tuple[str, ...]:
        if each.line is None:
            return ("-",) * 4
        slopes, intercepts = between(each.line.slope_interval, "{:.3f}".format), between(each.line.intercept_interval)
        return f"{each.line.slope:.3f}", slopes, points(each.line.intercept), intercepts

    yield Heading("Agreement of class fractions")
    yield Text(
        "For each run, the fraction of its rows that were given a class is set against the fraction that have that "
        "label. Flagged runs are included. Intercepts and differences are in percentage points."
    )
    yield from table(
        ("Passing–Bablok", "slope", "95% interval", "intercept", "95% interval"),
        ((each.label, *fit(each)) for each in agreement),
        "lr",
    )
    yield from table(
        ("Bland–Altman", "bias", "95% interval", "limits of agreement"),
        (
            (each.label, points(found.bias), between(found.bias_interval), between(found.limits))
            for each in agreement
            if (found := each.differences)
        ),
        "lr",
    )
    yield Note(
        "Perfect agreement has slope 1, intercept 0 and bias 0. A dash marks what these runs cannot determine; no line "
        f"is fitted to over {MOST_POINTS_IN_A_FIT:,} runs. The limits are the bias ± 1.96 standard deviations, and "
        "assume differences that are roughly normal."
    )
    flagged = [run.reliable is False for run in evaluation.runs or []]
    plotted = agreement[:MOST_CLASSES_PLOTTED]
    for start in range(0, len(plotted), PANELS):
        caption = (
            "A point is a run, and a cross a flagged run. Above: the identity (dotted) and the Passing–Bablok line. "
            "Below: the bias and the limits of agreement (dashed)."
        )
        draw = partial(agreement_figure, plotted[start : start + PANELS], flagged, min(len(plotted), PANELS))
        yield Figure(draw, "Further classes, as before." if start else caption)
    if len(plotted) < len(agreement):
        yield Note(f"The first {len(plotted)} of {len(agreement)} classes are plotted.")


def alarm(evidence: Evidence) -> Blocks:
    evaluation = evidence.performance.evaluation
    record = evidence.model.provenance.alarm
    bad_below = record.bad_below if isinstance(record, AlarmCalibration) else None
    if not evidence.model.has_alarm:
        why = f" ({record.reason})" if isinstance(record, NoAlarm) else ""
        yield Text(f"The model has no alarm, and gives no verdict on a run{why}.")
    elif isinstance(record, AlarmCalibration):
        bad, mixes = record.simulated_bad, record.simulated_mixes
        how = "each held out in turn" if record.held_out else "which the compacted model had also learned from"
        yield Text(
            f"The alarm is meant to flag a run whose accuracy would be below {percent(bad_below, 1)}, and sees no "
            f"labels. Calibration used {counted(len(record.runs), 'training run')}, {how}. There it flagged "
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
    if bad_below is not None:
        missed = [run.run for run in evaluation.runs if run.reliable and run.accuracy < bad_below]
        lead = f"Runs below {percent(bad_below, 1)} that were not flagged:"
        yield Text(f"{some_of(missed, 20) or 'none'}.", lead)
    draw = partial(run_accuracy_figure, evaluation.runs, bad_below)
    yield Figure(draw, "The accuracy of each test run, and the alarm's verdict on it.")


def robustness(evidence: Evidence) -> Blocks:
    swept, total = evidence.performance.robustness, evidence.performance.evaluation.n_rows
    rows = f"All {total:,} test rows" if swept.rows == total else f"A random {swept.rows:,} of the {total:,} test rows"
    yield Text(
        f"{rows} were disturbed in simulation, in all features at once, and given to the generated code. Gain "
        "multiplies each measurement. Offset and Gaussian noise are in standard deviations of each feature. "
        "A feature that holds only whole numbers is then rounded again."
    )
    alarm = ", and the share of runs that the alarm flags" * evidence.model.has_alarm
    yield Figure(partial(robustness_figure, swept), f"Accuracy under each disturbance{alarm}.")
    yield from table(
        ("disturbance", "amount", "accuracy", "rows without a class", "runs flagged"),
        (
            (
                kind if step is steps[0] else "",
                step.amount,
                percent(step.accuracy),
                percent(step.unclassified),
                percent(step.flagged, 0),
            )
            for kind, steps in swept.sweeps.items()
            for step in steps
        ),
        "lr",
    )


def changes(evidence: Evidence) -> Blocks:
    if evidence.changes is None:
        yield statement("Previous model", "")
        return
    compared = evidence.changes.comparison
    yield Text(f"{compared.identifiers[0]}, here run on the same test data in the same arithmetic.", "Previous model:")
    yield statement("Reason for the change", evidence.statements.changes)
    yield Heading("What changed in the model")
    if not compared.changes:
        yield Text("Nothing.")
    yield from table(("part", "before", "after"), ((c.what, c.before, c.after) for c in compared.changes))
    yield Heading("Figures and criteria")
    yield from table(
        ("figure", "before", "after"), formatting.figures_side_by_side(compared.before, compared.after), "lr"
    )
    rows = formatting.before_and_after(evidence.changes.criteria_before, evidence.criteria)
    yield from table(formatting.CHANGE_COLUMNS, map(marked, rows), "llr")
    yield Heading("Rows that changed class")
    yield Text(formatting.changed_rows(compared))
    yield from table(("before", "after", "rows"), formatting.moves(compared), "llr")
    if compared.changed_rows:
        yield Note(f"Their places among the test rows, from 1: {some_of(compared.changed_rows, MOST_CHANGED_ROWS)}.")
