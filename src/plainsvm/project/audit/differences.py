"""Comparing what is worked out again with what the pack records."""

import math
from collections.abc import Sequence
from typing import Any

from plainsvm.model import Value
from plainsvm.validation.verify.result import Check

TOLERANCE = 1e-9
"""Counts must be equal. Figures that are derived from them may differ by rounding from one machine to another."""


def judged(name: str, faults: Sequence[str], otherwise: str) -> Check:
    return Check(name=name, outcome="failed" if faults else "passed", detail="; ".join(faults) or otherwise)


def first_difference(found: Any, recorded: Any, place: str) -> str | None:
    """The first place at which what was worked out here is not what the evidence records."""
    if isinstance(found, Value) and isinstance(recorded, Value):
        found, recorded = dict(found), dict(recorded)
    if isinstance(found, dict) and isinstance(recorded, dict) and found.keys() == recorded.keys():
        inner = (first_difference(found[key], recorded[key], f"{place}.{key}") for key in found)
    elif isinstance(found, list | tuple) and isinstance(recorded, list | tuple) and len(found) == len(recorded):
        inner = (
            first_difference(*pair, f"{place}[{index}]") for index, pair in enumerate(zip(found, recorded, strict=True))
        )
    elif isinstance(found, float) and isinstance(recorded, float):
        close = math.isclose(found, recorded, rel_tol=TOLERANCE, abs_tol=TOLERANCE**2)
        return None if close else f"{place} is {recorded!r}, and should be {found!r}"
    else:
        return None if found == recorded else f"{place} is {recorded!r:.60}, and should be {found!r:.60}"
    return next(filter(None, inner), None)
