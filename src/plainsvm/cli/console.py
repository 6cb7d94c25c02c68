"""What the commands share: tables on standard output, messages and progress on standard error."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from plainsvm.progress import log
from plainsvm.text import visible


class _Listener(logging.Handler):
    """Prints messages at once, and progress only when the work has been silent for a while."""

    def __init__(self) -> None:
        super().__init__()
        self.last_shown = time.monotonic()
        self.terminal = sys.stderr.isatty()

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "progress"):
            if time.monotonic() - self.last_shown < (0.5 if self.terminal else 10):
                return
            _, done, total = record.progress
            self.show(record.getMessage(), end="\r" if self.terminal and done < total else "\n")
        else:
            self.show(("note: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    def show(self, text: str, end: str = "\n") -> None:
        erase_line = "\x1b[K" if self.terminal else ""
        print(erase_line + text, end=end, file=sys.stderr, flush=True)
        self.last_shown = time.monotonic()


@contextmanager
def listen() -> Iterator[None]:
    listener, level = _Listener(), log.level
    log.addHandler(listener)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.removeHandler(listener)
        log.setLevel(level)
        listener.show("", end="")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` columns are aligned left and the rest right. No cell is cut or read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        return Text(visible(str(value), keep=""))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(cell(title), justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*map(cell, row))
    Console(width=100_000).print(table)
