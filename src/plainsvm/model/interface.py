"""The interface of generated code: all that firmware must know to give it a row and to read its class."""

import hashlib
import json
from dataclasses import dataclass
from typing import Self

from plainsvm.model.core import Model


@dataclass(frozen=True)
class Interface:
    """A change of it may compile without a warning, and still make every answer wrong.

    Ranges are no part of it: a value beyond them gets a status.
    """

    inputs: tuple[str, ...]
    steps: tuple[float, ...] | None
    """What one count of each input is worth. None where the inputs are floating-point numbers."""
    classes: tuple[str, ...]
    window: tuple[int, ...] = ()
    """Its length and its hop, if the inputs are the channels of one."""

    @classmethod
    def of(cls, model: Model, arithmetic: str) -> Self:
        steps = tuple(given.count_value for given in model.inputs) if arithmetic == "fixed" else None
        window = (model.window.length, model.window.hop) if model.window else ()
        return cls(model.feature_names, steps, tuple(map(str, model.classes)), window)

    @property
    def identifier(self) -> str:
        """Sixteen hexadecimal digits. Firmware may have stored them, so no release changes what is hashed."""
        parts = [self.inputs, self.steps, self.classes, *self.window]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]

    def changes_to(self, later: "Interface") -> list[str]:
        changes = _changes("input", self.inputs, later.inputs)
        if self.steps and later.steps:
            before = dict(zip(self.inputs, self.steps, strict=True))
            changes += [
                f"one count of {name!r} is worth {step:.12g} and was {before[name]:.12g}"
                for name, step in zip(later.inputs, later.steps, strict=True)
                if before.get(name, step) != step
            ]
        elif self.steps or later.steps:
            kinds = ["floating-point numbers", "integers"]
            changes.append(f"the inputs are {kinds[bool(later.steps)]} and were {kinds[bool(self.steps)]}")
        if self.window != later.window:
            changes.append(f"a row is {_row(later.window)} and was {_row(self.window)}")
        return changes + _changes("class", self.classes, later.classes)


def _row(window: tuple[int, ...]) -> str:
    return "a window of {} samples with a hop of {}".format(*window) if window else "a single one"


def _changes(noun: str, earlier: tuple[str, ...], later: tuple[str, ...]) -> list[str]:
    before, after = ({name: position for position, name in enumerate(names)} for names in (earlier, later))
    return [
        *(f"the {noun} {name!r} is new" for name in later if name not in before),
        *(f"the {noun} {name!r} is gone" for name in earlier if name not in after),
        *(
            f"the {noun} {name!r} is at position {position} and was at {before[name]}"
            for name, position in after.items()
            if before.get(name, position) != position
        ),
    ]
