"""What the steps share that replace the values in some columns and pass on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, table
from plainsvm.codegen.ir.nodes import Const, ConstTable, Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.arithmetic import Stored
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import Vector
from plainsvm.model import Floats

MOST_COPIES_WRITTEN_OUT = 8


@dataclass(frozen=True)
class StepCode:
    function: Function
    """It takes the vector before the step, and an array that it fills."""
    output: Vector
    """That array, under a name of its own. Its error includes what the step makes of the error before it."""


@dataclass(frozen=True)
class Replaced:
    """What holds for the new values. The fields are those of a Vector, for the step's columns alone."""

    bits: ArrayLike
    ranges: Floats
    limits: NDArray[Any]
    """As the code holds them."""
    error: Interval
    relative: Interval


def with_sign_of(offset: Expr, size: Expr) -> Expr:
    """For an odd function, of which `size` is the value at |offset|."""
    return select((offset < 0).equivalent("at the tie the result is 0, and so is its negative"), 0 - size, size)


class ColumnWriter:
    """Writes the function `name`, which fills the array `name`_out."""

    def __init__(self, builder: ProgramBuilder, name: str, before: Vector, columns: Sequence[int]) -> None:
        self.builder, self.name, self.before, self.columns = builder, name, before, list(columns)
        self.body, self.x = Body(), before.variable
        self.y = replace(self.x, name=f"{name}_out", alias="", writable=True)
        self.partial = len(self.columns) < len(before.bits)
        self.places = table(f"{name}_column", f"The columns that {name} changes.", np.array(self.columns))
        self.length = count(f"{name}_WIDTH", f"The values that {name} changes.", len(self.columns))
        self.x_text, self.y_text = (f"{v.name}[{'column' if self.partial else 'k'}]" for v in (self.x, self.y))
        """For a formula: the value of round k, before and after."""

    def rounds(self) -> Iterator[tuple[Expr, Expr]]:
        """For each of the step's columns: its number among them, and the column. Then the other values are copied."""
        for k in self.body.each("k", self.length, unrolled=1):
            yield k, self._column("column", self.places, k) if self.partial else k
        others = np.setdiff1d(np.arange(len(self.before.bits)), self.columns)
        if self.partial:
            copied = table(f"{self.name}_copied", f"The columns that {self.name} copies.", others)
            length = count(f"{self.name}_COPIES", f"The values that {self.name} copies.", len(others))
            for j in self.body.each("j", length, unrolled=MOST_COPIES_WRITTEN_OUT):
                column = index(others[int(j.value)]) if isinstance(j, Const) else self._column("other", copied, j)
                self.body.set(self.y[column], self.x[column])

    def _column(self, name: str, places: ConstTable, k: Expr) -> Variable:
        return self.body.let(name, places[k].to(Type.INDEX))

    def number(self, name: str, doc: str, values: NDArray[Any], k: Expr, kind: Type) -> tuple[Expr, str]:
        """A number for each column, and its text in a formula. It needs no table if all are equal."""
        name = f"{self.name}_{name}"
        if (values == values[0]).all():
            return constant(name, doc, values[0], kind), name.upper()
        return table(name, doc, values)[k].to(kind), f"{name}[k]"

    def from_centre(self, k: Expr, column: Expr, centres: Stored, doc: str) -> tuple[Variable, str]:
        """The value less its column's centre, and the text of that."""
        if not centres.raw.any():
            return self.body.let("offset", self.x[column]), self.x_text
        centre, text = self.number("centre", doc, centres.raw, k, self.x.type)
        return self.body.let("offset", self.x[column] - centre), f"{self.x_text} - {text}"

    def own(self, quantity: Interval) -> Interval:
        """Of the error or the relative error before the step: (WHOLE or USUAL, the step's columns)."""
        return (quantity + np.zeros((2, len(self.before.bits))))[:, self.columns]

    def finish(self, new: Replaced, doc: str, formula: str) -> StepCode:
        """`formula` is that of one new value."""
        before, arithmetic = self.before, self.builder.arithmetic
        bits, ranges = self._merged(before.bits, new.bits), self._merged(before.ranges, new.ranges)
        limits = arithmetic.stored_as(self._merged(before.limits.raw, new.limits), ranges, bits)
        error = self._merged((before.error + np.zeros((2, len(bits)))).upper, new.error.upper)
        # One relative error stands for all entries, so that of the values that are passed on must stay.
        relative = max([float(new.relative.upper.max()), *[float(before.relative.upper.max())] * self.partial])
        output = Vector(
            replace(self.y, writable=False), bits, ranges, limits, Interval.of(error), Interval.of(relative)
        )
        function = self.builder.define(
            self.name,
            (self.x, self.y),
            self.body,
            doc=doc + " The other values are copied." * self.partial,
            formula=f"{self.y_text} = {formula}",
            contract={self.x.name: before.quantity, self.y.name: output.quantity},
        )
        return StepCode(function, output)

    def _merged(self, old: NDArray[Any], new: ArrayLike) -> NDArray[Any]:
        merged = old.copy()
        merged[..., self.columns] = new
        return merged
