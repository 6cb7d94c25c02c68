"""What a report is made of. The sections are written once in these terms, and then set as HTML and as PDF.

Every string is plain text: no block reads markup.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import matplotlib.figure

NOT_PROVIDED = "not provided"
MOST_ROWS = 400
MOST_CHARACTERS = 1_200
"""In one cell, so that a row always fits on a page."""


class Strong(str):
    """A cell in bold."""


class Alert(str):
    """A cell that marks a failure."""


class Mono(str):
    """A cell in fixed width."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    lead: str = ""
    """Stands before the text, in bold."""


@dataclass(frozen=True)
class Note:
    """Small print."""

    text: str


@dataclass(frozen=True)
class Formula:
    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    """Empty for a table of names and values."""
    rows: Sequence[Sequence[str]]
    align: str
    """A letter for each column: l or r."""


@dataclass(frozen=True, eq=False)
class Figure:
    draw: Callable[[], matplotlib.figure.Figure]
    """Drawing is slow, and an audit compares the text alone."""
    caption: str


@dataclass(frozen=True)
class Code:
    """A function's purpose and formula, beside its C."""

    name: str
    purpose: str
    formula: str
    code: str


@dataclass(frozen=True)
class Banner:
    verdict: str
    text: str


@dataclass(frozen=True)
class Signatures:
    roles: Sequence[tuple[str, str]]
    """Each with what its signature attests."""
    header: Sequence[str] = ("role", "attests", "name", "date", "signature")


Block = Heading | Text | Note | Formula | Table | Figure | Code | Banner | Signatures
Blocks = Iterator[Block]


@dataclass(frozen=True)
class Section:
    title: str
    source: str
    """The keys of evidence.json from which it is made."""
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    footer: str
    first_page: Sequence[Block]
    sections: Sequence[Section]


@dataclass(frozen=True)
class Picture:
    png: bytes
    width: float
    height: float
    """In inches."""


def table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str = "l") -> Blocks:
    """The last letter of `align` serves the remaining columns. Nothing is yielded without rows."""
    cells = [[_cell(value) for value in row] for row in rows]
    if cells:
        yield Table(header, cells[:MOST_ROWS], align.ljust(len(cells[0]), align[-1]))
    if len(cells) > MOST_ROWS:
        yield Note(f"The first {MOST_ROWS} of {len(cells):,} rows. evidence.json has them all.")


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value if len(value) <= MOST_CHARACTERS else type(value)(value[:MOST_CHARACTERS] + "…")
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"


def marked(cells: Sequence[str]) -> list[str]:
    """Whatever is not a pass must catch the eye."""
    kinds = {"FAILED": Alert, "UNRELIABLE": Alert} | dict.fromkeys(("not run", "incomplete", "accepted"), Strong)
    return [kinds.get(cell, str)(cell) for cell in cells]


def statement(lead: str, text: str) -> Text:
    return Text(text or NOT_PROVIDED, f"{lead}:")
