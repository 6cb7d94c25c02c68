"""Which column of a table plays which part."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.model import Floats, Model
from plainsvm.progress import notice
from plainsvm.tables.table import Table
from plainsvm.text import listing

Names = str | Sequence[str | int]

_RUN = r"run|expt?|experiment|batch|specimen|sample|patient|subject|donor|session|plate|site|lab|fold|group"
_RUN_NAME = re.compile(rf"(?:{_RUN}) ?(?:id|no|nr|num|number|name|code|code number)?")
_IDENTIFIER_NAME = re.compile(
    r"(?:.* )?(?:id|uuid)|id .*|index|idx|no|nr|(?:row|record|event) ?(?:id|no|nr|num|number|names?)?"
)
_ROW_NAMES = re.compile(r"|Unnamed: 0|__index_level_0__")


@dataclass(frozen=True)
class Request:
    """What the user said about the columns."""

    label: str | None
    features: Names | None
    ignore: Names | None
    run: str | None
    weights: str | None
    labelled: bool | None

    def expected_names(self, model: Model | None) -> list[str]:
        label = self.label or (model.label_column if model else "class")
        said = [label, self.run, self.weights, *split_names(() if self.features is None else self.features)]
        names = [name for name in said if name and not name.isdecimal()]
        return [*names, *model.feature_names] if model else names


@dataclass(frozen=True)
class Roles:
    features: list[int]
    label: int | None
    run: int | None
    weights: int | None


def split_names(names: Names) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in next(csv.reader([names.replace("\n", " ")], skipinitialspace=True), [])]
    return [str(name) for name in names]


def _several(table: Table, names: Names, option: str) -> list[int]:
    if isinstance(names, str) and (index := table.find(names)) is not None:
        return [index]
    return [table.column(name, option) for name in split_names(names)]


def assign_roles(table: Table, request: Request, model: Model | None, names: Sequence[str] | None) -> Roles:
    """`names` are the features of the model, or of an earlier file."""
    label_name = model.label_column if model else "class"
    label = table.column(request.label, "--label") if request.label else table.find(label_name)
    if table.layout == "sparse" and not request.label:
        label = 0
    run = table.column(request.run, "--run") if request.run else None
    if run is None and model and model.run_column:
        run = table.find(model.run_column)
    weights = table.column(request.weights, "--weights") if request.weights else None
    taken = {label, run, weights, *_several(table, () if request.ignore is None else request.ignore, "--ignore")}
    others = [index for index in range(len(table.names)) if index not in taken]

    unnamed = model is not None and table.layout == "unnamed"
    if unnamed and not request.label and len(table.names) == len(names or ()):
        label, others = None, list(range(len(table.names)))
    if label is None and request.labelled:
        raise table.lacks(label_name, "--label")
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
    roles = Roles(features, label if request.labelled is not False else None, run, weights)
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
    if columns and _ROW_NAMES.fullmatch(table.names[columns[0]]):
        notice(f"{table.source}: column {columns[0] + 1} has no name, so it is taken for row names and left out")
        return columns[1:]
    return columns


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
    indexes = [int(name[1:]) for name in names if re.fullmatch(r"x[0-9]{1,4}", name)]
    counting = indexes in (list(range(len(names))), list(range(1, len(names) + 1)))
    return indexes if len(indexes) == len(names) and not counting else []


def widened(table: Table, names: Sequence[str]) -> Table:
    """A sparse table with those of the features `names` that it never mentions: the last ones, and the index 0."""
    if table.layout != "sparse":
        return table
    given = dict(zip(table.names, table.columns, strict=True))
    first = 0 if "x0" in given or "x0" in names else 1
    last = max(first + len(names) - 1, int(table.names[-1][1:]), *_picked_indexes(names))
    titles, zeros = ["class", *(f"x{j}" for j in range(first, last + 1))], pl.zeros(len(table), eager=True)
    return replace(table, names=titles, columns=[given.get(title, zeros) for title in titles])


def sparse_names(tables: Sequence[Table]) -> list[str]:
    indexes = [int(name[1:]) for table in tables if table.layout == "sparse" for name in table.names[1:]]
    return [f"x{j}" for j in range(min(indexes), max(indexes) + 1)] if indexes else []


def _words(name: str) -> str:
    """patientID and Patient_ID both become "patient id"."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def looks_like_run(name: str) -> bool:
    return bool(_RUN_NAME.fullmatch(_words(name)))


def check_measurement(table: Table, index: int, values: Floats, is_text: bool) -> None:
    """A column that became a feature by default must look like a measurement."""
    name = table.names[index]
    words = _words(name)
    values = values[np.isfinite(values)]
    whole, steps = bool((values == np.rint(values)).all()), np.diff(values)
    leave_out = f"leave it out with --ignore {name!r}, or list the features with --features"
    if whole and looks_like_run(name):
        problem = f"looks like a run, not a measurement; say so with --run {name!r}, {leave_out}"
    elif is_text:
        problem = f"holds text, such as {listing(table.columns[index].drop_nulls().head(1))}; {leave_out}"
    elif whole and (_IDENTIFIER_NAME.fullmatch(words) or name == "#" or _counts_rows(values)):
        problem = f"looks like a row number or an identifier; {leave_out}"
    elif words in ("time", "timestamp") and len(steps) >= 10 and (steps >= 0).all():
        problem = f"looks like a clock, not a measurement; {leave_out}"
    else:
        if (
            whole
            and len(values) >= 100
            and 2 <= np.count_nonzero(steps) == len(np.unique(values)) - 1 < len(values) / 20
        ):
            notice(f"{table.source}: the feature {name!r} changes in blocks; if it names runs, add --run {name!r}")
        return
    raise InputError(f"{table.source}: the column {name!r} {problem}")


def _counts_rows(values: Floats) -> bool:
    """Consecutive numbers in any order, or a long rising series."""
    if len(values) >= 10 and np.ptp(values) == len(values) - 1:
        return len(np.unique(values)) == len(values)
    return len(values) >= 50 and bool((np.diff(values) > 0).all())
