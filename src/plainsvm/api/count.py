"""Counting the classes of each run."""

from numpy.typing import ArrayLike

from plainsvm.api.predict import predict_runs
from plainsvm.dataset import Dataset
from plainsvm.model import Model
from plainsvm.prediction.counts import Counts


def count(model: Model, data: Dataset | ArrayLike, arithmetic: str | None = None) -> Counts:
    """Each run's verdict and reason, and each class's count, percentage and counting error. No labels are needed.

    Data without runs is one run. With an arithmetic, the result is exactly that of the generated code.
    """
    runs = predict_runs(model, data, arithmetic)[1]
    return Counts(model.classes, runs)
