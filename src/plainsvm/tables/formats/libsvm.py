"""LIBSVM's sparse format: a label, then index:value for each value that is not 0."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.model import Floats
from plainsvm.progress import notice
from plainsvm.tables.limits import check_density, check_shape, is_too_sparse
from plainsvm.tables.table import Table

_LABEL = r"[ \t]*+[-+.\d][-+.\w]*+"
_END = r"[ \t]*+(?:#.*+)?+"
_START = re.compile(
    rf"(?:(?:{_LABEL})?+{_END}\n)*+{_LABEL}(?:[ \t]++(?:qid|\+?\d++):[ \t]*+[-+.\w]++)++{_END}(?:\n|\Z)"
)


def is_sparse(text: str) -> bool:
    """A row of zeros is a label alone, so the first line with a value decides."""
    return bool(_START.match(text))


def read_sparse(source: str, text: str, first_line: int) -> Table:
    """The table has only the columns that the file mentions."""
    check_shape(source, text.count("\n"), 0)
    lines = pl.Series([text]).str.replace_all(r"#.*|[ \t]qid:\S+", "").str.split("\n").explode()
    words = lines.str.extract_all(r"[^\s:]*:|[^\s:]+")
    places = np.flatnonzero(words.list.len().to_numpy())
    words = words.gather(places)
    counts = words.list.len().to_numpy().astype(np.int64)
    words, row = words.explode(), np.repeat(np.arange(len(places)), counts)
    position = np.arange(len(row)) - np.repeat(np.cumsum(counts) - counts, counts)
    numbers, is_index = _numbers(words.str.strip_suffix(":")), position % 2 == 1

    def stop_at(wrong: np.ndarray, problem: str) -> None:
        for word in np.flatnonzero(wrong)[:1].tolist():
            raise InputError(f"{source}, line {places[row[word]] + first_line}: {words[word][:60]!r} {problem}")

    misplaced = (words.str.ends_with(":").to_numpy() != is_index) | (is_index & (position == counts[row] - 1))
    stop_at(misplaced, "is out of place; in LIBSVM's format a label is followed by index:value pairs")
    stop_at(np.isnan(numbers) & (words.str.to_lowercase() != "nan").to_numpy(), "is not a number")
    stop_at(is_index & ((numbers < 0) | (numbers != np.floor(numbers)) | np.isinf(numbers)), "is no index")
    stop_at(is_index & (position > 1) & (numbers <= np.roll(numbers, 2)), "does not rise above the index before it")

    check_shape(source, 0, int(numbers[is_index].max(initial=0)))
    indexes, column = np.unique(numbers[is_index].astype(np.int64), return_inverse=True)
    check_density(source, len(places), len(indexes), len(column))
    x = np.zeros((len(indexes), len(places)))
    x[column, row[is_index]] = numbers[np.roll(is_index, 1)]
    columns = [pl.Series(numbers[position == 0]), *map(pl.Series, x)]
    names = ["class", *(f"x{index}" for index in indexes)]
    return Table(source, names, columns, places + first_line, unit="line", layout="sparse", label=0)


def _numbers(words: pl.Series) -> Floats:
    """NaN where there is none. C's strtod, which LIBSVM uses, also reads hexadecimal."""
    numbers: Floats = words.cast(pl.Float64, strict=False).to_numpy(writable=True)
    for index in np.flatnonzero(np.isnan(numbers)).tolist():
        with suppress(ValueError, OverflowError):
            numbers[index] = float.fromhex(words[index]) if "0x" in words[index].lower() else np.nan
    return numbers


def picked_indexes(names: Sequence[str]) -> list[int]:
    """The numbers of features such as x7, x2, which were picked from a sparse table and do not simply count up."""
    indexes = [int(name[1:]) for name in names if re.fullmatch(r"x[0-9]{1,5}", name)]
    counting = indexes in (list(range(len(names))), list(range(1, len(names) + 1)))
    return indexes if len(indexes) == len(names) and not counting else []


def widened(table: Table, names: Sequence[str]) -> Table:
    """A sparse table with those of the features `names` that it never mentions, as columns of zeros."""
    if table.layout != "sparse":
        return table
    given = dict(zip(table.names, table.columns, strict=True))
    check_density(table.source, len(table), len(names), _count_values(table))
    first = 0 if "x0" in given or "x0" in names else 1
    every = range(first, max([first + len(names) - 1, *_indexes(table)]) + 1)
    indexes = sorted({*picked, *_indexes(table)}) if (picked := picked_indexes(names)) else every
    titles, zeros = ["class", *(f"x{j}" for j in indexes)], pl.zeros(len(table), eager=True)
    return replace(table, names=titles, columns=[given.get(title, zeros) for title in titles])


def sparse_names(tables: Sequence[Table]) -> list[str]:
    """Every index up to the highest or, where their zeros would take too much memory, those that occur."""
    sparse = [table for table in tables if table.layout == "sparse"]
    used = sorted({index for table in sparse for index in _indexes(table)})
    if not used:
        return []
    every, n_rows = range(min(used[0], 1), used[-1] + 1), sum(map(len, sparse))
    if not is_too_sparse(n_rows, len(every), n_values := sum(map(_count_values, sparse))):
        return [f"x{index}" for index in every]
    check_density(sparse[0].source, n_rows, len(used), n_values)
    notice(f"{sparse[0].source} uses {len(used):,} of {len(every):,} indexes; only those become features")
    return [f"x{index}" for index in used]


def _indexes(table: Table) -> list[int]:
    return [int(name[1:]) for name in table.names[1:]]


def _count_values(table: Table) -> int:
    return sum(int(np.count_nonzero(column.to_numpy())) for column in table.columns[1:])
