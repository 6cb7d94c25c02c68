"""The tuning surface."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from plainsvm.provenance import Tuning
from plainsvm.text import percent
from plainsvm.validation.plots.style import INK, new_figure, styled


@styled
def tuning_figure(tuning: Tuning) -> Figure:
    """Accuracy and size over cost and gamma, with a panel for each degree."""
    grid, chosen = tuning.grid, tuning.chosen
    costs, gammas, degrees = (sorted({getattr(point, key) for point in grid}) for key in ("cost", "gamma", "degree"))
    accuracies = [point.accuracy for point in grid if point.converged and point.accuracy is not None]
    # The shades are spent on the better half, where the choice is made.
    best = max(accuracies)
    floor = best - max(2 * (best - float(np.median(accuracies))), 0.002)
    columns = min(len(degrees), max(1, 9 // len(costs)))
    rows = math.ceil(len(degrees) / columns)
    figure = new_figure(max(6, 1 + 0.8 * len(costs) * columns), 0.5 + rows * (0.8 + 0.55 * len(gammas)))
    for index, degree in enumerate(degrees):
        axes = figure.add_subplot(rows, columns, index + 1)
        shades = np.zeros((len(gammas), len(costs)))
        for point in (point for point in grid if point.degree == degree):
            i, j = gammas.index(point.gamma), costs.index(point.cost)
            text = "did not\nconverge"
            if point.converged and point.accuracy is not None:
                shades[i, j] = (point.accuracy - floor) / (best - floor)
                text = f"{percent(point.accuracy)}\n({point.vectors:,})"
            is_chosen = (point.cost, point.gamma, point.degree) == (chosen.cost, chosen.gamma, chosen.degree)
            axes.text(j, i, text, ha="center", va="center", size=8, weight="bold" if is_chosen else "normal")
            if is_chosen:
                axes.add_patch(Rectangle((j - 0.47, i - 0.47), 0.94, 0.94, fill=False, linewidth=2, color=INK))
        axes.imshow(shades, cmap="Blues", vmin=0, vmax=1.9, origin="lower", aspect="auto", interpolation="none")
        axes.set_xticks(range(len(costs)), [f"{cost:g}" for cost in costs])
        axes.set_yticks(range(len(gammas)), ["" if gamma is None else f"{gamma:.3g}" for gamma in gammas])
        axes.set(xlabel="cost", ylabel="" if gammas == [None] else "gamma", title=f"degree {degree}" if degree else "")
        axes.tick_params(length=0)
    folds = f"{tuning.folds} folds of {tuning.split}"
    figure.suptitle(f"Accuracy (and vectors) over {folds}. The choice is framed.", size=9)
    return figure
