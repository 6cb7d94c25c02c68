"""A project's limits, set beside the figures."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Protocol

from plainsvm.model import Label, Model
from plainsvm.model.names import EVERY, by_class, by_pair, find_class, find_pair, label_indexes
from plainsvm.project.definition import Limits, Project
from plainsvm.validation.metrics.agreement import class_agreement
from plainsvm.validation.metrics.criteria import Criterion, Unit, judged
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.statistics import proportion
from plainsvm.validation.verify.result import Verification


class Footprint(Protocol):
    @property
    def flash(self) -> int: ...
    @property
    def stack(self) -> int: ...
    @property
    def worst(self) -> int: ...


def costs_of(verification: Verification) -> dict[str, Footprint | None]:
    return {build.target: build.cost for build in verification.builds if build.target != "host"}


def footprints(model: Model, project: Project) -> dict[str, Footprint]:
    """For a model that is only compared, and so has no verification to take them from."""
    from plainsvm.validation.harness.deployed import measure

    code = project.code
    targets = code.microcontrollers if project.criteria.on_cost else []
    return {target: measure(model, code.arithmetic, target, code.command_for(target)) for target in targets}


def check_names(limits: Limits, classes: Sequence[Label]) -> None:
    """So that a misspelt class is refused before the long work."""
    for key in ("min_recall", "min_precision", "max_fraction_bias"):
        by_class(classes, getattr(limits, key), f"criteria.{key}")
    by_pair(classes, limits.min_pair_accuracy, "criteria.min_pair_accuracy")


def judge(limits: Limits, evaluation: Evaluation, costs: Mapping[str, Footprint | None]) -> list[Criterion]:
    """`costs` has an entry for each microcontroller, which is None if it could not be measured."""
    return [*_on_rows(limits, evaluation), *_on_runs(limits, evaluation), *_on_costs(limits, costs)]


def judge_previous(
    limits: Limits, classes: Sequence[Label], evaluation: Evaluation, costs: Mapping[str, Footprint | None]
) -> list[Criterion]:
    """The same, less the limits on classes that the earlier model did not have. `classes` are the later model's."""
    earlier = evaluation.model_classes
    later = label_indexes(classes, earlier).tolist()
    names = {k: name for k, name in zip(later, earlier, strict=True) if k >= 0}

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

    keys = ("min_recall", "min_precision", "min_pair_accuracy", "max_fraction_bias")
    return judge(limits.replace(**{key: known(key) for key in keys}), evaluation, costs)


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
        yield judge_share("Rows given no class", "at most", limits.max_unclassified, proportion(without, rows))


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
        bias = abs(differences.bias) if differences else None
        yield judged(f"Mean bias in a run's fraction of {_named(names[k])}", "at most", most, bias)


def _on_costs(limits: Limits, costs: Mapping[str, Footprint | None]) -> Iterator[Criterion]:
    for target, cost in costs.items():
        figures: list[tuple[str, int | None, str, Unit]] = [
            ("Flash to classify a row", limits.max_flash, "flash", "bytes"),
            ("Stack to classify a row", limits.max_stack, "stack", "bytes"),
            (
                "Longest prediction seen",
                limits.max_instructions,
                "worst",
                "cycles" if target == "avr" else "instructions",
            ),
        ]
        for name, most, figure, unit in figures:
            if most:
                yield judged(f"{name} on {target}", "at most", most, getattr(cost, figure) if cost else None, unit)
