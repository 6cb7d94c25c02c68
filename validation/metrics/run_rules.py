"""What the report says of a model's alignment and alarm, and what they made of each test run."""

from collections.abc import Sequence

from plainsvm.model import Alarm, Alignment, Label, Model, Value
from plainsvm.prediction.alignment import correction_size
from plainsvm.prediction.runs import RunResult


class MixtureRules(Value):
    dimensions: int
    rounds: int
    pull: float
    has_readout: bool = False


class AlignmentRules(Value):
    origins: list[float]
    scales: list[float]
    anchors: int
    min_rows: int
    softness: list[float]
    """Of each pass for the gain and the offset."""
    mixture: MixtureRules | None


class AlarmRules(Value):
    """The limits are laid out as in the model's Alarm."""

    channels: list[str]
    min_rows: int
    max_rejected: float
    margin: float
    correction_limits: list[list[float]] | None
    channel_limits: list[list[float]] | None
    share_limits: list[list[float]] | None
    clear_shares: list[float] | None = None
    pile_limits: list[list[float]] | None = None


class RunReading(Value):
    """What the generated code's record of a run holds besides its counts."""

    run: Label
    risk: float | None
    gains: list[float] | None
    offsets: list[float] | None
    """For each feature, in the alignment's unit. None if the run was not aligned."""


def describe_alignment(alignment: Alignment) -> AlignmentRules:
    mixture = alignment.mixture
    return AlignmentRules(
        origins=alignment.origins.tolist(),
        scales=alignment.scales.tolist(),
        anchors=len(alignment.anchors),
        min_rows=alignment.min_rows,
        softness=[step.softness for step in alignment.steps],
        mixture=MixtureRules(
            dimensions=len(mixture.axes), rounds=mixture.rounds, pull=mixture.pull, has_readout=bool(mixture.readout)
        )
        if mixture
        else None,
    )


def describe_alarm(alarm: Alarm, channels: Sequence[str]) -> AlarmRules:
    return AlarmRules(
        channels=list(channels), **alarm.model_dump(include=AlarmRules.model_fields.keys() - {"channels"})
    )


def read_runs(model: Model, results: Sequence[RunResult]) -> list[RunReading]:
    readings = []
    for result in results if model.alarm or model.alignment else ():
        size = correction_size(model.alignment, result.correction) if model.alignment and result.correction else None
        gains, offsets = (None, None) if size is None else ((1 + size[:, 0]).tolist(), size[:, 1].tolist())
        if result.run is not None:
            readings.append(RunReading(run=result.run, risk=result.risk, gains=gains, offsets=offsets))
    return readings
