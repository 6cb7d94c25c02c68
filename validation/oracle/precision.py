"""The kinds of number in which the oracle computes."""

import decimal
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats

Numbers = NDArray[Any]


Precision = Literal["double", "extended", "decimal"]
"""float64; the platform's long double, which has 64 bits on x86-64 Linux; or DECIMAL_DIGITS digits."""


DECIMAL_DIGITS = 40


def exactly(values: Any, precision: Precision) -> Numbers:
    """Every float64 has an exact value in each of the precisions."""
    if precision == "decimal":
        return np.asarray(np.frompyfunc(decimal.Decimal, 1, 1)(np.asarray(values, dtype=np.float64).astype(object)))
    return np.asarray(values, dtype=np.float64 if precision == "double" else np.longdouble)


def errors(given: Floats, exact: Numbers) -> Floats:
    """|given - exact|, subtracted before anything is rounded to float64."""
    return np.asarray(np.abs((exactly(given, "decimal") if exact.dtype == object else given) - exact), np.float64)
