"""From the inputs to what the kernels see."""

from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Model
from plainsvm.model.steps import Clip, Step
from plainsvm.validation.oracle.precision import Numbers, Precision, exactly


def in_range(model: Model, x: Floats) -> NDArray[np.bool_]:
    inside = [(f.low <= column) & (column <= f.high) for f, column in zip(model.inputs, x.T, strict=True)]
    return np.asarray(np.all(inside, axis=0))


def stepped(step: Step, x: Numbers, precision: Precision) -> Numbers:
    """What one step makes of (rows, values)."""
    y = x.copy()
    match step:
        case Clip():
            for j, low, high in zip(step.columns, *exactly([step.lows, step.highs], precision), strict=True):
                y[:, j] = np.where(x[:, j] < low, low, np.where(x[:, j] > high, high, x[:, j]))
        case _:
            assert_never(step)
    return y


def scaled(model: Model, x: Floats, precision: Precision) -> Numbers:
    """z, in which novelty is measured."""
    values, scaling = exactly(x, precision), model.transform.scaling
    for step in model.transform.steps:
        values = stepped(step, values, precision)
    return np.asarray((values - exactly(scaling.offsets, precision)) * exactly(scaling.scales, precision))


def transformed(model: Model, x: Floats, precision: Precision) -> Numbers:
    """u, which the kernels take."""
    z, projection = scaled(model, x, precision), model.transform.projection
    if not projection:
        return z
    return np.asarray(z @ exactly(projection.matrix.T, precision) + exactly(projection.offset, precision))
