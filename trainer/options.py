"""How a setting appears on the command line, and the readers of what is typed there."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Any

from plainsvm.errors import InputError

SPECIALIST_FORM = "A,B[:cost=C][:gamma=G][:features=X,Y]"


class Group(StrEnum):
    """The headings of `plainsvm train --help`, in their order."""

    MAIN = "Main options"
    FEATURES = "Features"
    KERNEL = "Kernel and solver"
    TUNING = "Tuning"
    DECISIONS = "Decisions"
    RUNS = "Runs"


@dataclass(frozen=True)
class Option:
    """Stands in the `Annotated` type of a setting. A switch, a number or a word needs only a group and a help."""

    group: Group
    help: str
    """A default that is a number or a word is added to it."""
    metavar: str | None = None
    """None shows the words of a Literal."""
    _: KW_ONLY
    flag: str | None = None
    """None means the setting's name with hyphens, after --no- for a switch that is on by default."""
    read: Callable[[str], Any] | None = None
    """From the typed text to the setting. None reads it by its type."""
    read_all: Callable[[Sequence[str]], Any] | None = None
    """Makes the option repeatable, and gets all its texts."""
    sklearn: str | None = None
    """The parameter of `SVC`, where scikit-learn has a name of its own."""


def number(text: str) -> float:
    """It may be a percentage."""
    try:
        return float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    except (ArithmeticError, ValueError):
        raise InputError(f"{text!r} is not a number") from None


def share(text: str) -> float:
    if not 0 <= (value := number(text)) <= 1:
        raise InputError(f"{text} is not between 0 and 1; write 0.95 or 95%")
    return value


def numbers(text: str) -> list[float]:
    return [number(part) for part in text.split(",")]


def names(text: str) -> list[str]:
    """Between commas. A name that has a comma stands in double quotes."""
    from plainsvm.tables.columns import split_names

    return split_names(text)


def named_values(
    entries: Sequence[str], read: Callable[[str], Any] = number, bare: str | None = None
) -> dict[str, Any]:
    """NAME=VALUE entries. A value alone is for the name `bare`."""
    values = {}
    for entry in entries:
        name, equals, value = entry.rpartition("=")
        if not equals and bare is None:
            raise InputError(f"{entry!r} lacks '=' and a value")
        values[name if equals else str(bare)] = read(value)
    return values


def named_texts(entries: Sequence[str]) -> dict[str, str]:
    return named_values(entries, str, bare="*")


def named_shares(entries: Sequence[str]) -> dict[str, float]:
    return named_values(entries, share, bare="*")


def named_ranges(entries: Sequence[str]) -> dict[str, tuple[float, float]]:
    ranges = {}
    for entry in entries:
        name, _, ends = entry.rpartition("=")
        try:
            low, high = map(float, ends.split(":"))
        except ValueError:
            raise InputError(f"a range is written NAME=LOW:HIGH, such as x1=0:65535, and not {entry!r}") from None
        ranges[name] = low, high
    return ranges


def weights_or_balanced(entries: Sequence[str]) -> dict[str, float] | str:
    return "balanced" if list(entries) == ["balanced"] else named_values(entries)


def losses(entries: Sequence[str]) -> dict[str, dict[str, float]]:
    matrix: dict[str, dict[str, float]] = {}
    for pair, value in named_values(entries).items():
        true, predicted = _two_classes(pair)
        matrix.setdefault(true, {})[predicted] = value
    return matrix


def specialists(entries: Sequence[str]) -> list[dict[str, Any]]:
    return [_specialist(entry) for entry in entries]


def _specialist(text: str) -> dict[str, Any]:
    classes, *parts = re.split(r":(?=\w+=)", text)
    readers: dict[str, Callable[[str], Any]] = {"cost": number, "gamma": number, "features": names}
    specialist = {"classes": _two_classes(classes)}
    for key, value in (part.split("=", 1) for part in parts):
        if key not in readers:
            raise InputError(f"a specialist has no {key!r}; the form is {SPECIALIST_FORM}")
        specialist[key] = readers[key](value)
    return specialist


def _two_classes(text: str) -> list[str]:
    if len(classes := names(text)) != 2:
        raise InputError(f"{text!r} is not two classes with a comma; put a name that has a comma in double quotes")
    return classes
