"""Which inputs are possible, and how many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from plainsvm.codegen.program import Program
from plainsvm.errors import InputError
from plainsvm.model import Floats, Input, Ints
from plainsvm.text import some_of

MOST_INPUTS = 1 << 32


@dataclass(frozen=True)
class Axis:
    """The values of one input, numbered in rising order."""

    given: Input
    first: int
    last: int
    floats: np.dtype[Any] | None
    """They are all the numbers of this type in the range. If None, they are its whole counts."""

    @classmethod
    def of(cls, given: Input, program: Program, column: int) -> "Axis":
        limits = program.input_limits[:, column]
        if program.arithmetic.fixed:
            return cls(given, int(limits[0]), int(limits[1]), None)
        if given.step or given.is_count:
            low, high = (Decimal(repr(end)) / Decimal(repr(given.count_value)) for end in (given.low, given.high))
            return cls(given, math.ceil(low), math.floor(high), None)
        dtype = program.arithmetic.real.dtype
        sizes = np.abs(limits).astype(dtype).view(f"i{dtype.itemsize}").tolist()
        # -0 has the number -1, and +0 the number 0.
        return cls(given, ~sizes[0] if limits[0] <= 0 else sizes[0], ~sizes[1] if limits[1] < 0 else sizes[1], dtype)

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    def measurements(self, places: Ints) -> Floats:
        numbers = self.first + places
        if self.floats is None:
            return np.asarray(np.clip(numbers * self.given.count_value, self.given.low, self.given.high))
        sizes = np.where(numbers < 0, ~numbers, numbers).astype(f"i{self.floats.itemsize}").view(self.floats)
        return np.where(numbers < 0, -sizes, sizes).astype(np.float64)

    def __str__(self) -> str:
        step = self.given.count_value
        kind = self.floats.name if self.floats else "whole number" if step == 1 else f"multiple of {step:g}"
        return f"every {kind} of {self.given.name} from {self.given.low:g} to {self.given.high:g}"


def count(axes: Sequence[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def described(axes: Sequence[Axis]) -> str:
    return some_of(dict.fromkeys(map(str, axes)), most=4)


def possible_inputs(program: Program) -> list[Axis]:
    """Raises InputError if there are too many to run."""
    axes = [Axis.of(given, program, column) for column, given in enumerate(program.model.row_inputs)]
    if (total := count(axes)) > MOST_INPUTS:
        many = f"{total:,}" if total < 10**15 else f"about {Decimal(total):.1e}"
        raise InputError(
            f"there are {many} possible inputs ({described(axes)}), and an exhaustive run takes at most "
            f"{MOST_INPUTS:,}; a narrower --range or a coarser --step at training gives fewer"
        )
    return axes


def combinations(axes: Sequence[Axis], start: int, stop: int) -> Floats:
    """(rows, axes): those with these numbers, where the last axis changes fastest."""
    numbers, rows = np.arange(start, stop), np.empty((stop - start, len(axes)))
    for column, axis in reversed(list(enumerate(axes))):
        numbers, places = np.divmod(numbers, axis.size)
        rows[:, column] = axis.measurements(places)
    return rows
