"""Cells into numbers, with a decimal point or a decimal comma."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.model import Floats
from plainsvm.tables.table import Table

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ".")

_SPACES = r" '’\u00a0\u202f"
_EITHER = r"^[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_Found = dict[int, pl.Series]
"""By column, which of its cells are meant."""


def _spelling(mark: str) -> str:
    """A number with this decimal mark, whose digits may be grouped in threes by the other mark or by spaces."""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_other(mark)}{_SPACES}][0-9]{{3}})+)"
    return rf"^[-+−]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _is_foreign(column: pl.Series) -> bool:
    """Dates, lists and the like are no numbers."""
    return not (column.dtype == pl.String or column.dtype.is_numeric() or column.dtype == pl.Boolean)


def _decimal_mark(table: Table, cells: Mapping[int, pl.Series]) -> str:
    """The one mark of these columns of text. 1,234 and 1.234 prove none, and are thousands only on evidence."""
    proofs: dict[str, _Found] = {".": {}, ",": {}}
    unproven: dict[str, _Found] = {".": {}, ",": {}}
    for index, column in cells.items():
        for mark in proofs:
            if (has := column.str.contains(mark, literal=True).fill_null(False)).any():
                proofs[mark][index] = has & column.str.contains(_spelling(mark))
                if (either := has & column.str.contains(_EITHER)).any():
                    proofs[mark][index] &= ~either
                    unproven[mark][index] = either
    counts = {mark: sum(int(rows.sum()) for rows in found.values()) for mark, found in proofs.items()}
    mark = max(counts, key=counts.__getitem__) if any(counts.values()) else "," if table.delimiter == ";" else "."
    other = _other(mark)

    # 1,234 is thousands if its own column shows such grouping. In a column of whole numbers, another column may show
    # it, or commas as delimiters, which no writer of decimal commas uses.
    grouped = {j for j in cells if unproven[other] and _shows_grouping(cells[j], mark)}
    attested = bool(grouped) or (table.delimiter == other == "," and counts[mark] > 0)
    rivals = proofs[other] if counts[other] else {}
    for index, rows in () if rivals else unproven[other].items():
        if not (index in grouped or (attested and index not in proofs[mark])):
            rivals[index] = rows
    if not rivals:
        return mark
    remedy = "state the decimal mark with --decimal . or --decimal ,"
    if not counts[mark]:
        raise InputError(f"{_first(table, rivals)} may be a fraction or thousands; {remedy}")
    rarer, commoner = sorted([proofs[mark], rivals], key=lambda found: sum(rows.sum() for rows in found.values()))
    usual = _first(table, commoner).removeprefix(f"{table.source}, ")
    raise InputError(
        f"{_first(table, rarer)} has another decimal mark than {usual}; "
        f"correct the cell or, if one of the marks groups thousands, {remedy}"
    )


def _shows_grouping(column: pl.Series, mark: str) -> bool:
    """As 1,234.5 and 1,234,567 do."""
    return bool((column.str.contains(rf"[{_other(mark)}].*[.,]") & column.str.contains(_spelling(mark))).any())


def _first(table: Table, found: _Found) -> str:
    row, index = min((int(rows.arg_true()[0]), index) for index, rows in found.items() if rows.any())
    return f"{table.place(row, index)}: {table.columns[index][row]!r}"


def _spelled(cells: pl.Series, mark: str) -> pl.Series:
    digits = cells.str.replace_all(f"[{_other(mark)}{_SPACES}]", "").str.replace_many([mark, "−"], [".", "-"])
    numbers = digits.cast(pl.Float64, strict=False).set(~cells.str.contains(_spelling(mark)).fill_null(False), None)
    if numbers.null_count() > cells.null_count():
        words = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf, "infinity": np.inf, "-infinity": -np.inf}
        return numbers.fill_null(cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Float64))
    return numbers


def read_numbers(table: Table, columns: Sequence[int], mark: str | None) -> tuple[Floats, NDArray[np.bool_]]:
    """The values, NaN where there is none, and which of those cells hold text and are not merely empty."""
    cells = [table.columns[index] for index in columns]
    if table.stored:
        cells = [text.set(table.stored[j].is_not_null(), None) for j, text in zip(columns, cells, strict=True)]
    readable = [pl.repeat(None, len(c), dtype=pl.Float64, eager=True) if _is_foreign(c) else c for c in cells]
    numbers = pl.DataFrame({str(j): c for j, c in enumerate(readable)}).cast(pl.Float64, strict=False).get_columns()
    texts = [j for j, column in enumerate(cells) if column.dtype == pl.String]
    unread = {
        j: cells[j].filter(numbers[j].is_null()) for j in texts if numbers[j].null_count() > cells[j].null_count()
    }
    if mark is None and (table.delimiter == ";" or any(rest.str.contains(r"\d").any() for rest in unread.values())):
        mark = _decimal_mark(table, {columns[j]: cells[j] for j in texts})
    for j in texts if mark == "," else unread:
        numbers[j] = _spelled(cells[j], mark or ".")
    if table.stored:
        cells = [table.columns[index] for index in columns]
        numbers = [table.stored[j].fill_null(read) for j, read in zip(columns, numbers, strict=True)]
    x = pl.DataFrame({str(j): read for j, read in enumerate(numbers)}).to_numpy(order="c", writable=True)
    text = np.zeros(x.shape, dtype=bool)
    for j, (read, column) in enumerate(zip(numbers, cells, strict=True)):
        if read.null_count() > column.null_count():
            worded = ~column.str.to_lowercase().is_in(MISSING) if column.dtype == pl.String else column.is_not_null()
            text[:, j] = (read.is_null() & worded).fill_null(False).to_numpy()
    return x, text
