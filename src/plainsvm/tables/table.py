"""One table of a file, whatever its format, and how its columns are found by name."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.model import FcsValues
from plainsvm.model.steps.compensation import Spillover
from plainsvm.tables.limits import check_shape
from plainsvm.text import listing

SHORT = "has fewer cells"

FOR_ONE_CLASS = "--one-class (in Python, also read_data(..., labelled=None))"


def folded(name: str) -> str:
    """What the spellings of one column name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Reading:
    """What is known of a file before it is read."""

    expected: Collection[str] = ()
    """Column names, by which a header is known."""
    table: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    fcs_values: FcsValues = "scale"
    converts_spillover: bool = False
    """FCS files that state different spillover matrices are converted to one of them."""
    spillover: Spillover | None = None
    """That one, if any file states it."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be . or , and not {self.decimal!r}")
        if (mark := self.mark) is not None and (len(mark) != 1 or mark in '"\n\r\0'):
            raise InputError(f"--delimiter takes one character other than a quote, or tab or space, and not {mark!r}")
        if not isinstance(self.skip_rows, int | None) or (self.skip_rows or 0) < 0:
            raise InputError(f"--skip-rows takes a count from 0, and not {self.skip_rows!r}")
        if self.fcs_values not in get_args(FcsValues):
            raise InputError(f"--fcs-values takes scale, stored or compensated, and not {self.fcs_values!r}")

    @property
    def mark(self) -> str | None:
        """The delimiter as a character."""
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(self.delimiter or "", self.delimiter)


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    names: Sequence[str]
    """They may be empty or repeated."""
    columns: Sequence[pl.Series]
    """Numbers or text. An empty cell is null."""
    places: NDArray[np.int64]
    """The number by which the user finds each row in the file."""
    unit: str = "row"
    layout: Literal["named", "unnamed", "sparse"] = "named"
    """Without a header the names are made up. A sparse table has zeros in the columns that it lacks."""
    delimiter: str = ""
    flaws: pl.Series | None = None
    """For each row, why it does not fit the table, or null."""
    stored: Sequence[pl.Series] = ()
    """For each column of text, the cells that the file holds as numbers."""
    aliases: Sequence[str] = ()
    """A second name for each column."""
    label: int | None = None
    """The column of classes, where the format tells."""
    aside: frozenset[str] = frozenset()
    """Columns that the format keeps apart from the measurements. They are features only if they are asked for."""
    is_fcs: bool = False
    spillover: Spillover | None = None
    """The one that the file states, if its values are not compensated."""

    def __len__(self) -> int:
        return len(self.places)

    def take(self, mask: NDArray[Any]) -> Self:
        if mask.all():
            return self
        rows = pl.Series(mask)
        return replace(
            self,
            columns=[column.filter(rows) for column in self.columns],
            places=self.places[mask],
            flaws=None if self.flaws is None else self.flaws.filter(rows),
            stored=[column.filter(rows) for column in self.stored],
        )

    def called(self, wanted: Iterable[str]) -> Self:
        """A column goes by its alias where that is wanted and is no column's name."""
        lacking = {folded(name) for name in wanted} - self._by_name.keys()
        names = [
            alias if folded(alias) in lacking else name for name, alias in zip(self.names, self.aliases, strict=False)
        ]
        return replace(self, names=names) if names else self

    def place(self, row: int, column: int) -> str:
        counted = f" (data row {row + 1})" if self.places[row] != row + 1 else ""
        return f"{self.source}, {self.unit} {self.places[row]}{counted}, column {self.names[column]!r}"

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index, name in enumerate(self.names):
            found[folded(name)].append(index)
        return found

    def find(self, name: str) -> int | None:
        """The exact name comes first; then letter case and spacing do not count."""
        alike = self._by_name.get(folded(name), [])
        found = [index for index in alike if self.names[index] == name] or alike
        if len(found) > 1:
            numbers = listing(index + 1 for index in found)
            raise InputError(f"{self.source}: the columns {numbers} are all called {name!r}; rename them")
        return found[0] if found else None

    def column(self, name: str, option: str) -> int:
        """The column that the user means by a name, or by a number from 1."""
        if (index := self.find(name)) is not None:
            return index
        if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise self.lacks(name, option)

    def lacks(self, name: str, option: str) -> InputError:
        if self.layout == "unnamed":
            remedy = f"it has no header, so give {option} a column number from 1 to {len(self.names)}"
        else:
            aliases = [alias for alias in self.aliases if alias and alias not in self.names]
            remedy = f"its columns are {listing([*self.names, *aliases], 40)}; choose with {option}"
        return InputError(f"{self.source} has no column {name!r}: {remedy}")


def table_of(source: str, names: Iterable[object], columns: Sequence[pl.Series]) -> Table:
    """From a format that stores its own names and types."""
    rows = len(columns[0]) if columns else 0
    columns = [
        column.str.strip_chars().replace("", None) if column.dtype == pl.String else column for column in columns
    ]
    return Table(source, [str(name).strip() for name in names], columns, np.arange(1, rows + 1))


def frame_table(source: str, frame: Any, truths: tuple[str, str] = ("False", "True")) -> Table:
    """From a data frame of polars or pandas. `truths` spell the booleans of the second."""
    check_shape(source, *frame.shape)
    if isinstance(frame, pl.DataFrame):
        frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
        return table_of(source, frame.columns, frame.get_columns())
    return table_of(source, frame.columns, [_from_pandas(column, truths) for _, column in frame.items()])


def _from_pandas(column: Any, truths: tuple[str, str]) -> pl.Series:
    if column.dtype.kind in "iuf":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan), nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None)
    spell = (lambda cell: truths[bool(cell)]) if column.dtype.kind == "b" else str
    return pl.Series([None if cell is None else spell(cell) for cell in cells], dtype=pl.String)


def choose_table(source: str, names: Sequence[str], wanted: str | None, kind: str, option: str = "--table") -> str:
    """Several tables are never merged or guessed at."""
    if not names:
        raise InputError(f"{source} holds no {kind} of data")
    if wanted is None:
        if len(names) > 1:
            raise InputError(f"{source} holds several {kind}s: {listing(names)}; choose one with {option}")
        return names[0]
    found = [name for name in names if name == wanted] or [name for name in names if folded(name) == folded(wanted)]
    if len(found) != 1:
        raise InputError(f"{source} has no {kind} {wanted!r}; it holds {listing(names)}")
    return found[0]
