"""A spillover matrix, from an FCS file or from a table."""

from collections.abc import Sequence

import numpy as np

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Model
from plainsvm.model.steps import Compensation
from plainsvm.progress import notice
from plainsvm.tables.formats import read_table
from plainsvm.tables.formats.fcs import is_fcs, read_spillover
from plainsvm.tables.numbers import read_numbers
from plainsvm.tables.opening import read_bytes
from plainsvm.tables.table import Reading, Spillover, Table, folded
from plainsvm.text import some_of

_NOTABLE_CHANGE = 0.005
"""Of one entry of a matrix: half a point of spillover."""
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


def tell_of_spillover(tables: Sequence[Table], model: Model | None, reading: Reading) -> None:
    """Where a file's own matrix is used outside the model, or is not the one that all rows get."""
    stated = {table.source: table.spillover for table in tables if table.spillover}
    option = "--fcs-values compensated"
    if model is None:
        first = next(iter(stated.values()), None)
        if reading.fcs_values == "compensated" and any(table.is_fcs for table in tables):
            notice("each file is compensated as it is read, outside the model; generated code takes compensated values")
        elif first and any(_differs(other, first) for other in stated.values()):
            notice(f"the files state different spillover matrices; only {option} undoes each file's own")
    elif step := next((step for step in model.transform.steps if isinstance(step, Compensation)), None):
        channels = tuple(model.feature_names[j] for j in step.columns)
        used = Spillover(channels, (), np.linalg.pinv(step.matrix).T.astype(np.float64))
        if others := [source for source, other in stated.items() if _differs(other, used)]:
            notice(
                f"the model keeps its spillover matrix, though there is another in {some_of(others)}; "
                f"to undo each file's own, train with {option}"
            )


def _differs(one: Spillover, other: Spillover) -> bool:
    """In the channels that both have. `other` may call a channel by the alias that `one` has for it."""
    places = dict(zip(one.aliases, range(len(one.aliases)), strict=True))
    places |= {name: k for k, name in enumerate(one.channels)}
    in_other = [k for k, name in enumerate(other.channels) if name in places]
    in_one = [places[other.channels[k]] for k in in_other]
    change = one.matrix[np.ix_(in_one, in_one)] - other.matrix[np.ix_(in_other, in_other)]
    return bool((np.abs(change) > _NOTABLE_CHANGE).any())


def _parts(heading: str) -> tuple[str, str]:
    channel, _, marker = heading.partition("::")
    return channel.strip(), marker.strip()
