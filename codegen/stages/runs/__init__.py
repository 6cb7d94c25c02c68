"""The stages for a whole run: counting, the alarm and the alignment."""
