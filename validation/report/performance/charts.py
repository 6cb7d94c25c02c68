"""The figures that only the report needs. Shapes and dashes tell things apart, so they survive printing in grey."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from plainsvm.model import Floats
from plainsvm.validation.metrics.agreement import Agreement
from plainsvm.validation.metrics.evaluation import RunScore
from plainsvm.validation.metrics.robustness import Robustness
from plainsvm.validation.metrics.statistics import Differences
from plainsvm.validation.plots.style import COLOURS, ERROR, INK, label, new_figure, styled

WIDTH = 7.0
MOST_NAMED_RUNS = 50
RUNS_NAMED_IN_A_PLOT = 4
NAME_OFFSET = np.array([0.04, 0.05])
"""From a point to the middle of its name, as a share of the plot's width and height."""
AXIS_TITLES = {"gain": "gain", "offset": "offset, in deviations", "noise": "noise, in deviations"}


def _mark_runs(axes: Axes, x: Floats, y: Floats, flagged: Sequence[bool], size: float) -> None:
    bad = np.array(flagged)
    if not bad.all():
        axes.scatter(x[~bad], y[~bad], size, facecolors="none", edgecolors=COLOURS[0], linewidths=0.9, label="accepted")
    if bad.any():
        axes.scatter(x[bad], y[bad], 1.4 * size, marker="x", color=ERROR, linewidths=1.3, label="flagged")


@styled
def agreement_figure(classes: Sequence[Agreement], runs: Sequence[str]) -> Figure:
    """For each class, an identity plot beside a Bland–Altman plot."""
    figure = new_figure(WIDTH, 2.35 * len(classes))
    for each, (identity, differences) in zip(classes, figure.subplots(len(classes), 2, squeeze=False), strict=True):
        x, y = 100 * np.array(each.true), 100 * np.array(each.predicted)
        margin = max(np.ptp([x, y]) / 10, 0.5)
        ends = np.array([min(x.min(), y.min()) - margin, max(x.max(), y.max()) + margin])
        identity.plot(ends, ends, ":", color="0.35", linewidth=0.9)
        if each.line:
            identity.plot(ends, 100 * each.line.intercept + each.line.slope * ends, color=INK, linewidth=0.7)
        identity.set(xlim=ends, ylim=ends, xlabel="by the labels, %", ylabel="reported, %")
        identity.set_title(label(each.label, 40), loc="left", weight="bold", size=9)
        if each.differences:
            _draw_limits(differences, each.differences)
        differences.set(xlabel="mean of the two, %", ylabel="difference, points")
        differences.margins(0.12)
        named = np.argsort(-np.abs(y - x), kind="stable")[: min(RUNS_NAMED_IN_A_PLOT, np.count_nonzero(y - x))]
        for axes, across, up in ((identity, x, y), (differences, (x + y) / 2, y - x)):
            _mark_runs(axes, across, up, [False] * len(x), 18)
            _name_points(axes, np.column_stack([across, up]), {r: label(runs[r], 14) for r in named})
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure


def _name_points(axes: Axes, points: Floats, names: dict[int, str]) -> None:
    """Each name goes to the corner of its point that is furthest from the frame, the points and the other names."""
    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    taken, corners = (points - low) / (high - low), np.array([[1, -1], [-1, 1], [1, 1], [-1, -1]])
    for r, text in names.items():
        places = taken[r] + corners * NAME_OFFSET
        gaps = np.abs((places[:, None] - np.delete(taken, r, axis=0)) / NAME_OFFSET).max(axis=2)
        room = np.minimum(gaps.min(axis=1, initial=2), (1 + np.minimum(places, 1 - places) / NAME_OFFSET).min(axis=1))
        right, up = corners[room.argmax()]
        side: dict[str, Any] = {"ha": "left" if right > 0 else "right", "va": "bottom" if up > 0 else "top"}
        name = axes.annotate(text, tuple(points[r]), (3 * right, 2 * up), textcoords="offset points", size=7, **side)
        name.set_in_layout(False)
        taken = np.vstack([taken, places[room.argmax()]])


def _draw_limits(axes: Axes, found: Differences) -> None:
    for number, line in enumerate((found.bias, *found.limits)):
        style: dict[str, Any] = {"color": INK, "linewidth": 0.7, "linestyle": "--" if number else "-"}
        if trend := found.trend:
            axes.plot(*100 * np.array([trend.means, (trend.bias, trend.lower, trend.upper)[number]]), **style)
        else:
            axes.axhline(100 * line, **style)


@styled
def run_accuracy_figure(runs: Sequence[RunScore], bad_below: float | None) -> Figure:
    named = len(runs) <= MOST_NAMED_RUNS
    names = [label(run.run, 16) for run in runs] if named else []
    longest = max(map(len, names), default=0)
    turned = longest * len(names) > 70
    figure = new_figure(WIDTH, 2.3 + 0.06 * longest * turned)
    axes = figure.add_subplot()
    places = np.arange(1.0, len(runs) + 1)
    _mark_runs(axes, places, np.array([run.accuracy for run in runs]), [run.reliable is False for run in runs], 30)
    if bad_below is not None:
        axes.axhline(bad_below, color=INK, linewidth=0.7, linestyle="--", label="bad below")
        axes.update_datalim([(1, bad_below)])
    if named:
        axes.set_xticks(places, names, rotation=90 if turned else 0)
    axes.set(xlabel="run" if named else "runs, in order", ylabel="accuracy")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.margins(0.04, 0.1)
    axes.grid(axis="y", color="0.9", linewidth=0.5)
    axes.set_axisbelow(True)
    figure.legend(loc="outside right upper")
    return figure


@styled
def robustness_figure(swept: Robustness) -> Figure:
    figure = new_figure(WIDTH, 2.5)
    panels = figure.subplots(1, len(swept.sweeps), sharey=True)
    for axes, (kind, steps) in zip(panels, swept.sweeps.items(), strict=True):
        amounts = [step.amount for step in steps]
        axes.plot(amounts, [step.accuracy for step in steps], "o-", color=COLOURS[0], markersize=4, label="accuracy")
        if steps[0].flagged is not None:
            flagged = [step.flagged for step in steps]
            axes.plot(amounts, flagged, "x--", color=ERROR, markersize=5, linewidth=0.9, label="runs flagged")
        axes.set_xlabel(AXIS_TITLES[kind])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", color="0.9", linewidth=0.5)
    panels[0].set_ylim(top=min(panels[0].get_ylim()[1], 1.01))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure
