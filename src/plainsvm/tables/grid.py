"""Finding the table in a grid of text: below any title, with or without a header."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.tables.numbers import MISSING
from plainsvm.tables.table import Table, folded

SAMPLE_ROWS = 500
ONE_TABLE = "put each table in a file or sheet of its own"
Row = Sequence[str]

_NUMBER = re.compile(r"[-+−]?[.,]?\d(?:[\d.,'’\u00a0\u202f]| (?=\d{3}))*(?<![,'])(?:[eE][-+]?\d+)?")


def is_number(cell: str) -> bool:
    """In any country's spelling."""
    return bool(_NUMBER.fullmatch(cell))


def is_commented(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return pl.repeat(False, len(column), eager=True)
    return column.str.starts_with("#").fill_null(False)


@dataclass(frozen=True)
class Start:
    first_row: int
    names: list[str] | None


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _header(index: int, row: Row) -> Start:
    """numpy writes its header as a comment."""
    return Start(index + 1, [re.sub(r"^#\s+(?=\S)", "", cell) if j == 0 else cell for j, cell in enumerate(row)])


def find_start(source: str, rows: Sequence[Row], expected: Collection[str]) -> Start:
    """`rows` are the first of the grid. `expected` are names that the header should have, if there is one."""
    start = _likeliest_start(rows, expected)
    numbers = [[is_number(cell) for cell in row if cell] for row in rows[: max(start.first_row - 1, 0)]]
    like_data = [row[0] for row in numbers if sum(row) >= 2]
    if sum(like_data) >= 2 or len(like_data) >= 10:
        raise InputError(f"{source} holds another table above row {start.first_row}; {ONE_TABLE}")
    return start


def _likeliest_start(rows: Sequence[Row], expected: Collection[str]) -> Start:
    used = [(index, row) for index, row in enumerate(rows) if any(row)]
    body = [row for _, row in used[len(used) // 2 :]]
    if not body:
        return Start(len(rows), None)
    width = sorted(map(_filled, body))[len(body) // 2]

    # pandas numbers the columns that have no names. Above fractions, such a row is no measurement.
    index, row = used[0]
    counting = [cell for cell in row if cell] == list(map(str, range(_filled(row))))
    if (
        counting
        and _filled(row) > 1
        and len(used) > 2
        and all(2 * "".join(r).count(".") > _filled(row) for _, r in used[1:])
    ):
        return _header(index, row)

    # A name that spells a number might be a measurement, unless all such names stand together.
    numerals = {name for name in expected if is_number(name)}
    words = {folded(name) for name in expected} - numerals
    named = []
    for index, row in used if expected else []:
        cells = {folded(cell) for cell in _header(index, row).names or ()}
        count = len(words & cells) + (len(numerals) if len(numerals) > 1 and numerals <= cells else 0)
        if count and (words & cells or index == used[0][0]):
            named.append((count, min(_filled(row), width), -index))
    if named and max(named)[1] * 2 > width:
        index = -max(named)[2]
        return _header(index, rows[index])

    numeric = [
        j for j in range(max(map(len, body))) if 2 * sum(j < len(r) and is_number(r[j]) for r in body) >= len(body)
    ]
    header = None
    for index, row in used:
        filled = [row[j] for j in numeric if j < len(row) and row[j].casefold() not in MISSING]
        numbers = sum(map(is_number, filled))
        if numbers == 0 and (filled or not numeric):
            if _filled(row) >= max(width - 1, min(width, 2)):
                header = _header(index, row)
                if not numeric:
                    break
        elif 2 * numbers >= len(filled) and _filled(row) * 2 > width and not row[0].startswith("#"):
            break
    if header:
        return header
    data = (index for index, row in used if any(map(is_number, row)) and not row[0].startswith("#"))
    return Start(next(data, used[0][0]), None)


def table_from_grid(
    source: str, names: list[str] | None, cells: pl.DataFrame, places: NDArray[np.int64], unit: str, delimiter: str = ""
) -> Table:
    """`cells` is the text below the header. Comments and unused columns are left out."""
    cells = cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    titles = [*(names or []), *[""] * cells.width][: cells.width]
    kept = [
        (title, column)
        for title, column in zip(titles, cells.get_columns(), strict=True)
        if title or column.null_count() < len(column)
    ]
    titles, columns = [title for title, _ in kept], [column for _, column in kept]
    if names is None:
        titles = [f"column{j + 1}" for j in range(len(columns))]
    table = Table(source, titles, columns, places, unit, "named" if names else "unnamed", delimiter)
    if not columns:
        return table
    first, skipped = columns[0], np.zeros(len(table), dtype=bool)
    worded = [(title, column) for title, column in kept if title and not is_number(title) and column.dtype == pl.String]
    suspects = is_commented(first) | (worded[0][1] == worded[0][0] if worded else False)
    for index in suspects.arg_true().to_list():
        row = ["" if column[index] is None else str(column[index]) for column in columns]
        comment = row[0].startswith("#") and row[0].casefold() not in MISSING and not any(map(is_number, row[1:]))
        skipped[index] = comment and (row[0].startswith("# ") or not any(row[1:]))
        if row == titles:
            raise InputError(f"{source}, {unit} {places[index]} repeats the header; {ONE_TABLE}")
    return table.take(~skipped)
