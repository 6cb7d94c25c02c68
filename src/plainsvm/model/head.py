"""The head: what the scores mean, and how a class or a rejection follows from them."""

from abc import abstractmethod
from enum import IntEnum
from itertools import combinations
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from plainsvm.model.arrays import Floats, Matrix, Value, Vector, require
from plainsvm.model.names import class_index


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
    """The class is the one of least expected loss. Otherwise the head's rule decides, as in some imported models."""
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


class _Head(Value):
    pairwise: ClassVar[bool]
    """There is a score for each pair of classes. Otherwise there is one for each class."""

    precedence: tuple[int, ...] | None = None
    """Of classes that tie in votes, the one that stands first here wins. None means the order of the classes."""
    members: int = Field(default=1, ge=1)
    """An imported ensemble holds the scores of its members one after another; its probabilities decide."""
    probabilities: Probabilities | None = None

    @abstractmethod
    def sides(self, n_classes: int) -> list[tuple[int, ...]]:
        """For each score of one member: the class that it speaks for and, if there is one, the class against."""

    @property
    def probabilities_decide(self) -> bool:
        """They choose the class, in place of the head's own rule."""
        return bool(self.probabilities and self.probabilities.decides)

    def against_rest(self, n_classes: int) -> bool:
        """Pairwise scores become scikit-learn's value for each class before they become probabilities."""
        return bool(self.pairwise and self.probabilities and self.probabilities.method == "sigmoids" and n_classes > 2)

    def check(self, n_classes: int, n_scores: int) -> None:
        expected = self.members * len(self.sides(n_classes))
        require(n_scores == expected, f"expected {expected} intercepts")
        require(self.precedence is None or sorted(self.precedence) == list(range(n_classes)), "bad precedence")
        given = self.probabilities
        averaged = given and given.decides and given.method != "coupled"
        require(self.members == 1 or averaged, "an ensemble needs probabilities that decide")
        if given:
            n_slopes = self.members * n_classes if self.against_rest(n_classes) else n_scores
            require(len(given.slopes) == n_slopes, f"the probabilities need {n_slopes} slopes")
            require(given.method != "coupled" or self.pairwise, "coupled probabilities need pairwise scores")
            require(given.loss is None or given.loss.shape == (n_classes, n_classes), "the loss matrix must be square")


class Votes(_Head):
    """A score for each pair (0,1), (0,2), …; above 0 it votes for the first class, otherwise for the second."""

    rule: Literal["votes"] = "votes"
    pairwise = True

    def sides(self, n_classes: int) -> list[tuple[int, ...]]:
        return list(combinations(range(n_classes), 2))


class HighestScore(_Head):
    """A score for each class. The highest wins, and of equals the first."""

    rule: Literal["highest"] = "highest"
    pairwise = False

    def sides(self, n_classes: int) -> list[tuple[int, ...]]:
        return [(k,) for k in range(n_classes)]


ANOMALY, NORMAL = "anomaly", "normal"


class OneClass(_Head):
    """One score, as for the pair (anomaly, normal): above 0 the row is an anomaly.

    A row of finite values, of which one lies beyond its input's range, is called loud. It is an anomaly too, with
    `Model.loud_score`.
    """

    classes: ClassVar[tuple[str, str]] = (ANOMALY, NORMAL)

    rule: Literal["one_class"] = "one_class"
    pairwise = True
    normal_label: str = NORMAL
    """What the training data called its rows. In test data, this and "normal" are normal, and all else an anomaly."""

    def sides(self, n_classes: int) -> list[tuple[int, ...]]:
        return [(0, 1)]

    def is_normal(self, label: object) -> bool:
        text = str(label).strip()
        return text.casefold() == NORMAL or class_index([self.normal_label], text) is not None

    def check(self, n_classes: int, n_scores: int) -> None:
        require(n_scores == self.members == 1, "a one-class model has one score")
        require(not (self.precedence or self.probabilities), "a one-class model has no precedence or probabilities")


Head = Annotated[Votes | HighestScore | OneClass, Field(discriminator="rule")]
"""Code that treats each head in its own way matches on its type and ends in `assert_never`."""


class Novelty(Value):
    """Where the training data lay. A row is NOVEL outside all balls, and outside the box of the class that it gets.

    The balls are in scaled features. The boxes are in the features before the scaling, and fit a class that is small
    beside the others.
    """

    centres: Matrix
    radii: Vector
    lows: Matrix | None = None
    highs: Matrix | None = None
    """(classes, features): the ends of each box."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(0 < len(self.centres) == len(self.radii), "there must be a radius for each centre")
        require((self.radii > 0).all(), "a radius must be positive")
        require((self.lows is None) == (self.highs is None), "a box needs both of its ends")
        if self.lows is not None and self.highs is not None:
            require(self.lows.shape == self.highs.shape and (self.lows < self.highs).all(), "a box cannot be empty")
        return self

    @property
    def boxes(self) -> Floats | None:
        """(lower or upper, class, feature)"""
        return None if self.lows is None else np.array([self.lows, self.highs])
