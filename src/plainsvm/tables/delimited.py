"""Delimited text, as spreadsheets, instruments and scripts write it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.tables.grid import SAMPLE_ROWS, find_start, is_commented, is_number, table_from_grid
from plainsvm.tables.limits import check_shape
from plainsvm.tables.table import Table, folded

DELIMITERS = "\t;,| "
"""In order of preference. The last stands for any run of spaces and tabs."""
SAMPLE_CHARACTERS = 200_000
_LONG_FRACTION = re.compile(r"-?\d+\.\d{4,}(?:[eE][-+]?\d+)?")

Cells = tuple[pl.DataFrame, NDArray[np.int64]]
"""The table's columns and one more for whatever stands beyond them, and the line of each row."""


def read_delimited(source: str, text: str, expected: Collection[str]) -> Table:
    """`text` has Unix line ends."""
    head = _head(text)
    n_lines = text.count("\n")
    check_shape(source, n_lines, 0)
    check_shape(source, 0, 1 + max(line.count(mark) for line in head.split("\n") for mark in ",;\t"))
    delimiter = max(DELIMITERS, key=lambda candidate: _plausibility(head, candidate, expected))
    if delimiter == " ":
        text, head, delimiter = _spaces_to_tabs(text), _spaces_to_tabs(head), "\t"
    sample = _sample(head, delimiter)
    rows = [row for _, row in sample]
    start = find_start(source, rows, expected)
    if start.first_row >= len(rows):
        raise InputError(f"{source} has no rows of data")
    names, below = start.names, [row for row in rows[start.first_row :] if any(row)]
    if names and _lacks_row_name(names, below, head):
        names = ["", *names]
    width = len(names) if names else Counter(map(len, below)).most_common(1)[0][0]
    first_line = sample[start.first_row][0]
    body = text.split("\n", first_line - 1)[-1]
    check_shape(source, n_lines - first_line + 1, width)

    quick = _split_simply(body, delimiter, _column_types(below, width), first_line)
    cells, lines = quick or _split_by_records(source, body, delimiter, width, first_line)
    surplus = (cells[:, width].str.strip_chars() != "") & ~is_commented(cells[:, 0])
    for row in surplus.arg_true().head(1):
        raise InputError(
            f"{source}, line {lines[row]} has more cells than the {width} columns of the table; "
            f"a cell that contains {delimiter!r} needs quotes"
        )
    table = table_from_grid(source, names, cells[:, :width], lines, "line", delimiter)
    if all(column.has_nulls() for column in table.columns):
        written = pl.Series(body.split("\n")).str.strip_chars(" ") != ""
        return table.take(written.to_numpy()[table.places - first_line])
    return table


def _head(text: str) -> str:
    """Whole lines from the start: enough to see the layout, even where they are very long."""
    end = 0
    for count in range(SAMPLE_ROWS):
        end = text.find("\n", end) + 1 or len(text)
        if end > SAMPLE_CHARACTERS and (count >= 20 or end > 20 * SAMPLE_CHARACTERS):
            break
    return text[: min(end, 40 * SAMPLE_CHARACTERS)]


def _spaces_to_tabs(text: str) -> str:
    cells = pl.Series([text]).str.split("\n").explode().str.replace(r"^\s*# ", "#\u00a0")
    return str(cells.str.extract_all(r'"(?:[^"]|"")*"|[^ \t]+').list.join("\t").str.join("\n").item())


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
    for row in reader:
        yield line, row
        line = reader.line_num + 1


def _sample(head: str, delimiter: str) -> list[tuple[int, list[str]]]:
    return [(line, [cell.strip() for cell in row]) for line, row in islice(_records(head, delimiter), SAMPLE_ROWS)]


def _plausibility(head: str, delimiter: str, expected: Collection[str]) -> tuple[bool, bool, float]:
    """Whether the delimiter splits most lines, whether it lays bare an expected name, and its yield of numbers."""
    handicap = 1.0
    if delimiter == " ":  # spaces also stand inside labels, so they must do clearly better
        head, delimiter, handicap = _spaces_to_tabs(head), "\t", 0.6
    try:
        rows = [row for _, row in _sample(head, delimiter) if any(row)]
    except csv.Error:  # a line that this delimiter does not split can pass the module's limit for one cell
        return False, False, -1.0
    words = {folded(name) for name in expected if not is_number(name)}
    named = any(folded(cell) in words for row in rows[:50] for cell in (*row[:100], *row[100:][-100:]))
    rows = rows[len(rows) // 2 :][:50]
    cells = [cell for row in rows for cell in row[:200] if cell]
    splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
    return splits, named, handicap * sum(map(is_number, cells)) / max(len(cells), 1)


def _lacks_row_name(names: list[str], rows: list[list[str]], head: str) -> bool:
    """R's write.table gives the column of row names no place in the header."""
    if not all(len(row) == len(names) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    first = [row[0] for row in rows]
    return len(set(first)) == len(first) and (head.startswith('"') or first == [str(i + 1) for i in range(len(first))])


def _has_simple_quotes(body: str, delimiter: str) -> bool:
    """Quotes enclose whole cells of one line each. polars, which is the faster, is defined for no other use of them."""
    mark = re.escape(delimiter) if delimiter == "|" else delimiter
    cell = rf'(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)'
    return '"' not in body or bool(pl.Series([body]).str.contains(rf"\A{cell}(?:[\n{mark}]{cell})*\z").item())


def _column_types(rows: list[list[str]], width: int) -> list[type[pl.DataType]]:
    """Text keeps labels as typed. Long fractions that hardly repeat are no labels, and cost far less as numbers."""
    full = [row[:width] for row in rows[:50] if len(row) >= width]
    types: list[type[pl.DataType]] = [pl.String] * (width + 1)
    for j, cells in enumerate(zip(*full, strict=True)):
        if len({cell for cell in cells if _LONG_FRACTION.fullmatch(cell)}) >= max(15, 0.9 * len(cells)):
            types[j] = pl.Float64
    return types


def _split_simply(body: str, delimiter: str, types: list[type[pl.DataType]], first_line: int) -> Cells | None:
    """None where a quote or an overlong line needs the csv module."""
    if not _has_simple_quotes(body, delimiter):
        return None
    content = delimiter.join(map(str, range(len(types)))).encode() + b"\n" + body.encode()
    texts: list[type[pl.DataType]] = [pl.String] * len(types)
    for chosen in [texts] if types == texts else [types, texts]:  # a later cell may be no number after all
        with suppress(pl.exceptions.ComputeError):
            cells = pl.read_csv(content, separator=delimiter, schema={str(j): kind for j, kind in enumerate(chosen)})
            return cells, np.arange(len(cells)) + first_line
    return None


def _split_by_records(source: str, body: str, delimiter: str, width: int, first_line: int) -> Cells:
    lines, columns, row = [], [list[str]() for _ in range(width + 1)], [""]
    padding = [""] * width
    try:
        for line, row in _records(body + "\n", delimiter):
            lines.append(line + first_line - 1)
            for column, cell in zip(columns, [*(row + padding)[:width], "".join(row[width:])], strict=True):
                column.append(cell)
    except csv.Error as error:
        raise InputError(f"{source}, after line {max(lines, default=0)}: a quote is opened and not closed") from error
    if row and row[-1].endswith("\n"):
        raise InputError(f"{source}, line {lines[-1]}: a quote is opened and not closed")
    cells = pl.DataFrame([pl.Series(str(j), column, dtype=pl.String) for j, column in enumerate(columns)])
    return cells, np.array(lines, dtype=np.int64)
