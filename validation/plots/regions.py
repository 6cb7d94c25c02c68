"""Decision regions over two features, under binned counts or under the rows themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray
from scipy import ndimage

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Model
from plainsvm.prediction.rows import predict_rows
from plainsvm.validation.metrics.evaluation import true_classes
from plainsvm.validation.metrics.run_lengths import from_run_lengths
from plainsvm.validation.plots.binning import Binned, bin_regions, has_margin, inside_margin
from plainsvm.validation.plots.plane import after_steps, plane
from plainsvm.validation.plots.style import ERROR, INK, class_style, label, new_figure, styled

MAX_POINTS = 2500
MAX_CLASSES_IN_LEGEND = 30
OTHER_LABEL = -2
"""For a row whose label is no class of the model. Unlike -1, it equals no prediction."""
SHADE = LinearSegmentedColormap.from_list("shade", [(0, 0, 0, 0.08), (0, 0, 0, 0.55)])


@styled
def regions_figure(binned: Binned) -> Figure:
    """From `bin_regions` alone, so it shows no single row."""
    figure = new_figure(7, 5.2)
    axes = figure.add_subplot()
    key = draw_regions(axes, binned)
    if "rows" in binned and (rows := from_run_lengths(binned["rows"])).any():
        image = draw_grid(axes, binned, np.ma.masked_equal(rows, 0), cmap=SHADE, norm=LogNorm(1, max(rows.max(), 10)))
        figure.colorbar(image, label="rows in a bin", format="%g", shrink=0.6, aspect=25).minorticks_off()
    if "errors" in binned and (errors := from_run_lengths(binned["errors"])).any():
        across, up = cell_centres(binned, len(errors))
        i, j = np.nonzero(errors)
        sizes = 3 + 30 * errors[i, j] / max(errors.max(), 4)
        marks = axes.scatter(across[j], up[i], sizes, marker="x", color=ERROR, linewidths=0.7, zorder=3)
        marks.set_label(f"errors in a bin (at most {errors.max():,})")
        key.append(marks)
    figure.legend(handles=key, loc="outside lower center", ncols=4)
    return figure


@styled
def rows_figure(model: Model, data: Dataset | None = None, features: Sequence[str] | None = None) -> Figure:
    """The regions with margins, support vectors, and the rows and errors of `data`."""
    figure = new_figure(8.5, 5.8)
    add_key(figure, draw_rows(figure.add_subplot(), model, data, features))
    return figure


def add_key(figure: Figure, key: list[Artist]) -> None:
    names = [str(artist.get_label()) for artist in key]
    legend = figure.legend(key, names, loc="outside right upper", labelspacing=0.35)
    for handle in legend.legend_handles:
        if isinstance(handle, PathCollection):
            handle.set_sizes([30])


def draw_rows(axes: Axes, model: Model, data: Dataset | None, features: Sequence[str] | None) -> list[Artist]:
    """Returns the entries of the legend."""
    binned = bin_regions(model, data, features=features, side=400 if model.n_vectors < 1500 else 200)
    model, data, _ = after_steps(model, data)
    shown = [model.feature_names.index(name) for name in binned["features"]]
    key = draw_regions(axes, binned)
    rng = np.random.default_rng(0)

    # Rows that would hide each other are spread: up a figure of one feature, and around small whole numbers.
    spreads = [
        0.3 * (model.inputs[j].whole and high - low < 40)
        for j, (low, high) in zip(shown, binned["limits"], strict=False)
    ]
    spreads = [*spreads, 0.8 * binned["limits"][1][1]][:2]
    mixing = rng.uniform(1e3, 1e4, (len(model.inputs), 2))

    def scatter(x: Floats, name: str, **style: Any) -> Artist:
        # A hash of the row, from -1 to 1, so that a row and the ring around it get the same.
        noise = np.nan_to_num(model.transform.scaled(x), posinf=0, neginf=0) @ mixing % 2 - 1
        points = plane(x, shown) + noise * spreads
        return axes.scatter(points[:, 0], points[:, 1], label=name, zorder=3, **style)

    vectors, vectors_name = _centres(model), "support vector" if has_margin(model) else "centre"
    if data is not None:
        truth = true_classes(model, data.labels)[1] if data.labels else np.full(len(data), OTHER_LABEL)
        if len(data) > MAX_POINTS:
            key.append(Line2D([], [], linestyle="none", label=f"{MAX_POINTS:,} of {len(data):,} rows"))
            sample = rng.choice(len(data), MAX_POINTS, replace=False)
            data, truth = data.take(sample), truth[sample]
        size = float(np.clip(9000 / len(data), 6, 22))
        truth = np.where(truth < len(model.classes), truth, OTHER_LABEL)
        for k, name in enumerate(model.classes):
            style = class_style(k)
            marks = scatter(data.x[truth == k], label(name), s=size, c=style.colour, marker=style.marker, linewidths=0)
            key += [marks] if data.labels and len(model.classes) <= MAX_CLASSES_IN_LEGEND else []
        if (truth < 0).any():
            key.append(scatter(data.x[truth < 0], "other label" if data.labels else "row", s=size, c="0.4", marker="."))
        prediction = predict_rows(model, data.x)
        if data.labels:
            wrong = (prediction.class_index != truth) & (prediction.class_index >= 0)
            key.append(scatter(data.x[wrong], "error", s=2 * size, c=ERROR, marker="x", linewidths=0.7))
            if not len(vectors) and has_margin(model):  # a linear model keeps its weights instead
                active = (truth >= 0) & inside_margin(model, prediction.scores, truth, slack=2e-3)
                vectors, vectors_name = data.x[active], "on or over its margin"
    if len(vectors):
        if len(vectors) > MAX_POINTS // 5:
            vectors_name += f"\n({MAX_POINTS // 5} of {len(vectors):,})"
            vectors = rng.choice(vectors, MAX_POINTS // 5, replace=False)
        size = float(np.clip(8000 / len(vectors), 22, 80))
        key.append(scatter(vectors, vectors_name, s=size, facecolors="none", edgecolors=INK, linewidths=0.35))
    return key


def _centres(model: Model) -> Floats:
    """The kernels' centres before the scaling, with NaN for a feature that one does not use."""
    n_features = model.transform.n_features
    parts = [np.empty((0, n_features))]
    for expansion in model.expansions:
        if not expansion.kernel.is_linear and not model.transform.projection:
            parts.append(np.full((len(expansion.centres), n_features), np.nan))
            parts[-1][:, [factors[0] for factors in expansion.factors()]] = expansion.centres
    return model.transform.inputs_at(np.vstack(parts))


def cell_centres(binned: Binned, side: int) -> list[Floats]:
    return [low + (np.arange(side) + 0.5) * (high - low) / side for low, high in binned["limits"]]


def draw_grid(axes: Axes, binned: Binned, grid: NDArray[Any], **style: Any) -> Any:
    (left, right), (bottom, top) = binned["limits"]
    extent = (left, right, bottom, top)
    return axes.imshow(grid, extent=extent, origin="lower", aspect="auto", interpolation="none", **style)


def _name_islands(axes: Axes, inside: NDArray[np.bool_], name: str) -> None:
    """The name stands at the deepest point of the region, and of each other part of it that has room."""
    depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1] / len(inside)
    islands, count = ndimage.label(inside)
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": "0.6", "linewidth": 0.4}
    for i, j in ndimage.maximum_position(depth, islands, range(1, count + 1)):
        if depth[i, j] >= (0.012 if depth[i, j] == depth.max() else 0.02 + 0.002 * len(name)):
            across, up = j / len(inside), i / len(inside)
            side = (
                "center" if 0.008 * len(name) < across < 1 - 0.008 * len(name) else "left" if across < 0.5 else "right"
            )
            axes.text(
                across, up, name, transform=axes.transAxes, ha=side, va="center", weight="bold", bbox=box, zorder=5
            )


def draw_regions(axes: Axes, binned: Binned) -> list[Artist]:
    """Each region is outlined and carries its class's name. Returns the entries of the legend."""
    regions = from_run_lengths(binned["regions"])
    across, up = cell_centres(binned, len(regions))
    tints = np.array([*(class_style(k).tint for k in range(len(binned["classes"]))), (1, 1, 1)])
    draw_grid(axes, binned, tints[regions])

    def outline(inside: NDArray[np.bool_], **style: Any) -> None:
        smooth = ndimage.gaussian_filter(inside.astype(float), 1.2)
        if smooth.min() < 0.5 < smooth.max():
            axes.contour(across, up, smooth, [0.5], colors=INK, **style)

    key: list[Artist] = [Line2D([], [], color=INK, linewidth=1, label="boundary")]
    for k in np.unique(regions[regions >= 0]):
        outline(regions == k, linewidths=1)
        _name_islands(axes, regions == k, label(binned["classes"][k], 16))
    if "margin" in binned:
        outline((from_run_lengths(binned["margin"]) == 1) | (regions < 0), linewidths=0.5, linestyles="dashed")
        key.append(Line2D([], [], color=INK, linewidth=0.5, linestyle="dashed", label="margin"))
    if (regions < 0).any():
        hatching = axes.contourf(across, up, (regions < 0).astype(float), [0.5, 2], colors="none", hatches=["////"])
        hatching.set_edgecolor("0.75")
        hatching.set_linewidth(0)
        key.append(Patch(facecolor="white", edgecolor="0.6", hatch="////", label="no class"))
    titles = binned.get("titles") or binned["features"]
    axes.set(xlim=binned["limits"][0], ylim=binned["limits"][1], xlabel=label(titles[0], 50))
    if len(binned["features"]) == 2:
        axes.set_ylabel(label(titles[1], 50))
    else:
        axes.set_yticks([])
    axes.set_title(binned["note"], loc="left", fontsize=8)
    return key
