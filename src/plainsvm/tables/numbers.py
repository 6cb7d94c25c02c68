"""Cells into numbers, with a decimal point or a decimal comma."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.model import Floats
from plainsvm.tables.table import Table

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ".")

_SPACES = r" '’\u00a0\u202f"


def _spelling(mark: str) -> str:
    """A number with this decimal mark, whose digits may be grouped in threes by the other mark or by spaces."""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_other(mark)}{_SPACES}][0-9]{{3}})+)"
    return rf"^[-+−]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _plain(column: pl.Series) -> pl.Series:
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean or column.dtype == pl.String):
        return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
    return column.cast(pl.Float64, strict=False)


def _decimal_mark(table: Table, columns: Sequence[int]) -> str:
    """The mark that the cells prove. 1,234 and 1.234 prove nothing."""
    proofs = {".": 0, ",": 0}
    open_cell: dict[str, tuple[int, int]] = {}
    for index in columns:
        cells = table.columns[index]
        if cells.dtype != pl.String:
            proofs["."] += len(cells) * bool(table.delimiter)  # long fractions with a point were parsed already
            continue
        fits = {mark: cells.str.contains(_spelling(mark)) for mark in proofs}
        for mark in proofs:
            proofs[mark] += int((fits[mark] & ~fits[_other(mark)]).sum())
            rows = (fits["."] & fits[","] & cells.str.contains(mark, literal=True)).arg_true()
            if len(rows):
                open_cell.setdefault(mark, (rows[0], index))
    if any(proofs.values()):
        return max(proofs, key=proofs.__getitem__)
    customary = "," if table.delimiter == ";" else "."
    if _other(customary) in open_cell:
        row, index = open_cell[_other(customary)]
        raise InputError(
            f"{table.place(row, index)}: {table.columns[index][row]!r} may be a fraction or thousands; "
            "state the decimal mark with --decimal . or --decimal ,"
        )
    return customary


def _spelled(cells: pl.Series, mark: str) -> pl.Series:
    if cells.dtype != pl.String:
        return _plain(cells)
    digits = cells.str.replace_all(f"[{_other(mark)}{_SPACES}]", "").str.replace_many([mark, "−"], [".", "-"])
    numbers = _plain(digits).set(~cells.str.contains(_spelling(mark)).fill_null(False), None)
    if numbers.null_count() > cells.null_count():
        words = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf, "infinity": np.inf, "-infinity": -np.inf}
        return numbers.fill_null(cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Float64))
    return numbers


def read_numbers(table: Table, columns: Sequence[int], mark: str | None) -> tuple[Floats, NDArray[np.bool_]]:
    """The values, NaN where there is none, and which of those cells hold text and are not merely empty."""
    cells = [table.columns[index] for index in columns]
    numbers = [_plain(column) for column in cells]
    unread = any(read.null_count() > column.null_count() for read, column in zip(numbers, cells, strict=True))
    if unread or mark == "," or table.delimiter == ";":
        mark = mark or _decimal_mark(table, columns)
        numbers = [_spelled(column, mark) for column in cells]
    x = pl.DataFrame({str(j): read for j, read in enumerate(numbers)}).to_numpy(order="c", writable=True)
    text = np.zeros(x.shape, dtype=bool)
    for j, (read, column) in enumerate(zip(numbers, cells, strict=True)):
        if read.null_count() > column.null_count():
            worded = ~column.str.to_lowercase().is_in(MISSING) if column.dtype == pl.String else column.is_not_null()
            text[:, j] = (read.is_null() & worded).fill_null(False).to_numpy()
    return x, text
