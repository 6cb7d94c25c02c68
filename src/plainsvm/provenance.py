"""The records in a Model's provenance. The trainer writes them, and the command line and the report read them.

The Model keeps them as plain JSON, since its file may come from anywhere. A record in another form is named, and not
read. A field that an earlier release did not write, or that an audit pack leaves out, needs a default.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, ValidationError, model_validator

from plainsvm.model import Model, Value, require
from plainsvm.text import counted, percent

Share = Annotated[float, Field(ge=0, le=1 + 1e-9)]
Split = Literal["runs", "rows"]
MOST_TUNING_VALUES = 40
"""Of cost, gamma or degree. A figure of more could not be read."""


class _Record(Value):
    model_config = ConfigDict(extra="ignore")


class Fingerprint(_Record):
    """Tells whether two data sets have the same measurements and labels in the same order."""

    rows: int
    sha256: str


class PairFigures(_Record):
    """Each list has an entry for each pair of classes. A share is of the rows' weight."""

    rows: list[int]
    cost: list[float | None]
    objective: list[float]
    duality_gap: list[float]
    relative_gap: list[float]
    margin: list[float | None]
    on_margin: list[int]
    violators: list[int]
    share_inside: list[float]
    share_wrong: list[float]

    def with_pair(self, index: int, pair: Self) -> Self:
        return self.replace(**{key: [*old[:index], *getattr(pair, key), *old[index + 1 :]] for key, old in self})


class Solver(_Record):
    name: str
    converged: bool = True
    duality_gap: float | None = None
    relative_gap: float | None = None
    pairs: PairFigures | None = None

    @classmethod
    def of_pairs(cls, name: str, pairs: PairFigures) -> Self:
        gap, relative_gap = sum(pairs.duality_gap), max(pairs.relative_gap)
        return cls(name=name, converged=True, duality_gap=gap, relative_gap=relative_gap, pairs=pairs)


class GridPoint(_Record):
    """A setting that the kernel does not have is None."""

    cost: float
    gamma: float | None
    degree: int | None


class TriedPoint(GridPoint):
    converged: bool
    accuracy: Share | None = None
    loss: float | None = None
    vectors: int | None = None
    reason: str | None = None
    """Why it gave no model."""


class TuningLimit(_Record):
    name: str
    measure: str | None = None
    classes: list[str] = Field(default_factory=list)
    limit: Share
    value: Share | None
    met: bool


class Tuning(_Record):
    folds: int
    split: Split
    grid: list[TriedPoint]
    chosen: GridPoint
    accuracy: Share
    confusion: list[list[float]] = Field(default_factory=list)
    specification: list[TuningLimit]
    scales: dict[str, Share] = Field(default_factory=dict)
    """Where several scalings were tried, the accuracy of each one's choice. `grid` is that of the first, which won."""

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


class Calibration(_Record):
    """Of the probabilities: figures over the held-out rows, each weighted as the priors say."""

    folds: int
    split: Split
    priors: list[float]
    log_loss: float
    accuracy: float
    mean_probability: float
    doubtful: float
    accuracy_of_the_rest: float | None
    never_held_out: list[str]
    confusion: list[list[float]] = Field(default_factory=list)


class Threshold(_Record):
    """Of a one-class model. Each fold is judged by the threshold that the other folds give."""

    wanted: Share
    """The share of false alarms for which it was set."""
    rows: int
    method: str
    false_alarms: Share
    worst_fold: Share

    def summary(self, noun: str) -> str:
        return (
            f"Held-out false alarms {percent(self.false_alarms, 1)} of {counted(self.rows, 'normal ' + noun)}, with "
            f"the threshold set for {100 * self.wanted:.3g}%; the worst fold has {percent(self.worst_fold, 1)}. "
            f"Measured on {self.method}."
        )


class Size(_Record):
    """How the models of one size did on the held-out rows. Shares run from 0 to 1, and losses are in points."""

    vectors: int
    numbers: int = 0
    """Stored for centres, coefficients and projection."""
    flash: int | None = None
    instructions: int | None = None
    """The most on any of the rows that were measured."""
    accuracy: Share | None
    """None without labels. The full model's answers then stand in for them in the other figures."""
    loss: float
    standard_error: float
    """Of the loss, from the rows on which just one of the two models is right."""
    agreement: Share
    recall: dict[str, float] = Field(default_factory=dict)
    within_limits: bool | None = None
    """Whether the size met a limit on the loss, in accuracy and in every recall."""


class Tree(_Record):
    """A small decision tree, for comparison."""

    leaves: int
    accuracy: Share


class Compaction(_Record):
    parent: str
    """The full model's identifier."""
    parent_vectors: int
    budget: dict[str, JsonValue]
    seed: int = 0
    change: str
    """A sentence on what replaced the support vectors."""
    judged: str
    """A sentence on the rows and models behind the figures."""
    rows: int = 0
    full: Size | None = None
    chosen: Size | None = None
    sizes: tuple[Size, ...] = ()
    """Every size that was tried, smallest first. A collapse is exact, and has none."""
    tree: Tree | None = None
    """On the same held-out rows, if they have labels."""


class TriedRun(_Record):
    run: str
    accuracy: float
    bad: bool
    flagged: bool


class SimulatedRuns(_Record):
    runs: int
    flagged: int


class AlarmCalibration(_Record):
    bad_below: Share
    runs: list[TriedRun]
    simulated_bad: SimulatedRuns
    simulated_mixes: SimulatedRuns
    held_out: bool
    bad_runs: tuple[str, ...] = ()
    good_runs: tuple[str, ...] = ()
    folds: int = 0
    confusion: list[list[float]] = Field(default_factory=list)
    """[true, given] over the held-out runs that are not labelled bad."""


class NoAlarm(_Record):
    reason: str


class Imported(Value):
    """What the other tool's model says of itself."""

    source: str
    estimator: str | None = None
    producer: str | None = None
    calibration: str | None = None
    cost: float | None = None
    nu: float | None = None
    class_weights: dict[str, float] | Literal["balanced"] | None = None
    file: str | None = None
    sha256: str | None = None
    scale_file: str | None = None
    scale_file_sha256: str | None = None
    scheme: str | None = None
    probabilities_within: float | None = None
    """Of the source's, where they are not the same."""


class Provenance(Value):
    """Beside these, "settings" holds the trainer's Settings."""

    data: Fingerprint | None = None
    imported: Imported | None = None
    solver: Solver | None = None
    advice: str | None = None
    tuning: Tuning | None = None
    calibration: Calibration | None = None
    threshold: Threshold | None = None
    compaction: Compaction | None = None
    alarm: AlarmCalibration | NoAlarm | None = None
    unreadable: list[str] = Field(default_factory=list)
    """The records that are there, but not in the form that plainsvm writes."""

    def stored(self) -> dict[str, JsonValue]:
        """The records that were given, as the Model keeps them."""
        return self.model_dump(mode="json", exclude_unset=True)

    def added_to(self, model: Model) -> Model:
        return model.replace(provenance=model.provenance | self.stored())


def read_provenance(stored: Mapping[str, JsonValue]) -> Provenance:
    records = {key: stored[key] for key in Provenance.model_fields if key in stored and key != "unreadable"}
    try:
        return Provenance.model_validate(records)
    except ValidationError as error:
        unreadable = sorted({str(fault["loc"][0]) for fault in error.errors()})
        return Provenance.model_validate(records | dict.fromkeys(unreadable) | {"unreadable": unreadable})


_SIZE_DETAILS = {"numbers", "flash", "recall", "within_limits"}
_DETAILS: dict[str, Any] = {
    "solver": {"pairs"},
    "calibration": {"confusion"},
    "tuning": {
        "confusion": True,
        "grid": {"__all__": {"loss", "reason"}},
        "specification": {"__all__": {"measure", "classes"}},
    },
    "compaction": {
        **dict.fromkeys(("seed", "rows"), True),
        **dict.fromkeys(("full", "chosen"), _SIZE_DETAILS),
        "sizes": {"__all__": _SIZE_DETAILS},
    },
    "alarm": {"bad_runs", "good_runs", "folds", "confusion"},
}


def reported_provenance(stored: Mapping[str, JsonValue]) -> Provenance:
    """The part that an audit pack's evidence repeats. An audit compares it, also for packs of earlier releases."""
    read = read_provenance({key: record for key, record in stored.items() if key not in ("data", "imported", "advice")})
    return Provenance.model_validate(read.model_dump(exclude=_DETAILS))
