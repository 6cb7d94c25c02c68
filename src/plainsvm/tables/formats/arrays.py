"""Formats that store typed arrays: NumPy's .npy and .npz, and Parquet."""

import io
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.tables.limits import check_shape, check_unpacked_size
from plainsvm.tables.table import Reading, Table, choose_table, frame_table, table_of

_NPY = b"\x93NUMPY"


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1\x15")


def read_parquet(source: str, content: bytes, reading: Reading) -> Table:
    scan = pl.scan_parquet(content)
    check_shape(source, scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
    table = frame_table(source, scan.collect())
    index = json.loads(pl.read_parquet_metadata(io.BytesIO(content)).get("pandas", "{}")).get("index_columns", [])
    return replace(table, aside=frozenset(name for name in index if isinstance(name, str)))


def is_numpy(content: bytes) -> bool:
    """An .npz is a zip archive, in which the name of the first member stands at byte 30."""
    is_npz = content.startswith(b"PK\x03\x04") and content[30 : 30 + int.from_bytes(content[26:28], "little")]
    return content.startswith(_NPY) or (is_npz or b"").endswith(b".npy")


def read_numpy(source: str, content: bytes, reading: Reading) -> Table:
    """An .npz gives its matrix, with each vector of as many rows as a further column, such as the labels `y`."""
    arrays = _load(source, content)
    vectors = {name: a.ravel() for name, a in arrays.items() if a.ndim and a.size == len(a) and not a.dtype.names}
    matrices = [name for name, array in arrays.items() if array.ndim and name not in vectors]
    if not matrices and len(vectors) > 1:
        if len({len(vector) for vector in vectors.values()}) > 1:
            raise InputError(f"{source} holds no matrix, and its vectors differ in length; save the rows as one array")
        return table_of(source, vectors, [_series(vector) for vector in vectors.values()])
    name = choose_table(source, matrices or list(vectors), None if "" in arrays else reading.table, "array")
    matrix, fields = arrays[name], arrays[name].dtype.names
    check_shape(source, len(matrix), len(fields) if fields else matrix[:1].size)
    columns = [matrix[field] for field in fields] if fields else list(matrix.reshape(len(matrix), -1).T)
    stated = vectors.pop("feature_names", np.array([]))
    names = fields or (stated.astype(str).tolist() if len(stated) == len(columns) else None)
    beside = {title: vector for title, vector in vectors.items() if len(vector) == len(matrix) and title != name}
    titles = [*(names or (f"column{j + 1}" for j in range(len(columns)))), *beside]
    table = table_of(source, titles, [_series(column) for column in (*columns, *beside.values())])
    partners = [title for title in beside if title.lower() == re.sub("x", "y", name.lower(), count=1)]
    labels = partners or [title for title in beside if len(beside) == 1 or title in ("target", "label", "labels")]
    label = titles.index(labels[0]) if len(labels) == 1 else None
    return replace(table, layout="named" if names else "unnamed", label=label, aside=frozenset(beside))


def _load(source: str, content: bytes) -> dict[str, NDArray[Any]]:
    if not content.startswith(_NPY):
        check_unpacked_size(source, content)
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise InputError(
            f"{source} holds Python objects, whose loading could run code; save them with astype(float) or astype(str)"
        ) from None


def _series(column: NDArray[Any]) -> pl.Series:
    if column.dtype.kind in "iuf":
        return pl.Series(column.astype(np.float64), nan_to_null=True)
    return pl.Series(
        (np.char.decode(column) if column.dtype.kind == "S" else column).astype(str).tolist(), dtype=pl.String
    )
