"""The code of each step of a transform."""
