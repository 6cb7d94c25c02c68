"""Files of data in, Dataset out."""
