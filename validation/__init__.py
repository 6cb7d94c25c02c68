"""Builds and runs generated code, compares it with the oracle, and reports the evidence."""
