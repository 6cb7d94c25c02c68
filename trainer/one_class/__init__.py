"""Models that learn from normal rows alone, and call all else an anomaly."""
