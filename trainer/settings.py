"""Everything that decides which model a set of rows gives."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_serializer, field_validator, model_validator

from plainsvm.errors import InputError
from plainsvm.model import MAX_DEGREE, Floats, Kernel, ScalingMethod, require
from plainsvm.trainer.choices import Choices
from plainsvm.trainer.runs.settings import RunSettings

Positive = Annotated[float, Field(gt=0)]
KernelFunction = Callable[[Floats, Floats], Floats]
FeatureMap = Literal["squares", "interactions", "quadratic"]


class Settings(Choices):
    """All that `train` needs besides the data. Each field is an option of `plainsvm train`."""

    kernel: Literal["rbf", "linear", "poly"] | KernelFunction = "rbf"
    """A function gives the Gram matrix of two arrays of scaled rows. It is for study, and is solved in cvxpy."""
    cost: Positive = 1.0
    gamma: Positive | None = None
    """None means 1 / features."""
    degree: int = Field(default=3, ge=1, le=MAX_DEGREE)
    coef0: float = 1.0
    scale: ScalingMethod = "standard"
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """Declared input ranges, by feature. The others are the training range, widened."""
    feature_map: FeatureMap | None = None
    """Products of the scaled features, added under the linear kernel. Quadratic is squares and interactions."""
    class_weights: dict[str, Positive] | Literal["balanced"] | None = None
    """Factors on the cost, by the text of the label. Balanced gives every class the same total weight."""

    objective: Literal["hinge", "logistic"] = "hinge"
    solver: Literal["smo", "cvxpy"] = "smo"
    hard_margin: bool = False
    """Allow no slack. This replaces the cost, and is solved in cvxpy."""
    budget: Positive | None = None
    """The most slack that a pair of classes may use in all. This replaces the cost, and is solved in cvxpy."""
    tolerance: float = Field(default=1e-3, ge=1e-10, le=0.1)
    """How far, in units of the score, a row may be from the conditions of optimality."""

    runs: RunSettings = RunSettings()
    seed: int = Field(default=0, ge=0)
    """For folds and samples. The hinge solvers draw nothing."""

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
                raise InputError(f"there is no setting {first['loc'][0]!r}") from None
            cause = first["msg"].removeprefix("Value error, ")
            place = f"{first['loc'][0]} cannot be {first['input']!r}: " if first["loc"] else ""
            raise InputError(place + cause[0].lower() + cause[1:]) from None

    @field_validator("class_weights", mode="before")
    @classmethod
    def _labels_as_text(cls, given: Any) -> Any:
        return {str(label): value for label, value in given.items()} if isinstance(given, dict) else given

    @field_serializer("kernel", when_used="json")
    def _kernel_name(self, kernel: str | KernelFunction) -> str:
        return kernel if isinstance(kernel, str) else "custom"

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        require(not self.feature_map or self.kernel == "linear", "a feature map needs the linear kernel")
        require(not (self.hard_margin and self.budget), "a hard margin has no slack, so it takes no budget")
        require(
            self.objective == "hinge" or not self.uses_cvxpy,
            "cvxpy, the hard margin, the budget and kernel functions are for the hinge loss, not the logistic",
        )
        require(
            self.kernel != "poly" or self.coef0 >= 0,
            "coef0 cannot be negative: the polynomial kernel would not be positive semidefinite",
        )
        return self

    @property
    def uses_cvxpy(self) -> bool:
        return self.solver == "cvxpy" or self.hard_margin or self.budget is not None or callable(self.kernel)

    def kernel_for(self, n_features: int) -> Kernel:
        if not isinstance(self.kernel, str):
            return Kernel(kind="custom", function=self.kernel)
        if self.kernel == "linear":
            return Kernel(kind="linear")
        gamma = self.gamma or 1 / n_features
        if self.kernel == "rbf":
            return Kernel(kind="rbf", gamma=gamma)
        return Kernel(kind="poly", gamma=gamma, degree=self.degree, coef0=self.coef0)
