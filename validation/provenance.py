"""What a model's provenance says of its making, as far as the report uses it.

A model file may come from anywhere, and its provenance is free JSON. A record in any other form is named, and not read.
"""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, ValidationError, model_validator

from plainsvm.model import Value, require

Share = Annotated[float, Field(ge=0, le=1 + 1e-9)]
MOST_TUNING_VALUES = 40
"""Of cost, gamma or degree. A figure of more could not be read."""


class _Record(Value):
    model_config = ConfigDict(extra="ignore")


class Solver(_Record):
    name: str
    converged: bool = True
    duality_gap: float | None = None
    relative_gap: float | None = None


class Setting(_Record):
    cost: float
    gamma: float | None
    degree: int | None


class TriedSetting(Setting):
    converged: bool
    accuracy: Share | None = None
    vectors: int | None = None


class TuningLimit(_Record):
    name: str
    limit: Share
    value: Share | None
    met: bool


class Tuning(_Record):
    folds: int
    split: Literal["runs", "rows"]
    grid: list[TriedSetting]
    chosen: Setting
    accuracy: Share
    specification: list[TuningLimit]

    @model_validator(mode="after")
    def _check(self) -> Self:
        converged = [point for point in self.grid if point.converged]
        require(converged and all(None not in (p.accuracy, p.vectors) for p in converged), "the grid has no figures")
        require(len({(p.gamma is None, p.degree is None) for p in self.grid}) == 1, "the grid mixes kernels")
        return self

    @property
    def can_be_drawn(self) -> bool:
        axes = zip(*((point.cost, point.gamma, point.degree) for point in self.grid), strict=True)
        return all(len(set(values)) <= MOST_TUNING_VALUES for values in axes)


class Size(_Record):
    vectors: int
    accuracy: Share | None
    loss: float
    standard_error: float
    agreement: Share


class Compaction(_Record):
    parent: str
    parent_vectors: int
    budget: dict[str, JsonValue]
    change: str
    judged: str
    full: Size | None = None
    chosen: Size | None = None
    sizes: list[Size] = Field(default_factory=list)


class SimulatedRuns(_Record):
    runs: int
    flagged: int


class AlarmCalibration(_Record):
    bad_below: Share
    runs: list[JsonValue]
    held_out: bool
    simulated_bad: SimulatedRuns
    simulated_mixes: SimulatedRuns


class NoAlarm(_Record):
    reason: str


class Provenance(Value):
    solver: Solver | None = None
    tuning: Tuning | None = None
    calibration: dict[str, JsonValue] | None = None
    compaction: Compaction | None = None
    alarm: AlarmCalibration | NoAlarm | None = None
    unreadable: list[str] = Field(default_factory=list)
    """The records that are there, but not in the form that plainsvm writes."""


def read_provenance(stored: Mapping[str, JsonValue]) -> Provenance:
    records = {key: stored[key] for key in Provenance.model_fields if key in stored and key != "unreadable"}
    try:
        return Provenance.model_validate(records)
    except ValidationError as error:
        unreadable = sorted({str(fault["loc"][0]) for fault in error.errors()})
        return Provenance.model_validate(records | dict.fromkeys(unreadable) | {"unreadable": unreadable})
