"""Columns of labels and runs. They stay as typed."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from plainsvm.dataset import Categories
from plainsvm.errors import InputError
from plainsvm.model import Label, OneClass, sorted_labels
from plainsvm.model.names import class_index, number_in
from plainsvm.progress import notice
from plainsvm.tables.limits import MAX_CLASSES
from plainsvm.tables.table import FOR_ONE_CLASS, Table, folded
from plainsvm.text import listing

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def as_text(table: Table, index: int) -> pl.Series:
    """A format that stores numbers has no spelling to keep, so its 1.0 is 1."""
    column = table.columns[index]
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise InputError(f"{table.source}: the column {table.names[index]!r} holds neither text nor numbers")
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def categories(column: str, cells: pl.Series, meaning: Mapping[str, Label], known: Sequence[Label] = ()) -> Categories:
    values = sorted_labels({*known, *meaning.values()})
    code = {value: index for index, value in enumerate(values)}
    codes = cells.replace_strict({text: code[value] for text, value in meaning.items()}, return_dtype=pl.Int64)
    return Categories(column, values, np.array(codes.to_numpy()))


def as_typed(cells: pl.Series) -> dict[str, Label]:
    """Integers where every cell is one and prints back the same, otherwise the text."""
    texts = sorted(cells.unique().to_list())
    integers = all(_INTEGER.fullmatch(text) for text in texts)
    return {text: int(text) if integers else text for text in texts}


def check_class_count(source: str, column: str, cells: pl.Series) -> None:
    if (count := cells.n_unique()) > MAX_CLASSES:
        raise InputError(
            f"{source}: the column {column!r} has {count:,} different labels, and the limit is {MAX_CLASSES} classes; "
            "is it the label column?"
        )


def training_labels(source: str, column: str, cells: pl.Series, needs_two: bool) -> Categories:
    labels = categories(column, cells, as_typed(cells))
    if len(labels.values) < 2 and needs_two:
        raise InputError(
            f"{source}: the column {column!r} has only one class, {labels.values[0]!r}; training needs two or more, "
            f"or {FOR_ONE_CLASS}"
        )
    alike = defaultdict(list)
    for label in labels.values:
        number = number_in(label)
        alike[folded(str(label)) if number is None else number].append(label)
    for group in alike.values():
        if len(group) > 1:
            notice(f"the labels {listing(group)} differ only in letter case or spelling, and are distinct classes")
    return labels


def one_class_labels(source: str, column: str, cells: pl.Series, head: OneClass) -> Categories:
    """They stay apart here, since no window may cross a change of label."""
    labels = categories(column, cells, as_typed(cells))
    if not any(map(head.is_normal, labels.values)) and labels.values != OneClass.classes[:1]:
        notice(f"{source} has no row labelled {head.normal_label!r}; {listing(labels.values)} count as anomalies")
    return labels


def model_labels(source: str, column: str, cells: pl.Series, classes: Sequence[Label]) -> Categories:
    """A cell means the class that prints as it does or, failing that, the only class that is the same number."""
    meaning: dict[str, Label] = {}
    for text, typed in as_typed(cells).items():
        index = class_index(classes, text, any_case=False)
        meaning[text] = typed if index is None else classes[index]
        if isinstance(meaning[text], str) and meaning[text] != text:
            notice(f"{source}: the label {text!r} is taken for the model's class {meaning[text]!r}")
    if unknown := sorted_labels(set(meaning.values()) - set(classes)):
        notice(f"{source} has labels that the model does not know: {listing(unknown)}; it knows {listing(classes)}")
    return categories(column, cells, meaning, classes)
