"""Files of data in, Dataset out."""

from plainsvm.tables import forking  # noqa: F401  (first, to see whether polars was imported before)
from plainsvm.tables.datasets import read_data

__all__ = ["read_data"]
