"""Arithmetic with known error: number formats, intervals, elementary functions, linear maps and distances."""
