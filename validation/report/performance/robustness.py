"""What disturbed measurements do to the accuracy, the percentages and the alarm."""

from functools import partial

from plainsvm.text import NOTHING, counted, percent, points
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.metrics.robustness import ChannelPoint, ChannelRobustness, Robustness, SweepPoint
from plainsvm.validation.report.blocks import Blocks, Figure, Heading, Note, Text, table
from plainsvm.validation.report.performance.charts import robustness_figure

COLUMNS = ("accuracy", "no class", "runs flagged", "largest shift")
MOST_CHANNEL_STEPS = 48


def robustness(evidence: Evidence) -> Blocks:
    swept, channels = evidence.performance.robustness, evidence.performance.channels
    yield Text(
        "Test rows were disturbed in simulation, and given to the generated code. Gain multiplies each measurement. "
        "Offset and Gaussian noise are in standard deviations of each feature. A feature that holds only whole numbers "
        "is then rounded again. The largest shift is the most that any class's percentage moved from its undisturbed "
        "value, in points, in any run that was flagged neither before nor after."
    )
    yield Heading("All channels at once")
    yield Text(f"On {_sample(evidence, swept)}.")
    alarm = ", and the share of runs that the alarm flags" * evidence.model.has_alarm
    yield Figure(partial(robustness_figure, swept), f"Accuracy under each disturbance{alarm}.")
    rows = ((kind, step.amount, *_cells(step)) for kind, steps in swept.sweeps.items() for step in steps)
    yield from table(("disturbance", "amount", *COLUMNS), rows, "lr")
    if channels:
        yield from _one_at_a_time(evidence, channels)


def _one_at_a_time(evidence: Evidence, found: ChannelRobustness) -> Blocks:
    tried, total = len({step.channel for step in found.steps}), len(evidence.model.features)
    yield Heading("One channel at a time")
    yield Text(
        f"On {_sample(evidence, found)}, whose accuracy undisturbed is {percent(found.accuracy)}. A channel that is "
        "stuck gives its median in every row."
        + f" Only the {tried} of {total:,} channels that differ most between the classes were tried."
        * (tried < total)
    )
    harmful = sorted(found.steps, key=lambda step: (-abs(step.shift or 0), step.accuracy))[:MOST_CHANNEL_STEPS]
    rows = ((step.channel, _disturbance(step), *_cells(step)) for step in found.steps if step in harmful)
    yield from table(("channel", "disturbance", *COLUMNS), rows, "llr")
    if len(harmful) < len(found.steps):
        yield Note(f"The {len(harmful)} of {len(found.steps)} with the largest shifts. evidence.json has them all.")


def _disturbance(step: ChannelPoint) -> str:
    return "stuck" if step.disturbance == "stuck" else f"{step.disturbance} {step.amount:g}"


def _sample(evidence: Evidence, swept: Robustness | ChannelRobustness) -> str:
    evaluation = evidence.performance.evaluation
    if swept.rows == evaluation.n_rows:
        return f"all {swept.rows:,} test rows"
    if swept.whole_runs:
        runs = counted(swept.whole_runs, "whole run")
        return f"{runs} of the {len(evaluation.runs or []):,}, drawn at random, with {swept.rows:,} rows"
    return f"{swept.rows:,} of the {evaluation.n_rows:,} test rows, drawn at random"


def _cells(step: SweepPoint) -> tuple[str, ...]:
    shift = f"{step.shifted_class}: {points(step.shift)}" if step.shift else NOTHING if step.shift is None else "0"
    return percent(step.accuracy), percent(step.unclassified), percent(step.flagged, 0), shift
