"""`init`: a first project file for some data."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plainsvm.codegen.backends.names import check_name
from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.files import write_file
from plainsvm.progress import notice
from plainsvm.tables import read_data
from plainsvm.tables.columns import split_names
from plainsvm.tables.formats import read_table
from plainsvm.tables.sources import find_files
from plainsvm.tables.suspects import looks_like_run
from plainsvm.tables.table import Reading
from plainsvm.templates import render
from plainsvm.trainer.tuning.folds import make_folds

TEST_SHARE = 0.25
NAMED_CLASSES = 8
"""The rarest get a limit by name, so that a model which lacks one is refused."""


def init(output: Path, train: Sequence[Path], test: Sequence[Path], name: str, options: dict[str, Any]) -> Dataset:
    """`options` are the keywords of `read_data`. Returns the training data as the project will read it."""
    if os.path.lexists(output):
        raise InputError(f"{output} exists already; choose another name with -o")
    check_name(name)
    options = options | {"run": options["run"] or _run_column(train[0], options)}
    data = read_data(train, **options)
    if test:
        features = {"features": data.feature_names, "ignore": None, "weights": None}
        as_for_a_test: dict[str, Any] = (
            options | features | {"drop_incomplete": True, "labelled": None, "screened": False}
        )
        read_data(test, **as_for_a_test)
    else:
        make_folds(data, round(1 / TEST_SHARE))

    def relative(paths: Sequence[Path]) -> list[str]:
        return [Path(os.path.relpath(path.resolve(), output.parent.resolve())).as_posix() for path in paths]

    stated = {key: value for key, value in options.items() if value and key not in ("label", "features", "ignore")}
    stated |= {"skip_rows": 0} if options["skip_rows"] == 0 else {}
    label = {} if options["label_from_file"] else {"label": data.truth.column}
    values = {**label, "features": list(data.feature_names), **stated}
    text = render(
        "project/init.toml.j2",
        toml=_toml,
        file=_toml(output.name),
        name=name,
        train=relative(train),
        test=relative(test),
        test_share=TEST_SHARE,
        values=values,
        classes=[str(data.truth.values[k]) for k in np.argsort(np.bincount(data.truth.codes))[:NAMED_CLASSES]],
        first_feature=data.feature_names[0],
        has_runs=data.runs is not None,
    )
    write_file(output, text)
    return data


def _run_column(path: Path, options: dict[str, Any]) -> str | None:
    """The project file is there to be reviewed, so it may hold a guess that training would refuse to make."""
    taken = {options["label"], *split_names(options["features"] or ()), *split_names(options["ignore"] or ())}
    layout = {key: options[key] for key in ("table", "delimiter", "skip_rows")}
    file = next(iter(find_files(path, options["label_from_file"])))
    names = read_table(file, Reading([options["label"] or "class"], **layout)).names
    found = [name for name in names if name not in taken and looks_like_run(name)]
    if len(found) != 1:
        return None
    notice(f"the column {found[0]!r} is taken to name the runs")
    return found[0]


def _toml(value: object) -> str:
    """JSON's strings, lists and truth values are TOML's too, once DEL is escaped."""
    return re.sub("\x7f", r"\\u007f", json.dumps(value, ensure_ascii=False))
