"""The base of the Model's parts, and array fields that check, freeze and store themselves."""

from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_SPARSE_SIDE = 10_000_000
LONG_ROW = 100
CACHED_VALUES = 1 << 16


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


class ColumnSummary(NamedTuple):
    least: Floats
    most: Floats
    mean: Floats
    deviation: Floats


@np.errstate(over="ignore", invalid="ignore")
def summarise_columns(x: Floats) -> ColumnSummary:
    """numpy goes slowly along short rows, and transposes long ones slowly."""
    columns = x.T if x.shape[1] >= LONG_ROW else x.T.copy()
    mean, squares, step = columns.mean(axis=1), np.zeros(len(columns)), 1 + CACHED_VALUES // len(columns)
    for start in range(0, len(x), step):
        centred = columns[:, start : start + step] - mean[:, None]
        squares += np.einsum("kn,kn->k", centred, centred)
    return ColumnSummary(columns.min(axis=1), columns.max(axis=1), mean, np.sqrt(squares / len(x)))


class Value(BaseModel):
    """Immutable, validated when it is made, and equal to another when both would be stored alike."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**dict(self), **changes})

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


def _numbers(value: Any, kinds: str, dimensions: int) -> NDArray[Any]:
    array = np.asarray(value)
    require(array.dtype.kind in kinds or array.size == 0, "expected numbers")
    require(array.ndim == dimensions, f"expected an array of {dimensions} dimension(s)")
    return array


def _dense(value: Any, dimensions: int) -> Floats:
    array = np.array(_numbers(value, "fiu", dimensions), dtype=np.float64, order="C")
    require(np.isfinite(array).all(), "expected finite numbers")
    array.flags.writeable = False
    return array


def _sparse(value: Any) -> "csr_array":
    from scipy.sparse import coo_array, csr_array  # slow to load, and the help of `train` needs none

    if isinstance(value, dict):
        require(value.keys() == {"shape", "rows", "columns", "values"}, "expected shape, rows, columns and values")
        shape, rows, columns = (_numbers(value[key], "i", 1).astype(np.int64) for key in ("shape", "rows", "columns"))
        require(len(shape) == 2 and shape.max() <= MAX_SPARSE_SIDE, "the shape is not that of a model's matrix")
        value = coo_array((_dense(value["values"], 1), (rows, columns)), shape=tuple(shape))
    elif not hasattr(value, "tocsr"):
        value = _dense(value, 2)
    matrix = csr_array(value, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.data = _dense(matrix.data, 1)
    return matrix


def _store_sparse(matrix: "csr_array") -> dict[str, Any]:
    entries = matrix.tocoo()
    return {
        "shape": [int(side) for side in matrix.shape],
        "rows": entries.row.tolist(),
        "columns": entries.col.tolist(),
        "values": entries.data.tolist(),
    }


_as_lists = PlainSerializer(lambda array: array.tolist())
Vector = Annotated[Floats, PlainValidator(lambda value: _dense(value, 1)), _as_lists]
Matrix = Annotated[Floats, PlainValidator(lambda value: _dense(value, 2)), _as_lists]
Sparse = Annotated[Any, PlainValidator(_sparse), PlainSerializer(_store_sparse)]
"""A scipy `csr_array` without stored zeros. A dense or any sparse matrix may be given."""
