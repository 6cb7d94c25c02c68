"""What a Model knows about whole runs: how to align one, and when to distrust one. `prediction` applies both."""

from enum import IntEnum
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from plainsvm.model.arrays import Matrix, Value, Vector, require

READOUT_UNIT, MAX_READOUT_WEIGHT = 1 / 256, 127
"""A readout's weights are multiples of the first, and no larger than the second, so that each takes two bytes."""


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
    SHIFTED_CHANNEL = 9
    UNUSUAL_SPREAD = 10
    UNUSUAL_SHARE = 11
    PILED_VALUES = 12


class AlignmentPass(Value):
    """One pass of an alignment: two linear maps, (features, signals), from what the pass saw to what it changes.

    A feature's signals are 1, each anchor's shift, each anchor's spread and, if the maps are that wide, each
    anchor's presence.
    """

    gain: Matrix
    offset: Matrix
    softness: float = Field(default=0.0, ge=0)
    """A row is shared among the anchors as exp(-distance² / (2 * softness)). At 0 it belongs to the nearest."""


class Readout(Value):
    """Turns the parts that describe a run's rows best into those that tell its classes best.

    A part's covariance is L D Lᵀ, and its precision along an axis is that entry of 1 / D. Its four signals for the axis
    are 1, its shift, the logarithm of its precision, and its cost.
    """

    axis_weights: Matrix
    """(parts * dimensions, 12): of the signals, in what is added to the shift, to the precision's factor of 1, and to
    the cost."""
    slope_weights: Matrix
    """(parts, dimensions² + 1): what is added to each entry of L, row after row; last, the factor of the entries."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for weights in (self.axis_weights, self.slope_weights):
            fits = (weights % READOUT_UNIT == 0) & (abs(weights) <= MAX_READOUT_WEIGHT)
            require(fits.all(), f"a readout's weight must be a multiple of 1/256 within {MAX_READOUT_WEIGHT}")
        return self


class Mixture(Value):
    """A Gaussian part for each anchor. The parts are fitted to each run, and draw its rows towards their anchors."""

    axes: Matrix
    """(dimensions, features): the parts lie in v = axes @ u, where u is a row in the alignment's unit."""
    shares: Vector
    centres: Matrix
    """(parts, dimensions)"""
    covariances: Matrix
    """(parts, dimensions²), each row after row."""
    rounds: int = Field(ge=1, le=100)
    """Of expectation and maximisation, each a pass over the run."""
    pull: float = Field(gt=0, lt=1)
    """The share of the way to its anchors that a row is moved."""
    readout: Readout | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_parts, n_dimensions = len(self.shares), len(self.axes)
        require(n_dimensions > 0 and self.centres.shape == (n_parts, n_dimensions), "each part needs a centre")
        require(self.covariances.shape == (n_parts, n_dimensions**2), "each part needs a covariance")
        require(((self.shares > 0) & (self.shares <= 1)).all(), "a part's share must be above 0 and at most 1")
        if self.readout:
            shapes = self.readout.axis_weights.shape, self.readout.slope_weights.shape
            wanted = (n_parts * n_dimensions, 12), (n_parts, n_dimensions**2 + 1)
            require(shapes == wanted, "the readout needs weights for each part and axis")
        return self


class Alignment(Value):
    """Estimates a run's gain, offset and shape from how its rows lie around anchors, without the classifier."""

    origins: Vector
    scales: Vector
    """The alignment sees (x - origin) * scale, a unit in which the rows lie about 1 from their anchors."""
    anchors: Matrix
    steps: tuple[AlignmentPass, ...] = Field(min_length=1)
    min_rows: int = Field(ge=1)
    """A run of fewer valid rows cannot be aligned, and its rows get no class."""
    mixture: Mixture | None = None

    @property
    def n_passes(self) -> int:
        """Over a run, before its first row can be classified."""
        return len(self.steps) + (self.mixture.rounds if self.mixture else 0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_anchors, n_features = self.anchors.shape
        require(n_anchors > 0, "an alignment needs an anchor")
        require(len(self.origins) == len(self.scales) == n_features, "each feature needs an origin and a scale")
        require((self.scales > 0).all(), "a scale must be positive")
        shapes = {(n_features, 1 + kinds * n_anchors) for kinds in (2, 3)}
        for step in self.steps:
            require(step.gain.shape == step.offset.shape in shapes, "a step needs a weight for each signal")
        softness = [step.softness for step in self.steps]
        require(max(softness) == 0 or min(softness) >= 1 / 16, "the softness must be 0 in all steps, or 1/16 or more")
        if self.mixture:
            shape = (len(self.mixture.shares), self.mixture.axes.shape[1])
            require(shape == self.anchors.shape, "the mixture needs a part for each anchor, and each feature")
        return self


class Alarm(Value):
    """Limits each channel and each class's share, and weighs how the rows of each class differ from the usual."""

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
    channel_limits: Matrix | None = None
    """(features, 3): the largest shift, and the least and the largest spread, as a mean deviation of all classes."""
    share_limits: Matrix | None = None
    """(classes, 2): the least and the largest share of the rows that have a class."""
    clear_shares: Vector | None = None
    """For each class, 1 if only its rows outside the margin count towards its least share, and otherwise 0."""
    pile_limits: Matrix | None = None
    """(features, 2): the width of a bin, which is a power of two, and the largest pile."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_classes, n_features = self.centres.shape
        by_class = (self.usual_inside, self.usual_spread, self.inside_weights, self.spread_weights)
        require(all(len(vector) == n_classes for vector in by_class), "the alarm needs an entry for each class")
        require(self.scales.shape == self.shift_weights.shape == self.centres.shape, "the alarm's tables differ")
        limits = self.correction_limits
        require(limits is None or limits.shape == (n_features, 2), "each feature needs two correction limits")
        require(limits is None or (limits >= 0).all(), "a correction limit cannot be negative")
        for ends, shape in ((self.channel_limits, (n_features, 3)), (self.share_limits, (n_classes, 2))):
            if ends is not None:
                require(ends.shape == shape, "each feature needs three limits, and each class two")
                require(((ends >= 0) & (ends <= 4)).all(), "a limit of a channel or a share must be from 0 to 4")
                require((ends[:, -2] <= ends[:, -1]).all(), "a lower limit is above its upper one")
        if (clear := self.clear_shares) is not None:
            require(
                len(clear) == n_classes and np.isin(clear, (0, 1)).all(), "clear_shares needs 0 or 1 for each class"
            )
        if (piles := self.pile_limits) is not None:
            require(piles.shape == (n_features, 2), "each feature needs the width of a bin and a largest pile")
            require((np.frexp(piles[:, 0])[0] == 0.5).all(), "the width of a bin must be a power of two")
            require(((piles[:, 1] >= 0) & (piles[:, 1] <= 1)).all(), "the largest pile must be from 0 to 1")
        return self
