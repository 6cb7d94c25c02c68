"""A project's training and test data, read in the same way by the build and by the audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Ints, Model
from plainsvm.model.head import NORMAL
from plainsvm.model.steps.compensation import Spillover
from plainsvm.prediction.rows import in_model_order
from plainsvm.project.definition import Project
from plainsvm.tables import read_data
from plainsvm.tables.sources import as_label, file_classes, find_files
from plainsvm.trainer.one_class.rows import normal_part
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.windows import cut

Paths = Mapping[str, Path]
"""Where each file that the project names lies."""
Files = dict[Path, str | None]
"""Each file with the class that its folder or the project gives it."""
_READING = {
    *("label", "label_from_file", "run", "recording", "table", "delimiter", "decimal", "skip_rows", "skip_bad_lines"),
    *("fcs_values", "pool", "whole_files", "drop_incomplete"),
}


@dataclass(frozen=True, eq=False)
class Training:
    data: Dataset
    held_out: Ints | None
    """The rows of the training files, or their windows, that are kept for the test, if it has no files of its own."""


def files_in_folders(project: Project, root: Path) -> list[str]:
    """The files in the folders that the project names as data, with paths that begin as the project's do."""
    return [
        f"{PurePosixPath(name)}/{file.relative_to(root / name).as_posix()}"
        for name in (*project.data.train, *project.data.test)
        if (root / name).is_dir()
        for file in find_files(root / name, project.data.label_from_file)
    ]


def with_folders_opened(project: Project, files: Sequence[str]) -> Project:
    """Each folder of data gives way to those of `files` that lie in it, so that each has its hash."""
    data, classes = project.data, {}

    def opened(names: Sequence[str]) -> tuple[str, ...]:
        found: list[str] = []
        for name in names:
            start = f"{PurePosixPath(name)}/"
            inside = {file: file.removeprefix(start) for file in files if file.startswith(start)}
            classes.update({file: as_label(rest.split("/")[0]) for file, rest in inside.items() if "/" in rest})
            found += list(inside) or [name]
        return tuple(found)

    train, test = opened(data.train), opened(data.test)
    data = data.replace(train=train, test=test, file_classes=classes | data.file_classes)
    return project.model_copy(update={"data": data})


def _files(project: Project, paths: Paths, names: Sequence[str]) -> Files:
    find_files([paths[name] for name in names])  # none may be given twice
    return {paths[name]: project.data.file_classes.get(name) for name in names}


def _options(project: Project, for_test_files: bool) -> dict[str, Any]:
    options = project.data.model_dump(include=_READING)
    return options | ({"table": project.data.test_table} if for_test_files and project.data.test_table else {})


def read_training(
    project: Project,
    paths: Paths,
    features: Sequence[str] | None,
    trained: Model | None = None,
    copies_apart: bool = False,
    one_class: bool = False,
    spillover: Spillover | None = None,
) -> Training:
    """`trained` is a model that has been made from these rows already, which are then read as they were for it.

    With `copies_apart`, identical rows are split as if they differed, as in a pack of 0.1.0. `one_class` tells of a
    model that is yet to be imported, and `spillover` of the matrix by which a new one is to compensate.
    """
    data, options = project.data, _options(project, for_test_files=False)
    one_class |= bool((trained and trained.is_one_class) or (project.train and project.train.one_class))
    if trained:
        values = None if trained.spillover else data.fcs_values or trained.fcs_values
        options |= {"screened": False, "fcs_values": values, "spillover": trained.spillover}
    else:
        options["spillover"] = spillover
    files = _files(project, paths, data.train)
    whole = read_data(
        file_classes(files, trained, data.whole_files) if trained else files,
        features=features,
        ignore=None if features else [*data.ignore, *(c for c in data.subgroups if c != data.run)] or None,
        weights=data.weights,
        labelled=None if one_class else True,
        **options,
    )
    whole = _normal_unless_labelled(whole)
    if trained and trained.window:
        whole = cut(whole, trained.window.length, trained.window.hop)
    elif project.train and project.train.window:
        whole = cut(whole, project.train.window, project.train.window_hop)

    def learned(rows: Dataset) -> Dataset:
        return normal_part(rows)[0] if one_class else rows

    if not data.test_share:
        return Training(learned(whole), None)
    dealt = replace(whole, x=np.arange(float(len(whole)))[:, None]) if copies_apart or whole.spans else whole
    fold = make_folds(dealt, round(1 / data.test_share), project.seed)[0]
    return Training(learned(whole.take(fold.training)), fold.held_out)


def _normal_unless_labelled(data: Dataset) -> Dataset:
    return replace(data, labels=data.labels or Categories("class", (NORMAL,), np.zeros(len(data), dtype=np.int64)))


def read_test(project: Project, paths: Paths, model: Model, held_out: Ints | None) -> tuple[Dataset, list[Categories]]:
    """The test rows, and their subgroup columns."""
    files = _files(project, paths, project.data.test or project.data.train)
    options = _options(project, for_test_files=held_out is None)
    options["labelled"] = None if model.is_one_class and held_out is not None else True
    data = _normal_unless_labelled(read_data(files, model, **options))
    subgroups = [_read_column(files, model, options | {"run": column}, len(data)) for column in project.data.subgroups]
    data = in_model_order(model, data)
    if data.spans:
        subgroups = [column.take(data.spans.firsts) for column in subgroups]
        data = replace(data, x=np.asarray(data.x))
    if held_out is None:
        return data, subgroups
    return data.take(held_out), [column.take(held_out) for column in subgroups]


def _read_column(files: Files, model: Model, options: dict[str, Any], n_rows: int) -> Categories:
    """Each file is read by itself, because a subgroup, unlike a run, goes on from one file to the next."""
    cells: list[str] = []
    for file, label in files.items():
        groups = read_data({file: label}, model, **options).runs
        assert groups
        cells += np.array([str(value) for value in groups.values])[groups.codes].tolist()
    if len(cells) != n_rows:
        raise InputError(f"the subgroup column {options['run']!r} has empty cells; fill them in, as with 'unknown'")
    return Categories.of(options["run"], cells)
