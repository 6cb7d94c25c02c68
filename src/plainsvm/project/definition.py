"""The keys of a project file."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, field_validator, model_validator

from plainsvm.codegen.backends.names import check_name
from plainsvm.model import FcsValues, Value, require
from plainsvm.trainer.settings import Settings, Share
from plainsvm.validation.evidence import Statements
from plainsvm.validation.targets.catalogue import target_named
from plainsvm.validation.targets.compilers import reachable_targets

Texts = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]
"""One text, or a list of them."""


class Data(Value):
    train: Texts = ()
    test: Texts = ()
    test_share: float | None = Field(default=None, ge=0.05, le=0.5)
    """Without test files: about this share of the training files is held out, in whole runs where there are runs."""
    label: str | None = None
    label_from_file: bool = False
    file_classes: dict[str, str] = Field(default_factory=dict)
    """With label_from_file: the class of a file, where that is not its name."""
    features: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    run: str | None = None
    recording: str | None = None
    weights: str | None = None
    table: str | None = None
    test_table: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    skip_rows: int | None = Field(default=None, ge=0)
    skip_bad_lines: bool = False
    fcs_values: FcsValues | None = None
    pool: bool = False
    whole_files: bool = False
    drop_incomplete: bool = False
    subgroups: Texts = ()
    simulated: bool | None = None
    accept_overlap: str | None = Field(default=None, min_length=1)
    """Why runs or rows that training and test data share do not fail the build."""
    include: bool = False
    """Copy the data files into the pack."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(bool(self.test) != bool(self.test_share), "give either test, the files to test on, or test_share")
        require(self.test or self.train, "test_share holds out a part of the files in train, and there are none")
        return self


class Import(Value):
    file: str
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    steps: dict[str, float] = Field(default_factory=dict)
    scale_file: str | None = None
    classes: list[str | int] | str | None = None
    """Names for numbered classes, or a file of them."""
    object: str | None = None
    allow_pickle: bool = False
    """Project files of 0.1.0 have it. It allows nothing, since a file from someone else would vouch for itself."""

    @property
    def files(self) -> tuple[str | None, ...]:
        return self.file, self.scale_file, self.classes if isinstance(self.classes, str) else None


class Compact(Value):
    vectors: PositiveInt | None = None
    flash: PositiveInt | None = None
    instructions: PositiveInt | None = None
    """Like the flash, on the first microcontroller among the targets."""
    max_loss: float | None = Field(default=None, ge=0, lt=100)
    seed: int = Field(default=0, ge=0)

    @property
    def on_chip(self) -> bool:
        return bool(self.flash or self.instructions)

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_sizes = self.on_chip + bool(self.vectors)
        has_one = n_sizes == 1 or (n_sizes == 0 and self.max_loss is not None)
        require(has_one, "give exactly one budget: vectors, flash or instructions (or both), or max_loss")
        return self


class Code(Value):
    arithmetic: Literal["float32", "float64", "fixed"] = "float32"
    targets: Texts = ("host", "cortex-m4f")
    cc: str | None = None
    """A compiler command. It serves each target that it can, and the bundled compiler serves the others."""
    without: tuple[Literal["runs"], ...] = ()
    shortcut: PositiveInt | None = None
    """The bytes of the table that NAME_classify consults."""
    prove: bool | None = None
    """Whether Frama-C must prove the C. Unless it is said, that is tried where it is installed."""
    exhaustive: bool = False
    """Whether every possible input is run against the oracle. The build stops if there are over 2^32."""
    new_interface: bool = False
    """Allows the build to replace a pack whose code has other inputs, steps or classes."""

    @property
    def microcontrollers(self) -> list[str]:
        return [target for target in dict.fromkeys(self.targets) if target != "host"]

    @field_validator("targets")
    @classmethod
    def _known(cls, targets: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(target_named(target).name for target in targets)

    def command_for(self, target: str) -> str | None:
        served = self.cc is not None and target_named(target) in reachable_targets(self.cc)
        return self.cc if served else None


class Limits(Value):
    """Shares run from 0 to 1. Classes and pairs are named as in a specification for tuning."""

    min_accuracy: Share | None = None
    min_recall: dict[str, Share] = Field(default_factory=dict)
    min_precision: dict[str, Share] = Field(default_factory=dict)
    min_pair_accuracy: dict[str, Share] = Field(default_factory=dict)
    max_unclassified: Share | None = None
    min_unflagged_accuracy: Share | None = None
    min_run_accuracy: Share | None = None
    max_flagged_runs: Share | None = None
    max_fraction_bias: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    max_slope_error: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    max_agreement_limit: dict[str, Share] = Field(default_factory=dict)
    allowable_error: dict[str, Share] = Field(default_factory=dict)
    allowable_relative_error: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    min_runs_allowable: Share = 0.95
    max_accuracy_loss: Share | None = None
    max_recall_loss: dict[str, Share] = Field(default_factory=dict)
    limit_losses: bool = False
    """If there is a previous model, a loss that has no margin gets a default limit."""
    max_flash: PositiveInt | None = None
    max_ram: PositiveInt | None = None
    max_stack: PositiveInt | None = None
    max_instructions: PositiveInt | None = None
    on_interval: bool = False

    @property
    def on_cost(self) -> bool:
        return bool(self.max_flash or self.max_ram or self.max_stack or self.max_instructions)


class Project(Value):
    name: str
    data: Data
    train: Settings | None = None
    imported: Import | None = Field(default=None, alias="import")
    model: str | None = None
    """A finished plainsvm model, in place of training or import."""
    previous: str | None = None
    """The model that this one replaces, or the folder of its pack."""
    compact: Compact | None = None
    code: Code = Code()
    criteria: Limits = Limits()
    statements: Statements = Statements()

    @property
    def trains(self) -> bool:
        return not (self.imported or self.model)

    @property
    def origin(self) -> Literal["trained", "imported", "given"]:
        return "trained" if self.trains else "imported" if self.imported else "given"

    @property
    def files(self) -> list[str]:
        """Every file that the project names."""
        imported = self.imported.files if self.imported else ()
        spillover = self.train.compensate if self.train and isinstance(self.train.compensate, str) else None
        names = (*self.data.train, *self.data.test, *imported, spillover, self.model, self.previous)
        return [name for name in dict.fromkeys(names) if name is not None]

    @property
    def sources(self) -> list[str]:
        """The generated header, C and Python."""
        return [self.name + suffix for suffix in (".h", ".c", ".py")]

    @property
    def seed(self) -> int:
        """Of the split and of the noise in the sweeps, as well as of training."""
        return self.train.seed if self.train else 0

    @field_validator("name")
    @classmethod
    def _usable(cls, name: str) -> str:
        check_name(name)
        return name

    @model_validator(mode="after")
    def _check(self) -> Self:
        sources = (self.train, self.imported, self.model)
        require(sum(source is not None for source in sources) <= 1, "give only one of [train], [import] and model")
        require(self.data.train or not self.trains, "data.train is missing: it names the files to train on")
        require(
            self.trains or not self.data.test_share,
            "data.test_share cannot hold rows out from a model that is already trained; name unseen files in data.test",
        )
        require(self.data.train or not self.compact, "[compact] learns from data.train, which is missing")
        require(
            self.code.microcontrollers or not (self.criteria.on_cost or (self.compact and self.compact.on_chip)),
            "a limit on flash, RAM, stack or instructions needs a microcontroller in code.targets",
        )
        return self
