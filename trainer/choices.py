"""The settings beyond a single fit: tuning, the specification, probabilities, rejection and specialists.

A class is named by its label as text.
"""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from plainsvm.model import MAX_DEGREE, Value, require
from plainsvm.trainer.tuning.folds import Split

Share = Annotated[float, Field(ge=0, le=1)]
Degree = Annotated[int, Field(ge=1, le=MAX_DEGREE)]


class Specialist(Value):
    """A pair of classes with settings of its own. What is left out is the model's; with none, they are tuned."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    classes: tuple[str, str]
    cost: PositiveFloat | None = None
    gamma: PositiveFloat | None = None
    features: tuple[str, ...] | None = Field(default=None, min_length=1)


class Choices(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    tune: bool = False
    """Choose cost, gamma and degree by cross-validation. A grid or a specification implies it."""
    costs: tuple[PositiveFloat, ...] = ()
    gammas: tuple[PositiveFloat, ...] = ()
    degrees: tuple[Degree, ...] = ()
    """The grid. An axis that is left empty is chosen automatically."""
    folds: int = Field(default=5, ge=2, le=1000)
    split: Split | None = None
    """None holds out whole runs where two classes occur in several runs, and otherwise rows."""

    min_accuracy: Share | None = None
    min_recall: dict[str, Share] = Field(default_factory=dict)
    """By class; "*" stands for every other class."""
    min_pair_accuracy: dict[str, Share] = Field(default_factory=dict)
    """By pair, written "C,D"; "*" stands for every other pair."""
    class_bias: dict[str, float] = Field(default_factory=dict)
    """Added to a class's side of each of its scores, or to its log-odds. Tuning to a specification sets it."""

    probabilities: bool = False
    """Calibrate probabilities on held-out scores. Priors, a loss matrix and `doubt_below` imply it."""
    priors: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The classes' shares in deployment."""
    loss_matrix: dict[str, dict[str, NonNegativeFloat]] = Field(default_factory=dict)
    """loss_matrix[true][predicted]. An error that is not listed costs 1."""
    doubt_below: Share = 0.0
    reject_novel: bool = False
    novelty_balls: int = Field(default=4, ge=1, le=256)

    specialists: tuple[Specialist, ...] = ()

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
