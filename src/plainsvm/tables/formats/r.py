"""R's .rda and .rds files. Nothing in them is evaluated."""

import re
from typing import Any

import numpy as np

from plainsvm.errors import InputError
from plainsvm.tables.table import Reading, Table, choose_table, frame_table


def is_r(content: bytes) -> bool:
    return bool(re.match(rb"RD[XAB][23]\r?\n|[XB]\n\0|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n", content))


def read_r_objects(source: str, content: bytes) -> dict[str, Any]:
    """The objects of an .rda by name. That of an .rds has no name."""
    import rdata

    kinds = rdata.parser.RObjectType
    code = {kinds.CLO, kinds.ENV, kinds.BCODE, kinds.PROM, kinds.EXTPTR, kinds.WEAKREF, kinds.RAW}

    class DataConverter(rdata.conversion.SimpleConverter):
        """Functions and the like become None. They hold no data, and the library fails on many of them."""

        def _convert_next(self, data: Any) -> Any:
            return None if hasattr(data, "info") and data.info.type in code else super()._convert_next(data)

    named = content.startswith(b"RD")
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "integer64": _integer64}
    try:
        converted = DataConverter(classes, default_encoding="utf-8").convert(rdata.parser.parse_data(content))
    except (ValueError, NotImplementedError) as error:
        # R has these numbers for packages, namespaces and arguments that were never evaluated; the library lacks them.
        if isinstance(error, ValueError) and not re.match(r"(24[5-8]|250|252) is not a valid RObjectType", str(error)):
            raise
        raise InputError(
            f"{source} holds a kind of R object that cannot be read, as the environment of a glm does ({error}); "
            "save the table or the svm by itself, outside any function, with saveRDS"
        ) from error
    return {str(name): value for name, value in converted.items()} if named else {"": converted}


def _integer64(doubles: Any, attributes: Any) -> Any:
    """The package bit64 keeps each integer in the bits of a double. The least integer stands for NA."""
    integers = np.asarray(doubles, dtype=np.float64).view(np.int64)
    return np.where(integers == np.iinfo(np.int64).min, np.nan, integers)


def read_r_table(source: str, content: bytes, reading: Reading) -> Table:
    import pandas as pd

    found: dict[str, Any] = {}
    for title, value in read_r_objects(source, content).items():
        if isinstance(value, dict):
            found |= {f"{title}${key}".removeprefix("$"): item for key, item in value.items()}
        elif isinstance(value, list):
            found |= {f"{title}${index + 1}".removeprefix("$"): item for index, item in enumerate(value)}
        else:
            found[title] = value
    frames = {title: value for title, value in found.items() if getattr(value, "ndim", 0) == 2}
    frame = frames[choose_table(source, list(frames), None if "" in frames else reading.table, "table")]
    if isinstance(frame, np.ndarray):  # a matrix without names, whose columns R would call V1, V2, ...
        frame = pd.DataFrame(frame, columns=[f"V{j + 1}" for j in range(frame.shape[1])])
    elif not isinstance(frame, pd.DataFrame):
        frame = frame.to_pandas()
    return frame_table(source, frame, truths=("FALSE", "TRUE"))
