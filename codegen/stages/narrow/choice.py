"""Whether a Model gets the narrow code, and how much of the work before the scores that code takes over."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.counts import Counts
from plainsvm.codegen.ir.builder import ProgramBuilder
from plainsvm.codegen.numerics.arithmetic import ARITHMETICS
from plainsvm.codegen.numerics.vectors import Vector
from plainsvm.codegen.stages.conversion import write_conversion
from plainsvm.codegen.stages.inputs import describe_inputs
from plainsvm.codegen.stages.narrow.grid import grid_of
from plainsvm.codegen.stages.narrow.scores import write_narrow_scores
from plainsvm.codegen.stages.narrow.weights import weights_for
from plainsvm.codegen.stages.scores import Scores
from plainsvm.codegen.stages.steps.columns import StepCode
from plainsvm.codegen.stages.transform import write_transform
from plainsvm.codegen.stages.windows.features import write_window
from plainsvm.model import Floats, Model
from plainsvm.model.steps import Clip


@dataclass(frozen=True)
class NarrowCode:
    scores: Scores
    steps: tuple[StepCode, ...]
    """Those that come first. The scores may do a last clipping themselves."""
    takes_counts: bool
    """The scores read the inputs as the caller gives them, whatever a count is worth, so nothing is converted."""


def write_narrow(
    builder: ProgramBuilder, inputs: Vector, values: Vector, steps: tuple[StepCode, ...]
) -> NarrowCode | None:
    """`steps` are those of the transform, which start from `values`."""
    model = builder.model
    if not (grid := builder.arithmetic.fixed and grid_of(model)):
        return None
    last = model.transform.steps[-1] if steps and not model.novelty else None
    for clip in ([last] if isinstance(last, Clip) else []) + [None]:
        before = steps[:-1] if clip else steps
        takes_counts = not (before or model.alignment or model.novelty)
        features = inputs if takes_counts else before[-1].output if before else values
        of_counts = takes_counts and not builder.whole_model.window
        count_values = Counts.of(model).steps if of_counts else np.ldexp(1.0, -features.bits)
        if weights := weights_for(model.transform, grid, features, count_values, clip):
            return NarrowCode(write_narrow_scores(builder, grid, weights, features), before, takes_counts)
    return None


def feature_count_values(model: Model) -> Floats:
    """What one count of each of its features is worth to narrow code that follows the model's steps."""
    if not (model.transform.steps or model.alignment):
        return Counts.of(model).steps
    builder = ProgramBuilder(model, ARITHMETICS["fixed"])
    inputs = describe_inputs(builder)
    conversion = (
        write_window(builder, model.window, inputs).conversion if model.window else write_conversion(builder, inputs)
    )
    return np.ldexp(1.0, -write_transform(builder, conversion.values if conversion else inputs).features.vector.bits)
