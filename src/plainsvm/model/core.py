"""The Model itself."""

from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from plainsvm.errors import InputError
from plainsvm.files import PathLike, write_file
from plainsvm.model import storage
from plainsvm.model.arrays import Floats, Value, Vector, require
from plainsvm.model.expansion import Expansion
from plainsvm.model.head import Head, Novelty, OneClass, Votes
from plainsvm.model.identifier import identifier_of
from plainsvm.model.inputs import Input
from plainsvm.model.labels import Label, sorted_labels
from plainsvm.model.runs import Alarm, Alignment
from plainsvm.model.steps import Window
from plainsvm.model.steps.compensation import Spillover
from plainsvm.model.transform import Transform
from plainsvm.outputs import check_output

FcsValues = Literal["stored", "scale", "compensated"]
"""What is taken from an FCS file: its numbers, their scale values by $PnE and $PnG, or those less its own spillover."""


class Model(Value):
    """A classifier as one immutable value, trained, imported or compacted. `save` stores it.

    inputs ─transform─▶ u ─intercepts + expansions─▶ scores ─head─▶ class
    """

    inputs: tuple[Input, ...] = Field(min_length=1)
    """With a window, these are its channels."""
    classes: tuple[Label, ...] = Field(min_length=2)
    """In the order of `sorted_labels`."""
    transform: Transform
    intercepts: Vector
    expansions: tuple[Expansion, ...] = Field(min_length=1)
    head: Head = Field(default_factory=Votes)
    novelty: Novelty | None = None
    alarm: Alarm | None = None
    alignment: Alignment | None = None
    """With an alignment, the rest of the model describes corrected rows, and must not be given any others."""
    label_column: str = "class"
    run_column: str | None = None
    recording_column: str | None = None
    fcs_values: FcsValues = "stored"
    spillover: Spillover | None = None
    """What the FCS files of training stated. A file that states another matrix is converted to this one."""
    provenance: dict[str, JsonValue] = Field(default_factory=dict)
    """How the model was made. No prediction depends on it."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns that the model takes."""
        return tuple(given.name for given in self.inputs)

    @property
    def window(self) -> Window | None:
        """If the model has one, each of its rows is a window of samples."""
        return next((step for step in self.transform.steps[:1] if isinstance(step, Window)), None)

    @property
    def row_inputs(self) -> tuple[Input, ...]:
        """For each value of a row. A window has them sample after sample."""
        return self.inputs * (self.window.length if self.window else 1)

    @property
    def row_length(self) -> int:
        return len(self.row_inputs)

    def _for_each_value(self, ends: list[tuple[float, float]]) -> Floats:
        return np.tile(np.array(ends).T, self.window.length if self.window else 1)

    @property
    def ranges(self) -> Floats:
        """The least and the greatest of each value of a row: (2, values)."""
        return self._for_each_value([(given.low, given.high) for given in self.inputs])

    @property
    def usual_ranges(self) -> Floats:
        """Where the training data lay: (2, values)."""
        return self._for_each_value([given.usual for given in self.inputs])

    @property
    def middle(self) -> Floats:
        """A row in the middle of the training data."""
        (low, high), centre = self.usual_ranges, self.transform.inputs_at(np.zeros(self.transform.n_features))
        return np.where((low < centre) & (centre < high), centre, low / 2 + high / 2)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.classes)), 2))

    @property
    def precedence(self) -> tuple[int, ...]:
        """The classes in the order in which they win a tie of votes."""
        return self.head.precedence or tuple(range(len(self.classes)))

    @property
    def is_one_class(self) -> bool:
        return isinstance(self.head, OneClass)

    @property
    def loud_score(self) -> float:
        """A one-class model's score beyond its ranges. Under the Gaussian kernel, all scores tend to it far away."""
        return abs(float(self.intercepts[0]))

    @property
    def n_scores(self) -> int:
        return len(self.intercepts)

    @property
    def n_vectors(self) -> int:
        return sum(len(expansion.centres) for expansion in self.expansions)

    @property
    def score_names(self) -> list[str]:
        names = [" vs ".join(str(self.classes[k]) for k in sides) for sides in self.head.sides(len(self.classes))]
        if self.head.members == 1:
            return names
        return [f"{name} (member {member + 1})" for member in range(self.head.members) for name in names]

    @property
    def identifier(self) -> str:
        """Sixteen hexadecimal digits that change with anything but the provenance."""
        return identifier_of(self)

    @property
    def classifier(self) -> Self:
        """The part that classifies one row, which must be corrected already if the model aligns."""
        return self.model_copy(update={"alarm": None, "alignment": None})

    @property
    def after_window(self) -> Self:
        """The rest of the model, whose inputs are the features of the window. Its alarm watches those."""
        if not (window := self.window):
            return self
        ends = zip(window.image(self.ranges).T.tolist(), window.image(self.usual_ranges).T.tolist(), strict=True)
        inputs = tuple(
            Input(name=name, low=low, high=high, usual=usual)
            for name, ((low, high), usual) in zip(window.names(self.feature_names), ends, strict=True)
        )
        transform = self.transform.model_copy(update={"steps": self.transform.steps[1:]})
        return self.model_copy(update={"inputs": inputs, "transform": transform, "recording_column": None})

    def behind(self, window: Window, channels: tuple[Input, ...], recording_column: str | None = None) -> Self:
        """The model whose `after_window` this is."""
        transform = self.transform.replace(steps=(window, *self.transform.steps))
        return self.replace(inputs=channels, transform=transform, recording_column=recording_column)

    def with_head(self, **changes: Any) -> Self:
        return self.replace(head=self.head.replace(**changes))

    def with_transform(self, **changes: Any) -> Self:
        return self.replace(transform=self.transform.replace(**changes))

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_inputs, n_classes, width = len(self.inputs), len(self.classes), self.transform.width
        require(len(set(self.feature_names)) == n_inputs, "two features have the same name")
        require(len(set(self.classes)) == len(set(map(str, self.classes))) == n_classes, "two classes are the same")
        require(self.classes == sorted_labels(self.classes), "the classes are not in sorted order")
        n_features = len(self.transform.names(self.feature_names))
        require(self.transform.n_features == n_features, "the scaling needs an entry for each feature")
        self.head.check(n_classes, self.n_scores)
        if self.is_one_class:
            require(self.classes == OneClass.classes, "the classes of a one-class model are anomaly and normal")
            require(self.loud_score > 0, "the intercept of a one-class model cannot be 0")
            require(not (self.novelty or self.alarm or self.alignment), "a one-class model has no further checks")
        for expansion in self.expansions:
            n_columns = expansion.coefficients.shape[1]
            require(n_columns == self.n_scores, "there must be a column of coefficients for each score")
            require(expansion.inputs or expansion.centres.shape[1] == width, f"a centre must have {width} values")
            require(max(map(max, expansion.factors())) < width, "an expansion uses a feature that does not exist")
        if self.novelty:
            n_values = self.novelty.centres.shape[1]
            require(n_values == self.transform.n_features, "a novelty centre needs a value for each feature")
            boxes = self.novelty.boxes
            require(boxes is None or boxes.shape[1:] == (n_classes, n_values), "each class needs a box of all features")
        require(not any(isinstance(s, Window) for s in self.transform.steps[1:]), "a window must be the first step")
        require(not (self.window and self.alignment), "a model with a window cannot align")
        self.after_window._check_runs()
        return self

    def _check_runs(self) -> None:
        if self.alignment:
            require(len(self.alignment.scales) == len(self.inputs), "the alignment needs a scale for each feature")
        if self.alarm:
            shape = (len(self.classes), len(self.inputs))
            require(self.alarm.centres.shape == shape, "the alarm needs a centre for each class and feature")
            limited = self.alarm.correction_limits is not None
            require(limited == bool(self.alignment), "an alarm has correction limits exactly if the model aligns")

    def to_json(self) -> str:
        """The stored form."""
        if any(expansion.kernel.function for expansion in self.expansions):
            raise InputError("a model whose kernel is a Python function cannot be stored; use rbf, poly or linear")
        return storage.to_json(self)

    def save(self, path: PathLike) -> None:
        """Replaces only an empty file or another model."""
        check_output(path, "model")
        write_file(path, self.to_json())


def load(path: PathLike) -> Model:
    """Read a stored Model, also of an earlier release. Every part is validated, and nothing in the file is executed."""
    return storage.read(Model, path)


def check_model(model: object) -> None:
    """For the public functions, which are easily given an estimator or a path instead."""
    if not isinstance(model, Model):
        raise InputError(
            f"expected a Model, not a {type(model).__name__}: take one from plainsvm.load(path) or "
            "plainsvm.from_sklearn(estimator)"
        )
