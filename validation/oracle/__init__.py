"""What a Model means, computed as a textbook would. It shares no code with the generator or with `prediction`."""

from plainsvm.validation.oracle.classifier import (
    Answer,
    Precision,
    answer,
    errors,
    expected_losses,
    scores,
    settled_by_scores,
)

__all__ = ["Answer", "Precision", "answer", "errors", "expected_losses", "scores", "settled_by_scores"]
