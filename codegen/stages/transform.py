"""From the checked inputs to the features: the nonlinear steps of the Model's transform, one function each.

The scaling and the projection that end a transform get no function here. Each later stage folds them into its own
constants, through `affine.feature_map`.
"""

from collections import Counter
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, table
from plainsvm.codegen.ir.nodes import Variable
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import USUAL, Features, Signal, Vector
from plainsvm.codegen.stages.steps.clip import write_clip
from plainsvm.codegen.stages.steps.columns import StepCode
from plainsvm.codegen.stages.steps.compand import write_compand
from plainsvm.codegen.stages.steps.compensation import write_compensation
from plainsvm.codegen.stages.steps.logarithms import write_asinh, write_log
from plainsvm.model.steps import Asinh, Clip, Compand, Compensation, Log, Step, Window


@dataclass(frozen=True)
class TransformCode:
    steps: tuple[StepCode, ...]
    features: Features

    def write(self, body: Body, x: Variable) -> Variable:
        """The features of inputs that have passed the range test."""
        for step in self.steps:
            made = step.output.variable
            before, x = x, body.array(made.name, made.type, *made.shape)
            body.do(step.function(before, x))
        return x


def write_transform(builder: ProgramBuilder, inputs: Vector) -> TransformCode:
    transform = builder.model.transform
    unknown = type(transform).model_fields.keys() - {"steps", "scaling", "projection"}
    assert not unknown, f"no code is emitted for the transform's {sorted(unknown)}"
    seen: Counter[str] = Counter()
    steps, vector = [], inputs
    for step in transform.steps:
        seen[step.kind] += 1
        name = f"apply_{step.kind}" + f"_{seen[step.kind]}" * (seen[step.kind] > 1)
        steps.append(_write_step(step, name, builder, vector))
        vector = steps[-1].output
    return TransformCode(tuple(steps), _centred(builder, vector))


def _write_step(step: Step, name: str, builder: ProgramBuilder, before: Vector) -> StepCode:
    """`name` is that of the step's function."""
    match step:
        case Clip():
            return write_clip(step, name, builder, before)
        case Compand():
            return write_compand(step, name, builder, before)
        case Asinh():
            return write_asinh(step, name, builder, before)
        case Log():
            return write_log(step, name, builder, before)
        case Compensation():
            return write_compensation(step, name, builder, before)
        case Window():
            raise AssertionError("the code of a window comes before the transform's")
        case _:
            assert_never(step)


def _centred(builder: ProgramBuilder, vector: Vector) -> Features:
    """Subtracting an origin first keeps the digits of a feature that varies little for its size."""
    arithmetic, scaling, (low, high) = builder.arithmetic, builder.model.transform.scaling, vector.ranges[USUAL]
    wanted = np.where((low < scaling.offsets) & (scaling.offsets < high), scaling.offsets, low / 2 + high / 2)
    # x - origin is 0 or at least a rounding unit of the origin; away from 0, that keeps its square normal.
    spread = np.minimum(np.where(high > low, high - low, 1), 1 / np.where(scaling.scales, np.abs(scaling.scales), 1))
    origin = arithmetic.store(np.where(np.abs(wanted) < spread / 2**12, spread / 2**12, wanted), vector.bits)

    # An error in proportion to x is one in proportion to x - origin, plus a constant; the subtraction rounds both.
    rounding = arithmetic.growth(1)
    error = (vector.error + vector.relative * np.abs(origin.value)) * (1 + rounding)
    relative = vector.relative + rounding + vector.relative * rounding
    farthest = (abs(Interval.of(vector.ranges) - origin.value) + vector.limits.error * 2 + error * 2).upper.max(axis=1)
    centred = Signal(vector.bits, Interval.of(farthest) * (1 + relative), error + np.zeros_like(farthest), relative)
    return Features(vector, table("origin", "Subtracted from the features first.", origin.raw), origin.value, centred)
