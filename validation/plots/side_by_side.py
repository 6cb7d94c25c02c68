"""The runs side by side."""

import math

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from plainsvm.validation.metrics.run_lengths import from_run_lengths
from plainsvm.validation.plots.binning import Binned
from plainsvm.validation.plots.regions import cell_centres, draw_grid
from plainsvm.validation.plots.style import COLOURS, ERROR, INK, label, new_figure, styled


@styled
def runs_figure(binned: Binned) -> Figure:
    """From `bin_runs` alone. The outlines of all runs together lie over each run, so that a shift shows."""
    runs = binned["runs"]
    columns = min(len(runs), 4 if len(runs) <= 12 else 5 if len(runs) <= 20 else 6)
    rows = math.ceil(len(runs) / columns)
    figure = new_figure(7.5, 0.9 + rows * min(7.2 / columns, 4))
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    pooled = gaussian_filter(from_run_lengths(binned["all"]).astype(float), 0.8)
    densest_first = np.sort(pooled.ravel())[::-1]
    levels = np.unique(densest_first[np.searchsorted(densest_first.cumsum(), pooled.sum() * np.array([0.5, 0.9]))])
    for index, (axes, run) in enumerate(zip(panels, runs, strict=False)):
        counts = from_run_lengths(run["rows"])
        draw_grid(axes, binned, counts, cmap="Greys", norm=PowerNorm(0.4, 0, 1.3 * max(counts.max(), 1)))
        axes.contour(*cell_centres(binned, len(pooled)), pooled, levels, colors=COLOURS[0], linewidths=0.6)
        width = 108 // max(columns, 2)
        title = "\n".join(label(line, width) for line in (run["run"], run["note"]) if line)
        weight, colour = ("bold", ERROR) if run["flagged"] else ("normal", INK)
        axes.set_title(title, size=8 if columns < 5 else 6.5, weight=weight, color=colour, pad=3)
        axes.spines[:].set(linewidth=2.2 if run["flagged"] else 0.6, color=colour)
        axes.locator_params(nbins=2)
        axes.tick_params(labelsize=6.5, length=2)
        if index < len(runs) - columns:
            axes.set_xticks([])
        if index % columns or len(binned["features"]) == 1:
            axes.set_yticks([])
    for axes in panels[len(runs) :]:
        axes.remove()
    figure.supxlabel(label(binned["features"][0], 50))
    if len(binned["features"]) == 2:
        figure.supylabel(label(binned["features"][1], 40))
    some = f" {len(runs)} of {binned['n_runs']:,} runs." if binned["n_runs"] > len(runs) else ""
    figure.suptitle(f"Shade: the rows of one run. Outlines: 50% and 90% of the rows of all runs.{some}", size=8)
    return figure
