"""What differs between two models in themselves: inputs, steps, kernels, settings and stored numbers."""

import json
from typing import Any

from plainsvm.model import Model, Value


class Change(Value):
    what: str
    before: str
    after: str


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
        "kernels": "; ".join(dict.fromkeys(str(expansion.kernel) for expansion in model.expansions)),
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
