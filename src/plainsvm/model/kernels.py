"""The table of kernels. Code that treats each kernel in its own way matches on `kind` and ends in `assert_never`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from plainsvm.model.arrays import Floats, Value, require

MAX_DEGREE = 20

KernelKind = Literal["linear", "poly", "rbf", "sigmoid", "custom"]
TrainedKernel = Literal["rbf", "linear", "poly"]
"""Those that the trainer offers by name."""


@dataclass(frozen=True)
class KernelFacts:
    formula: str
    """Of two points s and t."""
    parameters: tuple[str, ...] = ()
    """The fields of Kernel that the formula uses."""
    of_distance: bool = False
    """It depends on ‖s − t‖ and falls from 1 to 0. The others depend on s·t."""
    semidefinite: bool = True
    """Every Gram matrix is positive semidefinite, if coef0 is not negative."""


KERNELS: dict[KernelKind, KernelFacts] = {
    "linear": KernelFacts("s·t"),
    "poly": KernelFacts("(gamma s·t + coef0) ^ degree", ("gamma", "degree", "coef0")),
    "rbf": KernelFacts("exp(−gamma ‖s − t‖²)", ("gamma",), of_distance=True),
    "sigmoid": KernelFacts("tanh(gamma s·t + coef0)", ("gamma", "coef0"), semidefinite=False),
    "custom": KernelFacts("a Python function"),
}


class Kernel(Value):
    kind: KernelKind
    gamma: float = Field(default=1.0, gt=0)
    degree: int = Field(default=3, ge=1, le=MAX_DEGREE)
    coef0: float = 0.0
    function: Callable[[Floats, Floats], Floats] | None = Field(default=None, exclude=True)
    """Of a custom kernel: function(rows, other rows) is the Gram matrix. It is neither stored nor generated."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        require((self.kind == "custom") == (self.function is not None), "only a custom kernel has a function")
        return self

    @property
    def facts(self) -> KernelFacts:
        return KERNELS[self.kind]

    @property
    def is_linear(self) -> bool:
        """An expansion of it is a weighted sum of the features."""
        return self.kind == "linear"

    @property
    def is_semidefinite(self) -> bool:
        return self.facts.semidefinite and not ("coef0" in self.facts.parameters and self.coef0 < 0)

    def __str__(self) -> str:
        return ", ".join([self.kind, *(f"{name} {getattr(self, name):g}" for name in self.facts.parameters)])
