"""The figures of a model: `plot` joins prediction and training to the drawing."""

from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.figure import Figure

from plainsvm.api.predict import evaluate
from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Model
from plainsvm.prediction.rows import in_model_order, in_range
from plainsvm.prediction.runs import aligned, predict_runs
from plainsvm.provenance import read_provenance
from plainsvm.text import percent
from plainsvm.validation.metrics.evaluation import true_classes
from plainsvm.validation.plots.binning import bin_runs
from plainsvm.validation.plots.confusion import confusion_figure
from plainsvm.validation.plots.losses import losses_figure
from plainsvm.validation.plots.plane import choose_axes
from plainsvm.validation.plots.regions import rows_figure
from plainsvm.validation.plots.side_by_side import runs_figure
from plainsvm.validation.plots.surface import tuning_figure

Kind = Literal["regions", "confusion", "tuning", "losses", "runs"]


def plot(
    model: Model, data: Dataset | None = None, kind: Kind = "regions", features: Sequence[str] | None = None
) -> Figure:
    """A matplotlib figure. `features` names the two axes of regions, losses and runs."""
    data = None if data is None else in_model_order(model, data)
    if model.window:  # the axes are its features
        from plainsvm.trainer.windows import on_features

        model, data = on_features(model, data, checked=True) if data else (model.after_window, None)
    if isinstance(features, str):
        raise InputError(f"features must be a list of two names, and not the text {features!r}")
    if kind == "regions":
        if data and model.is_one_class and (inside := in_range(model, data.x)).any():
            data = data.take(inside)  # loud rows lie off the picture, and would decide its axes
        return rows_figure(model, None if data is None else aligned(model, data), features)
    if kind == "tuning":
        if not (record := read_provenance(model.provenance).tuning):
            raise InputError("this model was not tuned; train it with --tune")
        return tuning_figure(record)
    if kind == "losses":
        return losses_figure() if data is None else _both_losses(model, data, features)
    if kind not in ("confusion", "runs"):
        raise InputError(f"there is no plot of {kind!r}; choose regions, confusion, tuning, losses or runs")
    if data is None:
        raise InputError(f"the plot of {kind} needs data")
    if kind == "runs":
        return _runs(model, data, features)
    evaluation = evaluate(model, data)
    return confusion_figure(model.classes, evaluation.confusion)


def _both_losses(model: Model, data: Dataset, features: Sequence[str] | None) -> Figure:
    from plainsvm.trainer.settings import Settings
    from plainsvm.trainer.tuning.losses import compare_losses

    if model.is_one_class:
        raise InputError("the losses are those of two classes, and a one-class model has learned from one")
    choose_axes(model.feature_names, None, features)  # a wrong name should show before the training
    stored: Any = model.provenance.get("settings")
    if not stored:
        raise InputError("this model has no training settings with which to compare the losses; it was imported")
    results = compare_losses(data, Settings(**stored))
    titles = {
        f"{name.capitalize()} loss: {result.model.n_vectors:,} vectors\n"
        f"cross-validated accuracy {percent(result.accuracy)}, log loss {result.log_loss:.3f}": result.model
        for name, result in results.items()
    }
    return losses_figure(titles, aligned(results["hinge"].model, data), features)


def _runs(model: Model, data: Dataset, features: Sequence[str] | None) -> Figure:
    """The rows as they were measured, so that a drift shows even where the model corrects it."""
    prediction, results = predict_runs(model, data.x, data.runs)
    right = prediction.class_index == true_classes(model, data.labels)[1] if data.labels else None
    notes = {}
    for result in results:
        parts = [] if right is None else [percent(right[result.rows].mean(), 1)]
        notes[result.run] = ", ".join(parts + ["unreliable"] * (result.reliable is False))
    flagged = [result.run for result in results if result.reliable is False]
    return runs_figure(bin_runs(data, features, notes, flagged))
