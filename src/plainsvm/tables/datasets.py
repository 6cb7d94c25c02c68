"""Tables into one Dataset."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Floats, Model
from plainsvm.progress import advance, notice
from plainsvm.tables import labels
from plainsvm.tables.columns import Names, Request, Roles, assign_roles, check_measurement, sparse_names, widened
from plainsvm.tables.formats import read_table
from plainsvm.tables.limits import check_shape
from plainsvm.tables.numbers import read_numbers
from plainsvm.tables.table import Table, frame_table
from plainsvm.text import listing

FILE_COLUMN = "file"
FRAME_NAME = "the data frame"


@runtime_checkable
class DataFrame(Protocol):
    """Of pandas or polars."""

    @property
    def columns(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class _Part:
    """The rows of one file. Each Series carries the name of its column."""

    names: list[str]
    x: Floats
    weights: Floats | None
    labels: pl.Series | None
    runs: pl.Series | None


def read_data(
    paths: PathLike | Sequence[PathLike] | DataFrame,
    model: Model | None = None,
    *,
    label: str | int | None = None,
    features: Names | None = None,
    ignore: Names | None = None,
    run: str | int | None = None,
    weights: str | int | None = None,
    table: str | None = None,
    decimal: str | None = None,
    pool: bool = False,
    drop_incomplete: bool = False,
    labelled: bool | None = True,
) -> Dataset:
    """Read a data frame, or one or several files, as one data set. The keywords are the command line's options.

    Without a model the data is for training: every cell must be a finite number. With one, the columns are the
    model's, in its order; a cell without a number is NaN; and `labels.values` holds all of the model's classes.
    `labelled` says whether labels are needed (True), left unread (False) or taken where they are present (None).
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"the decimal mark must be . or , and not {decimal!r}")
    label, run, weights = (None if column is None else str(column) for column in (label, run, weights))
    request = Request(label, features, ignore, run, weights, labelled)
    if isinstance(paths, DataFrame):
        sources = {Path(FRAME_NAME): frame_table(FRAME_NAME, paths)}
    else:
        sources = _read_tables(paths, table, request.expected_names(model))
    tables = list(sources.values())
    indexed = model.feature_names if model else sparse_names(tables)
    parts: list[_Part] = []
    for each in tables:
        each = widened(each, indexed)
        roles = assign_roles(each, request, model, model.feature_names if model else parts[0].names if parts else None)
        if parts and not model and features is None and len(each.names) > len(tables[0].names):
            unused = [name for name in each.names if tables[0].find(name) is None]
            notice(f"{each.source} has columns that {tables[0].source} lacks, which are left out: {listing(unused)}")
        by_default = not (model or parts or features is not None)
        parts.append(_read_part(each, roles, decimal, model is None, by_default, drop_incomplete))
    return _join(list(sources), parts, model, pool)


def _read_tables(paths: PathLike | Sequence[PathLike], name: str | None, expected: list[str]) -> dict[Path, Table]:
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not files or not all(isinstance(file, str | os.PathLike) for file in files):
        raise InputError("no file of data is given; expected a path, several paths or a data frame")
    if len({os.path.realpath(file) for file in files}) < len(files):
        raise InputError(f"a file is given twice among {listing(map(str, files))}")
    tables: list[Table] = []
    for file in files:
        advance("reading files", len(tables), len(files))
        tables.append(read_table(Path(file), name, expected))
        check_shape("the data", sum(map(len, tables)), max(len(each.names) for each in tables))
    return dict(zip(map(Path, files), tables, strict=True))


def _without_blank_rows(table: Table, keep_inner: bool) -> Table:
    if not all(column.has_nulls() for column in table.columns):
        return table
    used = np.zeros(len(table), dtype=bool)
    for column in table.columns:
        used |= column.is_not_null().to_numpy()
    return table.take(np.logical_or.accumulate(used[::-1])[::-1] if keep_inner else used)


def _read_part(table: Table, roles: Roles, decimal: str | None, training: bool, by_default: bool, drop: bool) -> _Part:
    # Where a table holds nothing but features, a row of empty cells may be a failed measurement that awaits its status.
    table = _without_blank_rows(table, keep_inner=not training and len(table.names) == len(roles.features))
    if not len(table):
        raise InputError(f"{table.source} has no rows of data")
    numeric = roles.features if roles.weights is None else [*roles.features, roles.weights]
    x, text = read_numbers(table, numeric, decimal)
    for j, index in enumerate(roles.features):
        is_text = bool(text[:, j].any() and np.isnan(x[:, j]).all())
        if by_default and table.layout != "sparse":
            check_measurement(table, index, x[:, j], is_text)
        if is_text and len(table) > 1:
            raise _bad_cell(table, int(text[:, j].argmax()), index, "is not a number, nor is any other cell there")
    if (bad := text | np.isinf(x) if training else text).any():
        row, j = divmod(int(bad.argmax()), bad.shape[1])
        error = _bad_cell(table, row, numeric[j], "is not a number" if text[row, j] else "is not finite")
        if training:
            raise error
        notice(f"{error}; rows with such cells ({bad.any(axis=1).sum():,}) get no class")

    named = {index: labels.as_text(table, index) for index in (roles.label, roles.run) if index is not None}
    empty = {index: cells.is_null().to_numpy() for index, cells in named.items() if cells.has_nulls()}
    if training or drop:
        empty |= {numeric[j]: np.isnan(x[:, j]) for j in np.flatnonzero(np.isnan(x).any(axis=0))}
    complete = _complete_rows(table, empty, drop)
    if roles.weights is not None and (negative := x[:, -1] < 0).any():
        raise _bad_cell(table, int(negative.argmax()), roles.weights, "is negative, which a weight cannot be")
    x = x[complete] if empty else x
    kept = {index: cells.filter(pl.Series(complete)).alias(table.names[index]) for index, cells in named.items()}
    return _Part(
        names=[table.names[index] for index in roles.features],
        x=x[:, : len(roles.features)],
        weights=None if roles.weights is None else x[:, -1],
        labels=None if roles.label is None else kept[roles.label],
        runs=None if roles.run is None else kept[roles.run],
    )


def _bad_cell(table: Table, row: int, index: int, problem: str) -> InputError:
    return InputError(f"{table.place(row, index)}: {str(table.columns[index][row])[:60]!r} {problem}")


def _complete_rows(table: Table, empty: dict[int, np.ndarray], drop: bool) -> np.ndarray:
    incomplete = np.zeros(len(table), dtype=bool)
    for rows in empty.values():
        incomplete |= rows
    if count := int(incomplete.sum()):
        row = int(incomplete.argmax())
        index = min(index for index, rows in empty.items() if rows[row])
        cell = table.columns[index][row]
        problem = f"{table.place(row, index)}: the cell is empty{'' if cell is None else f' ({cell!r})'}"
        if count == len(table):
            raise InputError(f"{problem}, and no row is complete")
        if not drop:
            raise InputError(f"{problem}; fill it in, or add --drop-incomplete to leave out such rows ({count:,})")
        notice(f"{table.source}: left out {count:,} of {len(table):,} rows for their empty cells")
    return ~incomplete


def _join(files: list[Path], parts: list[_Part], model: Model | None, pool: bool) -> Dataset:
    source = ", ".join(map(str, files)) if len(files) < 4 else f"{files[0]} and the other files"
    columns = [part.labels for part in parts if part.labels is not None]
    truth = None
    if len(columns) == len(parts):
        column, cells = columns[0].name, pl.concat(columns)
        labels.check_class_count(source, column, cells)
        if model:
            truth = labels.model_labels(source, column, cells, model.classes)
        else:
            truth = labels.training_labels(source, column, cells)
    weights = [part.weights for part in parts if part.weights is not None]
    return Dataset(
        feature_names=model.feature_names if model else tuple(parts[0].names),
        x=np.concatenate([part.x for part in parts]) if len(parts) > 1 else np.ascontiguousarray(parts[0].x),
        labels=truth,
        runs=_runs(files, parts, pool),
        weights=np.concatenate(weights) if weights else None,
    )


def _runs(files: list[Path], parts: list[_Part], pool: bool) -> Categories | None:
    """A file without a run column is one run. Where two files name a run alike, every run carries its file's name."""
    named = [part.runs for part in parts if part.runs is not None]
    if not named and (pool or len(parts) == 1):
        return None
    short = [file.name for file in files]
    titles = short if len(set(short)) == len(short) else [str(file) for file in files]
    columns = [
        pl.repeat(title, len(part.x), eager=True) if part.runs is None else part.runs
        for title, part in zip(titles, parts, strict=True)
    ]
    cells = pl.concat(columns)
    if len(parts) > 1 and cells.n_unique() < sum(column.n_unique() for column in columns):
        cells = pl.concat([f"{title}:" + column for title, column in zip(titles, columns, strict=True)])
    return labels.categories(named[0].name if named else FILE_COLUMN, cells, labels.as_typed(cells))
