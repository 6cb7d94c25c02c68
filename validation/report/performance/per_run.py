"""The result of each run, such as a specimen: its percentages, their agreement with the truth and their scatter."""

from functools import partial

import numpy as np

from plainsvm.model import Label
from plainsvm.prediction.counts import COUNTING_ERROR, counting_errors, percentages_of
from plainsvm.text import NOTHING, counted, percent, points, sentence
from plainsvm.validation import formatting
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.formatting import PROPORTION_COLUMNS, proportion_cells, signed_interval
from plainsvm.validation.metrics.agreement import ADVISED_RUNS, Agreement, reported_runs
from plainsvm.validation.metrics.evaluation import Evaluation, RunScore
from plainsvm.validation.metrics.repeatability import LEAST_COUNT
from plainsvm.validation.metrics.statistics import MOST_POINTS_IN_A_FIT
from plainsvm.validation.plots.side_by_side import runs_figure
from plainsvm.validation.report.blocks import (
    Alert,
    Blocks,
    Figure,
    Heading,
    Note,
    Strong,
    Text,
    marked,
    statement,
    table,
)
from plainsvm.validation.report.performance.charts import agreement_figure

CLASSES_IN_A_TABLE, CLASSES_IN_A_FIGURE, MOST_CLASSES_PLOTTED = 5, 2, 8
MOST_CELLS = 1_500
"""Of runs times classes, in the tables of each run's result."""


def per_run(evidence: Evidence) -> Blocks:
    evaluation = evidence.performance.evaluation
    if evaluation.runs:
        yield from _results(evaluation, {reading.run: reading.risk for reading in evidence.performance.readings})
    if len(evaluation.runs or []) < 2:
        yield Text(
            f"Not measured: the test data has {'one run' if evaluation.runs else 'no run column'}, so the variation "
            "between runs and the agreement of class fractions are unknown."
        )
    else:
        yield from _agreement(evidence)
    if evaluation.runs:
        yield from _repeatability(evidence)
    if evidence.runs_side_by_side:
        caption = "The test runs as they were measured, in bins, each with its accuracy."
        yield Figure(partial(runs_figure, evidence.runs_side_by_side), caption)
    yield Heading("Subgroups")
    if not evidence.performance.subgroups:
        yield statement("Subgroup columns", "")
    rows = (
        (g.column, g.value, g.correct.runs if evaluation.runs and g.correct else NOTHING, *proportion_cells(g.correct))
        for g in evidence.performance.subgroups
    )
    yield from table(("column", "value", "runs", "accuracy", *PROPORTION_COLUMNS), rows, "llr")


def _results(evaluation: Evaluation, risks: dict[Label, float | None]) -> Blocks:
    every, names = evaluation.runs or [], evaluation.model_classes
    worst = np.argsort([run.accuracy for run in every], kind="stable")[: max(MOST_CELLS // len(names), 10)]
    runs = [every[r] for r in np.sort(worst)]
    yield Heading("Each run's verdict")
    if len(runs) < len(every):
        yield Text(f"The {len(runs):,} least accurate of {len(every):,} runs. evidence.json has the counts of all.")
    verdicts = (_verdict_cells(run, risks.get(run.run)) for run in runs)
    yield from table(("run", "verdict", "reason", "risk", "rows", "no class", "accuracy"), verdicts, "lllr")
    if any(risk is not None for risk in risks.values()):
        yield Note("A risk above 1 flags a run. Section 7 has its formula, and the alarm's other limits.")
    yield Heading("Each run's counts and percentages")
    counts = np.array([run.predicted_counts[:-1] for run in runs])
    percentages, errors = percentages_of(counts), counting_errors(counts)

    def cell(r: int, k: int) -> str:
        given = NOTHING if np.isnan(percentages[r, k]) else f"{percentages[r, k]:.2f} ± {errors[r, k]:.2f}"
        return f"{given}\n{counts[r, k]:,}; true {100 * runs[r].true_counts[k] / runs[r].rows:.2f}"

    for start in range(0, len(names), CLASSES_IN_A_TABLE):
        shown = range(start, min(start + CLASSES_IN_A_TABLE, len(names)))
        rows = ((_run_name(run), *(cell(r, k) for k in shown)) for r, run in enumerate(runs))
        yield from table(("run", *(f"{names[k]}, %" for k in shown)), rows, "lr")
    yield Note(f"Under each percentage stand the rows counted, and the percentage by the labels. {COUNTING_ERROR}")


def _run_name(run: RunScore) -> str:
    return Alert(f"{run.run}\nflagged") if run.reliable is False else str(run.run)


def _verdict_cells(run: RunScore, risk: float | None) -> tuple[object, ...]:
    reason = sentence(run.reason or "") if run.reliable is False else NOTHING
    verdict = marked([formatting.verdict(run.reliable)])
    weighed = NOTHING if risk is None else f"{risk:z.2f}"
    return str(run.run), *verdict, reason, weighed, run.rows, run.predicted_counts[-1], percent(run.accuracy)


def too_few_runs(count: int) -> str:
    return f"{counted(count, 'run')} are few: CLSI EP09 asks for {ADVISED_RUNS} specimens." * (count < ADVISED_RUNS)


def _agreement(evidence: Evidence) -> Blocks:
    performance = evidence.performance
    runs, reported = reported_runs(performance.evaluation), performance.reported
    yield Heading("Agreement of the reported percentages with the labels")
    if len(runs) < 2 or not reported:
        yield Text("Not measured: fewer than two runs give a result that the alarm does not flag.")
    else:
        which = "that the alarm does not flag" if evidence.model.has_alarm else "that give a result"
        yield Text(
            f"In each of the {len(runs):,} runs {which}, a class's percentage is set against its percentage by the "
            "labels. Intercepts and differences are in percentage points."
        )
        if warning := too_few_runs(len(runs)):
            yield Text("The intervals are wide, and rare kinds of specimen may be missing.", warning)
        yield from _fits(reported, [str(run.run) for run in runs])
    if reported != performance.agreement:
        yield Heading("The same over all runs, flagged or not, in percentages of all rows")
        rows = ((each.label, *_line_cells(each)[:2], *_bias_cells(each)) for each in performance.agreement)
        header = ("class", "slope", "95% interval", "bias", "95% interval", "limits of agreement")
        yield from table(header, rows, "lr")


def _line_cells(each: Agreement) -> tuple[str, ...]:
    if not (line := each.line):
        return (NOTHING,) * 4
    slopes, intercepts = signed_interval(line.slope_interval, "slope"), signed_interval(line.intercept_interval)
    return f"{line.slope:.3f}", slopes, points(line.intercept), intercepts


def _bias_cells(each: Agreement) -> tuple[str, ...]:
    if not (found := each.differences):
        return (NOTHING,) * 3
    return points(found.bias), signed_interval(found.bias_interval), " to ".join(map(points, found.limits))


def _fits(agreement: list[Agreement], runs: list[str]) -> Blocks:
    lines = ((each.label, *_line_cells(each)) for each in agreement)
    yield from table(("Passing–Bablok", "slope", "95% interval", "intercept", "95% interval"), lines, "lr")
    measured = [(each, each.differences) for each in agreement if each.differences]
    yield from table(
        ("Bland–Altman", "bias", "95% interval", "limits of agreement", "interval, lower", "interval, upper"),
        (
            (each.label, *_bias_cells(each), *map(signed_interval, found.limit_intervals or (None, None)))
            for each, found in measured
        ),
        "lr",
    )
    yield Note(
        "Perfect agreement has slope 1, intercept 0 and bias 0. A dash marks what these runs cannot determine; no line "
        f"is fitted to over {MOST_POINTS_IN_A_FIT:,} runs. The limits are the bias ± 1.96 standard deviations, each "
        "with its exact 95% interval. They assume differences that are normal, and alike at every percentage."
    )
    if trends := [(each.label, found.trend) for each, found in measured if found.trend]:
        yield Text(
            "For these classes the difference, or its size, changes with the percentage (p < 0.05), so constant limits "
            "mislead. Their limits by regression, at the ends of the range that was tested:"
        )
        rows = (
            (
                label,
                f"{100 * t.means[end]:.2f}",
                points(t.bias[end]),
                f"{points(t.lower[end])} to {points(t.upper[end])}"
                if t.lower[end] < t.upper[end]
                else "not determined",
            )
            for label, t in trends
            for end in (0, 1)
        )
        yield from table(("class", "at a percentage of", "bias", "limits of agreement"), rows, "lr")
        if any(t.lower[end] == t.upper[end] for _, t in trends for end in (0, 1)):
            yield Note("Where the fitted width falls to 0, the line has left the data, and the true limits are wider.")
    widest = sorted(measured, key=lambda pair: -abs(pair[1].farther_limit[0]))[:MOST_CLASSES_PLOTTED]
    plotted = [each for each in agreement if any(each is other for other, _ in widest)]
    caption = (
        "A point is a run, and those that differ most are named. Left: the identity (dotted) and the Passing–Bablok "
        "line. Right: the bias and the limits of agreement (dashed)."
    )
    for start in range(0, len(plotted), CLASSES_IN_A_FIGURE):
        draw = partial(agreement_figure, plotted[start : start + CLASSES_IN_A_FIGURE], runs)
        yield Figure(draw, "Further classes, as before." if start else caption)
    if len(plotted) < len(agreement):
        yield Note(f"The {len(plotted)} of {len(agreement)} classes with the widest limits are plotted.")


def _repeatability(evidence: Evidence) -> Blocks:
    yield Heading("Repeatability")
    found, names = evidence.performance.repeatability, evidence.model.classes
    if found is None:
        alone = not (evidence.model.has_alarm or evidence.model.aligns)
        reason = "Each row is classified by itself, so the percentages scatter by just the counting error above."
        yield Text(reason if alone else "Not measured.")
        return
    total = len(evidence.performance.evaluation.runs or [])
    which = "Each run" if len(found.runs) == total else f"Each of a sample of {counted(len(found.runs), 'run')}"
    yield Text(
        f"{which} was drawn again {found.resamples} times from its own rows, and given to the generated code. Scatter "
        "is the standard deviation of a percentage, in points. Counting alone causes some of it, and an alignment may "
        "add more. This simulates a repeated count, and not a repeated preparation or another day."
    )
    rows = []
    for run in found.runs:
        known = [k for k, ratio in enumerate(run.ratios) if ratio is not None]
        k = max(known, key=lambda k: (round(run.ratios[k] or 0, 2), run.scatter[k]), default=0)
        ratio = run.ratios[k]
        scatter = (
            (names[k], f"{run.scatter[k]:.2f}", f"{run.counting[k]:.2f}", f"{ratio:.2f}") if ratio else (NOTHING,) * 4
        )
        verdicts = (Strong if run.other_verdicts else str)(f"{run.other_verdicts} of {found.resamples}")
        change = f"{run.changed_class}: {run.largest_change:+.2f}" if run.largest_change else NOTHING
        rows.append((str(run.run), *scatter, change, verdicts))
    header = ("run", "class", "scatter", "by counting", "ratio", "largest change", "other verdicts")
    yield from table(header, rows, "llr")
    yield Note(
        f"The class shown has the highest ratio of those with {LEAST_COUNT} rows or more and, of equals, the most "
        "scatter. The largest change is that of any percentage in any resample that the alarm did not flag."
    )
