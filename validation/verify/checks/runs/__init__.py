"""Runs against the oracle: stage by stage, their verdicts, and from end to end."""
