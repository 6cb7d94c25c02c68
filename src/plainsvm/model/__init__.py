"""The Model: one immutable value that says how measurements become a class."""

from plainsvm.model.arrays import Floats, Ints, Matrix, Sparse, Value, Vector, require
from plainsvm.model.core import Model, check_model, load
from plainsvm.model.decision import Novelty, Probabilities, Status
from plainsvm.model.expansion import Expansion, Kernel, Projection
from plainsvm.model.features import Feature, Scaling, describe_features
from plainsvm.model.labels import Label, sorted_labels
from plainsvm.model.runs import Alarm, Alignment, Step, Verdict

__all__ = [
    "Alarm",
    "Alignment",
    "Expansion",
    "Feature",
    "Floats",
    "Ints",
    "Kernel",
    "Label",
    "Matrix",
    "Model",
    "Novelty",
    "Probabilities",
    "Projection",
    "Scaling",
    "Sparse",
    "Status",
    "Step",
    "Value",
    "Vector",
    "Verdict",
    "check_model",
    "describe_features",
    "load",
    "require",
    "sorted_labels",
]
