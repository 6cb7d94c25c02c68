"""What holds for the numbers that a function takes and gives: their format, their range and their error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

RESULT = "return"
"""The key of a function's result in its Contract."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """Of a number or an array. Each field has one value for all entries, or one for each of the leading entries."""

    bits: NDArray[Any] | None = None
    """The code holds the value times 2^bits. They are 0 in floating point, and None where any format will do."""
    range: tuple[NDArray[Any], NDArray[Any]] | None = None
    """The least and the greatest number, as the code holds them. None where nothing is claimed beyond the type."""
    error: NDArray[Any] | None = None
    """A limit on |value - exact value|, in real numbers. In a stage it counts from the measurements on."""


Contract = Mapping[str, Quantity]
"""By a parameter's name, or RESULT. It holds for every call that the Program makes, whatever the inputs.

A parameter is described on entry, unless it is an array that the function writes, which is described on return.
"""
