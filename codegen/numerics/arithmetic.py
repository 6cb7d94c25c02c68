"""The three arithmetics: how each stores a number, and how much one operation can err.

In `fixed`, a quantity with b fraction bits is the integer nearest to its value times 2^b. The floating arithmetics
have b = 0 throughout and rescale nothing, so that each part of a Program is written once for all three.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.codegen.ir.nodes import Type
from plainsvm.codegen.numerics.interval import Interval, Real
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints


@dataclass(frozen=True)
class Stored:
    """Constants as the Program holds them."""

    raw: NDArray[Any]
    value: Floats
    """What `raw` stands for."""
    error: Interval
    """The distance of `value` from the exact constant."""


@dataclass(frozen=True)
class Arithmetic:
    name: str
    real: Type
    wide: Type
    """Holds the product of two reals."""
    roundoff: float
    """The relative error of one addition or multiplication."""

    @property
    def fixed(self) -> bool:
        return self.real is Type.I32

    def bits(self, magnitude: ArrayLike, width: int) -> Ints:
        """The most fraction bits with which a number of this magnitude stays below 2^width."""
        exponent = np.frexp(np.maximum(np.asarray(magnitude, dtype=np.float64) * 1.001, 2.0**-200))[1]
        return np.asarray((width - exponent) * self.fixed, dtype=np.int64)

    def shift(self, bits: int) -> int:
        return bits * self.fixed

    def round(self, values: ArrayLike, bits: ArrayLike = 0) -> NDArray[Any]:
        """The nearest numbers of the arithmetic. Subnormals become zero, as some processors would make them."""
        exact = np.asarray(values, dtype=np.float64)
        if self.fixed:
            exact = np.rint(np.ldexp(exact, np.asarray(bits)))
            self.check_size(np.abs(exact), 2.0**62)
            return np.asarray(exact, dtype=np.int64)
        self.check_size(np.abs(exact))
        return np.where(np.abs(exact) < self.tiny, 0.0, exact).astype(self.real.dtype)

    def store(self, exact: Real, bits: ArrayLike = 0) -> Stored:
        exact = Interval.of(exact)
        return self.stored_as(self.round(exact.middle, bits), exact, bits)

    def stored_as(self, raw: NDArray[Any], exact: Real, bits: ArrayLike) -> Stored:
        """Where the numbers that stand for the exact ones are settled already."""
        value = np.ldexp(raw.astype(np.float64), -np.asarray(bits) * self.fixed)
        return Stored(raw, value, abs(Interval.of(exact) - value))

    def limits_around(self, ranges: Floats, error: Interval, bits: ArrayLike) -> NDArray[Any]:
        """Of computed values that err by so much from exact ones. Both are (WHOLE or USUAL, lower or upper, entry)."""
        margin = error + self.quantum(bits) + self.growth(2) * np.abs(ranges).max(axis=1)
        return self.round(ranges + margin.upper[:, None] * np.array([[-1], [1]]), bits)

    def store_above(self, limit: Interval, bits: int) -> NDArray[Any]:
        """Numbers that are not below the limit, even after two more roundings."""
        return self.round((limit * (1 + self.growth(8)) + self.quantum(bits, 2) * 2).upper, bits)

    def growth(self, roundings: ArrayLike) -> Interval:
        """(1 + roundoff)^n - 1 ≤ n·roundoff·(1 + 2n·roundoff), which holds while n·roundoff ≤ 1/2."""
        first_order = Interval.of(roundings) * self.roundoff
        return first_order * (1 + first_order * 2)

    def quantum(self, bits: ArrayLike, products: ArrayLike = 1) -> Interval:
        """The absolute error of a sum of products: one rescaling in `fixed`, otherwise an underflow in each."""
        if self.fixed:
            return Interval.of(np.ldexp(0.5, -np.asarray(bits)))
        return Interval.of(products) * (4 * self.tiny)

    @property
    def tiny(self) -> float:
        return float(np.finfo(self.real.dtype).smallest_normal)

    def check_size(self, magnitude: ArrayLike, limit: float | None = None) -> None:
        limit = limit or (2.0**120 if self.real is Type.F32 else 2.0**500)
        if not (np.asarray(magnitude) < limit).all():
            raise self.refusal("its numbers could overflow within the declared input range")

    def refusal(self, reason: str, remedy: str = "declare narrower ranges (--range)") -> InputError:
        wider = {"fixed": ", or try --arithmetic float32 or float64", "float32": ", or use --arithmetic float64"}
        remedy += wider.get(self.name, "")
        return InputError(f"this model cannot be computed in {self.name}: {reason}. To mend it, {remedy}")


ARITHMETICS = {
    "float32": Arithmetic("float32", Type.F32, Type.F32, 2.0**-24),
    "float64": Arithmetic("float64", Type.F64, Type.F64, 2.0**-53),
    "fixed": Arithmetic("fixed", Type.I32, Type.I64, 0.0),
}


def arithmetic_named(name: str) -> Arithmetic:
    if name not in ARITHMETICS:
        raise InputError(f"there is no arithmetic {name!r}; choose one of {', '.join(ARITHMETICS)}")
    return ARITHMETICS[name]
