"""Two models on the same rows: which rows change class, and how each figure changes."""

from collections import Counter

import numpy as np
from pydantic import Field

from plainsvm.dataset import Dataset
from plainsvm.model import Model, Value
from plainsvm.model.interface import Interface
from plainsvm.model.names import class_index, label_indexes
from plainsvm.prediction.rows import Prediction
from plainsvm.validation.metrics.evaluation import Evaluation, true_classes
from plainsvm.validation.metrics.leakage import count_copies
from plainsvm.validation.metrics.model_changes import Change, model_changes
from plainsvm.validation.metrics.paired import PairedFigure, paired_agreement, paired_figures

Name = str | None
"""A class as text, or None for no class."""


class Move(Value):
    before: Name
    after: Name
    rows: int


class Comparison(Value):
    identifiers: tuple[str, str]
    changes: list[Change]
    before: Evaluation
    after: Evaluation
    changed_rows: list[int]
    """Rows whose class differs, counted from 1."""
    mended: int
    broken: int
    """Of those, the rows that became right, and the rows that became wrong."""
    moves: list[Move]
    """The commonest first."""
    interface_changes: list[str] = Field(default_factory=list)
    """What firmware that calls the earlier code would get wrong."""
    paired: list[PairedFigure] = Field(default_factory=list)


def compare_outcomes(
    models: tuple[Model, Model],
    data: Dataset,
    predictions: tuple[Prediction, Prediction],
    evaluations: tuple[Evaluation, Evaluation],
) -> Comparison:
    # The two models may have different classes, so both are coded by the later one's and the data's labels.
    names, truth = true_classes(models[1], data.truth)
    names += [name for name in map(str, models[0].classes) if class_index(names, name) is None]
    before, after = (np.append(label_indexes(names, p.classes), -1)[p.class_index] for p in predictions)
    changed, named = np.flatnonzero(before != after), [*names, None]
    moves = Counter((named[old], named[new]) for old, new in zip(before[changed], after[changed], strict=True))
    run = data.runs.codes if data.runs else np.zeros(len(data), dtype=np.int64)
    copies = count_copies(data) if evaluations[1].copies else None
    interfaces = [Interface.of(model, evaluations[1].arithmetic or "fixed") for model in models]
    return Comparison(
        identifiers=(models[0].identifier, models[1].identifier),
        changes=model_changes(*models),
        before=evaluations[0],
        after=evaluations[1],
        changed_rows=(changed + 1).tolist(),
        mended=int((after == truth)[changed].sum()),
        broken=int((before == truth)[changed].sum()),
        moves=[Move(before=old, after=new, rows=rows) for (old, new), rows in moves.most_common()],
        interface_changes=interfaces[0].changes_to(interfaces[1]),
        paired=paired_figures(truth, (before, after), names, run, copies) + paired_agreement(*evaluations),
    )
