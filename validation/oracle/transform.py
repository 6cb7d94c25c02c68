"""From the inputs to what the kernels see."""

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Floats, Model
from plainsvm.validation.oracle.precision import Numbers, Precision, exactly


def in_range(model: Model, x: Floats) -> NDArray[np.bool_]:
    inside = [(f.low <= column) & (column <= f.high) for f, column in zip(model.inputs, x.T, strict=True)]
    return np.asarray(np.all(inside, axis=0))


def scaled(model: Model, x: Floats, precision: Precision) -> Numbers:
    """z, in which novelty is measured."""
    scaling = model.transform.scaling
    return np.asarray(
        (exactly(x, precision) - exactly(scaling.offsets, precision)) * exactly(scaling.scales, precision)
    )


def transformed(model: Model, x: Floats, precision: Precision) -> Numbers:
    """u, which the kernels take."""
    z, projection = scaled(model, x, precision), model.transform.projection
    if not projection:
        return z
    return np.asarray(z @ exactly(projection.matrix.T, precision) + exactly(projection.offset, precision))
