"""Comparing what is worked out again with what the pack records."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from plainsvm.model import Value
from plainsvm.validation.verify.result import Check

TOLERANCE = 1e-9
"""Counts must be equal. Figures that are derived from them may differ by rounding from one machine to another."""
QUANTILE_TOLERANCE = 1e-6
"""For the ends of intervals: some versions of scipy find a distribution's quantile to only eight digits."""


def check_of(name: str, faults: Sequence[str], otherwise: str) -> Check:
    return Check(name=name, outcome="failed" if faults else "passed", detail="; ".join(faults) or otherwise)


def first_difference(
    found: Any, recorded: Any, place: str, ignored: Collection[str] = (), only_recorded: bool = False
) -> str | None:
    """The first place at which what was worked out here is not what the evidence records.

    `ignored` names fields, at any depth. With `only_recorded`, so are those that an earlier release did not yet write.
    """
    parts: list[tuple[Any, Any, str]]
    if isinstance(found, Value) and isinstance(recorded, Value):
        keys = [key for key, _ in recorded if key in recorded.model_fields_set or not only_recorded]
        parts = [(getattr(found, k, None), getattr(recorded, k), f"{place}.{k}") for k in keys if k not in ignored]
    elif isinstance(found, dict) and isinstance(recorded, dict) and found.keys() == recorded.keys():
        parts = [(found[key], recorded[key], f"{place}.{key}") for key in found]
    elif isinstance(found, list | tuple) and isinstance(recorded, list | tuple) and len(found) == len(recorded):
        parts = [(found[index], recorded[index], f"{place}[{index}]") for index in range(len(found))]
    elif isinstance(found, float) and isinstance(recorded, float):
        tolerance = QUANTILE_TOLERANCE if "interval" in place else TOLERANCE
        close = math.isclose(found, recorded, rel_tol=tolerance, abs_tol=tolerance / 1_000)
        return None if close else f"{place} is {recorded!r}, and should be {found!r}"
    else:
        return None if found == recorded else f"{place} is {recorded!r:.60}, and should be {found!r:.60}"
    return next(filter(None, (first_difference(*part, ignored, only_recorded) for part in parts)), None)
