"""Bounds on the stack and the instructions of a linked function, for every input."""
