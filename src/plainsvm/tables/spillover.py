"""A spillover matrix, from an FCS file or from a table."""

import numpy as np

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.tables.formats import read_table
from plainsvm.tables.formats.fcs import Spillover, is_fcs, read_spillover
from plainsvm.tables.numbers import read_numbers
from plainsvm.tables.opening import read_bytes
from plainsvm.tables.table import Reading, folded

_FORM = "a spillover table has a header of channels, and a row for each one's dye, which may start with its name"


def spillover_in(path: PathLike) -> Spillover:
    """A table may hold percentages, and may head a column with "channel :: marker"."""
    if is_fcs(read_bytes(path)):
        return read_spillover(path)
    table = read_table(path, Reading())
    n, width = len(table), len(table.names)
    if table.layout != "named" or not n or width not in (n, n + 1):
        header = "" if table.layout == "named" else " and no header"
        raise InputError(f"{path} has {n:,} rows, {width:,} columns{header}; {_FORM}")
    columns = list(range(width - n, width))
    matrix = read_numbers(table, columns, None)[0]
    for row, k in np.argwhere(~np.isfinite(matrix))[:1]:
        raise InputError(f"{table.place(row, columns[k])} holds no number; {_FORM}")
    channels, aliases = zip(*(_parts(table.names[j]) for j in columns), strict=True)
    if width > n:
        dyes = [folded(_parts(str(name))[0]) for name in table.columns[0]]
        if sorted(dyes) == sorted(map(folded, channels)):
            matrix = matrix[[dyes.index(folded(channel)) for channel in channels]]
    return Spillover(channels, aliases, matrix / 100 if (np.diag(matrix) == 100).all() else matrix)


def _parts(heading: str) -> tuple[str, str]:
    channel, _, marker = heading.partition("::")
    return channel.strip(), marker.strip()
