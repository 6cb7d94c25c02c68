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
from plainsvm.model.head import NORMAL
from plainsvm.progress import notice
from plainsvm.tables import read_data
from plainsvm.tables.columns import split_names
from plainsvm.tables.formats import read_table
from plainsvm.tables.sources import find_files
from plainsvm.tables.suspects import looks_like_run
from plainsvm.tables.table import Reading
from plainsvm.templates import render
from plainsvm.trainer.one_class.rows import all_normal
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.windows import cut

TEST_SHARE = 0.25
NAMED_CLASSES = 8
"""The rarest get a limit by name, so that a model which lacks one is refused."""
RECALL_FLOOR = 0.7
FALSE_ALARM_ALLOWANCE = 3
"""The false alarms of a test scatter about the wanted share, so the limit is so many times that."""
_INSTEAD_OF_TUNING = {"cost", "gamma", "hard_margin", "budget"}


def init(
    output: Path, train: Sequence[Path], test: Sequence[Path], name: str, options: dict[str, Any], settings: Settings
) -> Dataset:
    """`options` are the keywords of `read_data`. Returns the training data as the project will read it."""
    if os.path.lexists(output):
        raise InputError(f"{output} exists already; choose another name with -o")
    check_name(name)
    options = options | {"run": options["run"] or _run_column(train[0], options)}
    data = read_data(train, labelled=None if settings.one_class else True, **options)
    rows = cut(data, settings.window, settings.window_hop) if settings.window else data
    if test:
        features = {"features": data.feature_names, "ignore": None, "weights": None}
        as_for_a_test: dict[str, Any] = (
            options | features | {"drop_incomplete": True, "labelled": None, "screened": False}
        )
        read_data(test, **as_for_a_test)
    else:
        make_folds(all_normal(rows) if settings.one_class else rows, round(1 / TEST_SHARE))

    def relative(paths: Sequence[Path]) -> list[str]:
        return [Path(os.path.relpath(path.resolve(), output.parent.resolve())).as_posix() for path in paths]

    stated = {key: value for key, value in options.items() if value and key not in ("label", "features", "ignore")}
    stated |= {"skip_rows": 0} if options["skip_rows"] == 0 else {}
    label = {} if options["label_from_file"] or not data.labels else {"label": data.labels.column}
    values = {**label, "features": list(data.feature_names), **stated}
    chosen = settings.model_dump(mode="json", exclude_defaults=True)
    if isinstance(settings.compensate, str) and settings.spillover:
        chosen["compensate"] = relative([Path(settings.compensate)])[0]
    if given := settings.model_fields_set & _INSTEAD_OF_TUNING:  # also where it is the default
        chosen |= settings.model_dump(include=given)
    elif not (settings.one_class or settings.wants_tuning):
        chosen["tune"] = True
    text = render(
        "project/init.toml.j2",
        toml=_toml,
        file=_toml(output.name),
        name=name,
        train=relative(train),
        test=relative(test),
        test_share=TEST_SHARE,
        values=values,
        settings=chosen,
        min_recall=_recall_floors(data, settings),
        first_feature=data.feature_names[0],
        has_runs=data.runs is not None,
    )
    write_file(output, text)
    return data


def _recall_floors(data: Dataset, settings: Settings) -> dict[str, float]:
    """For a one-class model it limits the false alarms. Whether there are faults to test on, only the user knows."""
    if settings.one_class:
        return {NORMAL: round(max(1 - FALSE_ALARM_ALLOWANCE * settings.false_alarms, 0.0), 6)}
    rarest = np.argsort(np.bincount(data.truth.codes))[:NAMED_CLASSES]
    return {str(data.truth.values[k]): RECALL_FLOOR for k in rarest} | {"*": RECALL_FLOOR}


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
    """JSON's strings, numbers and truth values are TOML's too, once DEL is escaped."""
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(part)}" for key, part in value.items() if part is not None)
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return re.sub("\x7f", r"\\u007f", json.dumps(value, ensure_ascii=False))
