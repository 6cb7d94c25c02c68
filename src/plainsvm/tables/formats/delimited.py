"""Delimited text, as spreadsheets, instruments and scripts write it. `_split` is the one parser."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.tables.formats.grid import SAMPLE_ROWS, Row, find_start, is_number, table_from_grid
from plainsvm.tables.limits import check_shape
from plainsvm.tables.table import SHORT, Reading, Table, folded

DELIMITERS = "\t;,| "
"""In order of preference. The last stands for any run of spaces and tabs."""
SAMPLE_CHARACTERS = 200_000
_QUOTED = r'"(?:[^"]|"")*"'
_SERIAL_STAMP = r"(?m)^(?:\d\d:\d\d:\d\d(?:\.\d+)? -?>(?: |$)|\[[-\d/ T]*\d:\d\d:\d\d(?:[.:]\d+)?\] )"
"""What the serial monitors of Arduino and PlatformIO, and terminal programs, put before each line."""
_PLOTTER_NAME = r"([A-Za-z_]\w*): ?[-+.\d]"
"""Arduino's serial plotter takes lines such as `x:0.12,y:-0.98`."""


def read_delimited(source: str, text: str, first_line: int, reading: Reading) -> Table:
    """`text` has Unix line ends."""
    head = _head(text)
    if 2 * len(re.findall(_SERIAL_STAMP, head)) > head.count("\n"):
        text = pl.Series([text]).str.replace_all(_SERIAL_STAMP, "").item()
        head = _head(text)
    check_shape(source, text.count("\n"), 0)
    if not reading.delimiter and (table_text := _from_plotter(text, head)):
        text, head, first_line = table_text, _head(table_text), first_line - 1
    check_shape(source, 0, 1 + max(line.count(mark) for line in head.split("\n") for mark in ",;\t"))
    delimiter = reading.mark or _likeliest_delimiter(head, reading.expected)
    records = _split(text, delimiter, first_line)
    sample = _rows(records.head(min(SAMPLE_ROWS, head.count("\n") + 1)))
    start = find_start(source, sample, records["line"].head(len(sample)).to_list(), reading)
    names, below = start.names, [row for row in sample[start.first_row :] if any(row)] or [[""]]
    if names and _lacks_row_name(names, below, head):
        names = ["", *names]
    width = len(names) if names else Counter(map(len, below)).most_common(1)[0][0]
    records = records[start.first_row :]
    if width > 1:  # in a single column, a blank line is an empty cell
        records = records.filter(~pl.col("blank"))
    if records["blank"].all():
        raise InputError(f"{source} has no rows of data")
    check_shape(source, len(records), width)

    needed = width if delimiter == " " else min(width, _cells_needed(below))
    cells = records.select(pl.col("cells").list.get(j, null_on_oob=True).alias(str(j)) for j in range(width))
    if any(space in text for space in " \t\u00a0\u202f\u3000".replace(delimiter, "")):
        cells = cells.select(pl.all().str.strip_chars())
    table = table_from_grid(source, names, cells, records["line"].to_numpy(), _flaws(records, width, needed, delimiter))
    return replace(table, unit="line", delimiter=delimiter)


def _from_plotter(text: str, head: str) -> str | None:
    """The lines as CSV below a new header, if most are a plotter's. Any other line stays, and so does not fit."""
    lines = [line for line in head.split("\n") if line.strip()]
    names = re.findall(_PLOTTER_NAME, lines[len(lines) // 2]) if lines else []
    line = "(?m)^ *" + r"[,\t ]+".join(rf"{name}: ?([^,\s]+)" for name in names) + r"[,\t ]*$"
    if not names or 2 * len(re.findall(line, head)) <= len(lines):
        return None
    values = ",".join(f"${{{k + 1}}}" for k in range(len(names)))
    return ",".join(names) + "\n" + str(pl.Series([text]).str.replace_all(line, values).item())


def _head(text: str) -> str:
    """Whole lines from the start: enough to see the layout, even where they are very long."""
    end = 0
    for count in range(SAMPLE_ROWS):
        end = text.find("\n", end) + 1 or len(text)
        if end > SAMPLE_CHARACTERS and (count >= 20 or end > 20 * SAMPLE_CHARACTERS):
            break
    return text[: min(end, 40 * SAMPLE_CHARACTERS)]


def _escaped(delimiter: str) -> str:
    return rf"\x{{{ord(delimiter):x}}}"


def _split(text: str, delimiter: str, first_line: int = 1) -> pl.DataFrame:
    """For each record its `cells`, its first `line`, whether it is `blank`, and whether a quote is left `open`."""
    mark, whole = _escaped(delimiter), pl.Series([text])
    space = rf"[ \t&&[^{mark}]]*"
    quoted, needless = space + _QUOTED + space, rf'(?:{space}"[^"\n{mark}]*"{space}|[^"\n{mark}]*)'
    has_quotes = '"' in text
    if has_quotes and delimiter != " " and whole.str.contains(rf"\A{needless}(?:[\n{mark}]{needless})*\z").item():
        whole, has_quotes = pl.Series([text.encode().translate(None, b'"')]).cast(pl.String), False
    records = whole.str.split("\n").explode()
    if has_quotes and delimiter != " " and records.str.contains(r'\A[^"]*(?:"[^"]*"[^"]*)*"[^"]*\z').any():
        cell = rf"(?:{quoted}|[^\n{mark}]*)"  # a quoted cell may go on in the next line
        records = (whole + "\n").str.extract_all(rf"(?:{cell}{mark})*{cell}\n").explode().str.strip_suffix("\n")
        heights = records.str.count_matches("\n", literal=True).to_numpy().astype(np.int64) + 1
        lines = np.cumsum(heights) - heights + first_line
    else:
        lines = np.arange(len(records)) + first_line
    is_open = pl.repeat(False, len(records), eager=True)
    if delimiter == " ":
        commented = records.str.replace(r"^\s*#\s+", "#\u00a0") if "#" in text else records
        cells = commented.str.extract_all(rf"{_QUOTED}|[^ \t]+")
    elif has_quotes:
        ended = records + delimiter
        cells = ended.str.extract_all(rf"(?:{quoted}|[^{mark}]*){mark}")
        cells = cells.list.eval(pl.element().str.strip_suffix(delimiter).str.strip_chars())
        is_open = ~ended.str.contains(rf'\A(?:(?:{quoted}|{space}(?:[^" \t{mark}][^{mark}]*)?){mark})*\z')
    else:
        cells = records.str.split(delimiter)
    blank = ~records.str.contains(r"\S" if delimiter == " " else rf"[\S{mark}]")
    found = {"cells": _unquoted(cells) if has_quotes else cells, "line": lines, "blank": blank, "open": is_open}
    return pl.DataFrame(found)[: len(records) - text.endswith("\n")]


def _unquoted(cells: pl.Series) -> pl.Series:
    cell = pl.element()
    inside = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True).str.strip_chars()
    return cells.list.eval(pl.when(cell.str.starts_with('"') & cell.str.ends_with('"')).then(inside).otherwise(cell))


def _rows(records: pl.DataFrame) -> list[Row]:
    return [[cell.strip() for cell in row] for row in records["cells"].to_list()]


def _cells_needed(rows: list[Row]) -> int:
    """Writers may omit the last cells of a line where they are often empty, as notes are. Not so numbers."""
    filled, numbers = (sorted(_length_to_last(counts, row) for row in rows) for counts in (bool, is_number))
    return max(filled[len(rows) // 4], numbers[len(rows) // 2])


def _length_to_last(counts: Callable[[str], bool], row: Row) -> int:
    length = len(row)
    while length and not counts(row[length - 1]):
        length -= 1
    return length


def _flaws(records: pl.DataFrame, width: int, needed: int, delimiter: str) -> pl.Series:
    """Why each record is no row of the table, or null."""
    counts, flaws = records["cells"].list.len(), pl.repeat(None, len(records), dtype=pl.String, eager=True)
    long = (counts > width).arg_true()
    surplus = records["cells"].gather(long).list.slice(width).list.join("").str.strip_chars() != ""
    too_many = f"has more cells than the {width} columns of the table (a cell that contains {delimiter!r} needs quotes)"
    flaws.scatter(long.filter(surplus), too_many)
    flaws.scatter((counts < needed).arg_true(), f"{SHORT} than the {width} columns of the table")
    return flaws.scatter(records["open"].arg_true(), "has a quote that is opened and not closed")


def _likeliest_delimiter(head: str, expected: Collection[str]) -> str:
    """A tab is always tried, since it leaves a single column whole."""
    present = [mark for mark in DELIMITERS if mark in head]
    if len(present) == 1 and head.count(present[0]) >= head.count("\n"):
        return present[0]
    return max(dict.fromkeys(["\t", *present]), key=lambda mark: _plausibility(head, mark, expected))


def _plausibility(head: str, delimiter: str, expected: Collection[str]) -> tuple[bool, bool, float]:
    """Whether the delimiter splits most lines, whether it lays bare an expected name, and its yield of numbers."""
    rows = [row for row in _rows(_split(head, delimiter)) if any(row)]
    words = {folded(name) for name in expected if not is_number(name)}
    named = any(folded(cell) in words for row in rows[:50] for cell in (*row[:100], *row[100:][-100:]))
    rows = rows[len(rows) // 2 :][:50]
    cells = [cell for row in rows for cell in row[:200] if cell]
    handicap = 0.6 if delimiter == " " else 1.0  # spaces also stand inside labels, so they must do clearly better
    splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
    return splits, named, handicap * sum(map(is_number, cells)) / max(len(cells), 1)


def _lacks_row_name(names: list[str], rows: list[Row], head: str) -> bool:
    """R's write.table gives the column of row names no place in the header."""
    if not all(len(row) == len(names) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    first = [row[0] for row in rows]
    return len(set(first)) == len(first) and (head.startswith('"') or first == [str(i + 1) for i in range(len(first))])
