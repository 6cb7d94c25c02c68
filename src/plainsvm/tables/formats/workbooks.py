"""Workbooks: xlsx, and the xls and ods that the same library reads."""

import io
import zipfile
from dataclasses import replace
from itertools import accumulate
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.tables.formats.grid import SAMPLE_ROWS, Row, find_start, is_number, table_from_grid
from plainsvm.tables.limits import check_shape, check_unpacked_size
from plainsvm.tables.table import Reading, Table, choose_table

ZIP = b"PK\x03\x04"
FREE_CELLS = 2_600_000
"""The library fills the whole rectangle around a sheet's values. Beyond this size, a tenth of it must be in use."""


def is_workbook(content: bytes) -> bool:
    return content.startswith((ZIP, b"\xd0\xcf\x11\xe0"))


def read_sheet(source: str, content: bytes, reading: Reading) -> Table:
    import fastexcel

    if content.startswith(ZIP):
        _check_archive(source, content, reading.table)
    book = fastexcel.read_excel(content)
    names = book.sheet_names
    if reading.table is None and len(names) > 1:
        names = [sheet for sheet in names if _holds_data(book, sheet)]
    sheet = choose_table(source, names, reading.table, "sheet")
    source = f"{source}, sheet {sheet!r}" if len(book.sheet_names) > 1 else source

    # The text finds the header and spells the labels. A stored number is taken as it is, and never read from its text.
    skipped = reading.skip_rows or 0
    texts = _load(book, sheet, "string")[skipped:].select(pl.all().str.strip_chars())
    check_shape(source, *texts.shape)
    places = np.arange(len(texts)) + skipped + 1
    start = find_start(source, _rows(texts), places[:SAMPLE_ROWS].tolist(), reading)
    texts, places = texts[start.first_row :], places[start.first_row :]
    table = table_from_grid(
        source, start.names, texts, places, pl.repeat(None, len(texts), dtype=pl.String, eager=True)
    )
    numbers = _load(book, sheet, "float")
    if reading.decimal == "," or any(column.str.contains(r"\d,\d").any() for column in table.columns):
        # The library makes a float of the text 1.473 too, but a truth value only of a stored number.
        truths = _load(book, sheet, "boolean")
        numbers = pl.DataFrame([column.set(truths[column.name].is_null(), None) for column in numbers])
    numbers = numbers[table.places - 1]
    return replace(table, stored=[numbers[column.name] for column in table.columns])


def _check_archive(source: str, content: bytes, wanted: str | None) -> None:
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_unpacked_size(source, content)
    if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise InputError(f"{source} is a zip archive and no workbook; unpack it")
    if "content.xml" in archive.namelist():
        for sheet in ElementTree.fromstring(archive.read("content.xml")).iterfind(".//{*}table"):
            _check_ods_sheet(source, sheet)
    if "xl/workbook.xml" not in archive.namelist():
        return
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    members = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
    sheets = {
        sheet.get("name", ""): next(members[value] for key, value in sheet.items() if key.endswith("}id"))
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    }
    for name in [choose_table(source, list(sheets), wanted, "sheet")] if wanted else sheets:
        _check_xlsx_sheet(f"{source}, sheet {name!r}", pl.Series([archive.read(sheets[name]).decode(errors="replace")]))


def _check_xlsx_sheet(source: str, xml: pl.Series) -> None:
    """By the cells that hold a value. The extent that a sheet declares includes cells that are only formatted."""
    if not xml.str.contains(r' r="(?:[A-Z]{2}|[A-Z][0-9]{6})').item():  # all lie within Z99999
        return
    tags = xml.str.extract_all(r' r="[A-Z]+[0-9]+"(?:[^>]*[^/>])?>\s*<[^/]').explode().drop_nulls()
    cells = tags.str.split_exact('"', 1).struct.field("field_1")
    if cells.is_empty():
        return
    rows = cells.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64).to_numpy()
    letters = cells.str.strip_chars_end("0123456789")
    last = max(letters.unique(), key=lambda name: (len(name), name))
    width = sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(last)))
    corners = dict.fromkeys([cells[int(rows.argmax())], cells.filter(letters == last)[0]])
    _check_extent(source, int(rows.max()), width, len(cells), " and ".join(corners))


def _check_ods_sheet(source: str, sheet: ElementTree.Element) -> None:
    """Rows and cells have no addresses there, but a count of repeats."""

    def repeats(element: ElementTree.Element) -> int:
        return next((int(value) for key, value in element.items() if key.endswith("-repeated")), 1)

    height = width = n_values = n_rows = 0
    for row in sheet.iterfind(".//{*}table-row"):
        n_rows += repeats(row)
        for cell, n_columns in zip(row, accumulate(map(repeats, row)), strict=True):
            if any(key.endswith("}value-type") for key in cell.attrib):
                height, width, n_values = n_rows, max(width, n_columns), n_values + 1
    _check_extent(source, height, width, n_values, f"row {height:,} and column {width:,}")


def _check_extent(source: str, height: int, width: int, n_values: int, corner: str) -> None:
    if height * width > max(FREE_CELLS, 10 * n_values):
        raise InputError(
            f"{source} has only {n_values:,} values, but they reach out to {corner}; "
            "delete the cells that stand apart from the table"
        )
    check_shape(source, height, width)


def _load(book: Any, sheet: str, kind: str, rows: int | None = None) -> pl.DataFrame:
    frame: pl.DataFrame = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind).to_polars()
    return frame


def _rows(cells: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] if any(row) else [] for row in cells.head(SAMPLE_ROWS).iter_rows()]


def _holds_data(book: Any, sheet: str) -> bool:
    """An empty sheet, or one of notes, is no rival to the sheet of data."""
    return sum(is_number(cell) for row in _rows(_load(book, sheet, "string", SAMPLE_ROWS)) for cell in row) >= 2
