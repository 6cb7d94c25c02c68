"""Opening a file of data. Its content tells the format; its name does not."""

from collections.abc import Collection

from plainsvm.files import PathLike, read_file
from plainsvm.reading.table import Table
from plainsvm.reading.text import read_delimited


def read_table(path: PathLike, name: str | None, expected: Collection[str]) -> Table:
    return read_delimited(str(path), read_file(path).decode().replace("\r\n", "\n"), expected)
