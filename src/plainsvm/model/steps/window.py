"""From a window of samples to a few features of each channel, and of each pair of channels.

The samples are summed in groups of four. Every feature but the mean is the logarithm of a total of absolute values,
which needs no square, root or division, and passes on an error of the samples without enlarging it.
"""

import math
import random
from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar, Literal, Self, assert_never

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from plainsvm.model.arrays import Floats, Ints, Value, Vector, require
from plainsvm.model.steps.base import BaseStep

GROUP = 4
MAX_LENGTH = 1 << 14
MAX_WINDOW_VALUES = 1 << 16
MAX_HOP = 1 << 16
FEWEST_BAND_TERMS = 4
"""A band above the second exists if its total has so many terms."""
PAIRED_WITHIN = 2
"""Of more than four channels, only those so near each other are paired, as the axes of one sensor are."""

Measure = Literal["mean", "spread", "rise", "fall", "difference", "band", "correlation", "lead"]
OF_PAIRS = ("correlation", "lead")


class WindowFeature(Value):
    measure: Measure
    channels: tuple[NonNegativeInt, ...]
    """One, or two for a correlation or a lead."""
    band: NonNegativeInt = 0
    """Band k holds the octave below 1/2^k of the sampling rate."""

    def name(self, channels: Sequence[str]) -> str:
        return f"{self.measure}{self.band or ''}({', '.join(channels[c] for c in self.channels)})"


def block_length(length: int, hop: int) -> int:
    """Overlapping windows are made of the same blocks of samples, unless those would be too short to pay."""
    common = math.gcd(length, hop)
    pays = hop < length and hop <= 4 * common and (common % GROUP == 0 or common >= 10)
    return common if pays else length


def all_features(length: int, hop: int, channels: Sequence[int]) -> tuple[WindowFeature, ...]:
    """Those that a window of this length has, in the order in which they are computed."""
    block = block_length(length, hop)
    n_groups = length // block * -(-block // GROUP)
    n_bands = max((n_groups // FEWEST_BAND_TERMS).bit_length() + 1, 2)
    sizes: list[tuple[Measure, int]] = [("spread", 0), ("rise", 0), ("fall", 0)]
    sizes += [("difference", 0)] if n_groups > 1 else []
    sizes += [("band", band) for band in range(1, n_bands + 1)]
    pairs = [(a, b) for a, b in combinations(channels, 2) if len(channels) <= 4 or b - a <= PAIRED_WITHIN]
    pairs = pairs if n_groups > 2 else []
    return (
        *(WindowFeature(measure="mean", channels=(c,)) for c in channels),
        *(WindowFeature(measure=measure, channels=(c,), band=band) for c in channels for measure, band in sizes),
        *(WindowFeature(measure="correlation", channels=pair) for pair in pairs),
        *(WindowFeature(measure="lead", channels=pair) for pair in pairs),
    )


class Window(BaseStep):
    """It takes `length` samples, one after another, each with a value for each channel. It is the first step."""

    title: ClassVar[str] = "window features"

    kind: Literal["window"] = "window"
    length: int = Field(ge=GROUP, le=MAX_LENGTH)
    hop: int = Field(ge=1, le=MAX_HOP)
    """A window begins so many samples after the one before it."""
    floors: Vector
    """For each channel. The size of a total is ln(1 + total / floor), so one far below its floor counts as none."""
    features: tuple[WindowFeature, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.floors) and (self.floors > 0).all(), "each channel of a window needs a floor above 0")
        require(self.length * self.n_channels <= MAX_WINDOW_VALUES, "a window has too many values")
        used, known = self.used_channels, set(self.features)
        require(used[-1] < self.n_channels, "a feature of a window uses a channel that does not exist")
        possible = all_features(self.length, self.hop, used)
        require(
            self.features == tuple(feature for feature in possible if feature in known),
            "the features of a window must be among those of its length, and in their order",
        )
        return self

    @property
    def n_channels(self) -> int:
        return len(self.floors)

    @property
    def used_channels(self) -> list[int]:
        return sorted({c for feature in self.features for c in feature.channels})

    @property
    def block(self) -> int:
        return block_length(self.length, self.hop)

    @property
    def group_starts(self) -> Ints:
        """The last group of a block ends with it, and so may repeat samples of the group before."""
        within = np.minimum(np.arange(0, self.block, GROUP), self.block - GROUP)
        return np.add.outer(np.arange(0, self.length, self.block), within).ravel()

    @property
    def n_summed(self) -> int:
        """The samples in all groups: the length, if that of a block is a multiple of four."""
        return GROUP * len(self.group_starts)

    def take(self, features: Sequence[int]) -> Self:
        """The step that computes only these rising features."""
        return self.replace(features=tuple(self.features[j] for j in features))

    def names(self, given: Sequence[str]) -> tuple[str, ...]:
        """`given` names the channels."""
        require(len(given) == self.n_channels, "a window needs a floor for each channel")
        return tuple(feature.name(given) for feature in self.features)

    def apply(self, x: Floats) -> Floats:
        samples = np.asarray(x).reshape(-1, self.length, self.n_channels).transpose(2, 0, 1)
        totals = {c: _Totals(samples[c], self.group_starts, float(self.floors[c])) for c in self.used_channels}
        values = [_value(feature, *(totals[c] for c in feature.channels)) for feature in self.features]
        return np.stack(values, axis=-1).reshape(*x.shape[:-1], len(values))

    def invert(self, y: Floats) -> Floats:
        """Each band is a square wave of random signs, with the amplitude that the features suggest."""
        rows, draw = np.atleast_2d(y), random.Random(0).random  # its sequence is the same in every version of Python
        x, time = np.zeros((len(rows), self.length, self.n_channels)), np.arange(self.length)
        n_bands = max(feature.band for feature in all_features(self.length, self.hop, [0]))
        for c in self.used_channels:
            own = {(f.measure, f.band): rows[:, j] for j, f in enumerate(self.features) if f.channels == (c,)}
            x[:, :, c] = own.pop(("mean", 0), np.zeros(len(rows)))[:, None]
            typical = np.min(list(own.values()), axis=0) / 2 if own else np.ones(len(rows))
            for band in range(1, n_bands + 1):
                amplitude = np.expm1(np.clip(own.get(("band", band), typical), 0, 200)) * self.floors[c] / self.length
                signs = np.array([(-1) ** (draw() < 0.5) for _ in range((self.length >> band) + 1)])
                x[:, :, c] += np.outer(amplitude, signs[time >> band] * (1 - 2 * (time >> (band - 1) & 1)))
        return x.reshape(*y.shape[:-1], -1)

    def image(self, ranges: Floats) -> Floats:
        """`ranges` may be those of the channels, or of every value."""
        low, high = ranges[:, : self.n_channels]
        totals, ends = (high - low) * self.n_summed / self.floors, []
        for feature in self.features:
            c, total = feature.channels[0], sum(totals[c] for c in feature.channels)
            size = math.ceil(math.log1p(total) * 64 + 0.01) / 64  # on a grid, to be the same on every machine
            reach = {"correlation": size, "lead": 2 * size}.get(feature.measure)
            ends.append((low[c], high[c]) if feature.measure == "mean" else (-reach, reach) if reach else (0, size))
        return np.array(ends, dtype=np.float64).T

    def formulas(self, given: Sequence[str]) -> dict[int, str]:
        return {j: self._formula(feature, given) for j, feature in enumerate(self.features)}

    def _formula(self, feature: WindowFeature, given: Sequence[str]) -> str:
        n, c = self.n_summed, feature.channels[0]
        x, floor = given[c], f"{self.floors[c]:.9g}"
        if feature.measure in OF_PAIRS:
            u, v = (
                f"changes between sums of 4 samples of {given[c]}, over {self.floors[c]:.9g}" for c in feature.channels
            )
            lags = "r(u[t], v[t])" if feature.measure == "correlation" else "r(u[t], v[t+1]) − r(u[t+1], v[t])"
            return f"{lags}; r(a, b) = ln(1 + Σ|a + b|) − ln(1 + Σ|a − b|); u: {u}; v: {v}"
        total = {
            "spread": f"{n} × (max {x} − min {x})",
            "rise": f"({n} × max {x} − Σ {x})",
            "fall": f"(Σ {x} − {n} × min {x})",
            "difference": f"Σ|change from each sum of 4 samples of {x} to the next|",
            "band": f"Σ|first half − second half of each {2**feature.band} samples of {x}|",
        }
        return f"Σ {x} / {n}" if feature.measure == "mean" else f"ln(1 + {total[feature.measure]} / {floor})"


class _Totals:
    """What the features of one channel share. Each array has a row for each window."""

    def __init__(self, samples: Floats, starts: Ints, floor: float) -> None:
        self.floor = floor
        self.sums = [samples[:, np.add.outer(starts, np.arange(GROUP)).ravel()]]
        """Entry k has the sums of 2^k samples."""
        while (n := self.sums[-1].shape[1] // 2 * 2) > 0:
            self.sums.append(self.sums[-1][:, 0:n:2] + self.sums[-1][:, 1:n:2])
        self.least, self.most, self.mean = self.sums[0].min(axis=1), self.sums[0].max(axis=1), self.sums[0].mean(axis=1)
        self.changes = np.diff(self.sums[2], axis=1) / floor

    def size(self, per_sample: Floats) -> Floats:
        return np.asarray(np.log1p(np.maximum(per_sample, 0) * (self.sums[0].shape[1] / self.floor)))


def _size(terms: Floats) -> Floats:
    return np.asarray(np.log1p(np.abs(terms).sum(axis=1)))


def _agreement(u: Floats, v: Floats) -> Floats:
    return _size(u + v) - _size(u - v)


def _value(feature: WindowFeature, own: _Totals, other: _Totals | None = None) -> Floats:
    u, v = own.changes, (other or own).changes
    match feature.measure:
        case "mean":
            return np.asarray(np.clip(own.mean, own.least, own.most))  # rounding must not take it out of its range
        case "spread":
            return own.size(own.most - own.least)
        case "rise":
            return own.size(own.most - own.mean)
        case "fall":
            return own.size(own.mean - own.least)
        case "difference":
            return _size(u)
        case "band":
            halves, n = own.sums[feature.band - 1], 2 * own.sums[feature.band].shape[1]
            return _size((halves[:, 0:n:2] - halves[:, 1:n:2]) / own.floor)
        case "correlation":
            return _agreement(u, v)
        case "lead":
            return _agreement(u[:, :-1], v[:, 1:]) - _agreement(u[:, 1:], v[:, :-1])
        case _:
            assert_never(feature.measure)
