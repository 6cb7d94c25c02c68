"""Mutation testing and branch coverage, which show that a verification can fail."""
