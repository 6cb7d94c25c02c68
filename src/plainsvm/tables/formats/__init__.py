"""One table from a file. Its content tells the format; its name does not.

Each format's library is imported only for a file of that format.
"""

import re

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.tables.formats import arrays, delimited, fcs, libsvm, workbooks
from plainsvm.tables.formats.r import is_r, read_r_table
from plainsvm.tables.opening import decode, parsing, read_bytes
from plainsvm.tables.table import Reading, Table

_BINARY_FORMATS = (
    (arrays.is_numpy, arrays.read_numpy, "NumPy file"),
    (arrays.is_parquet, arrays.read_parquet, "Parquet file"),
    (workbooks.is_workbook, workbooks.read_sheet, "workbook"),
    (fcs.is_fcs, fcs.read_fcs, "FCS file"),
    (is_r, read_r_table, "R data file"),
)


def read_table(path: PathLike, reading: Reading) -> Table:
    source, content = str(path), read_bytes(path)
    for is_of_format, read, kind in _BINARY_FORMATS:
        if is_of_format(content):
            with parsing(source, kind):
                return read(source, content, reading)
    text = decode(source, content)
    del content
    if re.match(r'\s*\{\s*"|<\?xml|<!DOCTYPE|%PDF', text):
        raise InputError(f"{source} is no table of data; it starts with {text[:30]!r}")
    if reading.skip_rows:
        text = "".join(text.split("\n", reading.skip_rows)[reading.skip_rows :])
    first_line = 1 + (reading.skip_rows or 0)
    with parsing(source, "table"):
        if not reading.delimiter and libsvm.is_sparse(text):
            return libsvm.read_sparse(source, text, first_line)
        return delimited.read_delimited(source, text, first_line, reading)
