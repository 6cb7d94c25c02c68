"""How much may be read. Each limit is checked before the memory for it is taken."""

import io
import zipfile

from plainsvm.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_CLASSES = 256
FREE_CELLS = 10_000_000
CELLS_PER_VALUE = 50


def check_bytes(source: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source} holds more than the limit of {MAX_BYTES:,} bytes; split it or take a sample")


def check_unpacked_size(source: str, archive: bytes) -> None:
    check_bytes(source, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(archive)).infolist()))


def check_shape(source: str, rows: int, columns: int) -> None:
    counts = (rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns"), (rows * columns, MAX_CELLS, "cells")
    for count, limit, what in counts:
        if count > limit:
            raise InputError(f"{source} has {count:,} {what}, and the limit is {limit:,}")


def is_too_sparse(rows: int, columns: int, values: int) -> bool:
    """Rows are held with all of their zeros, which must not take far more memory than the values that are there."""
    return rows * columns > max(FREE_CELLS, CELLS_PER_VALUE * values)


def check_density(source: str, rows: int, columns: int, values: int) -> None:
    if is_too_sparse(rows, columns, values):
        raise InputError(
            f"{source} has {values:,} values in {rows:,} rows of {columns:,} features; the limit for more than "
            f"{FREE_CELLS:,} cells is {CELLS_PER_VALUE} for each value, so keep fewer features or split the rows"
        )
    check_shape(source, rows, columns)
