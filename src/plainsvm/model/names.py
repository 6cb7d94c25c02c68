"""Finding the classes, pairs and features that a user names, in a setting or in a column of labels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import TypeVar

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model.arrays import Ints
from plainsvm.model.labels import Label

Key = TypeVar("Key")
Given = TypeVar("Given")

EVERY = "*"
"""Stands for all that are not named, unless it is itself a name."""


def number_in(label: Label) -> float | None:
    """What the spellings of one number or truth value have in common."""
    text = str(label).casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None


def class_index(classes: Sequence[Label], name: Label, any_case: bool = True) -> int | None:
    """The class that is spelled so; else the only one in another letter case; else the only one of the same number.

    A label in data is not taken in any case, since training keeps such labels apart.
    """
    texts, text = [str(label) for label in classes], str(name)
    if text in texts:
        return texts.index(text)
    alike = [k for k, other in enumerate(texts) if any_case and other.casefold() == text.casefold()]
    if not alike and (number := number_in(name)) is not None:
        alike = [k for k, other in enumerate(texts) if number_in(other) == number]
    return alike[0] if len(alike) == 1 else None


def label_indexes(classes: Sequence[Label], labels: Iterable[Label]) -> Ints:
    """The class of each label from data, or −1."""
    found = (class_index(classes, label, any_case=False) for label in labels)
    return np.array([-1 if index is None else index for index in found], dtype=np.int64)


def find_class(classes: Sequence[Label], name: str, setting: str) -> int:
    if (index := class_index(classes, name)) is None:
        raise InputError(f"{setting} names {name!r}, which is none of the classes: {', '.join(map(str, classes))}")
    return index


def find_pair(classes: Sequence[Label], name: str, setting: str) -> tuple[int, int]:
    """`name` is two classes with a comma between them, in either order. A class may have commas of its own."""
    for cut in (position for position, character in enumerate(name) if character == ","):
        for sides in ((name[:cut], name[cut + 1 :]), (name[:cut].strip(), name[cut + 1 :].strip())):
            first, second = (class_index(classes, side) for side in sides)
            if first is not None and second is not None and first != second:
                return min(first, second), max(first, second)
    known = ", ".join(map(str, classes))
    raise InputError(f"{setting} names {name!r}, which is not two of the classes with a comma: {known}")


def find_feature(features: Sequence[str], name: str, setting: str) -> int:
    if name not in features:
        raise InputError(f"{setting} names {name!r}, which is none of the features: {', '.join(features)}")
    return features.index(name)


def by_class(classes: Sequence[Label], values: Mapping[str, Given], setting: str) -> dict[int, Given]:
    every = None if EVERY in map(str, classes) else range(len(classes))
    return _by_key(values, lambda name: find_class(classes, name, setting), every, setting)


def by_pair(classes: Sequence[Label], values: Mapping[str, Given], setting: str) -> dict[tuple[int, int], Given]:
    every = combinations(range(len(classes)), 2)
    return _by_key(values, lambda name: find_pair(classes, name, setting), every, setting)


def by_feature(features: Sequence[str], values: Mapping[str, Given], setting: str) -> dict[int, Given]:
    every = None if EVERY in features else range(len(features))
    return _by_key(values, lambda name: find_feature(features, name, setting), every, setting)


def _by_key(
    values: Mapping[str, Given], find: Callable[[str], Key], every: Iterable[Key] | None, setting: str
) -> dict[Key, Given]:
    """`every` is what EVERY stands for, or None where that is an ordinary name."""
    rest: dict[Key, Given] = {}
    names: dict[Key, str] = {}
    for name, value in values.items():
        if name == EVERY and every is not None:
            rest = dict.fromkeys(every, value)
        elif values[earlier := names.setdefault(find(name), name)] != value:
            raise InputError(f"{setting} gives two values to one thing, as {earlier!r} and as {name!r}")
    return rest | {key: values[name] for key, name in names.items()}
