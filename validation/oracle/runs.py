"""One run through every stage: from the rows as the user has them to their classes and the verdict."""

import numpy as np

from plainsvm.model import Floats, Ints, Model, Status, Verdict
from plainsvm.validation.oracle.alarm import signals, verdict
from plainsvm.validation.oracle.alignment import aligned, corrected, correction_of
from plainsvm.validation.oracle.classifier import answer, scores
from plainsvm.validation.oracle.head import leads, loud_rows
from plainsvm.validation.oracle.transform import in_range, watched


def answer_run(model: Model, x: Floats) -> tuple[Ints, Verdict]:
    """A row without a class gets -1."""
    once, valid, x = np.ones(len(x), dtype=np.int64), in_range(model, x), x.copy()
    seen = watched(model, x).copy()
    if correction := correction_of(model, x, once):
        seen[valid], x[valid] = aligned(model, correction, x[valid]), corrected(model, correction, x[valid])
    elif model.alignment:
        valid[:] = False
    s = scores(model, x[valid], "double")
    answered, class_index = answer(model, x[valid], s), np.full(len(x), -1)
    class_index[valid] = np.where(answered.status == Status.OK, answered.class_index, -1)
    class_index[loud_rows(model, x, valid)] = 0
    found = None
    if model.alarm:
        inside = np.zeros(len(x), dtype=bool)
        inside[valid] = leads(model, s, answered.class_index) < model.alarm.margin
        found = signals(model.alarm, seen, class_index, inside, once)
    return class_index, verdict(model, len(x), correction, found)
