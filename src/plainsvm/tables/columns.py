"""Which column of a table plays which part."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from plainsvm.errors import InputError
from plainsvm.model import Model
from plainsvm.progress import notice
from plainsvm.tables.formats.libsvm import picked_indexes
from plainsvm.tables.table import FOR_ONE_CLASS, Table
from plainsvm.text import listing

Names = str | Sequence[str | int]

_ROW_NAMES = re.compile(r"Unnamed: 0(?:\.\d+)*|__index_level_\d+__")
"""What pandas calls its index, once it has been saved as a column."""


@dataclass(frozen=True)
class Request:
    """What the user said about the columns and the rows."""

    label: str | None
    features: Names | None
    ignore: Names | None
    run: str | None
    recording: str | None
    weights: str | None
    labelled: bool | None
    label_from_file: bool
    skip_bad_lines: bool
    drop_incomplete: bool
    pool: bool
    whole_files: bool
    screened: bool

    def expected_names(self, model: Model | None) -> list[str]:
        label = self.label or _label_name(model)
        said = [label, self.run, self.weights, self.recording]
        said += split_names(() if self.features is None else self.features)
        said += split_names(() if self.ignore is None else self.ignore)
        names = [name for name in said if name and not name.isdecimal()]
        return [*names, *model.feature_names] if model else names


@dataclass(frozen=True)
class Roles:
    features: list[int]
    label: int | None
    run: int | None
    weights: int | None
    recording_marks: tuple[int, ...] = ()
    """A change in one of these columns ends a recording."""


def split_names(names: Names) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in next(csv.reader([names.replace("\n", " ")], skipinitialspace=True), [])]
    return [str(name) for name in names]


def _several(table: Table, names: Names, option: str) -> list[int]:
    if isinstance(names, str) and (index := table.find(names)) is not None:
        return [index]
    return [table.column(name, option) for name in split_names(names)]


def _optional(table: Table, asked: str | None, option: str, default: str | None) -> int | None:
    """The column that the user asks for must exist. The default need not."""
    if asked:
        return table.column(asked, option)
    return table.find(default) if default else None


def _label_name(model: Model | None) -> str:
    return model.label_column if model else "class"


def label_in(table: Table, request: Request, model: Model | None) -> int | None:
    label = _optional(table, request.label, "--label", _label_name(model))
    return table.label if label is None else label


def assign_roles(table: Table, request: Request, model: Model | None, names: Sequence[str] | None) -> Roles:
    """`names` are the features of the model, or of an earlier file."""
    label = label_in(table, request, model)
    run = _optional(table, request.run, "--run", model.run_column if model else None)
    recording = _optional(table, request.recording, "--recording", model.recording_column if model else None)
    weights = _optional(table, request.weights, "--weights", None)
    ignored = _several(table, () if request.ignore is None else request.ignore, "--ignore")
    taken = {label, run, weights, recording, *ignored}
    if label in ignored and request.labelled is None:
        label = None
    others = [
        index for index in range(len(table.names)) if index not in taken and table.names[index] not in table.aside
    ]
    has_only_features = names is not None and table.layout == "unnamed" and len(table.names) == len(names)
    if has_only_features and label is not None and not request.label and not table.aside:
        label, others = None, list(range(len(table.names)))
    if label is None and request.labelled and not request.label_from_file:
        raise _no_labels(table, model)

    features = _features(table, others, request, model, names)
    if recording is not None and recording in features:
        raise InputError(f"{table.source}: the column {table.names[recording]!r} is used twice")
    # Labels that are not read still split the windows, so that predicting gives those that evaluating judges.
    is_unread = request.labelled is False or request.label_from_file
    splits_windows = model and model.window and request.labelled is False and label not in features
    marks = tuple(index for index in (recording, label if splits_windows else None) if index is not None)
    roles = Roles(features, None if is_unread else label, run, weights, marks)
    _check_distinct(table, roles, named=names is None)
    return roles


def _no_labels(table: Table, model: Model | None) -> InputError:
    if model:
        unlabelled = "`predict` and `count` need no labels (in Python, read_data(..., labelled=False))"
    else:
        unlabelled = f"to learn from unlabelled normal rows, use {FOR_ONE_CLASS}"
    by_file = "if each file holds one class, add --label-from-file"
    return InputError(f"{table.lacks(_label_name(model), '--label')} or, {by_file}; {unlabelled}")


def _features(
    table: Table, others: list[int], request: Request, model: Model | None, names: Sequence[str] | None
) -> list[int]:
    """`others` are the columns that play no other part."""
    if request.features is not None:
        features = _several(table, request.features, "--features")
    elif names is None:
        features = _without_row_names(table, others)
    elif _goes_by_position(table, others, names):
        features = others
        if [table.names[index] for index in features] != list(names):
            notice(f"{table.source} does not name its columns; they are taken in order for {listing(names)}")
    else:
        features = [_feature(table, name) for name in names]

    if not features:
        raise InputError(f"{table.source} has no column left for the features; its columns are {listing(table.names)}")
    if names is not None and len(features) != len(names):
        raise InputError(
            f"{table.source} gives {len(features)} features, but {len(names)} are needed: {listing(names)}"
        )
    if model and request.features is not None and set(model.feature_names) == {table.names[j] for j in features}:
        return [_feature(table, name) for name in model.feature_names]  # its own names, listed in another order
    return features


def _goes_by_position(table: Table, others: list[int], names: Sequence[str]) -> bool:
    if table.layout == "sparse":
        return not picked_indexes(names)
    return table.layout == "unnamed" and len(others) == len(names)


def _feature(table: Table, name: str) -> int:
    if (index := table.find(name)) is not None:
        return index
    as_in_r = [index for index, title in enumerate(table.names) if re.sub(r"\W", ".", title) == name]
    if len(as_in_r) != 1:
        raise table.lacks(name, "--features")
    notice(f"{table.source}: the column {table.names[as_in_r[0]]!r} is taken for {name!r}, which is how R spells it")
    return as_in_r[0]


def _without_row_names(table: Table, columns: list[int]) -> list[int]:
    kept = []
    for index in columns:
        if _ROW_NAMES.fullmatch(table.names[index]) or (index == columns[0] and not table.names[index]):
            notice(f"{table.source}: column {index + 1} has no name of its own, so it is left out as row names")
        else:
            kept.append(index)
    return kept


def _check_distinct(table: Table, roles: Roles, named: bool) -> None:
    seen = set()
    for index in [*roles.features, roles.label, roles.run, roles.weights]:
        if index is not None and index in seen:
            raise InputError(f"{table.source}: the column {table.names[index]!r} is used twice")
        seen.add(index)
    for index in roles.features if named else ():
        if not table.names[index]:
            raise InputError(f"{table.source}: column {index + 1} has no name; name it, or add --ignore {index + 1}")
        table.find(table.names[index])
