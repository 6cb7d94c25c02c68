"""What may stand between the scores and the class: probabilities and rejection."""

from enum import IntEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from plainsvm.model.arrays import Matrix, Value, Vector, require


class Status(IntEnum):
    """The outcome for one row. Only OK comes with a class. The generated code uses the same numbers."""

    OK = 0
    INVALID_INPUT = 1
    """NaN, infinity, or a value outside the declared range."""
    DOUBTFUL = 2
    """The probability of the class is below the model's limit."""
    NOVEL = 3
    """The row is far from all training data. This is tested before doubt."""
    NOT_ALIGNED = 4
    """The model aligns runs, and the row's run has no correction: it has too few rows, or too many."""


class Probabilities(Value):
    """Class probabilities from the scores s, through t = slopes * s + offsets, which has an entry for each score.

    softmax    p ∝ exp(logit). With a score for each class, logit = t. With votes, t is the log-odds of a pair's
               first class against its second, and a class's logit is the least of 0 and its log-odds against each
               other class. Every model that is trained here uses this; priors are part of the offsets.
    coupled    LIBSVM's: 1 / (1 + exp(-t)) for each pair, joined by the iteration of Wu, Lin and Weng.
    sigmoids   scikit-learn's: 1 / (1 + exp(-t)) for each class, normalised, and averaged over the model's members.
               With votes and over two classes, s is first turned into scikit-learn's one-against-rest values, and t
               has an entry for each member and class.
    """

    method: Literal["softmax", "coupled", "sigmoids"] = "softmax"
    slopes: Vector
    offsets: Vector
    decides: bool = True
    """The class is the one of least expected loss. Otherwise the model's rule decides, as in some imported models."""
    loss: Matrix | None = None
    """loss[true class, predicted class]. None costs 1 for every error, so the likeliest class wins."""
    doubt_below: float = Field(default=0.0, ge=0, le=1)
    """A row whose class has a lower probability is DOUBTFUL."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.slopes) == len(self.offsets), "there must be as many slopes as offsets")
        require(self.decides or self.loss is None, "a loss matrix needs probabilities that decide")
        require(self.loss is None or (self.loss >= 0).all(), "a loss cannot be negative")
        return self


class Novelty(Value):
    """Balls that cover the training data, in scaled features. A row outside all of them is NOVEL."""

    centres: Matrix
    radii: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(0 < len(self.centres) == len(self.radii), "there must be a radius for each centre")
        require((self.radii > 0).all(), "a radius must be positive")
        return self
