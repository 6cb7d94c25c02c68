"""Files of data in, Dataset out."""

from plainsvm.reading.datasets import read_data

__all__ = ["read_data"]
