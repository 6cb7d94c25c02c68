"""Everything that decides which model a set of rows gives.

Each option of training is declared here once. The command line, the project file and `SVC` follow from it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_type_hints

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from plainsvm.errors import InputError
from plainsvm.model import (
    KERNELS,
    MAX_DEGREE,
    Floats,
    Kernel,
    KernelFacts,
    ScalingMethod,
    TrainedKernel,
    Value,
    require,
)
from plainsvm.model.steps.compensation import Spillover
from plainsvm.model.steps.window import GROUP, MAX_HOP, MAX_LENGTH
from plainsvm.provenance import Split
from plainsvm.trainer import options
from plainsvm.trainer.one_class.settings import FALSE_ALARMS, NOT_FOR_ONE_CLASS
from plainsvm.trainer.options import Group, Option
from plainsvm.trainer.runs.settings import RunSettings
from plainsvm.trainer.step_settings import WARP_FORMS, read_warp

Share = Annotated[float, Field(ge=0, le=1)]
Degree = Annotated[int, Field(ge=1, le=MAX_DEGREE)]
KernelFunction = Callable[[Floats, Floats], Floats]
"""Gives the Gram matrix of two arrays of scaled rows. It is for study, and is solved in cvxpy."""
FeatureMap = Literal["squares", "interactions", "quadratic"]


class Specialist(Value):
    """A pair of classes with settings of its own. What is left out is the model's; with none, they are tuned."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    classes: tuple[str, str]
    cost: PositiveFloat | None = None
    gamma: PositiveFloat | None = None
    features: tuple[str, ...] | None = Field(default=None, min_length=1)


class Settings(Value):
    """All that `train` needs besides the data. Each field is an option of `plainsvm train`.

    A class is named by its label as text, and a pair as "C,D". "*" stands for all that are not named.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    # fmt: off
    kernel: Annotated[TrainedKernel | KernelFunction, Option(
        Group.MAIN, "rbf is the Gaussian kernel.")] = "rbf"
    cost: Annotated[PositiveFloat, Option(
        Group.MAIN, "The price of a unit of slack.", "C", sklearn="C")] = 1.0
    gamma: Annotated[PositiveFloat | None, Option(
        Group.MAIN, "For rbf and poly; larger bends more. Default: 1/features.", "G")] = None
    tune: Annotated[bool, Option(
        Group.MAIN, "Choose cost, gamma and degree by cross-validation.")] = False
    class_weights: Annotated[dict[str, PositiveFloat] | Literal["balanced"] | None, Option(
        Group.MAIN, "A factor on a class's cost. balanced gives every class the same total weight.", "CLASS=W|balanced",
        flag="--class-weight", read_all=options.weights_or_balanced, sklearn="class_weight")] = None
    probabilities: Annotated[bool, Option(
        Group.MAIN, "Add calibrated probabilities, which then decide.", sklearn="probability")] = False
    one_class: Annotated[bool, Option(
        Group.MAIN, "Learn from normal rows alone, and call all else an anomaly.")] = False
    false_alarms: Annotated[float, Field(ge=1e-5, le=0.5), Option(
        Group.MAIN, "With --one-class: the share of new normal rows that may be called anomalies, such as 0.1%.",
        "SHARE", read=options.share)] = FALSE_ALARMS

    scale: Annotated[Literal["auto", ScalingMethod], Option(
        Group.FEATURES, "standard gives mean 0 and deviation 1, and minmax [-1, 1]. auto is standard, after asinh of "
        "each feature whose tail would squash its bulk.")] = "auto"
    transforms: Annotated[dict[str, str], Option(
        Group.FEATURES, f"What is done to a feature before the scaling: {WARP_FORMS}.", "NAME=STEP",
        flag="--transform", read_all=options.named_texts)] = Field(default_factory=dict)
    compensate: Annotated[str | Spillover | None, Option(
        Group.FEATURES, "First undo the spillover that this FCS file or table holds.", "FILE", read=str)] = None
    ranges: Annotated[dict[str, tuple[float, float]], Option(
        Group.FEATURES, "The values that a feature may take. Default: the training range, widened.", "NAME=LOW:HIGH",
        flag="--range", read_all=options.named_ranges)] = Field(default_factory=dict)
    steps: Annotated[dict[str, float], Option(
        Group.FEATURES, "What one count of a fixed input is worth. Default: 1 for whole numbers, else a power of two.",
        "NAME=VALUE", flag="--step", read_all=options.named_values)] = Field(default_factory=dict)
    window: Annotated[Annotated[int, Field(ge=GROUP, le=MAX_LENGTH)] | None, Option(
        Group.FEATURES, "Each row is a sample, and each N of them give features and one class.", "N")] = None
    hop: Annotated[Annotated[int, Field(ge=1, le=MAX_HOP)] | None, Option(
        Group.FEATURES, "A window begins every N samples. Default: half a window.", "N")] = None
    feature_map: Annotated[FeatureMap | None, Option(
        Group.FEATURES, "Add products of the features, under --kernel linear. quadratic adds both kinds.")] = None

    degree: Annotated[Degree, Option(
        Group.KERNEL, "poly is (gamma s·t + coef0)^degree.", "D")] = 3
    coef0: Annotated[float, Option(
        Group.KERNEL, "The constant of poly.", "R")] = 1.0
    objective: Annotated[Literal["hinge", "logistic"], Option(
        Group.KERNEL, "An SVM, or logistic regression with the same kernel.")] = "hinge"
    solver: Annotated[Literal["smo", "cvxpy"], Option(
        Group.KERNEL, "cvxpy is slower, and more exact.")] = "smo"
    hard_margin: Annotated[bool, Option(
        Group.KERNEL, "Allow no slack, instead of a cost.")] = False
    budget: Annotated[PositiveFloat | None, Option(
        Group.KERNEL, "The total slack allowed in each pair, instead of a cost.", "B")] = None
    tolerance: Annotated[float, Field(ge=1e-10, le=0.1), Option(
        Group.KERNEL, "How far a score may be from the conditions of optimality.", "T", sklearn="tol")] = 1e-3

    costs: Annotated[tuple[PositiveFloat, ...], Option(
        Group.TUNING, "Tune over these costs. Default: around --cost.", "C,C,...", read=options.numbers)] = ()
    gammas: Annotated[tuple[PositiveFloat, ...], Option(
        Group.TUNING, "Tune over these gammas. Default: around --gamma.", "G,G,...", read=options.numbers)] = ()
    degrees: Annotated[tuple[Degree, ...], Option(
        Group.TUNING, "Tune over these degrees. Default: 2,3,4.", "D,D,...", read=options.numbers)] = ()
    folds: Annotated[int, Field(ge=2, le=1000), Option(
        Group.TUNING, "Folds of cross-validation.", "N")] = 5
    split: Annotated[Split | None, Option(
        Group.TUNING, "What a fold holds out. Default: runs, where two classes occur in several runs.")] = None
    min_accuracy: Annotated[Share | None, Option(
        Group.TUNING, "Tune to reach this accuracy, such as 95%.", "SHARE", read=options.share)] = None
    min_recall: Annotated[dict[str, Share], Option(
        Group.TUNING, "Tune to reach this recall.", "[CLASS=]SHARE",
        read_all=options.named_shares)] = Field(default_factory=dict)
    min_pair_accuracy: Annotated[dict[str, Share], Option(
        Group.TUNING, "Tune to reach this accuracy within a pair.", "[A,B=]SHARE",
        read_all=options.named_shares)] = Field(default_factory=dict)
    specialists: Annotated[tuple[Specialist, ...], Option(
        Group.TUNING, f"Give a pair its own settings: {options.SPECIALIST_FORM}. With none, they are tuned.",
        "A,B[:KEY=VALUE]", flag="--specialist", read_all=options.specialists)] = ()
    seed: Annotated[int, Field(ge=0), Option(
        Group.TUNING, "For the folds and samples of tuning and of the alarm.", "N", sklearn="random_state")] = 0

    class_bias: Annotated[dict[str, float], Option(
        Group.DECISIONS, "Shift the decision towards a class: B is added to its side of each score, or its log-odds.",
        "CLASS=B", read_all=options.named_values)] = Field(default_factory=dict)
    priors: Annotated[dict[str, PositiveFloat], Option(
        Group.DECISIONS, "A class's share in deployment. Every class needs one.", "CLASS=SHARE",
        flag="--prior", read_all=options.named_values)] = Field(default_factory=dict)
    loss_matrix: Annotated[dict[str, dict[str, NonNegativeFloat]], Option(
        Group.DECISIONS, "What an error costs, if not 1.", "TRUE,GIVEN=LOSS",
        flag="--loss", read_all=options.losses)] = Field(default_factory=dict)
    doubt_below: Annotated[Share, Option(
        Group.DECISIONS, "Give no class where its probability is lower.", "SHARE", read=options.share)] = 0.0
    reject_novel: Annotated[bool, Option(
        Group.DECISIONS, "Give no class to a row far from the training rows of the class that it would get.")] = False
    novelty_balls: Annotated[int, Field(ge=1, le=256), Option(
        Group.DECISIONS, "Balls that cover the training rows.", "N")] = 4
    # fmt: on

    runs: RunSettings = RunSettings()

    if not TYPE_CHECKING:  # so that a type checker takes the keywords from the fields

        def __init__(self, **fields: Any) -> None:
            try:
                super().__init__(**fields)
            except ValidationError as error:
                first = error.errors()[0]
                if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
                    raise InputError(f"there is no setting {first['loc'][0]!r}") from None
                cause = first["msg"].removeprefix("Value error, ")
                place = f"{first['loc'][0]} cannot be {first['input']!r}: " if first["loc"] else ""
                raise InputError(place + cause[0].lower() + cause[1:]) from None

    @field_validator("class_weights", mode="before")
    @classmethod
    def _labels_as_text(cls, given: Any) -> Any:
        return {str(label): value for label, value in given.items()} if isinstance(given, dict) else given

    @field_validator("compensate", mode="before")
    @classmethod
    def _file_or_matrix(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return Spillover(**given)
        return str(given) if isinstance(given, Path) else given

    @field_validator("transforms")
    @classmethod
    def _known_warps(cls, given: dict[str, str]) -> dict[str, str]:
        for text in given.values():
            read_warp(text)
        return given

    @field_serializer("kernel", when_used="json")
    def _kernel_name(self, kernel: str | KernelFunction) -> str:
        return kernel if isinstance(kernel, str) else "custom"

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        require(not self.feature_map or self.kernel == "linear", "a feature map needs the linear kernel")
        require(not (self.hard_margin and self.budget), "a hard margin has no slack, so it takes no budget")
        require(
            self.objective == "hinge" or not self.uses_cvxpy,
            "cvxpy, the hard margin, the budget and kernel functions are for the hinge loss, not the logistic",
        )
        require(
            self.kernel_for(1).is_semidefinite,
            "coef0 cannot be negative: the polynomial kernel would not be positive semidefinite",
        )
        return self

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        require(self.window or not self.hop, "a hop needs a window")
        require(
            not (self.window and self.runs.align),
            "a model with a window cannot align: alignment matches each run's clusters of rows, and samples form none",
        )
        require(not (self.window and self.compensate), "the channels of a window cannot be compensated")
        return self

    @model_validator(mode="after")
    def _check_one_class(self) -> Self:
        require(self.one_class or self.false_alarms == FALSE_ALARMS, "--false-alarms needs --one-class")
        for setting in declared_settings() if self.one_class else ():
            if getattr(self.runs if setting.table else self, setting.name) != setting.default:
                for reason, names in NOT_FOR_ONE_CLASS.items():
                    require(setting.name not in names, f"a one-class model takes no {setting.flag}: {reason}")
        return self

    @property
    def window_hop(self) -> int:
        return self.hop or (self.window or 2) // 2

    @property
    def uses_cvxpy(self) -> bool:
        return self.solver == "cvxpy" or self.hard_margin or self.budget is not None or callable(self.kernel)

    @property
    def has_specification(self) -> bool:
        return self.min_accuracy is not None or bool(self.min_recall or self.min_pair_accuracy)

    @property
    def wants_tuning(self) -> bool:
        return self.tune or bool(self.costs or self.gammas or self.degrees) or self.has_specification

    @property
    def wants_probabilities(self) -> bool:
        return self.probabilities or bool(self.priors or self.loss_matrix or self.doubt_below)

    @model_validator(mode="after")
    def _check_specialists(self) -> Self:
        pairs = [frozenset(specialist.classes) for specialist in self.specialists]
        require(all(len(pair) == 2 for pair in pairs), "a specialist needs two different classes")
        require(len(set(pairs)) == len(pairs), "a pair of classes can have only one specialist")
        return self

    @property
    def kernel_facts(self) -> KernelFacts:
        return KERNELS[self.kernel if isinstance(self.kernel, str) else "custom"]

    def kernel_takes(self, parameter: str) -> bool:
        return parameter in self.kernel_facts.parameters

    @property
    def spillover(self) -> Spillover | None:
        """A file is read. `train` stores the matrix in its place, so that the settings need it no more."""
        if not isinstance(self.compensate, str):
            return self.compensate
        from plainsvm.tables.spillover import spillover_in

        return spillover_in(self.compensate)

    def kernel_for(self, n_features: int) -> Kernel:
        if not isinstance(self.kernel, str):
            return Kernel(kind="custom", function=self.kernel)
        given: dict[str, Any] = dict(self) | {"gamma": self.gamma or 1 / n_features}
        return Kernel(kind=self.kernel, **{name: given[name] for name in self.kernel_facts.parameters})


@dataclass(frozen=True)
class Declared:
    """One setting, as the command line and the estimator see it."""

    name: str
    table: str | None
    """The field of Settings that holds it, if it is not one itself."""
    annotation: Any
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        return self.option.flag or ("--no-" if self.default is True else "--") + self.name.replace("_", "-")


def declared_settings() -> list[Declared]:
    return list(_declared(Settings(), None))


def _declared(defaults: Any, table: str | None) -> Iterator[Declared]:
    hints = get_type_hints(type(defaults), include_extras=True)
    for name, default in vars(defaults).items():
        if is_dataclass(default):
            yield from _declared(default, name)
            continue
        option = next((note for note in getattr(hints[name], "__metadata__", ()) if isinstance(note, Option)), None)
        if option is None:
            raise TypeError(f"the setting {name} needs an Option in its Annotated type")
        yield Declared(name, table, hints[name], default, option)


def settings_from(given: Mapping[str, Any]) -> Settings:
    """From values by the names of `declared_settings`, with those of `runs` among the others."""
    fields: dict[str, Any] = {}
    for setting in declared_settings():
        if setting.name in given:
            (fields.setdefault(setting.table, {}) if setting.table else fields)[setting.name] = given[setting.name]
    return Settings(runs=RunSettings(**fields.pop("runs", {})), **fields)
