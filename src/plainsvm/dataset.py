"""Rows of measurements, with their labels and runs where they have them."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Label, sorted_labels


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
class Dataset:
    """Rows of measurements, with their labels, runs and weights where they have them. `read_data` gives one."""

    feature_names: tuple[str, ...]
    x: Floats
    """Raw measurements, (rows, features). NaN stands for an empty cell."""
    labels: Categories | None = None
    runs: Categories | None = None
    weights: Floats | None = None
    fcs_values: Literal["stored", "scale"] = "scale"
    """How FCS files were read, or would be."""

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
            x=self.x[rows],
            labels=self.labels and self.labels.take(rows),
            runs=self.runs and self.runs.take(rows),
            weights=None if self.weights is None else self.weights[rows],
        )
