"""Companding: a stand-in for asinh that is made of straight lines, which integer code computes with a few shifts."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from plainsvm.model.arrays import Floats, Vector, require
from plainsvm.model.steps.base import Warp
from plainsvm.model.steps.logarithms import plus

KNOTS = np.array([0.0, 1.0, 8.0, 64.0, 512.0])
HEIGHTS = np.array([0.0, 1.0, 1.875, 2.75, 3.625])
"""Of the curve at its knots. Each line has an eighth of the slope of the one before."""


def companded(v: Floats) -> Floats:
    """Straight from knot to knot, level beyond the last, and mirrored below 0."""
    return np.asarray(np.copysign(np.interp(np.abs(v), KNOTS, HEIGHTS), v))


class Compand(Warp):
    """y = sign(v) · min(a, a/8 + 7/8, a/64 + 14/8, a/512 + 21/8, 29/8), with v = (x − centre) / cofactor and a = |v|"""

    title: ClassVar[str] = "compand"

    kind: Literal["compand"] = "compand"
    centres: Vector
    cofactors: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        fractions, exponents = np.frexp(self.cofactors)
        require(((fractions == 0.5) & (abs(exponents) < 500)).all(), "a cofactor of compand must be a power of two")
        return self

    def forward(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return companded((x - self.centres) / self.cofactors)

    def backward(self, y: Floats) -> Floats:
        return np.asarray(np.copysign(np.interp(np.abs(y), HEIGHTS, KNOTS), y) * self.cofactors + self.centres)

    def formula(self, name: str, k: int) -> str:
        centred = plus(name, -self.centres[k])
        lines = "min(a, a/8 + 7/8, a/64 + 14/8, a/512 + 21/8, 29/8)"
        return f"sign({centred}) × {lines}, where a = |{centred}| / {self.cofactors[k]:.9g}"
