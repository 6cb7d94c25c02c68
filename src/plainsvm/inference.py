"""Predicting and evaluating, through the Model itself or through the code that is generated from it."""

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Model
from plainsvm.prediction import Prediction, as_rows, predict_rows

if TYPE_CHECKING:
    from plainsvm.validation.evaluation import Evaluation


def predict(model: Model, data: Dataset | ArrayLike, arithmetic: str | None = None) -> Prediction:
    """Classify each row. With an arithmetic the result is exactly that of the generated code."""
    return predict_rows(model, _as_dataset(model, data).x)


def evaluate(model: Model, data: Dataset, arithmetic: str | None = None) -> "Evaluation":
    """Compare the predictions with the labels."""
    from plainsvm.validation.evaluation import assess

    return assess(model, data, predict(model, data, arithmetic), None, arithmetic)


def _as_dataset(model: Model, data: Dataset | ArrayLike) -> Dataset:
    if not isinstance(data, Dataset):
        return Dataset(model.feature_names, as_rows(model, data))
    if data.feature_names != model.feature_names:
        raise InputError("the data has other features than the model")
    return data
