"""The audit report, laid out from the evidence."""
