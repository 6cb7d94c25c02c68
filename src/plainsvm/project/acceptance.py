"""A project's limits, set beside the figures."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from plainsvm.model import Label, Model
from plainsvm.model.names import EVERY, by_class, by_pair, find_class, find_pair, label_indexes
from plainsvm.project.definition import Limits, Project
from plainsvm.validation.metrics.agreement import class_agreement, reported_agreement
from plainsvm.validation.metrics.criteria import Criterion, Unit, judged
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.paired import PairedFigure
from plainsvm.validation.metrics.statistics import proportion
from plainsvm.validation.verify.result import Cost, Verification

ON_RESULTS = ("max_slope_error", "max_agreement_limit", "allowable_error", "allowable_relative_error")
ACCURACY_LOSS, RECALL_LOSS = 0.02, 0.1
"""What `limit_losses` lets a model lose against the previous one."""
BY_CLASS = ("min_recall", "min_precision", "max_fraction_bias", *ON_RESULTS)
"""The limits that name classes of the model."""


def costs_of(verification: Verification) -> dict[str, Cost | None]:
    return {build.target: build.cost for build in verification.builds if build.target != "host"}


def footprints(model: Model, project: Project) -> dict[str, Cost]:
    """For a model that is only compared, and so has no verification to take them from."""
    from plainsvm.validation.harness.deployed import measure
    from plainsvm.validation.verify.checks.chips import as_cost

    code = project.code
    targets = code.microcontrollers if project.criteria.on_cost else []
    return {
        target: as_cost(measure(model, code.arithmetic, target, code.command_for(target), bounded=True))
        for target in targets
    }


def check_names(limits: Limits, classes: Sequence[Label]) -> None:
    """So that a misspelt class is refused before the long work."""
    for key in BY_CLASS:
        by_class(classes, getattr(limits, key), f"criteria.{key}")
    by_pair(classes, limits.min_pair_accuracy, "criteria.min_pair_accuracy")


def judge(
    limits: Limits,
    evaluation: Evaluation,
    costs: Mapping[str, Cost | None],
    changes: Sequence[PairedFigure] | None = None,
) -> list[Criterion]:
    """`costs` has an entry for each microcontroller, which is None if it could not be measured.

    `changes` are those from the previous model. Without them, the limits on losses are left out.
    """
    return [
        *_on_rows(limits, evaluation),
        *_on_runs(limits, evaluation),
        *_on_results(limits, evaluation),
        *(() if changes is None else _on_losses(limits, evaluation, changes)),
        *judge_costs(limits, costs),
    ]


def judge_other(
    limits: Limits,
    classes: Sequence[Label],
    evaluation: Evaluation,
    costs: Mapping[str, Cost | None],
    changes: Sequence[PairedFigure] | None = None,
) -> list[Criterion]:
    """For limits that were set for another model with these `classes`, less those on a class that this lacks."""
    own = evaluation.model_classes
    names = {k: name for k, name in zip(label_indexes(classes, own).tolist(), own, strict=True) if k >= 0}

    def known(key: str) -> dict[str, float]:
        found: dict[str, float] = {}
        for name, limit in getattr(limits, key).items():
            if name == EVERY:
                found[name] = limit
                continue
            setting = f"criteria.{key}"
            named = find_pair(classes, name, setting) if "pair" in key else (find_class(classes, name, setting),)
            if all(k in names for k in named):
                found[",".join(names[k] for k in named)] = limit
        return found

    kept = limits.replace(**{key: known(key) for key in (*BY_CLASS, "min_pair_accuracy")})
    return judge(kept, evaluation, costs, changes)


def _named(label: str) -> str:
    """A bare number would read as a figure."""
    return label if any(map(str.isalpha, label)) else f"class {label}"


def _on_rows(limits: Limits, evaluation: Evaluation) -> Iterator[Criterion]:
    names, judge_share = evaluation.model_classes, partial(judged, on_interval=limits.on_interval)
    if limits.min_accuracy is not None:
        yield judge_share("Accuracy", "at least", limits.min_accuracy, evaluation.correct)
    for k, least in sorted(by_class(names, limits.min_recall, "criteria.min_recall").items()):
        yield judge_share(f"Recall of {_named(names[k])}", "at least", least, evaluation.classes[k].recall)
    for k, least in sorted(by_class(names, limits.min_precision, "criteria.min_precision").items()):
        yield judge_share(f"Precision of {_named(names[k])}", "at least", least, evaluation.classes[k].precision)
    pairs = {pair.labels: pair for pair in evaluation.pairs}
    for (i, j), least in sorted(by_pair(names, limits.min_pair_accuracy, "criteria.min_pair_accuracy").items()):
        pair = pairs[names[i], names[j]]
        yield judge_share(
            f"Accuracy between {_named(names[i])} and {_named(names[j])}", "at least", least, pair.accuracy
        )
    if limits.max_unclassified is not None:
        without = [run.predicted_counts[-1] for run in evaluation.runs or []] or [sum(evaluation.unclassified.values())]
        rows = [run.rows for run in evaluation.runs or []] or [evaluation.n_rows]
        unclassified = proportion(without, rows, evaluation.correct.copies)
        yield judge_share("Rows given no class", "at most", limits.max_unclassified, unclassified)


def _on_runs(limits: Limits, evaluation: Evaluation) -> Iterator[Criterion]:
    runs, judge_share = evaluation.runs or [], partial(judged, on_interval=limits.on_interval)
    if limits.min_unflagged_accuracy is not None:
        found = evaluation.correct_in_reliable_runs
        yield judge_share("Accuracy in runs that the alarm accepts", "at least", limits.min_unflagged_accuracy, found)
    if limits.min_run_accuracy is not None:
        worst = min((run.accuracy for run in runs if run.reliable is not False), default=None)
        yield judged("Accuracy of the worst run that is not flagged", "at least", limits.min_run_accuracy, worst)
    if limits.max_flagged_runs is not None:
        flagged = proportion([len(evaluation.flagged_runs)], [sum(run.reliable is not None for run in runs)])
        yield judge_share("Runs flagged by the alarm", "at most", limits.max_flagged_runs, flagged)
    names = evaluation.model_classes
    most_bias = by_class(names, limits.max_fraction_bias, "criteria.max_fraction_bias")
    agreement = class_agreement(evaluation) if most_bias else []
    for k, most in sorted(most_bias.items()):
        differences = agreement[k].differences if agreement else None
        bias, bounds = (differences.bias, differences.bias_interval) if differences else (None, None)
        name = f"Mean bias in a run's fraction of {_named(names[k])}"
        yield judged(name, "within", most, bias, "points", limits.on_interval, bounds)


def _on_results(limits: Limits, evaluation: Evaluation) -> Iterator[Criterion]:
    """On the percentages that a user reads."""
    names = evaluation.model_classes
    slopes, agreement_limits, absolute, relative = (
        by_class(names, getattr(limits, key), f"criteria.{key}") for key in ON_RESULTS
    )
    wanted = slopes or agreement_limits or absolute or relative
    agreement = reported_agreement(evaluation) if wanted else []
    for k, most in sorted(slopes.items()):
        line = agreement[k].line if agreement else None
        slope, bounds = (line.slope, line.slope_interval) if line else (None, None)
        name = f"Slope for {_named(names[k])}"
        yield judged(name, "within", most, slope, "slope", limits.on_interval, bounds)
    for k, most in sorted(agreement_limits.items()):
        differences = agreement[k].differences if agreement else None
        limit, bounds = differences.farther_limit if differences else (None, None)
        name = f"Farther limit of agreement for {_named(names[k])}"
        yield judged(name, "within", most, limit, "points", limits.on_interval, bounds)
    for k in sorted(absolute | relative):
        allowable = (absolute.get(k, 0.0), relative.get(k, 0.0))
        true, given = np.array([agreement[k].true, agreement[k].predicted] if agreement else [[], []])
        within = np.abs(given - true) <= np.maximum(allowable[0], allowable[1] * true) + 1e-12
        share, name = (
            proportion([within.sum()], [len(within)]),
            f"Runs with an allowable error in {_named(names[k])}",
        )
        yield judged(name, "at least", limits.min_runs_allowable, share, "share", limits.on_interval).replace(
            allowable=allowable
        )


def _on_losses(limits: Limits, evaluation: Evaluation, changes: Sequence[PairedFigure]) -> Iterator[Criterion]:
    """A margin that the user gives is judged on the interval. A class that the model has lost altogether counts too."""
    found = {figure.label: figure for figure in changes if figure.kind in ("accuracy", "recall")}
    labels = [result.label for result in evaluation.classes]
    defaults = {label: ACCURACY_LOSS if label is None else RECALL_LOSS for label in found if limits.limit_losses}
    margins: dict[str | None, float] = {} if limits.max_accuracy_loss is None else {None: limits.max_accuracy_loss}
    by_label = sorted(by_class(labels, limits.max_recall_loss, "criteria.max_recall_loss").items())
    margins |= {labels[k]: margin for k, margin in by_label}
    for label, margin in (defaults | margins).items():
        figure = found.get(label)
        change, bounds = (figure.change, figure.interval) if figure else (None, None)
        name = "Change in accuracy" if label is None else f"Change in the recall of {_named(label)}"
        yield judged(name, "at least", -margin, change, "points", label in margins or limits.on_interval, bounds)


def judge_costs(limits: Limits, costs: Mapping[str, Cost | None]) -> Iterator[Criterion]:
    """The stack and the time are judged on their bounds. Where there is none, the criterion's name says so."""
    for target, cost in costs.items():
        stack = "Most stack seen (no bound)" if cost and cost.stack_seen is None else "Stack to get a class"
        time = "Longest prediction seen (no bound)" if cost and cost.worst_seen is None else "Longest prediction"
        figures: list[tuple[str, int | None, str, Unit]] = [
            ("Flash to get a class", limits.max_flash, "flash", "bytes"),
            ("RAM to get a class", limits.max_ram, "ram", "bytes"),
            (stack, limits.max_stack, "stack", "bytes"),
            (time, limits.max_instructions, "worst", "cycles" if target == "avr" else "instructions"),
        ]
        for name, most, figure, unit in figures:
            if most:
                yield judged(f"{name} on {target}", "at most", most, getattr(cost, figure) if cost else None, unit)
