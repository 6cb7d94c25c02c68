"""What the small examples share: simulated points around a line, and a picture of a solution."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def points_around_line(flip_within=0.0, seed=0):
    """100 uniform points on [0, 2]², of class +1 where 5x + 3y ≥ 8, but flipped where |5x + 3y − 8| < `flip_within`."""
    points = np.random.default_rng(seed).uniform(0, 2, (100, 2))
    side = points @ [5, 3] - 8
    return points, np.where((side >= 0) != (np.abs(side) < flip_within), 1, -1)


def command_line(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--figure", type=Path, help="save the picture here, such as figure.png")
    return parser


def save_picture(path, results):
    """A panel for each titled result: its boundary, margins, rows on the margin (rings) and violators (crosses)."""
    if path is None:
        return
    figure = Figure(figsize=(4 * len(results) + 0.5, 4.8), layout="constrained")
    for axes, (title, result) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        points, signs = result.problem.points, result.problem.signs
        size = 1600 / max(len(points), 100) + 4
        x, y = np.meshgrid(*np.linspace(points.min(axis=0) - 0.05, points.max(axis=0) + 0.05, 200).T)
        scores = result.scores(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape)
        axes.contour(x, y, scores, [-1, 0, 1], colors="black", linewidths=[0.5, 1.3, 0.5], linestyles=["--", "-", "--"])
        axes.scatter(*points[signs > 0].T, size, "#0072b2", marker="o", label="class +1")
        axes.scatter(*points[signs < 0].T, size, "#e69f00", marker="s", label="class −1")
        axes.scatter(*points[result.on_margin].T, 6 * size, "none", edgecolors="black", label="on the margin")
        axes.scatter(*points[result.violators].T, 2 * size, "black", marker="x", linewidths=0.6, label="violator")
        axes.set(title=title, aspect="equal")
    figure.legend(
        *axes.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        frameon=False,
        columnspacing=0.6,
        handletextpad=0.1,
    )
    figure.savefig(path, dpi=130)
