"""How far the features of a window can lie from their exact values.

A total is a sum of absolute values, so the errors of its terms at most add up. Its size is ln(1 + total / floor), whose
slope is at most 1 / floor, and which a relative error of the total moves by at most that share.
"""

import numpy as np

from plainsvm.codegen.counts import Counts
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import WHOLE
from plainsvm.codegen.stages.windows.layout import Layout
from plainsvm.model import Floats
from plainsvm.model.steps import WindowFeature


def feature_errors(layout: Layout, ranges: Floats, of_size: Interval, of_mean: Floats) -> Interval:
    """(WHOLE or USUAL, feature). `of_size` is the error of the logarithm itself, and `of_mean` that of each division.

    `ranges` are those of the features.
    """
    model, arithmetic, window = layout.builder.whole_model, layout.builder.arithmetic, layout.window
    ends = np.array([model.ranges, model.usual_ranges])[..., : window.n_channels]
    if arithmetic.fixed:
        encoding = Counts.of(model).error(layout.inputs.limits.raw[WHOLE])[: window.n_channels]
        sample = Interval.of(encoding * np.ones((2, 1)))
    else:
        sample = layout.inputs.relative * np.abs(ends).max(axis=1) + arithmetic.quantum(0, 2)
    largest: Interval = sample + np.abs(ends).max(axis=1)
    width = Interval.of(ends[:, 1]) - ends[:, 0] + sample * 2
    per_floor, depth = Interval.of(window.floors).reciprocal() * window.n_summed, 2 + 2 * layout.n_halvings
    # Every term of a total is rounded on its way into it, and the total on its way into the logarithm.
    share = arithmetic.growth(2 * layout.n_groups + 8)
    each_size = of_size + share * (1 + share * 2)

    def summed(additions: int) -> Interval:
        """For each channel: the error of a sum, for each of its samples, that none enters by more additions."""
        return sample + largest * arithmetic.growth(additions)

    def error(feature: WindowFeature) -> Interval:
        c = feature.channels[0]
        if feature.measure == "mean":
            relative, absolute = map(float, of_mean[:, c])
            return (summed(depth + 1) * (1 + relative) + largest * relative)[:, c] + absolute
        if len(feature.channels) == 2:
            # A change is rounded and weighted before it meets the other, so that error is not in proportion.
            changes = (summed(2) * 2 * (1 + arithmetic.growth(3)) + width * arithmetic.growth(3)) * per_floor
            one = changes[:, c] + changes[:, feature.channels[1]] + each_size
            subtractions = arithmetic.growth(3) * float(
                np.abs(ranges).max(axis=1)[WHOLE][window.features.index(feature)]
            )
            return one * (2 if feature.measure == "correlation" else 4) + subtractions
        of_terms = {
            "spread": summed(0) * 2,
            "rise": summed(1) + summed(depth),
            "fall": summed(1) + summed(depth),
            "difference": summed(2) * 2,
            "band": summed(max(feature.band - 1, 0)),
        }
        return (of_terms[feature.measure] * per_floor)[:, c] + each_size

    return Interval.join([Interval.of(error(feature).upper[:, None]) for feature in window.features])
