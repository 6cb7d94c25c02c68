"""Predictions and counts as tables."""

import io
import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from plainsvm.model import Floats, Ints, Label, Model, Status
from plainsvm.prediction.counts import Counts
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult
from plainsvm.progress import notice
from plainsvm.text import listing

_FORMULA = re.compile(r"\s*(?![-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\Z)(?:[=@]|[-+].)|[\t\r]", re.DOTALL)
"""What a spreadsheet would calculate. A signed number and a lone sign are shown as they are."""


def prediction_csv(model: Model, prediction: Prediction, runs: Sequence[RunResult], with_scores: bool) -> bytes:
    columns = {
        "prediction": _cells([*model.classes, None], prediction.class_index),
        "status": _cells([status.name.lower() for status in Status], prediction.status),
    }
    if model.window and (firsts := prediction.first_rows) is not None:
        columns |= {"first row": pl.Series(firsts + 1), "last row": pl.Series(firsts + model.window.length)}
    run_index = np.zeros(len(prediction.status), dtype=np.int64)
    for index, run in enumerate(runs):
        run_index[run.rows] = index
    if any(run.run is not None for run in runs):
        columns["run"] = _cells([run.run for run in runs], run_index)
    if runs and ("run" in columns or model.alarm or model.alignment):
        columns["verdict"] = _cells([run.verdict.name.lower() for run in runs], run_index)
    if prediction.probabilities is not None:
        columns |= _numbers("probability", model.classes, prediction.probabilities)
    if with_scores:
        columns |= _numbers("score", model.score_names, prediction.scores)
    return _csv(columns)


def counts_csv(counts: Counts) -> bytes:
    """A row for each run. No title and no reason begins with the user's text."""
    runs, order = counts.runs, np.arange(len(counts.runs))
    columns = {
        "run": _cells([run.run for run in runs], order),
        "verdict": _cells([run.verdict.name.lower() for run in runs], order),
        "reason": _cells([run.reason for run in runs], order),
        "rows": pl.Series([len(run.rows) for run in runs]),
        "no class": pl.Series([run.rejected for run in runs]),
    }
    for kind, values in (("count", counts.counts), ("percent", counts.percentages), ("error", counts.errors)):
        columns |= _numbers(kind, counts.classes, values)
    return _csv(columns)


def _csv(columns: dict[str, pl.Series]) -> bytes:
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_csv(buffer)
    return buffer.getvalue()


def _cells(choices: Sequence[Label | None], indexes: Ints) -> pl.Series:
    formulas = {choice for choice in choices if isinstance(choice, str) and _FORMULA.match(choice)}
    if formulas:
        notice(f"an apostrophe is put before {listing(sorted(formulas))}, which a spreadsheet would calculate")
    texts = [None if choice is None else f"'{choice}" if choice in formulas else str(choice) for choice in choices]
    return pl.Series(texts, dtype=pl.String).gather(indexes)


def _numbers(kind: str, names: Sequence[Label], values: Floats | Ints) -> dict[str, pl.Series]:
    columns: dict[str, pl.Series] = {}
    for j, name in enumerate(names):
        title = f"{kind} {name}"  # the pairs ("a", "b vs c") and ("a vs b", "c") have one name
        columns[f"{title} ({j + 1})" if title in columns else title] = pl.Series(values[:, j], nan_to_null=True)
    return columns


def unclassified(model: Model, x: Floats, prediction: Prediction) -> Iterator[str]:
    """A sentence on each kind of row that got no class."""
    for status in list(Status)[1:]:
        if not len(rows := np.flatnonzero(prediction.status == status)):
            continue
        start = rows[0] if prediction.first_rows is None else prediction.first_rows[rows[0]]
        first = f"the first {'begins at' if model.window else 'is'} data row {start + 1}"
        for j, (feature, value) in enumerate(zip(model.row_inputs, x[rows[0]], strict=True)):
            if not feature.low <= value <= feature.high:
                outside = f"is {value:g}, outside [{feature.low:g}, {feature.high:g}]"
                first += f", where {feature.name!r} {'has no number' if np.isnan(value) else outside}"
                first += f" in row {start + j // len(model.inputs) + 1}" * bool(model.window)
                break
        noun = "windows" if model.window else "rows"
        yield f"no class for {len(rows):,} of {len(x):,} {noun} ({status.name.lower()}); {first}"
