"""Rows of measurements, with their labels and runs where they have them."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.model import FcsValues, Floats, Ints, Label, sorted_labels
from plainsvm.model.steps.compensation import Spillover


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of labels or runs: row i holds `values[codes[i]]`. `values` are distinct and in sorted order."""

    column: str
    values: tuple[Label, ...]
    codes: Ints

    @classmethod
    def of(cls, column: str, cells: Any) -> Self:
        listed = np.asarray(cells).tolist()
        values = sorted_labels(set(listed))
        index = {value: code for code, value in enumerate(values)}
        return cls(column, values, np.array([index[cell] for cell in listed], dtype=np.int64))

    def take(self, rows: NDArray[Any]) -> Self:
        """Keeps all `values`, so that codes mean the same in every subset."""
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, eq=False)
class WindowRows:
    """Stands for the array (windows, values), of which only the rows that are indexed are ever copied."""

    samples: Floats
    """(samples, channels), contiguous."""
    firsts: Ints
    length: int

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.firsts), self.length * self.samples.shape[1]

    def __getitem__(self, rows: Any) -> Floats:
        from_each_value = sliding_window_view(self.samples.ravel(), self.shape[1])
        return np.asarray(from_each_value[self.firsts[rows] * self.samples.shape[1]])

    def take(self, rows: NDArray[Any]) -> Floats:
        return cast(Floats, replace(self, firsts=self.firsts[rows]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self[:], dtype=dtype)


@dataclass(frozen=True, eq=False)
class Spans:
    """Where windows lie among the samples from which they were cut."""

    firsts: Ints
    """The row of each window's first sample."""
    recordings: Ints
    """Equal for the windows of one unbroken stretch of samples."""
    length: int

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(self, firsts=self.firsts[rows], recordings=self.recordings[rows])

    def overlapping(self, rows: Ints, others: Ints) -> NDArray[np.bool_]:
        """For each of `rows`, whether it shares a sample with one of `others`."""
        starts, firsts = np.sort(self.firsts[others]), self.firsts[rows]
        return np.searchsorted(starts, firsts - self.length, "right") < np.searchsorted(starts, firsts + self.length)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows of measurements, with their labels, runs and weights where they have them. `read_data` gives one."""

    feature_names: tuple[str, ...]
    x: Floats
    """Raw measurements, (rows, features). NaN stands for an empty cell. Windows are `WindowRows`."""
    labels: Categories | None = None
    runs: Categories | None = None
    weights: Floats | None = None
    fcs_values: FcsValues = "scale"
    """How FCS files were read, or would be."""
    recordings: Ints | None = None
    """For rows that are samples: a number that changes at each gap, and with the file or the recording."""
    recording_column: str | None = None
    spans: Spans | None = None
    """Set once each row is a window, or its features."""
    spillover: Spillover | None = None
    """The matrix that the FCS files state, or to which they were converted."""

    def __len__(self) -> int:
        return len(self.x)

    @property
    def truth(self) -> Categories:
        if self.labels is None:
            raise InputError("the data has no label column")
        return self.labels

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows with these indexes, or under this mask."""
        return replace(
            self,
            x=self.x.take(rows) if isinstance(self.x, WindowRows) else self.x[rows],
            labels=self.labels and self.labels.take(rows),
            runs=self.runs and self.runs.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            recordings=None if self.recordings is None else self.recordings[rows],
            spans=self.spans and self.spans.take(rows),
        )
