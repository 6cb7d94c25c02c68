"""Finding the table in a grid of text: below any title, with or without a header.

Only what cannot be a row of the table is passed over. Anything else is a row, which is read or named in an error.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.tables.numbers import MISSING
from plainsvm.tables.table import Reading, Table, folded

SAMPLE_ROWS = 500
Row = Sequence[str]

_NUMBER = re.compile(r"[-+−]?[.,]?\d(?:[\d.,'’\u00a0\u202f]| (?=\d{3}))*(?<![,'])(?:[eE][-+]?\d+)?")
_DIGITS = re.compile(r"[-+.0-9]*")
_COMMENT = r"^#(?:\s+[^\d\s]|#|$)"


def is_number(cell: str) -> bool:
    """In any country's spelling."""
    return bool(_NUMBER.fullmatch(cell))


@dataclass(frozen=True)
class Start:
    first_row: int
    names: list[str] | None


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not is_number(cell)


def _names(row: Row) -> list[str]:
    """numpy writes its header as a comment."""
    return [re.sub(r"^#\s+(?=\S)", "", row[0]), *row[1:]]


def find_start(source: str, rows: Sequence[Row], places: Sequence[int], reading: Reading) -> Start:
    """`rows` are the first of the grid, and `places` their numbers in the file."""
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError(f"{source} has no rows of data")
    # The rows from the middle on lie below any title, and show the table's width and its columns of numbers.
    body = [rows[index] for index in used[len(used) // 2 :][:50]]
    width = sorted(map(_filled, body))[len(body) // 2]
    numeric = [
        j for j in range(max(map(len, body))) if 2 * sum(j < len(r) and is_number(r[j]) for r in body) >= len(body)
    ]
    candidates = used if reading.skip_rows is None else used[:1]
    header = _named_header(rows, candidates, width, reading.expected)
    if header is None and _is_pandas_numbering(rows[used[0]], body):
        header = used[0]
    if header is None:
        header = _worded_header(rows, candidates, width, numeric)
    if header is None:
        first = next((index for index in candidates if not _is_title(rows, index, width)), used[0])
        if first == used[0]:  # a row of empty cells above it is a row too
            first = next(index for index, row in enumerate(rows) if any(row) or len(row) > 1)
        return Start(first, None)
    for index, row in enumerate(rows[:header]):
        if _looks_like_data(row, numeric):
            raise InputError(
                f"{source}: row {places[index]} looks like data or another table above the header in row "
                f"{places[header]}; move the header up, or leave out those rows with --skip-rows {places[header] - 1}"
            )
    return Start(header + 1, _names(rows[header]))


def _looks_like_data(row: Row, numeric: list[int]) -> bool:
    """A title may hold a number too, as `rate, 100` does, so it takes two signs."""
    numbers = {j for j, cell in enumerate(row) if is_number(cell)}
    signs = [0 in numbers, len(numbers) > 1, bool(numeric) and numbers.issuperset(numeric)]
    return sum(signs) >= 2 and not row[0].startswith("#")


def _named_header(rows: Sequence[Row], candidates: list[int], width: int, expected: Collection[str]) -> int | None:
    """The row with the most expected names. One that spells a number counts only if all such stand together."""
    numerals = {name for name in expected if is_number(name)}
    words, found = {folded(name) for name in expected} - numerals, []
    if not any(map(_DIGITS.fullmatch, words)):  # most rows can then be passed over at a glance
        candidates = candidates[:1] + [i for i in candidates[1:] if words and not _DIGITS.fullmatch("".join(rows[i]))]
    for index in candidates:
        cells = set(folded("\0".join(_names(rows[index]))).split("\0"))
        count = len(words & cells)
        count += len(numerals) if (count or index == candidates[0]) and len(numerals) > 1 and numerals <= cells else 0
        if count and 2 * _filled(rows[index]) > width:
            found.append((count, min(_filled(rows[index]), width), -index))
    return -max(found)[2] if found else None


def _is_pandas_numbering(row: Row, body: Sequence[Row]) -> bool:
    """pandas numbers the columns that have no names. Above a column of fractions, 0, 1, 2, ... is no measurement."""
    counting = _filled(row) > 1 and [cell for cell in row if cell] == list(map(str, range(_filled(row))))
    return counting and all(2 * "".join(other).count(".") > _filled(row) for other in body)


def _worded_header(rows: Sequence[Row], candidates: list[int], width: int, numeric: list[int]) -> int | None:
    """A full row of words above the numbers. Of several that touch it is the first, so that none is lost unseen."""
    header = last = None
    for index in candidates:
        row = rows[index]
        cells = [row[j] for j in numeric if j < len(row) and row[j].casefold() not in MISSING]
        numbers = sum(map(is_number, cells))
        if not numbers and (cells or not numeric) and _filled(row) >= max(width - 1, min(width, 2)):
            touches = last == index - 1 and _filled(rows[index - 1]) >= _filled(row) and rows[index - 1][0][:1] != "#"
            header, last = header if touches else index, index
            if not numeric:
                return header if any(map(_is_word, row)) else None
        elif numbers and 2 * numbers >= len(cells) and 2 * _filled(row) > width and row[0][:1] != "#":
            break
    return header


def _is_title(rows: Sequence[Row], index: int, width: int) -> bool:
    """Above a table without a header: a comment, or text that is set apart. A lone ERR is a row that has failed."""
    row, text = rows[index], " ".join(filter(None, rows[index]))
    is_text = _filled(row) < width and any(map(_is_word, row)) and not any(map(is_number, row))
    is_apart = not any(map(any, rows[index + 1 : index + 2]))
    return bool(re.match(_COMMENT, row[0])) or (is_text and (is_apart or " " in text or "=" in text))


def table_from_grid(
    source: str, names: list[str] | None, cells: pl.DataFrame, places: NDArray[np.int64], flaws: pl.Series
) -> Table:
    """`cells` is the stripped text below the header. Comments are left out, and so are empty columns without a name."""
    cells = cells.select(pl.when(pl.all() != "").then(pl.all()))
    titles = [*(names or []), *[""] * cells.width][: cells.width]
    columns = cells.get_columns()
    comments = _comments(cells, flaws)
    is_sound = flaws.is_null() & ~comments
    kept = [j for j, column in enumerate(columns) if titles[j] or (column.is_not_null() & is_sound).any()]
    if names is None and kept:  # an inner column keeps its place, by which the later ones are known
        kept = list(range(kept[0], kept[-1] + 1))
    kept = kept or list(range(cells.width))
    if worded := [j for j in kept if _is_word(titles[j])]:
        repeats = cells.select(pl.all_horizontal(pl.nth(j) == titles[j] for j in worded[:3])).to_series()
        for row in repeats.arg_true() if len(worded) < 3 else ():
            repeats[row] = [cell or "" for cell in cells.row(row)] == titles
        flaws = flaws.scatter(repeats.arg_true(), "repeats the header")
    titles = [titles[j] if names else f"column{number + 1}" for number, j in enumerate(kept)]
    layout = "named" if names else "unnamed"
    table = Table(source, titles, [columns[j] for j in kept], places, layout=layout, flaws=flaws)  # type: ignore[arg-type]
    return table.take(~comments.to_numpy())


def _comments(cells: pl.DataFrame, flaws: pl.Series) -> pl.Series:
    """`# Words` with no number beside them, or `#words` that are no whole row. `#2` may name a row, so it stays."""
    first = cells.to_series()
    comments = first.str.starts_with("#").fill_null(False)
    if comments.any():
        numbers = cells.select(pl.any_horizontal(pl.all().str.contains(r"^[-+.,]*\d"))).to_series().fill_null(False)
        broken = flaws.is_not_null() & first.str.contains(r"^#(?:\s|\pL)")
        comments &= (first.str.contains(_COMMENT) & ~numbers) | broken
    return comments.fill_null(False)
