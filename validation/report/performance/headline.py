"""The figures that the first page shows whatever the criteria are: the worst of each kind, and what has changed."""

import numpy as np

from plainsvm.text import counted, percent, points, sentence, some_of
from plainsvm.validation import formatting
from plainsvm.validation.evidence import Changes, Evidence
from plainsvm.validation.formatting import signed_interval
from plainsvm.validation.metrics.agreement import reported_runs
from plainsvm.validation.metrics.paired import PairedFigure
from plainsvm.validation.report.blocks import NOT_PROVIDED, Alert, Strong
from plainsvm.validation.report.performance.alarm import missed_runs
from plainsvm.validation.report.performance.per_run import too_few_runs


def figures(evidence: Evidence) -> list[tuple[str, str]]:
    has_runs = bool(evidence.performance.evaluation.runs)
    previous = ("Previous model", _change(evidence, evidence.changes) if evidence.changes else NOT_PROVIDED)
    if evidence.model.rule == "one_class":
        detection = formatting.detection_figures(evidence.performance.evaluation)
        return [*((title, sentence(text)) for title, text in detection), ("Accuracy", _accuracy(evidence)), previous]
    return [
        ("Accuracy", _accuracy(evidence)),
        ("Worst recall", _worst_recall(evidence)),
        ("Worst percentages", _worst_percentages(evidence)),
        ("Alarm", _alarm(evidence)),
        *([("Bad runs not flagged", missed_runs(evidence))] if has_runs else []),
        previous,
    ]


def _accuracy(evidence: Evidence) -> str:
    evaluation = evidence.performance.evaluation
    runs = f" in {counted(len(evaluation.runs), 'run')}" if evaluation.runs else ""
    return (
        f"{percent(evaluation.accuracy)} of {counted(evaluation.n_rows, 'test row')}{runs}, by the generated code "
        f"(95% interval {formatting.interval(evaluation.correct.interval)})."
        + " The variation between runs is unknown."
        * (evaluation.correct.runs == 1)
    )


def _worst_recall(evidence: Evidence) -> str:
    evaluation = evidence.performance.evaluation
    tested = [(result.label, result.recall) for result in evaluation.classes if result.recall]
    label, recall = min(tested, key=lambda pair: pair[1].value)
    said = f"Class {label}: {formatting.proportion_phrase(recall)}."
    if label not in evaluation.model_classes:
        return Alert(f"{said} The model does not have this class.")
    untested = [result.label for result in evaluation.classes if not result.recall]
    return Strong(f"{said} No test row is of: {some_of(untested)}." if untested else said)


def _worst_percentages(evidence: Evidence) -> str:
    reported, runs = evidence.performance.reported, reported_runs(evidence.performance.evaluation)
    if len(runs) < 2 or not reported:
        return "Slope and bias were not measured: fewer than two test runs give a result."
    said = ["No slope can be fitted."]
    if lines := [(each.label, each.line) for each in reported if each.line]:
        label, line = max(lines, key=lambda pair: abs(pair[1].slope - 1))
        bounds = f" ({signed_interval(line.slope_interval, 'slope')})" if line.slope_interval else ""
        said = [f"Slope of {label}: {line.slope:.2f}{bounds}."]
    biases = [(each.label, each.differences) for each in reported if each.differences]
    label, found = max(biases, key=lambda pair: abs(pair[1].bias))
    said.append(f"Bias of {label}: {points(found.bias)} points ({signed_interval(found.bias_interval)}).")
    errors = np.abs([np.subtract(each.predicted, each.true) for each in reported])
    k, r = np.unravel_index(errors.argmax(), errors.shape)
    given, true = percent(reported[k].predicted[r], 1), percent(reported[k].true[r], 1)
    said.append(f"Run {runs[r].run} reports {given} of {reported[k].label} for a true {true}.")
    left_out = "Flagged runs are left out." * bool(evidence.performance.evaluation.flagged_runs)
    return " ".join(filter(None, [*said, left_out, too_few_runs(len(runs))]))


def _alarm(evidence: Evidence) -> str:
    evaluation = evidence.performance.evaluation
    if not evidence.model.has_alarm:
        return "The model has no alarm for unreliable runs."
    if not evaluation.runs:
        return Strong("The model has an alarm, but the test data has no runs on which to try it.")
    flagged = [run.run for run in evaluation.flagged_runs]
    if not flagged:
        return f"It flagged no run, of {len(evaluation.runs):,} tested."
    named = f"{'run' if len(flagged) == 1 else 'runs'} {some_of(flagged, 5)}"
    others = evaluation.correct_in_reliable_runs
    rest = f" In the others the accuracy is {percent(others.value)}." if others else ""
    return f"It flagged {len(flagged)} of {counted(len(evaluation.runs), 'test run')} as unreliable: {named}.{rest}"


def clearly_worse(evidence: Evidence) -> list[PairedFigure]:
    """The accuracy and the recalls whose whole interval is a loss, the greatest loss first."""
    paired = evidence.changes.comparison.paired if evidence.changes else []
    lost = [f for f in paired if f.kind in ("accuracy", "recall") and f.interval and f.interval[1] < 0]
    return sorted(lost, key=lambda figure: figure.change)


def has_margins(evidence: Evidence) -> bool:
    return any(criterion.unit == "points" and criterion.relation == "at least" for criterion in evidence.criteria)


def _change(evidence: Evidence, changes: Changes) -> str:
    compared = changes.comparison
    recalls = [figure for figure in compared.paired if figure.kind == "recall"]
    shown = [*compared.paired[:1], *sorted(recalls, key=lambda figure: figure.change)[:1]]
    said = [
        f"{'Accuracy' if f.label is None else f'Worst change in a recall, {f.label}'}: {percent(f.before)} to "
        f"{percent(f.after)}, or {points(f.change)} points ({signed_interval(f.interval)})."
        for f in shown
    ]
    warnings = ["The interface has changed."] * bool(compared.interface_changes)
    if pack := changes.pack:
        if loosened := [limit.name for limit in pack.limits if limit.loosened]:
            warnings.append(f"Criteria loosened or dropped: {some_of(loosened, 3)}.")
        warnings += ["The test data has changed."] * bool(pack.data_changes)
        said += ["No criterion was loosened, and the test data is the same."] * (not loosened and not pack.data_changes)
    if not has_margins(evidence):
        said.append("No margin of non-inferiority is set.")
    text = " ".join([*said, *warnings, "See section 13."])
    return Alert(text) if clearly_worse(evidence) else Strong(text) if warnings else text
