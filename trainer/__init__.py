"""Data in, Model out: solvers, tuning, compaction, run calibration and importers."""
