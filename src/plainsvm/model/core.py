"""The Model itself, and its file."""

import hashlib
import json
from itertools import combinations
from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue, ValidationError, model_validator

from plainsvm.errors import InputError
from plainsvm.files import PathLike, read_file, write_file
from plainsvm.model.arrays import Floats, Value, Vector, require
from plainsvm.model.decision import Novelty, Probabilities
from plainsvm.model.expansion import Expansion, Projection
from plainsvm.model.features import Feature
from plainsvm.model.labels import Label, sorted_labels
from plainsvm.model.runs import Alarm, Alignment

FORMAT = "plainsvm-model"
FORMAT_VERSION = 1


class Model(Value):
    """A classifier as one immutable value, trained, imported or compacted. `save` stores it.

    scores = intercepts + the sum of the expansions, at the scaled and projected features.
    """

    features: tuple[Feature, ...] = Field(min_length=1)
    classes: tuple[Label, ...] = Field(min_length=2)
    """In the order of `sorted_labels`."""
    rule: Literal["votes", "highest"]
    """votes: a score for each pair (0,1), (0,2), …; above 0 it votes for the first class, otherwise for the second.
    highest: a score for each class."""
    intercepts: Vector
    expansions: tuple[Expansion, ...] = Field(min_length=1)
    projection: Projection | None = None
    precedence: tuple[int, ...] | None = None
    """Of classes that tie in votes, the one that stands first here wins. None means the order of the classes."""
    members: int = Field(default=1, ge=1)
    """An imported ensemble holds the scores of its members one after another; its probabilities decide."""
    probabilities: Probabilities | None = None
    novelty: Novelty | None = None
    alarm: Alarm | None = None
    alignment: Alignment | None = None
    """With an alignment, the rest of the model describes corrected rows, and must not be given any others."""
    label_column: str = "class"
    run_column: str | None = None
    provenance: dict[str, JsonValue] = Field(default_factory=dict)
    """How the model was made. No prediction depends on it."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.classes)), 2))

    @property
    def n_scores(self) -> int:
        return len(self.intercepts)

    @property
    def n_vectors(self) -> int:
        return sum(len(expansion.centres) for expansion in self.expansions)

    @property
    def score_names(self) -> list[str]:
        if self.rule == "votes":
            names = [f"{self.classes[first]} vs {self.classes[second]}" for first, second in self.pairs]
        else:
            names = [str(label) for label in self.classes]
        if self.members == 1:
            return names
        return [f"{name} (member {member + 1})" for member in range(self.members) for name in names]

    @property
    def identifier(self) -> str:
        """Sixteen hexadecimal digits that change with anything but the provenance."""
        return hashlib.sha256(json.dumps(self.model_dump(exclude={"provenance"})).encode()).hexdigest()[:16]

    @property
    def classifier(self) -> Self:
        """The part that classifies one row, which must be corrected already if the model aligns."""
        return self.model_copy(update={"alarm": None, "alignment": None})

    def scaled(self, x: Floats) -> Floats:
        offsets, scales = np.array([(feature.offset, feature.scale) for feature in self.features]).T
        scaled: Floats = (x - offsets) * scales
        return scaled

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_features, n_classes = len(self.features), len(self.classes)
        require(len(set(self.feature_names)) == n_features, "two features have the same name")
        require(len(set(self.classes)) == len(set(map(str, self.classes))) == n_classes, "two classes are the same")
        require(self.classes == sorted_labels(self.classes), "the classes are not in sorted order")
        n_scores = self.members * (n_classes * (n_classes - 1) // 2 if self.rule == "votes" else n_classes)
        require(self.n_scores == n_scores, f"expected {n_scores} intercepts")
        require(self.precedence is None or sorted(self.precedence) == list(range(n_classes)), "bad precedence")
        if self.projection:
            require(self.projection.matrix.shape[1] == n_features, "the projection needs a column for each feature")
        width = len(self.projection.matrix) if self.projection else n_features
        for expansion in self.expansions:
            require(
                expansion.coefficients.shape[1] == n_scores, "there must be a column of coefficients for each score"
            )
            require(expansion.inputs or expansion.centres.shape[1] == width, f"a centre must have {width} values")
            require(max(map(max, expansion.factors())) < width, "an expansion uses a feature that does not exist")
        if self.novelty:
            require(self.novelty.centres.shape[1] == n_features, "a novelty centre needs a value for each feature")
        self._check_probabilities()
        self._check_runs()
        return self

    def _check_runs(self) -> None:
        if self.alignment:
            require(len(self.alignment.scales) == len(self.features), "the alignment needs a scale for each feature")
        if self.alarm:
            shape = (len(self.classes), len(self.features))
            require(self.alarm.centres.shape == shape, "the alarm needs a centre for each class and feature")
            limited = self.alarm.correction_limits is not None
            require(limited == bool(self.alignment), "an alarm has correction limits exactly if the model aligns")

    def _check_probabilities(self) -> None:
        n_classes, given = len(self.classes), self.probabilities
        averaged = given and given.decides and given.method != "coupled"
        require(self.members == 1 or averaged, "an ensemble needs probabilities that decide")
        if given:
            against_rest = given.method == "sigmoids" and n_classes > 2
            expected = self.members * n_classes if against_rest else self.n_scores
            require(len(given.slopes) == expected, f"the probabilities need {expected} slopes")
            require(given.method != "coupled" or self.rule == "votes", "coupled probabilities need pairwise scores")
            require(given.loss is None or given.loss.shape == (n_classes, n_classes), "the loss matrix must be square")

    def to_json(self) -> str:
        """The stored form: one line for each part, with floats that read back exactly."""
        if any(expansion.kernel.kind == "custom" for expansion in self.expansions):
            raise InputError("a model whose kernel is a Python function cannot be stored; use rbf, poly or linear")
        parts = {"format": FORMAT, "version": FORMAT_VERSION, **self.model_dump(exclude_none=True)}
        lines = (f" {json.dumps(key)}: {json.dumps(part, allow_nan=False)}" for key, part in parts.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: PathLike) -> None:
        write_file(path, self.to_json())


def load(path: PathLike) -> Model:
    """Read a stored Model. Every part is validated, and nothing in the file is executed."""
    content = read_file(path)
    try:
        parts = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is no plainsvm model: it is not JSON ({error})") from error
    if not isinstance(parts, dict) or parts.pop("format", None) != FORMAT:
        raise InputError(f"{path} is no plainsvm model; `plainsvm import` converts the models of other tools")
    if (version := parts.pop("version", None)) != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version!r}, and this plainsvm reads {FORMAT_VERSION}; upgrade it")
    try:
        return Model.model_validate(parts)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the model"
        raise InputError(f"{path} is damaged: {place}: {first['msg'].removeprefix('Value error, ')}") from error


def check_model(model: object) -> None:
    """For the public functions, which are easily given an estimator or a path instead."""
    if not isinstance(model, Model):
        raise InputError(
            f"expected a Model, not a {type(model).__name__}: take one from plainsvm.load(path) or "
            "plainsvm.from_sklearn(estimator)"
        )
