"""The steps that a Transform can take before its scaling."""

from typing import Annotated

from pydantic import Field

from plainsvm.model.steps.base import BaseStep, Warp
from plainsvm.model.steps.clip import Clip
from plainsvm.model.steps.compand import Compand
from plainsvm.model.steps.compensation import Compensation
from plainsvm.model.steps.logarithms import Asinh, Log
from plainsvm.model.steps.window import Window, WindowFeature

Step = Annotated[Asinh | Clip | Compand | Compensation | Log | Window, Field(discriminator="kind")]
"""Code that treats the steps differently matches on them and ends in `assert_never`."""

__all__ = ["Asinh", "BaseStep", "Clip", "Compand", "Compensation", "Log", "Step", "Warp", "Window", "WindowFeature"]
