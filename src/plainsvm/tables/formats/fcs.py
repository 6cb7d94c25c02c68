"""Flow cytometry files, FCS 2.0 to 3.2. FlowIO reads the keywords; the events are one typed array."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Floats
from plainsvm.model.steps.compensation import Spillover
from plainsvm.progress import notice
from plainsvm.tables.limits import check_shape
from plainsvm.tables.opening import parsing, read_bytes
from plainsvm.tables.table import Reading, Table, choose_table, table_of

_BYTE_ORDERS = {"1,2,3,4": "<", "1,2": "<", "4,3,2,1": ">", "2,1": ">"}
_TYPES = {("I", 8): "u1", ("I", 16): "u2", ("I", 32): "u4", ("I", 64): "u8", ("F", 32): "f4", ("D", 64): "f8"}


def is_fcs(content: bytes) -> bool:
    return bool(re.match(rb"FCS\d\.\d    ", content))


def _data_set(source: str, content: bytes, name: str | None) -> tuple[int, Any]:
    """Where the chosen data set starts, and its header and keywords."""
    from flowio import FlowData

    start, sets = 0, []
    while True:
        sets.append((start, FlowData(io.BytesIO(content), only_text=True, nextdata_offset=start)))
        if (step := int(sets[-1][1].text.get("nextdata", 0))) <= 0:
            break
        start += step
    numbers = [str(index + 1) for index in range(len(sets))]
    return sets[int(choose_table(source, numbers, name, "data set")) - 1 if len(sets) > 1 else 0]


def read_fcs(source: str, content: bytes, reading: Reading) -> Table:
    start, data = _data_set(source, content, reading.table)
    check_shape(source, data.event_count, data.channel_count)
    text, numbers = data.text, range(1, data.channel_count + 1)
    if text.get("mode", "L").strip().upper() != "L":
        raise InputError(f"{source} holds histograms and no events; export it in list mode")
    event = np.dtype([(str(n), _channel_type(source, text, n)) for n in numbers])
    in_header = data.version == "2.0" or "begindata" not in text
    first, last = (data.header["data_start"], data.header["data_stop"]) if in_header else _data_segment(text)
    # Some instruments give an end that is one too large.
    if data.event_count and last + 1 - first - data.event_count * event.itemsize not in (0, 1):
        raise ValueError(f"it has {last + 1 - first} bytes for {data.event_count} events of {event.itemsize} bytes")
    events = np.frombuffer(content, event, data.event_count, start + first)
    columns = []
    for n in numbers:
        values, channel = events[str(n)], data.channels[n]
        if is_integer := values.dtype.kind == "u":  # the bits above the range $PnR are not part of the value
            bits = min(max(int(channel["pnr"]) - 1, 1).bit_length(), 8 * values.itemsize)
            values = values & (2**bits - 1)
        values = values.astype(np.float64)
        scaled = reading.fcs_values != "stored"
        columns.append(_scale_values(source, values, is_integer, channel, text) if scaled else values)
    names, spillover = [name.strip() for name in data.pnn_labels], None
    if reading.fcs_values == "compensated":
        _compensate(columns, names, _spillover(source, data, "train with --compensate and a table instead"))
    else:
        with suppress(ValueError, IndexError):  # a matrix that is not used may be absent or damaged
            spillover = _spillover(source, data)
    return replace(
        table_of(source, names, list(map(pl.Series, columns))),
        aliases=[name.strip() for name in data.pns_labels],
        aside=frozenset(filter(_is_time, names)),
        is_fcs=True,
        spillover=spillover,
    )


def _is_time(channel: str) -> bool:
    """The standard reserves this name for the instrument's clock."""
    return channel.strip().lower() == "time"


def _compensate(columns: list[Floats], names: list[str], spillover: Spillover) -> None:
    indexes = [names.index(channel) for channel in spillover.channels]
    true = np.linalg.solve(np.transpose(spillover.matrix), [columns[j] for j in indexes])
    for j, values in zip(indexes, true, strict=True):
        columns[j] = values


def _data_segment(text: dict[str, str]) -> tuple[int, int]:
    return int(text["begindata"]), int(text["enddata"])


def _channel_type(source: str, text: dict[str, str], n: int) -> str:
    """Since FCS 3.2, a channel may have a type of its own."""
    order, kind = text["byteord"].replace(" ", ""), text.get(f"p{n}datatype", text["datatype"]).strip().upper()
    bits = text[f"p{n}b"].strip()
    if order not in _BYTE_ORDERS or not bits.isdecimal() or (kind, int(bits)) not in _TYPES:
        raise InputError(
            f"{source} stores channel {n} as type {kind[:9]!r} of {bits[:9]!r} bits in the byte order {order[:20]!r}, "
            "which cannot be read; export it again as FCS 3.1"
        )
    return _BYTE_ORDERS[order] + _TYPES[kind, int(bits)]


def _scale_values(source: str, values: Floats, is_integer: bool, channel: Any, text: dict[str, str]) -> Floats:
    """The standard has a logarithm only for integers, and a gain only for linear channels."""
    decades, at_zero = channel["pne"]
    if _is_time(channel["pnn"]):
        return values * float(text.get("timestep", "").strip() or 1)
    if decades > 0 and is_integer:
        return np.asarray(at_zero * 10 ** (decades * values / channel["pnr"]))
    if decades > 0:
        notice(f"{source}: {channel['pnn']!r} is stored as floats, which are linear in FCS, so its $PnE is not applied")
    return values / float(channel["png"] or 1)


def read_spillover(path: PathLike, data_set: str | None = None) -> Spillover:
    source, content = str(path), read_bytes(path)
    with parsing(source, "FCS file"):
        return _spillover(source, _data_set(source, content, data_set)[1])


def _spillover(source: str, data: Any, remedy: str = "give it as a table") -> Spillover:
    """$SPILLOVER of FCS 3.1, or the keywords that instruments used before."""
    key = next((key for key in ("spillover", "spill", "comp") if data.text.get(key, "").strip(" 0")), None)
    if key is None:
        raise InputError(f"{source} holds no spillover matrix ($SPILLOVER, SPILL or $COMP); {remedy}")
    size, *cells = (cell.strip() for cell in data.text[key].split(","))
    n, known = int(size), [name.strip() for name in data.pnn_labels]
    matrix = np.array(cells[-n * n :], dtype=np.float64).reshape(n, n)
    names = cells[: -n * n] or known
    # FCS 3.0 defines $COMP as what the instrument has subtracted already. Some programs keep the spillover there.
    if len(names) != n or (len(cells) == n * n and ((np.diag(matrix) != 1).any() or (matrix < 0).any())):
        raise InputError(f"{source}: its ${key.upper()} is no spillover matrix of named channels; {remedy}")
    indexes = [known.index(name) if name in known else int(name) - 1 for name in names]
    aliases = [data.pns_labels[j].strip() for j in indexes]
    return Spillover.stated_in(source, [known[j] for j in indexes], aliases, matrix)
