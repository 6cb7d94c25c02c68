"""Figures, for the plot command and the report."""
