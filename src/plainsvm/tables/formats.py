"""One table from a file. Its content tells the format; its name does not.

Each format's library is imported only for a file of that format.
"""

import io
import re
from collections.abc import Collection

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.tables.delimited import read_delimited
from plainsvm.tables.limits import check_shape
from plainsvm.tables.opening import decode, parsing, read_bytes
from plainsvm.tables.r import is_r, read_r_table
from plainsvm.tables.spreadsheets import is_workbook, read_sheet
from plainsvm.tables.table import Table, choose_table, frame_table, table_of

_SPARSE_LINE = re.compile(r"[ \t]*[-+.\deE]+(?:[ \t]+(?:qid|\d+):[-+.\w]+)*[ \t]*(?:#.*)?")


def read_table(path: PathLike, name: str | None, expected: Collection[str]) -> Table:
    """`name` chooses among several tables. `expected` are column names, by which a header is known."""
    source, content = str(path), read_bytes(path)
    if is_workbook(content):
        with parsing(source, "workbook"):
            return read_sheet(source, content, name, expected)
    if is_r(content):
        with parsing(source, "R data file"):
            return read_r_table(source, content, name)
    if re.match(rb"FCS\d\.\d    ", content):
        with parsing(source, "FCS file"):
            return _read_fcs(source, content, name)
    if content.startswith(b"PAR1\x15"):
        with parsing(source, "Parquet file"):
            return _read_parquet(source, content)
    text = decode(source, content)
    del content
    if _is_sparse(text):
        return _read_sparse(source, text)
    if re.match(r'\s*\{\s*"|<\?xml|<!DOCTYPE|%PDF', text):
        raise InputError(f"{source} is no table of data; it starts with {text[:30]!r}")
    with parsing(source, "table"):
        return read_delimited(source, text, expected)


def _read_parquet(source: str, content: bytes) -> Table:
    scan = pl.scan_parquet(content)
    check_shape(source, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    return frame_table(source, scan.collect())


def _read_fcs(source: str, content: bytes, name: str | None) -> Table:
    """The stored values: without gain, logarithm or compensation."""
    from flowio import FlowData

    starts = [0]
    while step := int(
        FlowData(io.BytesIO(content), only_text=True, nextdata_offset=starts[-1]).text.get("nextdata", 0)
    ):
        if step < 0:
            raise ValueError("$NEXTDATA is negative")
        starts.append(starts[-1] + step)
    numbers = [str(index + 1) for index in range(len(starts))]
    start = starts[int(choose_table(source, numbers, name, "data set")) - 1] if len(starts) > 1 else 0
    # Some instruments give an end offset that is one too large. The count of values is checked below.
    data = FlowData(io.BytesIO(content), ignore_offset_error=True, nextdata_offset=start)
    check_shape(source, data.event_count, data.channel_count)
    if data.text["byteord"] not in ("1,2,3,4", "1,2", "4,3,2,1", "2,1") or data.events is None:
        raise InputError(f"{source} stores its values in a byte order or a width that cannot be read; export it again")
    values = np.asarray(data.events, dtype=np.float64)
    if len(values) != data.event_count * data.channel_count:
        raise ValueError(f"it has {len(values)} values for {data.event_count} events in {data.channel_count} channels")
    return table_of(source, data.pnn_labels, [pl.Series(column) for column in values.reshape(-1, data.channel_count).T])


def _is_sparse(text: str) -> bool:
    lines = (line for line in text[:100_000].split("\n")[:50] if line.strip() and not line.startswith("#"))
    for line in lines:
        if not _SPARSE_LINE.fullmatch(line.rpartition(" ")[0] if len(line) > 10_000 else line):
            return False
        if ":" in line:
            return True
    return False


def _sparse_rows(source: str, text: str) -> tuple[np.ndarray, np.ndarray]:
    """Lines of LIBSVM's format: the first number of each, and a dense matrix whose column j has the index j."""
    from sklearn.datasets import load_svmlight_file

    check_shape(source, text.count("\n"), 0)
    with parsing(source, "file in LIBSVM's format"):
        matrix, first = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    check_shape(source, *matrix.shape)
    return first, matrix.toarray(order="F")


def _read_sparse(source: str, text: str) -> Table:
    labels, x = _sparse_rows(source, text)
    indexes = range(0 if re.search(r"[ \t]0:", text) else 1, x.shape[1])
    names, columns = [f"x{j}" for j in indexes], [pl.Series(x[:, j]) for j in indexes]
    return Table(source, ["class", *names], [pl.Series(labels), *columns], np.arange(1, len(x) + 1), layout="sparse")
