"""Class labels and their order."""

import math
from collections.abc import Iterable

Label = bool | int | float | str


def _number(label: Label) -> float | None:
    try:
        value = float(label) if isinstance(label, str) else label
    except ValueError:
        return None
    return None if isinstance(value, float) and math.isnan(value) else value


def sorted_labels(labels: Iterable[Label]) -> tuple[Label, ...]:
    """By value if every label is a number or spells one, otherwise by text."""
    by_text = sorted(labels, key=str)
    if any(_number(label) is None for label in by_text):
        return tuple(by_text)
    return tuple(sorted(by_text, key=lambda label: _number(label) or 0))
