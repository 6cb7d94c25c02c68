"""Clipping."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import model_validator

from plainsvm.model.arrays import Floats, Vector, require
from plainsvm.model.steps.base import Warp


class Clip(Warp):
    """y = min(max(x, low), high)"""

    title: ClassVar[str] = "clip"

    kind: Literal["clip"] = "clip"
    lows: Vector
    highs: Vector

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.lows <= self.highs).all(), "a clip has its lower limit above its upper")
        return self

    def forward(self, x: Floats) -> Floats:
        return np.clip(x, self.lows, self.highs)

    def backward(self, y: Floats) -> Floats:
        return self.forward(y)

    def formula(self, name: str, k: int) -> str:
        return f"min(max({name}, {self.lows[k]:.9g}), {self.highs[k]:.9g})"
