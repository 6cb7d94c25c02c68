"""Files of data in, Dataset out."""

from plainsvm.tables.datasets import read_data

__all__ = ["read_data"]
