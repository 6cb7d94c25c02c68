"""The Model: one immutable value that says how measurements become a class."""

from plainsvm.model.arrays import Floats, Ints, Matrix, Sparse, Value, Vector, require
from plainsvm.model.core import FcsValues, Model, check_model, load
from plainsvm.model.expansion import Expansion
from plainsvm.model.head import Head, HighestScore, Novelty, OneClass, Probabilities, Status, Votes
from plainsvm.model.inputs import Input, describe_inputs
from plainsvm.model.kernels import KERNELS, MAX_DEGREE, Kernel, KernelFacts, KernelKind, TrainedKernel
from plainsvm.model.labels import Label, sorted_labels
from plainsvm.model.runs import Alarm, Alignment, AlignmentPass, Mixture, Readout, Verdict
from plainsvm.model.transform import Projection, Scaling, ScalingMethod, Transform

__all__ = [
    "KERNELS",
    "MAX_DEGREE",
    "Alarm",
    "Alignment",
    "AlignmentPass",
    "Expansion",
    "FcsValues",
    "Floats",
    "Head",
    "HighestScore",
    "Input",
    "Ints",
    "Kernel",
    "KernelFacts",
    "KernelKind",
    "Label",
    "Matrix",
    "Mixture",
    "Model",
    "Novelty",
    "OneClass",
    "Probabilities",
    "Projection",
    "Readout",
    "Scaling",
    "ScalingMethod",
    "Sparse",
    "Status",
    "TrainedKernel",
    "Transform",
    "Value",
    "Vector",
    "Verdict",
    "Votes",
    "check_model",
    "describe_inputs",
    "load",
    "require",
    "sorted_labels",
]
