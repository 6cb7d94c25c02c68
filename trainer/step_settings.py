"""The settings that ask for steps before the scaling: a warp of a feature, and a spillover matrix."""

from collections.abc import Sequence
from math import isfinite
from typing import Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Value, require
from plainsvm.model.steps.compensation import MOST_CONDITION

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


class Spillover(Value):
    """measured = true @ matrix: row i holds the share of dye i's light that each channel sees."""

    channels: tuple[str, ...] = Field(min_length=1)
    matrix: tuple[tuple[float, ...], ...]
    aliases: tuple[str, ...] = ()
    """A second name for each channel, such as its marker."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        n = len(self.channels)
        require(len(set(self.channels)) == n, "the spillover names a channel twice")
        require(len(self.aliases) in (0, n), "the spillover needs an alias for each channel, or none")
        require(
            {len(self.matrix), *map(len, self.matrix)} == {n}, "a spillover has a row and a column for each channel"
        )
        require(
            np.allclose(np.diag(self.matrix), 1, rtol=0, atol=1e-6),
            "a spillover matrix has 1 on its diagonal; give it, and not its inverse, the compensation matrix",
        )
        require(np.linalg.cond(self.matrix) < MOST_CONDITION, "the spillover has no inverse: two dyes look alike")
        return self

    @classmethod
    def read(cls, path: PathLike) -> Self:
        from plainsvm.tables.spillover import spillover_in

        found = spillover_in(path)
        try:
            return cls(channels=found.channels, matrix=found.matrix.tolist(), aliases=found.aliases)
        except ValidationError as error:
            raise InputError(f"{path}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None

    def columns_in(self, names: Sequence[str]) -> dict[int, int]:
        """For each channel that is among the names, its place there. Letter case and spacing do not count."""
        from plainsvm.tables.table import folded

        places = {folded(name): j for j, name in enumerate(names)} | {name: j for j, name in enumerate(names)}
        found: dict[int, int] = {}
        for spellings in (self.channels, self.aliases):
            for k, name in enumerate(spellings):
                place = places.get(name, places.get(folded(name)))
                if name and place is not None and place not in found.values():
                    found.setdefault(k, place)
        return found
