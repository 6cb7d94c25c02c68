"""The rows that a one-class model learns from."""

from dataclasses import replace

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import OneClass
from plainsvm.model.head import NORMAL
from plainsvm.progress import notice
from plainsvm.text import counted, listing
from plainsvm.trainer.fit.rows import check_weights


def normal_part(data: Dataset) -> tuple[Dataset, str]:
    """The rows to learn from, and their label. Where the labels differ, only the rows labelled normal are taken."""
    if not data.labels:
        return data, NORMAL
    column, labels = data.labels.column, [data.labels.values[k] for k in np.unique(data.labels.codes)]
    if len(labels) == 1 and str(labels[0]).casefold() != OneClass.classes[0]:
        return data, NORMAL if OneClass().is_normal(labels[0]) else str(labels[0])
    if not any(map(OneClass().is_normal, labels)):
        raise InputError(
            f"a one-class model learns from normal rows alone, but the column {column!r} has {listing(labels)} and no "
            f"{NORMAL!r}; give only the normal rows or label them {NORMAL}, or add --ignore {column} if all are normal"
        )
    return labelled_normal(data, OneClass()), NORMAL


def labelled_normal(data: Dataset, head: OneClass) -> Dataset:
    """Samples on the two sides of those that are left out become different recordings."""
    kept = np.array(list(map(head.is_normal, data.truth.values)))[data.truth.codes]
    if kept.all():
        return data
    others = [data.truth.values[k] for k in np.unique(data.truth.codes[~kept])]
    notice(f"only normal rows are learned from; left out: {counted(int((~kept).sum()), 'row')} of {listing(others)}")
    recordings = np.cumsum(~kept) + (0 if data.recordings is None else data.recordings)
    return replace(data, recordings=recordings).take(kept)


def all_normal(data: Dataset) -> Dataset:
    """The rows that have a weight, each of the class normal."""
    check_weights(data)
    data = data if data.weights is None else data.take(data.weights > 0)
    column = data.labels.column if data.labels else "class"
    return replace(data, labels=Categories(column, OneClass.classes, np.ones(len(data), dtype=np.int64)))
