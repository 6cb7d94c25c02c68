"""A spillover matrix from an FCS file or a table, and converting FCS files from one matrix to another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Floats, Model
from plainsvm.model.steps import Compensation
from plainsvm.model.steps.compensation import Spillover
from plainsvm.progress import notice
from plainsvm.tables.formats import read_table
from plainsvm.tables.formats.fcs import is_fcs, read_spillover
from plainsvm.tables.numbers import read_numbers
from plainsvm.tables.opening import read_bytes
from plainsvm.tables.table import Reading, Table, folded
from plainsvm.text import some_of

_ROUNDING = 1e-4
"""Matrices that are written to a hundredth of a percent differ by no more."""
_FORM = "a spillover table has a header of channels, and a row for each one's dye, which may start with its name"


def spillover_in(path: PathLike) -> Spillover:
    """A table may hold percentages, and may head a column with "channel :: marker"."""
    if is_fcs(read_bytes(path)):
        return read_spillover(path)
    table = read_table(path, Reading())
    n, width = len(table), len(table.names)
    if table.layout != "named" or not n or width not in (n, n + 1):
        header = "" if table.layout == "named" else " and no header"
        raise InputError(f"{path} has {n:,} rows, {width:,} columns{header}; {_FORM}")
    columns = list(range(width - n, width))
    matrix = read_numbers(table, columns, None)[0]
    for row, k in np.argwhere(~np.isfinite(matrix))[:1]:
        raise InputError(f"{table.place(row, columns[k])} holds no number; {_FORM}")
    channels, aliases = zip(*(_parts(table.names[j]) for j in columns), strict=True)
    if width > n:
        dyes = [folded(_parts(str(name))[0]) for name in table.columns[0]]
        if sorted(dyes) == sorted(map(folded, channels)):
            matrix = matrix[[dyes.index(folded(channel)) for channel in channels]]
    return Spillover.stated_in(str(path), channels, aliases, matrix / 100 if (np.diag(matrix) == 100).all() else matrix)


def under_one_spillover(
    tables: list[Table], model: Model | None, reading: Reading
) -> tuple[list[Table], Spillover | None]:
    """The tables as one instrument would have measured them, and that instrument's spillover, where it is known."""
    if reading.fcs_values == "compensated" and not model and any(table.is_fcs for table in tables):
        notice("each file is compensated as it is read, outside the model; generated code takes compensated values")
    # An identity matrix only says that nobody has set up a compensation.
    stated = {t.source: t.spillover for t in tables if t.spillover and not _is_identity(t.spillover)}
    if not (stated and reading.converts_spillover):
        return tables, None
    target = model.spillover if model else _choose(list(stated.values()), reading.spillover)
    if target is None:
        if model:
            _tell_of_other_matrices(stated, model)
        return tables, None
    if foreign := [source for source, own in stated.items() if _order(own, target) is None]:
        notice(f"the spillover matrix of {some_of(foreign)} is for other channels, so the values stay as measured")
    others = [source for source, own in stated.items() if source not in foreign and not _is_same(own, target)]
    if others:
        notice(
            f"the values of {some_of(others)} are converted from another spillover matrix to the model's; "
            "--fcs-values scale leaves them as measured"
        )
    return [_converted(table, target) if table.source in others else table for table in tables], target


def _choose(stated: Sequence[Spillover], wanted: Spillover | None) -> Spillover:
    """The wanted matrix if a file states it, and otherwise the commonest."""
    if same := [own for own in stated if wanted and _is_same(own, wanted)]:
        return same[0]
    counts = Counter((own.channels, own.matrix) for own in stated)
    return max(stated, key=lambda own: counts[own.channels, own.matrix])


def _converted(table: Table, target: Spillover) -> Table:
    """Its own spillover is undone, and the target's is applied. Whole numbers stay whole."""
    own = table.spillover
    order = _order(own, target) if own else None
    assert own and order
    indexes = [table.names.index(own.channels[k]) for k in order]
    measured = np.column_stack([table.columns[j].to_numpy() for j in indexes])
    converted = measured @ np.linalg.solve(_reordered(own, order), np.array(target.matrix))
    if (measured == np.rint(measured)).all():
        converted = np.rint(converted)
    columns = list(table.columns)
    for j, values in zip(indexes, converted.T, strict=True):
        columns[j] = pl.Series(columns[j].name, values)
    return replace(table, columns=columns)


def _tell_of_other_matrices(stated: dict[str, Spillover], model: Model) -> None:
    """For a model that compensates, but does not know what its training files stated."""
    for step in (step for step in model.transform.steps if isinstance(step, Compensation)):
        channels = tuple(model.feature_names[j] for j in step.columns)
        used = Spillover.model_construct(channels=channels, matrix=np.linalg.pinv(step.matrix).T.tolist())
        if others := [source for source, own in stated.items() if not _is_same(own, used)]:
            notice(
                f"the model keeps its spillover matrix, though there is another in {some_of(others)}; "
                "a model that is trained on FCS files again converts each file from its own"
            )


def _order(own: Spillover, target: Spillover) -> list[int] | None:
    """Where `own` has each channel of the target, by its name or else its marker. None if they have other channels."""
    for mine in (own.channels, own.aliases):
        for theirs in (target.channels, target.aliases):
            if theirs and len(set(mine)) == len(mine) and sorted(mine) == sorted(theirs):
                return [mine.index(name) for name in theirs]
    return None


def _reordered(spillover: Spillover, order: list[int]) -> Floats:
    return np.array(spillover.matrix)[np.ix_(order, order)]


def _is_same(own: Spillover, target: Spillover) -> bool:
    order = _order(own, target)
    return order is not None and np.allclose(_reordered(own, order), target.matrix, rtol=0, atol=_ROUNDING)


def _is_identity(spillover: Spillover) -> bool:
    return np.array_equal(spillover.matrix, np.eye(len(spillover.channels)))


def _parts(heading: str) -> tuple[str, str]:
    channel, _, marker = heading.partition("::")
    return channel.strip(), marker.strip()
