"""The hinge loss beside the logistic loss."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from plainsvm.dataset import Dataset
from plainsvm.model import Model
from plainsvm.validation.plots.regions import add_key, draw_rows
from plainsvm.validation.plots.style import COLOURS, new_figure, styled


@styled
def losses_figure(
    models: Mapping[str, Model] | None = None, data: Dataset | None = None, features: Sequence[str] | None = None
) -> Figure:
    """The two losses against a row's margin and, under its title, the regions of each of `models`."""
    models = models or {}
    figure = new_figure(11, 7.5) if models else new_figure(5.5, 3.6)
    layout = figure.add_gridspec(2, len(models), height_ratios=(2, 1)) if models else None
    curves = figure.add_subplot(layout[1, :]) if layout else figure.add_subplot()
    margin = np.linspace(-3, 4, 281)
    curves.plot(margin, np.maximum(0, 1 - margin), color=COLOURS[0], label="hinge: max(0, 1 − m)")
    curves.plot(margin, np.logaddexp(0, -margin), "--", color=COLOURS[5], label="logistic: log(1 + exp(−m))")
    curves.plot([-3, 0, 0, 4], [1, 1, 0, 0], ":", color="0.3", label="error: 1 if m < 0")
    curves.set(xlabel="margin m: the score, positive for the true class", ylabel="loss", xlim=(-3, 4))
    curves.legend()
    if layout:
        key: dict[object, Artist] = {}
        for column, (title, model) in enumerate(models.items()):
            axes = figure.add_subplot(layout[0, column])
            key |= {artist.get_label(): artist for artist in draw_rows(axes, model, data, features)}
            axes.set_title(f"{title}\n{axes.get_title('left')}".strip(), loc="left", size=9)
        add_key(figure, list(key.values()))
    return figure
