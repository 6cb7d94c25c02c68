"""The steps that draw in a long tail: the logarithm, and asinh, which also takes 0 and negative values."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from plainsvm.model.arrays import Floats, Vector, require
from plainsvm.model.steps.base import Warp

_MOST_EXPONENT = 300.0
"""An inverse stays finite if its argument is held below this."""


def plus(name: str, number: float) -> str:
    return f"{name} {'+' if number > 0 else '−'} {abs(number):.9g}" if number else name


class Asinh(Warp):
    """y = asinh((x − centre) / cofactor): a straight line within a cofactor of the centre, and a logarithm beyond."""

    title: ClassVar[str] = "asinh"

    kind: Literal["asinh"] = "asinh"
    centres: Vector
    cofactors: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(((self.cofactors > 1e-150) & (self.cofactors < 1e150)).all(), "a cofactor must be a positive number")
        return self

    def forward(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.arcsinh(np.clip((x - self.centres) / self.cofactors, -1e300, 1e300))

    def backward(self, y: Floats) -> Floats:
        return np.sinh(np.clip(y, -_MOST_EXPONENT, _MOST_EXPONENT)) * self.cofactors + self.centres

    def formula(self, name: str, k: int) -> str:
        centred = f"({plus(name, -self.centres[k])})" if self.centres[k] else name
        return f"asinh({centred} / {self.cofactors[k]:.9g})"


class Log(Warp):
    """y = ln(max(x, floor) + shift)"""

    title: ClassVar[str] = "log"

    kind: Literal["log"] = "log"
    floors: Vector
    shifts: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.floors + self.shifts > 0).all(), "a logarithm's floor and shift must have a positive sum")
        return self

    def forward(self, x: Floats) -> Floats:
        return np.log(np.maximum(x, self.floors) + self.shifts)

    def backward(self, y: Floats) -> Floats:
        return np.maximum(np.exp(np.minimum(y, _MOST_EXPONENT)) - self.shifts, self.floors)

    def formula(self, name: str, k: int) -> str:
        return f"ln({plus(f'max({name}, {self.floors[k]:.9g})', self.shifts[k])})"
