"""Finding the classes and pairs that settings name."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations

from plainsvm.errors import InputError
from plainsvm.model import Label

EVERY = "*"


def find_class(classes: Sequence[Label], name: str, setting: str) -> int:
    """The class that is spelled so; else the only one in another letter case; else the number that equals it."""
    names = [str(label) for label in classes]
    if name in names:
        return names.index(name)
    if len(alike := [k for k, text in enumerate(names) if text.casefold() == name.casefold()]) == 1:
        return alike[0]  # a spreadsheet's TRUE is read as true
    with suppress(ValueError):
        return list(classes).index(float(name))
    raise InputError(f"{setting} names {name!r}, which is none of the classes: {', '.join(names)}")


def find_pair(classes: Sequence[Label], name: str, setting: str) -> tuple[int, int]:
    """`name` is two classes with a comma between them, in either order. A class may have commas of its own."""
    index = {str(label): k for k, label in enumerate(classes)}
    for cut in (position for position, character in enumerate(name) if character == ","):
        for first, second in ((name[:cut], name[cut + 1 :]), (name[:cut].strip(), name[cut + 1 :].strip())):
            if first in index and second in index and first != second:
                return min(index[first], index[second]), max(index[first], index[second])
    raise InputError(f"{setting} names {name!r}, which is not two of the classes with a comma: {', '.join(index)}")


def by_class(classes: Sequence[Label], values: Mapping[str, float], setting: str) -> dict[int, float]:
    """The values by class index. "*" stands for the classes that are not named, unless it is itself a class."""
    named = dict(values)
    every = None if EVERY in map(str, classes) else named.pop(EVERY, None)
    found = {} if every is None else dict.fromkeys(range(len(classes)), every)
    return found | {find_class(classes, name, setting): value for name, value in named.items()}


def by_pair(classes: Sequence[Label], values: Mapping[str, float], setting: str) -> dict[tuple[int, int], float]:
    found = dict.fromkeys(combinations(range(len(classes)), 2), values[EVERY]) if EVERY in values else {}
    return found | {find_pair(classes, name, setting): value for name, value in values.items() if name != EVERY}
