"""From the inputs to what the kernels see."""

from decimal import Decimal
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Model
from plainsvm.model.steps import Asinh, Clip, Compand, Compensation, Log, Step, Window
from plainsvm.validation.oracle.precision import Numbers, Precision, exactly
from plainsvm.validation.oracle.window import window_features


def in_range(model: Model, x: Floats) -> NDArray[np.bool_]:
    inside = [(f.low <= column) & (column <= f.high) for f, column in zip(model.row_inputs, x.T, strict=True)]
    return np.asarray(np.all(inside, axis=0))


def stepped(step: Step, x: Numbers, precision: Precision) -> Numbers:
    """What one step makes of (rows, values)."""
    y = x.copy()
    match step:
        case Clip():
            for j, low, high in zip(step.columns, *exactly([step.lows, step.highs], precision), strict=True):
                y[:, j] = np.where(x[:, j] < low, low, np.where(x[:, j] > high, high, x[:, j]))
        case Asinh():
            v = (x[:, step.columns] - exactly(step.centres, precision)) / exactly(step.cofactors, precision)
            y[:, step.columns] = np.arcsinh(v) if precision != "decimal" else np.frompyfunc(_decimal_asinh, 1, 1)(v)
        case Compand():
            v = (x[:, step.columns] - exactly(step.centres, precision)) / exactly(step.cofactors, precision)
            a = np.where(abs(v) < 512, abs(v), v * 0 + 512)
            height = np.min([a, (a + 7) / 8, (a + 112) / 64, (a + 1344) / 512], axis=0)
            y[:, step.columns] = np.where(v < 0, -height, height)
        case Log():
            v = np.maximum(x[:, step.columns], exactly(step.floors, precision)) + exactly(step.shifts, precision)
            y[:, step.columns] = np.log(v) if precision != "decimal" else np.frompyfunc(Decimal.ln, 1, 1)(v)
        case Compensation():
            for j, weights in zip(step.columns, exactly(step.matrix, precision), strict=True):
                y[:, j] = (x[:, step.columns] * weights).sum(axis=1)
        case Window():
            return window_features(step, x, precision)
        case _:
            assert_never(step)
    return y


def _decimal_asinh(v: Decimal) -> Decimal:
    return (abs(v) + (v * v + 1).sqrt()).ln().copy_sign(v)


def watched(model: Model, x: Floats) -> Floats:
    """What an alarm sees of the rows: the features of a window, or else the rows themselves."""
    if not model.window:
        return x
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(window_features(model.window, x, "double"))


def features(model: Model, x: Floats, precision: Precision) -> Numbers:
    values = exactly(x, precision)
    for step in model.transform.steps:
        values = stepped(step, values, precision)
    return values


def scaled(model: Model, x: Floats, precision: Precision) -> Numbers:
    """z, in which novelty is measured."""
    values, scaling = features(model, x, precision), model.transform.scaling
    return np.asarray((values - exactly(scaling.offsets, precision)) * exactly(scaling.scales, precision))


def transformed(model: Model, x: Floats, precision: Precision) -> Numbers:
    """u, which the kernels take."""
    z, projection = scaled(model, x, precision), model.transform.projection
    if not projection:
        return z
    return np.asarray(z @ exactly(projection.matrix.T, precision) + exactly(projection.offset, precision))
