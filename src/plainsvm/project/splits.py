"""A project's training and test data, read in the same way by the build and by the audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Ints, Model
from plainsvm.project.definition import Project
from plainsvm.tables import read_data
from plainsvm.trainer.tuning.folds import make_folds

Paths = Mapping[str, Path]
"""Where each file that the project names lies."""
_READING = {
    *("label", "label_from_file", "run", "table", "delimiter", "decimal", "skip_rows", "skip_bad_lines"),
    *("fcs_values", "pool", "drop_incomplete"),
}


@dataclass(frozen=True, eq=False)
class Training:
    data: Dataset
    held_out: Ints | None
    """The rows of the training files that are kept for the test, if it has no files of its own."""


def _options(project: Project, for_test_files: bool) -> dict[str, Any]:
    options = project.data.model_dump(include=_READING)
    return options | ({"table": project.data.test_table} if for_test_files and project.data.test_table else {})


def read_training(
    project: Project, paths: Paths, features: Sequence[str] | None, trained: Model | None = None
) -> Training:
    """`trained` is a model that has been made from these rows already, which are then read as they were for it."""
    data, options = project.data, _options(project, for_test_files=False)
    if trained:
        options |= {"screened": False, "fcs_values": options.get("fcs_values") or trained.fcs_values}
    whole = read_data(
        [paths[name] for name in data.train],
        features=features,
        ignore=None if features else [*data.ignore, *(c for c in data.subgroups if c != data.run)] or None,
        weights=data.weights,
        **options,
    )
    if not data.test_share:
        return Training(whole, None)
    fold = make_folds(whole, round(1 / data.test_share), project.seed)[0]
    return Training(whole.take(fold.training), fold.held_out)


def read_test(project: Project, paths: Paths, model: Model, held_out: Ints | None) -> tuple[Dataset, list[Categories]]:
    """The test rows, and their subgroup columns."""
    files = [paths[name] for name in project.data.test or project.data.train]
    options = _options(project, for_test_files=held_out is None)
    data = read_data(files, model, **options)
    subgroups = [_read_column(files, model, options | {"run": column}, len(data)) for column in project.data.subgroups]
    if held_out is None:
        return data, subgroups
    return data.take(held_out), [column.take(held_out) for column in subgroups]


def _read_column(files: list[Path], model: Model, options: dict[str, Any], n_rows: int) -> Categories:
    """Each file is read by itself, because a subgroup, unlike a run, goes on from one file to the next."""
    cells: list[str] = []
    for file in files:
        groups = read_data(file, model, **options).runs
        assert groups
        cells += np.array([str(value) for value in groups.values])[groups.codes].tolist()
    if len(cells) != n_rows:
        raise InputError(f"the subgroup column {options['run']!r} has empty cells; fill them in, as with 'unknown'")
    return Categories.of(options["run"], cells)
