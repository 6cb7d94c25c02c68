"""Where a compacted model differs from its parent, over its decision regions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from plainsvm.validation.metrics.divergence import Divergence
from plainsvm.validation.metrics.run_lengths import from_run_lengths
from plainsvm.validation.plots.regions import draw_grid, draw_regions
from plainsvm.validation.plots.style import ERROR, INK, new_figure, styled

OPACITY = 0.75
"""Of a cell in which every sample differs."""


@styled
def divergence_figure(found: Divergence, classes: Sequence[str]) -> Figure:
    figure = new_figure(7, 5.2 if len(found.inputs) > 1 else 2.4)
    axes = figure.add_subplot()
    limits, usual = ([*ranges, [-1.0, 1.0]][:2] for ranges in (found.ranges, found.usual_ranges))
    limits = [[low, high] if low < high else [low - 1, high + 1] for low, high in limits]
    binned = {"features": found.inputs[:2], "classes": classes, "limits": limits, "regions": found.classes, "note": ""}
    key = draw_regions(axes, binned)
    shares = from_run_lengths(found.differing) / found.samples_a_cell
    draw_grid(axes, binned, np.dstack([np.full((*shares.shape, 3), to_rgb(ERROR)), OPACITY * shares]))
    (left, right), (bottom, top) = usual
    box = Rectangle((left, bottom), right - left, top - bottom, fill=False, edgecolor=INK, linestyle="--", zorder=4)
    box.set_label("range of the training data")
    key += [Patch(color=ERROR, alpha=OPACITY, label="the full model differs"), axes.add_patch(box)]
    figure.legend(handles=key, loc="outside lower center", ncols=4)
    return figure
