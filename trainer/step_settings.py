"""The settings that ask for a warp of a feature before the scaling."""

from math import isfinite

from plainsvm.errors import InputError
from plainsvm.model import require

WARP_FORMS = "asinh[:COFACTOR], log, clip:LOW:HIGH or none"
_NUMBERS_TAKEN = {"asinh": (0, 1), "log": (0,), "clip": (2,), "none": (0,)}


def read_warp(text: str) -> tuple[str, tuple[float, ...]]:
    """Its kind and its numbers."""
    kind, *parts = text.strip().lower().split(":")
    kind = "asinh" if kind == "arcsinh" else kind
    try:
        numbers = tuple(map(float, parts))
        require(len(numbers) in _NUMBERS_TAKEN.get(kind, ()) and all(map(isfinite, numbers)), "")
    except ValueError:
        raise InputError(f"a transform is {WARP_FORMS}, and not {text!r}") from None
    if kind == "asinh" and numbers and not 1e-100 < numbers[0] < 1e100:
        raise InputError(f"the cofactor in {text!r} must be a positive number")
    if kind == "clip" and numbers[0] >= numbers[1]:
        raise InputError(f"the limits in {text!r} must be two different numbers, the lower first")
    return kind, numbers
