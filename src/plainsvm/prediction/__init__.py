"""What a Model predicts, in float64: scores, probabilities, classes, and the verdict on whole runs."""
