"""Tables into one Dataset."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import FcsValues, Ints, Model, OneClass
from plainsvm.model.steps.compensation import Spillover
from plainsvm.progress import advance, notice
from plainsvm.tables import forking, labels, suspects
from plainsvm.tables.columns import Names, Request, assign_roles, label_in
from plainsvm.tables.formats import read_table
from plainsvm.tables.formats.libsvm import sparse_names, widened
from plainsvm.tables.limits import check_shape
from plainsvm.tables.rows import Rows, read_rows
from plainsvm.tables.sources import Paths, are_named_after_classes, are_named_after_specimens, file_classes, find_files
from plainsvm.tables.spillover import under_one_spillover
from plainsvm.tables.table import Reading, Table, frame_table
from plainsvm.text import listing

FILE_COLUMN = "file"
FRAME_NAME = "the data frame"


@runtime_checkable
class DataFrame(Protocol):
    """Of pandas or polars."""

    @property
    def columns(self) -> Any: ...


def read_data(
    paths: Paths | DataFrame,
    model: Model | None = None,
    *,
    label: str | int | None = None,
    label_from_file: bool = False,
    features: Names | None = None,
    ignore: Names | None = None,
    run: str | int | None = None,
    recording: str | int | None = None,
    weights: str | int | None = None,
    table: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    skip_bad_lines: bool = False,
    fcs_values: FcsValues | None = None,
    pool: bool = False,
    whole_files: bool = False,
    drop_incomplete: bool = False,
    labelled: bool | None = True,
    screened: bool = True,
    spillover: Spillover | None = None,
) -> Dataset:
    """Read a data frame, or files and folders, as one data set. The keywords are the command line's options.

    Without a model the data is for training: every cell must be a finite number. With one, the columns are the
    model's, in its order; a cell without a number is NaN; and `labels.values` holds all of the model's classes.
    `labelled` says whether labels are needed (True), left unread (False) or taken where they are present (None).
    Training data is `screened` for clocks, row numbers, copies of the label and rows of totals.
    Without `fcs_values`, FCS files are converted to one spillover matrix: the model's, or `spillover` if one of them
    states that, or else the commonest.
    """
    if label_from_file and (label is not None or isinstance(paths, DataFrame)):
        raise InputError("--label-from-file takes the classes from the names of files, so give files and no --label")
    label, run, recording, weights = (None if name is None else str(name) for name in (label, run, recording, weights))
    request = Request(
        label=label,
        features=features,
        ignore=ignore,
        run=run,
        recording=recording,
        weights=weights,
        labelled=labelled,
        label_from_file=label_from_file,
        skip_bad_lines=skip_bad_lines,
        drop_incomplete=drop_incomplete,
        pool=pool,
        whole_files=whole_files,
        screened=screened,
    )
    values = fcs_values or (model.fcs_values if model else "scale")
    reading = Reading(request.expected_names(model), table, delimiter, decimal, skip_rows, values)
    reading = replace(reading, converts_spillover=fcs_values is None, spillover=spillover)
    source = paths if isinstance(paths, DataFrame) else find_files(paths, label_from_file or bool(model))
    if not forking.has_inherited_polars():
        return _read(source, model, request, reading)
    if isinstance(source, pl.DataFrame):  # pickling it would need the threads
        return forking.call_afresh(
            partial(_read_columns, {c.name: c.to_list() for c in source}, model, request, reading)
        )
    return forking.call_afresh(partial(_read, source, model, request, reading))


def _read_columns(columns: dict[str, list[Any]], model: Model | None, request: Request, reading: Reading) -> Dataset:
    return _read(pl.DataFrame(columns), model, request, reading)


def _read(
    source: dict[Path, str | None] | DataFrame, model: Model | None, request: Request, reading: Reading
) -> Dataset:
    """`source` has each file with the class of its folder, if any."""
    if not isinstance(source, dict):
        reading = replace(reading, spillover=None)
        return _dataset([frame_table(FRAME_NAME, source)], [FRAME_NAME], None, model, request, reading)
    tables, spillover = under_one_spillover(_read_tables(list(source), reading), model, reading)
    reading = replace(reading, spillover=spillover)
    classes = _classes_of_files(source, tables, model, request)
    if not classes:
        return _dataset(tables, _run_names(source), None, model, request, reading)
    # A cytometer's software exports the gates of one specimen under one name, each into the folder of its class.
    are_gates = all(table.is_fcs for table in tables) or are_named_after_specimens(source)
    run_names = [file.name for file in source] if are_gates and not request.whole_files else _run_names(classes)
    # A class in a single file could never be held out if that file were a run.
    request = replace(request, label_from_file=True, pool=request.pool or min(Counter(classes.values()).values()) < 2)
    return _dataset(tables, run_names, list(classes.values()), model, request, reading)


def _dataset(
    tables: list[Table],
    run_names: list[str],
    classes: list[str] | None,
    model: Model | None,
    request: Request,
    reading: Reading,
) -> Dataset:
    """Each table has a name for its run and, if it holds no labels, its class."""
    sources = [table.source for table in tables]
    title = ", ".join(sources) if len(sources) < 4 else f"{sources[0]} and the other files"
    parts = _read_parts(tables, model, request, reading)
    if classes and request.labelled is not False:
        column = model.label_column if model else "class"
        parts = [
            replace(part, labels=pl.repeat(name, len(part.x), eager=True).alias(column))
            for part, name in zip(parts, classes, strict=True)
        ]
    data = _join(title, parts, model, _runs(run_names, parts, request.pool), request.labelled)
    data = replace(data, fcs_values=reading.fcs_values, spillover=reading.spillover, recordings=_recordings(parts))
    if request.recording:
        data = replace(data, recording_column=tables[0].names[tables[0].column(request.recording, "--recording")])
    if model is None and request.screened:
        _check_for_training(title, data, parts, request)
    return data


def _classes_of_files(
    files: dict[Path, str | None], tables: list[Table], model: Model | None, request: Request
) -> dict[Path, str] | None:
    """Under --label-from-file, and where a model wants labels that the files hold in no column."""
    if request.label_from_file:
        return file_classes(files, model, request.whole_files)
    if not model or request.labelled is False or any(label_in(table, request, model) is not None for table in tables):
        return None
    if model.is_one_class and not request.labelled:  # it needs no labels, so no file is taken for a fault by its name
        return None
    classes = file_classes(files, model, request.whole_files)
    if are_named_after_classes(set(classes.values()), model):
        notice("the classes are taken from the names of the files or their folders")
        return classes
    if isinstance(model.head, OneClass):
        notice(f"the data has no column {model.label_column!r}, so all of it counts as normal")
        return dict.fromkeys(files, model.head.normal_label)
    return None


def _read_tables(files: list[Path], reading: Reading) -> list[Table]:
    tables: list[Table] = []
    n_rows = n_columns = 0
    for file in files:
        advance("reading files", len(tables), len(files))
        tables.append(read_table(file, reading))
        n_rows, n_columns = n_rows + len(tables[-1]), max(n_columns, len(tables[-1].names))
        check_shape("the data", n_rows, n_columns)
    return tables


def _read_parts(tables: list[Table], model: Model | None, request: Request, reading: Reading) -> list[Rows]:
    """Without a model, the first table that has a header names the features for all."""
    names: Sequence[str] | None = model.feature_names if model else None
    indexed = names or sparse_names(tables)
    order = sorted(tables, key=lambda table: table.layout == "unnamed")
    parts: dict[Table, Rows] = {}
    for given in order:
        table = widened(given, indexed).called([*reading.expected, *(names or ())])
        roles = assign_roles(table, request, model, names)
        is_wider = table.layout != "sparse" and len(table.names) > len(order[0].names)
        if is_wider and not model and request.features is None:
            unused = [name for name in table.names if order[0].find(name) is None]
            notice(f"{table.source} has columns that {order[0].source} lacks, which are left out: {listing(unused)}")
        parts[given] = read_rows(table, roles, request, reading.decimal, model)
        names = names or parts[given].names
    return [replace(parts[table], names=parts[order[0]].names) for table in tables]


def _check_for_training(title: str, data: Dataset, parts: list[Rows], request: Request) -> None:
    lengths = [len(part.x) for part in parts]
    ends: dict[int, str] = {}
    for part, stop in zip(parts, np.cumsum(lengths).tolist(), strict=True):
        ends |= {stop - len(part.x): part.ends[0], stop - 1: part.ends[1]}
    if not request.label_from_file:
        suspects.check_ends(data, ends)
    for part in parts:
        suspects.check_total(part.x, *part.ends)
    if request.features is None:
        suspects.check_features(title, data, lengths)


def _join(
    title: str, parts: list[Rows], model: Model | None, runs: Categories | None, labelled: bool | None
) -> Dataset:
    columns = [part.labels for part in parts if part.labels is not None]
    truth = None
    if len(columns) == len(parts):
        column, cells = columns[0].name, pl.concat(columns)
        labels.check_class_count(title, column, cells)
        if model and isinstance(model.head, OneClass):
            truth = labels.one_class_labels(title, column, cells, model.head)
        elif model:
            truth = labels.model_labels(title, column, cells, model.classes)
        else:
            truth = labels.training_labels(title, column, cells, needs_two=bool(labelled))
    weights = [part.weights for part in parts if part.weights is not None]
    return Dataset(
        feature_names=model.feature_names if model else tuple(parts[0].names),
        x=np.concatenate([part.x for part in parts]) if len(parts) > 1 else np.ascontiguousarray(parts[0].x),
        labels=truth,
        runs=runs,
        weights=np.concatenate(weights) if weights else None,
    )


def _recordings(parts: list[Rows]) -> Ints | None:
    """None where all rows follow each other."""
    if len(parts) == 1 and not len(parts[0].breaks):
        return None
    starts = np.cumsum([0, *(len(part.x) for part in parts)])
    begins = np.zeros(starts[-1], dtype=bool)
    for start, part in zip(starts, parts, strict=False):
        begins[start + np.append(part.breaks, 0)] = True
    return np.cumsum(begins)


def _run_names(files: Mapping[Path, str | None]) -> list[str]:
    """The first way of naming the files that tells them apart. Their whole paths change when they are moved."""
    ways = [[file.name for file in files]]
    ways.append([f"{label}/{file.name}" if label else file.name for file, label in files.items()])
    return next((titles for titles in ways if len(set(titles)) == len(files)), [str(file) for file in files])


def _runs(titles: list[str], parts: list[Rows], pool: bool) -> Categories | None:
    """A file without a run column is one run. Where two files name a run alike, every run carries its file's name."""
    named = [part.runs for part in parts if part.runs is not None]
    if not named and (pool or len(parts) == 1):
        return None
    columns = [
        pl.repeat(title, len(part.x), eager=True) if part.runs is None else part.runs
        for title, part in zip(titles, parts, strict=True)
    ]
    cells = pl.concat(columns)
    if named and cells.n_unique() < sum(column.n_unique() for column in columns):
        cells = pl.concat([f"{title}:" + column for title, column in zip(titles, columns, strict=True)])
    return labels.categories(named[0].name if named else FILE_COLUMN, cells, labels.as_typed(cells))
