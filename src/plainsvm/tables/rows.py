"""The rows of one table as numbers, labels and runs. None is left out unless the user asks for it."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints, Model
from plainsvm.progress import notice
from plainsvm.tables import labels, suspects
from plainsvm.tables.columns import Request, Roles
from plainsvm.tables.gaps import after_gaps
from plainsvm.tables.numbers import read_numbers
from plainsvm.tables.table import SHORT, Table
from plainsvm.text import listing

MOST_LISTED = 100


@dataclass(frozen=True, eq=False)
class Rows:
    """Each Series carries the name of its column."""

    names: list[str]
    x: Floats
    weights: Floats | None
    labels: pl.Series | None
    runs: pl.Series | None
    ends: tuple[str, str]
    """Where the first and the last row stand in the file."""
    breaks: Ints
    """The rows that begin a recording."""


def read_rows(table: Table, roles: Roles, request: Request, decimal: str | None, model: Model | None) -> Rows:
    training = model is None
    # Where a table holds nothing but features, a row of empty cells may be a failed measurement that awaits its status.
    # But in a single column of samples it is a blank line, which ends a recording.
    is_blank_line = len(table.names) == 1 and bool(model and model.window) and not request.whole_files
    table = _without_blank_rows(table, not training and len(table.names) == len(roles.features) and not is_blank_line)
    numeric = roles.features if roles.weights is None else [*roles.features, roles.weights]
    every_place = table.places
    table, x = _numbers(table, numeric, request, decimal, training)

    named = {index: labels.as_text(table, index) for index in (roles.label, roles.run) if index is not None}
    empty = {index: cells.is_null().to_numpy() for index, cells in named.items() if cells.has_nulls()}
    if (training or request.drop_incomplete) and (absent := np.isnan(x)).any():
        empty |= {numeric[j]: absent[:, j] for j in np.flatnonzero(absent.any(axis=0))}
    complete = _complete_rows(table, empty, request.drop_incomplete)
    if roles.weights is not None and (negative := x[:, -1] < 0).any():
        raise InputError(
            _bad_cell(table, int(negative.argmax()), roles.weights, "is negative, which a weight cannot be")
        )
    x, places = (x[complete], table.places[complete]) if empty else (x, table.places)
    kept = {index: cells.filter(pl.Series(complete)).alias(table.names[index]) for index, cells in named.items()}
    gaps = np.diff(np.searchsorted(every_place, places)) > 1 if len(places) < len(every_place) else np.zeros(0, bool)
    breaks = [np.flatnonzero(gaps) + 1]
    if not request.whole_files:
        breaks.append(_after_blank_lines(places))
    if not request.whole_files and (model is None or model.window):
        used = {*numeric, roles.label, roles.run, *roles.recording_marks}
        unused = [index for index, name in enumerate(table.names) if index not in used and name not in table.aside]
        breaks.append(after_gaps(table.take(complete), unused))
    for index in roles.recording_marks:
        cells = labels.as_text(table, index).filter(pl.Series(complete))
        breaks.append(np.flatnonzero(cells.ne_missing(cells.shift(1)).to_numpy()))
    return Rows(
        breaks=np.concatenate(breaks),
        names=[table.names[index] for index in roles.features],
        x=x[:, : len(roles.features)],
        weights=None if roles.weights is None else x[:, -1],
        labels=None if roles.label is None else kept[roles.label],
        runs=None if roles.run is None else kept[roles.run],
        ends=(f"{table.source}, {table.unit} {places[0]}", f"{table.source}, {table.unit} {places[-1]}"),
    )


def _after_blank_lines(places: Ints) -> Ints:
    """Or after comments, which capture sketches also print between takes. A file may be double-spaced throughout."""
    steps = np.diff(places)
    return np.flatnonzero(steps > steps.min()) + 1 if len(steps) else steps


def _without_blank_rows(table: Table, keep_inner: bool) -> Table:
    if all(column.has_nulls() for column in table.columns):
        used = _flawed(table)
        for column in table.columns:
            used |= column.is_not_null().to_numpy()
        table = table.take(np.logical_or.accumulate(used[::-1])[::-1] if keep_inner else used)
    if not len(table):
        raise InputError(f"{table.source} has no rows of data")
    return table


def _flawed(table: Table) -> NDArray[np.bool_]:
    return np.zeros(len(table), dtype=bool) if table.flaws is None else table.flaws.is_not_null().to_numpy().copy()


def _numbers(
    table: Table, numeric: list[int], request: Request, decimal: str | None, training: bool
) -> tuple[Table, Floats]:
    """The table without any skipped lines, and its numbers. A bad line does not fit, or has text for a number."""
    flawed = _flawed(table)
    sound = table.take(~flawed)
    x, text = read_numbers(sound, numeric, decimal)
    if training:
        text |= np.isinf(x)
    for j in np.flatnonzero(text.any(axis=0) & np.isnan(x).all(axis=0)) if text.any() and len(x) > 1 else ():
        name, example = table.names[numeric[j]], listing(sound.columns[numeric[j]].filter(text[:, j]).head(1))
        remedy = suspects.remedy(name) if training and request.features is None else "a feature must hold numbers"
        raise InputError(f"{table.source}: the column {name!r} holds text, such as {example}; {remedy}")
    if not (flawed.any() or text.any()):
        return table, x

    worded, sound_row = np.asarray(text.any(axis=1)), np.cumsum(~flawed) - 1
    bad = flawed.copy()
    bad[~flawed] = worded

    def fault(row: int) -> str:
        if table.flaws is not None and flawed[row]:
            return f"{table.source}, {table.unit} {table.places[row]} {table.flaws[row]}"
        j = int(text[sound_row[row]].argmax())
        return _bad_cell(
            table, row, numeric[j], "is not finite" if np.isinf(x[sound_row[row], j]) else "is not a number"
        )

    if request.skip_bad_lines and not bad.all():
        faults = [fault(row) for row in np.flatnonzero(bad)[:MOST_LISTED].tolist()]
        rest = [f"and {bad.sum() - len(faults):,} more"] if bad.sum() > len(faults) else []
        heading = f"{table.source}: skipped {bad.sum():,} of {len(table):,} {table.unit}s:"
        notice("\n  ".join([heading, *(each.removeprefix(f"{table.source}, ") for each in faults), *rest]))
        return sound.take(~worded), x[~worded]
    stops = bad if training else flawed
    if table.flaws is not None and not (training or request.labelled or flawed.all()):  # a short line gets its status
        stops = flawed & ~table.flaws.str.starts_with(SHORT).fill_null(False).to_numpy()
    if stops.any():
        row = int(stops.argmax())
        remedy = f"correct it, or add --skip-bad-lines to leave out such {table.unit}s ({bad.sum():,})"
        if flawed.mean() > 0.5:
            remedy = "state the delimiter with --delimiter, or the lines above the table with --skip-rows"
        elif row == 0 and table.flaws is not None:
            remedy += "; if the table starts further down, add --skip-rows"
        raise InputError(f"{fault(row)}; {remedy}")
    notice(f"{fault(int(bad.argmax()))}; such rows ({bad.sum():,}) get no class")
    every = np.full((len(table), len(numeric)), np.nan)
    every[~flawed] = x
    return table, every


def _bad_cell(table: Table, row: int, index: int, problem: str) -> str:
    return f"{table.place(row, index)}: {str(table.columns[index][row])[:60]!r} {problem}"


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
