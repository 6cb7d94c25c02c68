"""Calibration of the alarm and the alignment of whole runs."""
