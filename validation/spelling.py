"""How figures are written for a reader, alike in the terminal and in the report."""

import math

from plainsvm.validation.statistics import Bounds, Proportion

NOTHING = "-"
PROPORTION_COLUMNS = ("rows", "95% interval")


def percent(share: float | None, decimals: int = 2) -> str:
    """Only none is 0% and only all is 100%: anything else gets as many decimals as it takes to differ."""
    if share is None:
        return NOTHING
    while share not in (0, 1) and round(100 * share, decimals) in (0, 100) and decimals < 8:
        decimals += 1
    return f"{share:.{decimals}%}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points."""
    return f"{100 * difference:+.2f}"


def interval(bounds: Bounds) -> str:
    """Rounded outwards."""
    return f"{math.floor(1000 * bounds[0]) / 10:.1f} to {math.ceil(1000 * bounds[1]) / 10:.1f}%"


def proportion_cells(proportion: Proportion | None) -> tuple[str, str, str]:
    """The value, and then PROPORTION_COLUMNS."""
    if proportion is None:
        return NOTHING, "0/0", NOTHING
    return percent(proportion.value), f"{proportion.count:,}/{proportion.total:,}", interval(proportion.interval)


def proportion_phrase(proportion: Proportion) -> str:
    return "{} ({} rows; 95% interval {})".format(*proportion_cells(proportion))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}{'es' if noun.endswith(('s', 'ch')) else 's'}"


def interval_basis(proportion: Proportion) -> str:
    if proportion.runs == 1:
        return "The intervals treat the rows as independent: with no second run, the variation between runs is unknown."
    return f"The intervals allow for the variation between the {proportion.runs:,} runs."


def verdict(reliable: bool | None) -> str:
    return {True: "reliable", False: "UNRELIABLE", None: "no verdict"}[reliable]
