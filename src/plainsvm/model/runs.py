"""What a Model knows about whole runs: how to align one, and when to distrust one. `prediction` applies both."""

from enum import IntEnum
from typing import Self

from pydantic import Field, model_validator

from plainsvm.model.arrays import Matrix, Value, Vector, require


class Verdict(IntEnum):
    """The outcome for one run. The generated code uses the same numbers."""

    RELIABLE = 0
    NO_VERDICT = 1
    """The model has no alarm."""
    TOO_FEW_ROWS = 2
    TOO_MANY_ROWS = 3
    CORRECTION_TOO_LARGE = 4
    REJECTED_ROWS = 5
    INSIDE_MARGIN = 6
    DISPLACED_CENTRES = 7
    WIDE_SPREAD = 8


class AlignmentPass(Value):
    """One pass of an alignment: two linear maps, (features, signals), from what the pass saw to what it changes.

    A feature's signals are 1, each anchor's shift, each anchor's spread and, if the maps are that wide, each
    anchor's presence.
    """

    gain: Matrix
    offset: Matrix


class Alignment(Value):
    """Estimates a run's gain and offset from how its rows lie around fixed anchors. It does not use the classifier."""

    origins: Vector
    scales: Vector
    """The alignment sees (x - origin) * scale, a unit in which the rows lie about 1 from their anchors."""
    anchors: Matrix
    steps: tuple[AlignmentPass, ...] = Field(min_length=1)
    min_rows: int = Field(ge=1)
    """A run of fewer valid rows cannot be aligned, and its rows get no class."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_anchors, n_features = self.anchors.shape
        require(n_anchors > 0, "an alignment needs an anchor")
        require(len(self.origins) == len(self.scales) == n_features, "each feature needs an origin and a scale")
        require((self.scales > 0).all(), "a scale must be positive")
        shapes = {(n_features, 1 + kinds * n_anchors) for kinds in (2, 3)}
        for step in self.steps:
            require(step.gain.shape == step.offset.shape in shapes, "a step needs a weight for each signal")
        return self


class Alarm(Value):
    """Weighs how the rows of each predicted class differ from the usual. No weight belongs to a class's share."""

    min_rows: int = Field(ge=1)
    max_rejected: float = Field(ge=0, le=1)
    """The largest share of rows without a class."""
    margin: float
    """A row whose class leads its nearest rival by less than this lies inside the margin."""
    centres: Matrix
    scales: Matrix
    """(classes, features): a row's deviation is (x - centre) * scale."""
    usual_inside: Vector
    """For each class, the usual share of rows inside the margin."""
    usual_spread: Vector
    """For each class, the usual sum over the features of a row's absolute deviations."""
    inside_weights: Vector
    shift_weights: Matrix
    spread_weights: Vector
    correction_limits: Matrix | None = None
    """(features, 2): the largest |gain - 1| and |offset|, in the alignment's unit."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_classes, n_features = self.centres.shape
        by_class = (self.usual_inside, self.usual_spread, self.inside_weights, self.spread_weights)
        require(all(len(vector) == n_classes for vector in by_class), "the alarm needs an entry for each class")
        require(self.scales.shape == self.shift_weights.shape == self.centres.shape, "the alarm's tables differ")
        limits = self.correction_limits
        require(limits is None or limits.shape == (n_features, 2), "each feature needs two correction limits")
        return self
