"""The steps that a Transform can take before its scaling."""

from typing import Annotated

from pydantic import Field

from plainsvm.model.steps.base import BaseStep, Warp
from plainsvm.model.steps.clip import Clip

Step = Annotated[Clip, Field(discriminator="kind")]
"""Code that treats the steps differently matches on them and ends in `assert_never`."""

__all__ = ["BaseStep", "Clip", "Step", "Warp"]
