"""The code that adds one expansion to the scores: as kernels, or collapsed to weights."""
