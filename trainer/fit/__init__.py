"""One fit with fixed settings, from rows to a classifier."""
