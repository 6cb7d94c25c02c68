"""What every step of a Transform can do, and what those share that change each value on its own."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from plainsvm.model.arrays import Floats, Value, require


class BaseStep(Value):
    """From one vector of values to another. Arrays are one row, or (rows, values)."""

    title: ClassVar[str]
    """Its name in summaries and in the report."""

    @abstractmethod
    def names(self, given: Sequence[str]) -> tuple[str, ...]:
        """Of the values that it gives, from those that it takes. Raises ValueError if it cannot take so many."""

    @abstractmethod
    def apply(self, x: Floats) -> Floats:
        """In float64. It gives finite values for any finite ones."""

    @abstractmethod
    def invert(self, y: Floats) -> Floats:
        """Values for which it gives y, or else something near y."""

    @abstractmethod
    def image(self, ranges: Floats) -> Floats:
        """The least and the greatest of each value that it gives, from those of what it takes. Both are (2, values)."""

    @abstractmethod
    def formulas(self, given: Sequence[str]) -> dict[int, str]:
        """For each value that it does not just pass on, by its place: the formula, with its numbers and these names."""


class ColumnStep(BaseStep):
    """It replaces the values in some columns, under the same names, and passes on the others."""

    columns: tuple[NonNegativeInt, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        require(list(self.columns) == sorted(set(self.columns)), "the columns of a step must rise")
        return self

    def names(self, given: Sequence[str]) -> tuple[str, ...]:
        require(self.columns[-1] < len(given), f"the step {self.title} uses a value that does not exist")
        return tuple(given)

    def apply(self, x: Floats) -> Floats:
        return self._with_columns(x, self.forward(x[..., self.columns]))

    def invert(self, y: Floats) -> Floats:
        return self._with_columns(y, self.backward(y[..., self.columns]))

    @abstractmethod
    def forward(self, x: Floats) -> Floats:
        """`apply`, on its own columns alone."""

    @abstractmethod
    def backward(self, y: Floats) -> Floats:
        """`invert`, on its own columns alone."""

    def _with_columns(self, rows: Floats, own: Floats) -> Floats:
        if len(self.columns) == rows.shape[-1]:
            return own
        rows = np.array(rows, dtype=np.float64)
        rows[..., self.columns] = own
        return rows


class Warp(ColumnStep):
    """A function of each value alone, which never falls. Each further field has a number for each column."""

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        lengths = {len(value) for _, value in self if isinstance(value, np.ndarray)}
        require(lengths == {len(self.columns)}, f"the step {self.title} needs its numbers for each of its columns")
        return self

    @classmethod
    def over(cls, numbers: Mapping[int, Sequence[float]]) -> Self:
        """From each column's numbers, in the order of the fields."""
        columns, fields = sorted(numbers), [name for name in cls.model_fields if name not in ("columns", "kind")]
        rows = np.array([numbers[column] for column in columns], dtype=np.float64).T
        return cls.model_validate({"columns": columns, **dict(zip(fields, rows, strict=True))})

    def by_column(self) -> dict[int, tuple[float, ...]]:
        """What `over` takes."""
        numbers = (value.tolist() for _, value in self if isinstance(value, np.ndarray))
        return dict(zip(self.columns, zip(*numbers, strict=True), strict=True))

    def image(self, ranges: Floats) -> Floats:
        return self.apply(ranges)

    def formulas(self, given: Sequence[str]) -> dict[int, str]:
        return {column: self.formula(given[column], k) for k, column in enumerate(self.columns)}

    @abstractmethod
    def formula(self, name: str, k: int) -> str:
        """For its k-th column."""

    def take(self, columns: Sequence[int]) -> Self | None:
        """The same step for a vector of only these rising columns, or None if it changes none of them."""
        kept = [k for k, column in enumerate(self.columns) if column in columns]
        if not kept:
            return None
        numbers = {name: values[kept] for name, values in self if isinstance(values, np.ndarray)}
        return self.replace(columns=tuple(columns.index(self.columns[k]) for k in kept), **numbers)
