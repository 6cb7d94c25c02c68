"""What a Model means, computed as a textbook would and in high precision, with a file for each stage.

The C and the Python come from one definition, which could be wrong in both at once. So the oracle reads only the Model
and shares no code with the generator or with the library's own prediction.
"""

from plainsvm.validation.oracle.alarm import PARTS, Limit, Signals, bins_of, limits, signals, verdict
from plainsvm.validation.oracle.alignment import MAX_ROWS, Correction, aligned, corrected, correction_of, positions
from plainsvm.validation.oracle.classifier import Answer, answer, scores
from plainsvm.validation.oracle.head import leads, loud_rows, loud_score, settled_by_scores
from plainsvm.validation.oracle.mixture import Part, fitted_parts
from plainsvm.validation.oracle.novelty import box_distance, depth
from plainsvm.validation.oracle.precision import Precision, errors
from plainsvm.validation.oracle.probabilities import expected_losses
from plainsvm.validation.oracle.runs import answer_run
from plainsvm.validation.oracle.transform import in_range, scaled, watched

__all__ = [
    "MAX_ROWS",
    "PARTS",
    "Answer",
    "Correction",
    "Limit",
    "Part",
    "Precision",
    "Signals",
    "aligned",
    "answer",
    "answer_run",
    "bins_of",
    "box_distance",
    "corrected",
    "correction_of",
    "depth",
    "errors",
    "expected_losses",
    "fitted_parts",
    "in_range",
    "leads",
    "limits",
    "loud_rows",
    "loud_score",
    "positions",
    "scaled",
    "scores",
    "settled_by_scores",
    "signals",
    "verdict",
    "watched",
]
