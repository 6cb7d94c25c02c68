"""Where a log of samples pauses, by a column of times or of counted samples that is no feature."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from plainsvm.model import Floats, Ints
from plainsvm.tables.suspects import PAUSE, is_steady_clock
from plainsvm.tables.table import Table

TRIED_ROWS = 500
_TIME_OF_DAY = r"(\d\d?):(\d\d):(\d\d(?:\.\d+)?)"


def after_gaps(table: Table, unused: Iterable[int]) -> Ints:
    """The rows at which the first clock among these columns has turned back, or has leapt over several usual steps."""
    for index in unused:
        column = table.columns[index]
        if is_steady_clock(_times(column.head(TRIED_ROWS))):
            steps = np.diff(_times(column))
            steps *= np.sign(np.nansum(np.sign(steps)))
            if (steps > 0).any():
                return np.flatnonzero((steps < 0) | (steps > PAUSE * np.median(steps[steps > 0]))) + 1
    return np.zeros(0, dtype=np.int64)


def _times(column: pl.Series) -> Floats:
    """Numbers, or the seconds of a time of day. Any other cell is NaN."""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column.to_physical().cast(pl.Float64).to_numpy()
    if column.dtype != pl.String:
        return np.full(len(column), np.nan)
    text = column.str.strip_chars().str.replace(",", ".", literal=True)
    if not text.head(1).str.contains(_TIME_OF_DAY).any():
        return text.cast(pl.Float64, strict=False).to_numpy()
    parts = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().cast(pl.Float64, strict=False)
    return np.asarray(parts.to_numpy() @ [3600, 60, 1])
