"""What the Model itself predicts, in float64."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.dataset import Categories, Dataset, WindowRows
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Label, Model, OneClass, Status, check_model
from plainsvm.prediction.heads import choose
from plainsvm.prediction.probabilities import class_probabilities
from plainsvm.prediction.scores import Scorer, squared_distances
from plainsvm.windows import cut, features_of

MOST_SCORES_KEPT = 1 << 25


class _Deferred:
    """A field that may be given as a function, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, instance: object, value: Floats | Callable[[], Floats]) -> None:
        vars(instance)[self.name] = value

    def __get__(self, instance: object, owner: Any = None) -> Floats:
        if instance is None:
            raise AttributeError(self.name)  # which tells `dataclass` that there is no default
        if callable(value := vars(instance)[self.name]):
            value = vars(instance)[self.name] = value()
        return np.asarray(value)


@dataclass(frozen=True, eq=False)
class Prediction:
    """One entry for each row. Without Status.OK the class index is -1; an invalid row's numbers are NaN."""

    classes: tuple[Label, ...]
    status: Ints
    class_index: Ints
    scores: _Deferred = _Deferred()
    """(rows, scores). A million rows of 26 classes have gigabytes of them, which are made only if they are read."""
    probabilities: Floats | None = None
    first_rows: Ints | None = None
    """Where each entry is a window that was cut from samples: the index of its first sample."""

    @property
    def labels(self) -> list[Label | None]:
        choices = (*self.classes, None)
        return [choices[index] for index in self.class_index.tolist()]


def as_rows(model: Model, x: ArrayLike, or_samples: bool = False) -> Floats:
    """Windows may also be (windows, samples, channels). Those that are a view of their samples stay one."""
    if isinstance(x, WindowRows):
        return cast(Floats, x)
    if isinstance(x, str | os.PathLike):
        raise InputError(f"expected data and not a path; read it with plainsvm.read_data({str(x)!r}, model)")
    lengths = list(dict.fromkeys([*[len(model.inputs)] * or_samples, model.row_length]))
    expected = f"expected rows of {' or '.join(map(str, lengths))}"
    try:
        rows = np.asarray(x, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected} numbers: {error}") from None
    if model.window and rows.shape[1:] == (model.window.length, len(model.inputs)):
        rows = rows.reshape(len(rows), model.row_length)
    if rows.ndim != 2 or rows.shape[1] not in lengths:
        raise InputError(f"{expected} values, but the array has the shape {rows.shape}")
    return rows


def in_model_order(model: Model, data: Dataset | ArrayLike) -> Dataset:
    """Columns that have names, as in a Dataset or a data frame, are matched by them.

    For a model with a window, rows that are samples are cut into windows. For a one-class model, each label becomes
    anomaly or normal.
    """
    check_model(model)
    wanted, window = model.feature_names, model.window
    if not isinstance(data, Dataset):
        data = Dataset(wanted, as_rows(model, columns_by_name(data, wanted), or_samples=True))
    if data.feature_names != wanted:
        _require_features(wanted, list(data.feature_names))
        columns = [data.feature_names.index(name) for name in wanted]
        firsts = np.arange(0, data.x.shape[1], len(data.feature_names))  # of each sample, if the rows are windows
        data = replace(data, feature_names=wanted, x=np.asarray(data.x)[:, np.add.outer(firsts, columns).ravel()])
    data = cut(data, window.length, window.hop) if window and data.x.shape[1] == len(wanted) else data
    if isinstance(model.head, OneClass) and data.labels and data.labels.values != OneClass.classes:
        codes = np.array(list(map(model.head.is_normal, data.labels.values)), dtype=np.int64)[data.labels.codes]
        data = replace(data, labels=Categories(data.labels.column, OneClass.classes, codes))
    return data


def after_window(model: Model, x: Floats) -> tuple[Model, Floats]:
    """The rest of the model, and the rows as it takes them. An invalid window gives NaN; a loud one stays loud."""
    if not model.window:
        return model, x
    beyond = float(np.finfo(np.float64).max) if model.is_one_class else np.nan
    return model.after_window, features_of(model.window, x, model.ranges, beyond)


def column_names(frame: Any) -> list[str] | None:
    """As text, whatever their type. An array has none, and neither has a frame whose columns pandas has numbered."""
    columns = list(getattr(frame, "columns", ()))
    return None if columns == list(range(len(columns))) else [str(name) for name in columns]


def columns_by_name(frame: Any, wanted: tuple[str, ...]) -> Any:
    """A frame's columns in the order of these names. The column that pandas numbers 0 is also the feature x1."""
    columns = list(getattr(frame, "columns", ()))
    names = [str(name) for name in columns]
    if not set(wanted) <= set(names):
        if column_names(frame) is None:
            return frame
        if wanted == tuple(f"x{j + 1}" for j in range(len(columns))) and set(columns) == set(range(len(columns))):
            return frame[sorted(columns)]
    _require_features(wanted, names)
    if repeated := [name for name in wanted if names.count(name) > 1] if len(set(names)) < len(names) else []:
        raise InputError(f"the data has several columns called {repeated[0]!r}; rename them")
    return frame[list(map(dict(zip(names, columns, strict=True)).__getitem__, wanted))]


def _require_features(wanted: tuple[str, ...], present: list[str]) -> None:
    for name in wanted:
        if name not in present:
            raise InputError(f"the model takes the feature {name!r}, and the data has only {', '.join(present)}")


def in_range(model: Model, x: Floats) -> np.ndarray:
    low, high = model.ranges
    return np.asarray(((x >= low) & (x <= high)).all(axis=1))


def decide(model: Model, scores: Floats) -> tuple[Ints, Floats | None]:
    """The class of each row before any rejection, and the probabilities if the model has them."""
    probabilities = None
    if model.head.probabilities:
        probabilities = class_probabilities(model, scores)
        if model.head.probabilities.decides:
            loss = model.head.probabilities.loss
            return (probabilities.argmax(1) if loss is None else (probabilities @ loss).argmin(1)), probabilities
    return choose(model, scores), probabilities


def predict_rows(model: Model, x: ArrayLike) -> Prediction:
    """Classify rows of raw measurements, each by itself."""
    if model.alignment:
        raise InputError("this model aligns each run before it classifies; give whole runs to plainsvm.predict")
    model, rows = after_window(model, as_rows(model, x))
    return _predict(model, rows, keep_scores=len(rows) * model.n_scores <= MOST_SCORES_KEPT)


def _all_scores(model: Model, x: Floats) -> Floats:
    return _predict(model, x, keep_scores=True).scores


def _predict(model: Model, x: Floats, keep_scores: bool) -> Prediction:
    scorer, n = Scorer(model), len(x)
    status, class_index = np.zeros(n, dtype=np.int64), np.empty(n, dtype=np.int64)
    all_scores = np.empty((model.n_scores, n)).T if keep_scores else None
    all_probabilities = np.empty((len(model.classes), n)).T if model.head.probabilities else None
    stand_in = np.array([[feature.usual[0]] for feature in model.inputs])

    def classify(rows: slice, columns: Floats) -> None:
        outside = np.flatnonzero(~in_range(model, columns.T))
        is_loud = np.isfinite(columns[:, outside]).all(axis=0) & model.is_one_class
        invalid = outside[~is_loud]
        columns[:, outside] = stand_in
        scaled = scorer.scaled(columns)
        scores = scorer.scores(scaled).T
        scores[outside[is_loud]] = model.loud_score
        index, probabilities = decide(model, scores)
        if model.head.probabilities and probabilities is not None and all_probabilities is not None:
            confidence = probabilities[np.arange(len(index)), index]
            status[rows][confidence < model.head.probabilities.doubt_below] = Status.DOUBTFUL
            probabilities[invalid] = np.nan
            all_probabilities[rows] = probabilities
        if model.novelty:
            distances = squared_distances(scaled.T, model.novelty.centres)
            status[rows][(distances > model.novelty.radii**2).all(axis=1)] = Status.NOVEL
            if (boxes := model.novelty.boxes) is not None:
                features = model.transform.features(columns.T)
                status[rows][((features < boxes[0, index]) | (features > boxes[1, index])).any(axis=1)] = Status.NOVEL
        status[rows][invalid] = Status.INVALID_INPUT
        class_index[rows] = np.where(status[rows] == Status.OK, index, -1)
        if all_scores is not None:
            scores[invalid] = np.nan
            all_scores[rows] = scores

    scorer.for_batches(x, classify)
    scores = partial(_all_scores, model, x.copy()) if all_scores is None else all_scores
    return Prediction(model.classes, status, class_index, scores, all_probabilities)
