"""Which column of a table plays which part."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.model import Model
from plainsvm.progress import notice
from plainsvm.tables.limits import check_density, is_too_sparse
from plainsvm.tables.table import Table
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

    unnamed = names is not None and table.layout == "unnamed"
    if unnamed and label is not None and not request.label and not table.aside and len(table.names) == len(names or ()):
        label, others = None, list(range(len(table.names)))
    if label is None and request.labelled and not request.label_from_file:
        raise table.lacks(_label_name(model), "--label")
    if request.features is not None:
        features = _several(table, request.features, "--features")
    elif names is None:
        features = _without_row_names(table, others)
    elif (table.layout == "sparse" and not _picked_indexes(names)) or (unnamed and len(others) == len(names)):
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
    if model and request.features is not None and set(names or ()) == {table.names[index] for index in features}:
        features = [_feature(table, name) for name in model.feature_names]
    if recording in features:
        raise InputError(f"{table.source}: the column {table.names[recording or 0]!r} is used twice")
    # Labels that are not read still part the windows, so that predicting gives those that evaluating judges.
    is_unread = request.labelled is False or request.label_from_file
    splits_windows = model and model.window and request.labelled is False and label not in features
    marks = tuple(index for index in (recording, label if splits_windows else None) if index is not None)
    roles = Roles(features, None if is_unread else label, run, weights, marks)
    _check_distinct(table, roles, named=names is None)
    return roles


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


def _picked_indexes(names: Sequence[str]) -> list[int]:
    """The numbers of features such as x7, x2, which were picked from a sparse table and do not simply count up."""
    indexes = [int(name[1:]) for name in names if re.fullmatch(r"x[0-9]{1,5}", name)]
    counting = indexes in (list(range(len(names))), list(range(1, len(names) + 1)))
    return indexes if len(indexes) == len(names) and not counting else []


def widened(table: Table, names: Sequence[str]) -> Table:
    """A sparse table with those of the features `names` that it never mentions, as columns of zeros."""
    if table.layout != "sparse":
        return table
    given = dict(zip(table.names, table.columns, strict=True))
    check_density(table.source, len(table), len(names), _count_values(table))
    first = 0 if "x0" in given or "x0" in names else 1
    every = range(first, max([first + len(names) - 1, *_indexes(table)]) + 1)
    indexes = sorted({*picked, *_indexes(table)}) if (picked := _picked_indexes(names)) else every
    titles, zeros = ["class", *(f"x{j}" for j in indexes)], pl.zeros(len(table), eager=True)
    return replace(table, names=titles, columns=[given.get(title, zeros) for title in titles])


def sparse_names(tables: Sequence[Table]) -> list[str]:
    """Every index up to the highest or, where their zeros would take too much memory, those that occur."""
    sparse = [table for table in tables if table.layout == "sparse"]
    used = sorted({index for table in sparse for index in _indexes(table)})
    if not used:
        return []
    every, n_rows = range(min(used[0], 1), used[-1] + 1), sum(map(len, sparse))
    if not is_too_sparse(n_rows, len(every), n_values := sum(map(_count_values, sparse))):
        return [f"x{index}" for index in every]
    check_density(sparse[0].source, n_rows, len(used), n_values)
    notice(f"{sparse[0].source} uses {len(used):,} of {len(every):,} indexes; only those become features")
    return [f"x{index}" for index in used]


def _indexes(table: Table) -> list[int]:
    return [int(name[1:]) for name in table.names[1:]]


def _count_values(table: Table) -> int:
    return sum(int(np.count_nonzero(column.to_numpy())) for column in table.columns[1:])
