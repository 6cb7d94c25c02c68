"""The confusion matrix."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from plainsvm.text import percent
from plainsvm.validation.plots.style import INK, label, new_figure, styled

MAX_CLASSES_WITH_COUNTS = 40


@styled
def confusion_figure(classes: Sequence[object], counts: ArrayLike) -> Figure:
    """counts[true, predicted]. A further column counts the rows that got no class, and further rows other labels."""
    matrix, n = np.asarray(counts), len(classes)
    matrix = np.vstack([matrix[:n], matrix[n:].sum(axis=0)])
    matrix = matrix[: n + matrix[n:].any(), : n + matrix[:, n:].any()]
    names = [label(name, 18) for name in classes]
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    longest = max(map(len, names))
    side = float(np.clip(1.6 + 0.55 * n, 3, 6.6)) if n <= MAX_CLASSES_WITH_COUNTS else 12
    figure = new_figure(side + 0.8 + 0.05 * longest, side + 0.03 * longest)
    axes = figure.add_subplot()
    axes.imshow(np.sqrt(shares), cmap="Greys", vmin=0, vmax=1.15, aspect="auto", interpolation="none")
    cell = 60 * side / matrix.shape[1]  # in points
    size = min(8.0, 0.75 * cell)
    if n <= MAX_CLASSES_WITH_COUNTS:
        digits = min(9.0, 1.3 * cell / len(str(matrix.max())), 0.5 * cell)
        for i, j in np.argwhere(matrix > 0):
            colour = "white" if shares[i, j] > 0.45 else INK
            axes.text(j, i, str(matrix[i, j]), ha="center", va="center", size=digits, color=colour, in_layout=False)
    columns, rows = [*names, "no class"][: matrix.shape[1]], [*names, "other"][: len(matrix)]
    turned = max(map(len, columns)) * size * 0.62 > cell
    axes.set_xticks(range(len(columns)), columns, size=size, rotation=90 if turned else 0)
    axes.set_yticks(range(len(rows)), rows, size=size)
    axes.set(xlabel="predicted class", ylabel="true class")
    recall = axes.secondary_yaxis("right")
    recall.set_yticks(
        range(n), [percent(shares[k, k], 1) if matrix[k].any() else "no rows" for k in range(n)], size=size
    )
    recall.set_ylabel("recall")
    for part in (axes, recall):
        part.tick_params(length=0)
    return figure
