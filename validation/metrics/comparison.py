"""What differs between two models, in themselves and on the same rows."""

import json
from collections import Counter
from typing import Any

import numpy as np
from pydantic import Field

from plainsvm.dataset import Dataset
from plainsvm.model import Model, Value
from plainsvm.model.interface import Interface
from plainsvm.model.names import class_index, label_indexes
from plainsvm.prediction.rows import Prediction
from plainsvm.validation.metrics.evaluation import Evaluation, true_classes
from plainsvm.validation.metrics.leakage import count_copies
from plainsvm.validation.metrics.paired import PairedFigure, paired_agreement, paired_figures

Name = str | None
"""A class as text, or None for no class."""


class Change(Value):
    what: str
    before: str
    after: str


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


def model_changes(before: Model, after: Model) -> list[Change]:
    old, new = _traits(before), _traits(after)
    changes = [
        Change(what=what, before=old.get(what, "none"), after=new.get(what, "none"))
        for what in {**old, **new}
        if old.get(what) != new.get(what)
    ]
    old_parts, new_parts = _parts(before), _parts(after)
    for what in old_parts:
        if old_parts[what] != new_parts[what]:
            was, now = old_parts[what] is not None, new_parts[what] is not None
            described = ("", "other values") if was and now else ("present", "none") if was else ("none", "present")
            if isinstance(old_parts[what], str | int) or isinstance(new_parts[what], str | int):
                described = (str(old_parts[what]).lower(), str(new_parts[what]).lower())
            changes.append(Change(what=what, before=described[0], after=described[1]))
    return changes


def _parts(model: Model) -> dict[str, object]:
    """Every stored part that `_traits` does not spell out, so that a new field is compared too."""
    parts = model.model_dump(exclude={"inputs", "classes", "label_column", "run_column", "provenance"})
    transform, head = parts.pop("transform"), parts.pop("head")
    del transform["steps"], transform["scaling"], head["rule"]
    return {"centres and coefficients": parts.pop("expansions"), **transform, **head, **parts}


def _traits(model: Model) -> dict[str, str]:
    scalings = zip(model.transform.names(model.feature_names), model.transform.formulas(), strict=True)
    traits = {
        "classes": ", ".join(map(str, model.classes)),
        "features": ", ".join(model.feature_names),
        "vectors": f"{model.n_vectors:,}",
        "decision rule": model.head.rule,
        "kernels": "; ".join(dict.fromkeys(kernel_phrases(model))),
        **{f"range of {f.name}": f"{f.low:.9g} to {f.high:.9g}" for f in model.inputs},
        "steps": ", ".join(step.title for step in model.transform.steps) or "none",
        **_step_traits(model),
        **{f"scaling of {name}": formula for name, formula in scalings},
    }
    return traits | {f"setting {key}": value for key, value in flattened(model.provenance.get("settings")).items()}


def _step_traits(model: Model) -> dict[str, str]:
    formulas: dict[str, list[str]] = {}
    for step, texts in model.transform.step_formulas(model.feature_names):
        for name, formula in texts.items():
            formulas.setdefault(f"{step.title} of {name}", []).append(formula)
    return {what: ", then ".join(texts) for what, texts in formulas.items()}


def kernel_phrases(model: Model) -> list[str]:
    """One for each expansion."""
    return [str(expansion.kernel) for expansion in model.expansions]


def flattened(value: Any, key: str = "") -> dict[str, str]:
    """Nested JSON as dotted keys and text, without what is empty."""
    if isinstance(value, dict):
        parts = (flattened(inner, f"{key}.{name}" if key else name) for name, inner in value.items())
        return {name: text for part in parts for name, text in part.items()}
    if value is None or value == []:
        return {}
    if isinstance(value, float):
        return {key: f"{value:.6g}"}
    return {key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}
