"""What the generator knows of the vectors that flow from stage to stage: their format, range and error."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Const, ConstTable, Variable
from plainsvm.codegen.numerics.arithmetic import Stored
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.model import Floats, Ints

WHOLE, USUAL = 0, 1
"""Magnitudes and errors have a row for the whole declared range, and one for the usual range."""


@dataclass(frozen=True)
class Vector:
    """The checked inputs, or what a step of the transform makes of them.

    Each entry is within error + relative·|exact| of its exact value.
    """

    variable: Variable
    """The parameter as which a function takes it."""
    bits: Ints
    ranges: Floats
    """Of the exact values: (WHOLE or USUAL, lower or upper, entry)."""
    limits: Stored
    """The same of the computed values."""
    error: Interval
    """For each entry. After a step it may have a row for WHOLE and one for USUAL."""
    relative: Interval

    @property
    def length(self) -> Const:
        return self.variable.shape[0]

    @property
    def quantity(self) -> Quantity:
        low, high = self.limits.raw[WHOLE]
        error = self.error + self.relative * np.abs(self.ranges).max(axis=1)
        return Quantity(self.bits, (low, high), error.upper[WHOLE])


@dataclass(frozen=True)
class Signal:
    """A computed vector that is known by its size: each entry is within error + relative·|exact| of its exact value."""

    bits: Ints
    magnitude: Interval
    error: Interval
    relative: Interval

    @property
    def worst_error(self) -> Interval:
        return self.error + self.relative * self.magnitude

    @property
    def size(self) -> Interval:
        """A limit for the computed values."""
        return self.magnitude + self.worst_error

    @property
    def quantity(self) -> Quantity:
        most = np.ldexp(self.size.upper[WHOLE], self.bits)
        return Quantity(self.bits, (-most, most), self.worst_error.upper[WHOLE])


@dataclass(frozen=True)
class Features:
    """What the kernels, the weights and the novelty test start from: a vector, less an origin amid the data."""

    vector: Vector
    origin: ConstTable
    origin_value: Floats
    centred: Signal

    @property
    def variable(self) -> Variable:
        return self.vector.variable

    @property
    def contract(self) -> dict[str, Quantity]:
        return {self.variable.name: self.vector.quantity}
