"""A run's risk and verdict. A row of class k deviates by d = (x - centre[k]) · scale[k].

With n rows of N in a class, and m = n + N / 16, the class's signals are

    inside = Σ ([lead < margin] - usual) / m        shift = |Σ d| / m        spread = Σ (‖d‖₁ - usual) / m

The risk has three parts: each signal, weighted and summed over the classes.
"""

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Alarm, Floats, Ints, Model, Verdict
from plainsvm.validation.oracle.alignment import MAX_DEVIATION, MAX_ROWS, Correction

PARTS = (Verdict.INSIDE_MARGIN, Verdict.DISPLACED_CENTRES, Verdict.WIDE_SPREAD)


def risk_parts(alarm: Alarm, x: Floats, class_index: Ints, inside: NDArray[np.bool_], repeats: Ints) -> Floats:
    """In the order of PARTS. Each row stands so many times, and one without a class has the index -1."""
    parts = np.zeros(len(PARTS))
    for k in np.unique(class_index[class_index >= 0]):
        own = class_index == k
        shares = repeats[own] / (repeats[own].sum() + repeats.sum() / 16)
        d = np.clip((x[own] - alarm.centres[k]) * alarm.scales[k], -MAX_DEVIATION, MAX_DEVIATION)
        parts += [
            alarm.inside_weights[k] * (shares @ (inside[own] - alarm.usual_inside[k])),
            alarm.shift_weights[k] @ np.abs(shares @ d),
            alarm.spread_weights[k] * (shares @ (np.abs(d).sum(axis=1) - alarm.usual_spread[k])),
        ]
    return parts


def verdict(model: Model, n_rows: int, rejected: float, correction: Correction | None, parts: Floats) -> Verdict:
    """The first reason that applies."""
    alarm = model.alarm
    if n_rows > MAX_ROWS:
        return Verdict.TOO_MANY_ROWS
    if not alarm:
        return Verdict.NO_VERDICT
    if n_rows < alarm.min_rows:
        return Verdict.TOO_FEW_ROWS
    if correction and (alarm.correction_limits < np.abs([correction.gain - 1, correction.offset]).T).any():
        return Verdict.CORRECTION_TOO_LARGE
    if rejected > alarm.max_rejected * n_rows:
        return Verdict.REJECTED_ROWS
    return PARTS[parts.argmax()] if parts.sum() > 1 else Verdict.RELIABLE
