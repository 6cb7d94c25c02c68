"""Solvers of the two-class problem."""
