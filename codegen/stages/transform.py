"""From the checked inputs to the features: the nonlinear steps of the Model's transform, one function each.

The scaling and the projection that end a transform get no function here. Each later stage folds them into its own
constants, through `affine.feature_map`.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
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
from plainsvm.model import Transform
from plainsvm.model.steps import Asinh, Clip, Compand, Compensation, Log, Step, Window

Emitter = Callable[[ProgramBuilder, Vector], StepCode]


def emitters(transform: Transform) -> list[Emitter]:
    """One for each step before the scaling. A field that a Transform gains must be given its code here."""
    unknown = type(transform).model_fields.keys() - {"steps", "scaling", "projection"}
    assert not unknown, f"no code is emitted for the transform's {sorted(unknown)}"
    seen: Counter[str] = Counter()
    found = []
    for step in transform.steps:
        seen[step.kind] += 1
        found.append(_emitter(step, f"apply_{step.kind}" + f"_{seen[step.kind]}" * (seen[step.kind] > 1)))
    return found


def _emitter(step: Step, name: str) -> Emitter:
    """`name` is that of the step's function."""
    match step:
        case Clip():
            return partial(write_clip, step, name)
        case Compand():
            return partial(write_compand, step, name)
        case Asinh():
            return partial(write_asinh, step, name)
        case Log():
            return partial(write_log, step, name)
        case Compensation():
            return partial(write_compensation, step, name)
        case Window():
            raise AssertionError("the code of a window comes before the transform's")
        case _:
            assert_never(step)


def write_steps(builder: ProgramBuilder, inputs: Vector, chosen: Sequence[Emitter]) -> tuple[StepCode, ...]:
    steps: list[StepCode] = []
    for emit in chosen:
        steps.append(emit(builder, steps[-1].output if steps else inputs))
    return tuple(steps)


def call_steps(body: Body, steps: Sequence[StepCode], x: Variable) -> Variable:
    """What the steps make of inputs that have passed the range test."""
    for step in steps:
        made = step.output.variable
        before, x = x, body.array(made.name, made.type, *made.shape)
        body.do(step.function(before, x))
    return x


@dataclass(frozen=True)
class TransformCode:
    steps: tuple[StepCode, ...]
    features: Features

    def write(self, body: Body, x: Variable) -> Variable:
        """The features of inputs that have passed the range test."""
        return call_steps(body, self.steps, x)


def write_transform(builder: ProgramBuilder, inputs: Vector) -> TransformCode:
    steps = write_steps(builder, inputs, emitters(builder.model.transform))
    return TransformCode(steps, _centred(builder, steps[-1].output if steps else inputs))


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
