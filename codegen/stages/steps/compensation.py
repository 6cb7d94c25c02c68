"""The code of a Compensation."""

import numpy as np

from plainsvm.codegen.ir.builder import ProgramBuilder
from plainsvm.codegen.numerics.affine import AffineMap, weighted_sums
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE, Signal, Vector
from plainsvm.codegen.stages.steps.columns import ColumnWriter, Replaced, StepCode
from plainsvm.model import Floats
from plainsvm.model.steps import Compensation


def write_compensation(step: Compensation, name: str, builder: ProgramBuilder, before: Vector) -> StepCode:
    """A dim channel is the small difference of bright ones, so integers need products of 64 bits here."""
    arithmetic, writer = builder.arithmetic, ColumnWriter(builder, name, before, step.columns)
    columns, body = writer.columns, writer.body
    exact = AffineMap(Interval.of(step.matrix), Interval.of(np.zeros(len(columns))))
    magnitude = Interval.of(np.abs(before.ranges[..., columns]).max(axis=1))
    signal = Signal(before.bits[columns], magnitude, writer.own(before.error), writer.own(before.relative))
    computed = _image(step, before.limits.value[..., columns])
    bits = arithmetic.bits(np.abs(computed[WHOLE]).max(axis=0), 30)
    doc = "The inverse of the spillover matrix, with a row for each channel that it gives."
    sums = weighted_sums(builder, f"{name}_matrix", doc, exact, signal, bits)

    channels, text = writer.x, f"{writer.x.name}[j]"
    if writer.partial:
        channels, text = body.array("channels", writer.x.type, writer.length), "channels[j]"
        for j in body.each("j", writer.length, unrolled=1):
            body.set(channels[j], writer.x[writer.places[j]])
    for k, column in writer.rounds():
        body.set(writer.y[column], sums.write(builder, body, k, channels, arithmetic.real))

    error = sums.output.error
    # The limits of what comes in may lie beyond the exact range, and the rounded weights apply to them too.
    margin = error * 2 + np.abs(computed).max(axis=1) * 2.0**-12
    limits = arithmetic.round(computed + margin.upper[:, None] * np.array([[-1], [1]]), bits)
    new = Replaced(bits, _image(step, before.ranges[..., columns]), limits, error, Interval.of(0.0))
    return writer.finish(new, "Takes the spillover out of each channel.", sums.formula(builder, "k", text))


def _image(step: Compensation, ranges: Floats) -> Floats:
    """Rounded outward. Both are (WHOLE or USUAL, lower or upper, channel)."""
    rising, falling = np.maximum(step.matrix, 0), np.minimum(step.matrix, 0)
    low, high = (
        Interval.of(ranges[:, side]).dot(rising) + Interval.of(ranges[:, 1 - side]).dot(falling) for side in (0, 1)
    )
    return np.stack([low.middle - 2 * low.radius, high.middle + 2 * high.radius], axis=1)
