"""Workbooks: xlsx, and the xls and ods that the same library reads."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.tables.grid import SAMPLE_ROWS, find_start, is_number, table_from_grid
from plainsvm.tables.limits import check_shape, check_unpacked_size
from plainsvm.tables.table import Table, choose_table

ZIP = b"PK\x03\x04"


def is_workbook(content: bytes) -> bool:
    return content.startswith((ZIP, b"\xd0\xcf\x11\xe0"))


def read_sheet(source: str, content: bytes, name: str | None, expected: Collection[str]) -> Table:
    import fastexcel

    if content.startswith(ZIP):
        _check_size(source, content)
    book = fastexcel.read_excel(content)
    names = book.sheet_names
    if name is None and len(names) > 1:
        names = [sheet for sheet in names if _holds_data(book, sheet)]
    sheet = choose_table(source, names, name, "sheet")
    source = f"{source}, sheet {sheet!r}" if len(book.sheet_names) > 1 else source

    # The library's text for a number is rounded, so the numbers are loaded as well.
    texts, numbers = _load(book, sheet, "string"), _load(book, sheet, "float")
    check_shape(source, *texts.shape)
    cells = pl.DataFrame([_exact(text, number) for text, number in zip(texts, numbers, strict=True)])
    start = find_start(source, _rows(cells), expected)
    places = np.arange(start.first_row, len(cells)) + 1
    return table_from_grid(source, start.names, cells[start.first_row :], places, "row")


def _check_size(source: str, content: bytes) -> None:
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_unpacked_size(source, content)
    if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise InputError(f"{source} is a zip archive and no workbook; unpack it")
    for member in archive.namelist():
        start = archive.open(member).read(4096) if member.startswith("xl/worksheets/") else b""
        if corner := re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', start):
            columns = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(corner[1])))
            check_shape(source, int(corner[2]), columns)


def _load(book: Any, sheet: str, kind: str, rows: int | None = None) -> pl.DataFrame:
    frame: pl.DataFrame = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind).to_polars()
    return frame


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text).alias(text.name) if rounded.any() else text


def _rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[(cell or "").strip() for cell in row] for row in cells.head(SAMPLE_ROWS).iter_rows()]


def _holds_data(book: Any, sheet: str) -> bool:
    """An empty sheet, or one of notes, is no rival to the sheet of data."""
    counts = [sum(map(is_number, row)) for row in _rows(_load(book, sheet, "string", SAMPLE_ROWS))]
    return sum(counts) >= 2
