"""A Model's identifier: a hash of what it holds, which no later file format changes.

The hashed text is the layout of format 1, in which the first identifiers were issued. A field of a later format enters
it only where it differs from its default, so a new field leaves the identifiers of the models without it alone.
"""

import hashlib
import json
import weakref
from typing import Any

from plainsvm.model.arrays import Value

_ALWAYS_HASHED = {
    "Input": {"whole"},
    "Kernel": {"gamma", "degree", "coef0"},
    "Expansion": {"inputs"},
    "Probabilities": {"method", "decides", "loss", "doubt_below"},
    "Alarm": {"correction_limits"},
}
"""The fields that had a default in format 1."""
_TAGS = {"kind", "rule"}
"""They tell which of several types a part is."""
_known: dict[int, str] = {}
"""By the `id` of each living model, since a large one takes a second. A copy would inherit a cached property."""


def identifier_of(model: Value) -> str:
    if id(model) not in _known:
        _known[id(model)] = _hashed(model)
        weakref.finalize(model, _known.pop, id(model), None)
    return _known[id(model)]


def _hashed(model: Value) -> str:
    parts = _without_defaults(model, model.model_dump(exclude={"provenance"}))
    transform, head = parts.pop("transform"), parts.pop("head", {"rule": "votes"})
    scaling = transform.pop("scaling")
    features = parts.pop("inputs")
    if transform.keys() <= {"projection"} and len(features) == len(scaling["scales"]):
        for feature, offset, scale in zip(features, scaling.pop("offsets"), scaling.pop("scales"), strict=True):
            feature |= {"offset": offset, "scale": scale, "whole": feature.pop("whole")}
    layout = {
        "features": features,
        "classes": None,
        "rule": None,
        "intercepts": None,
        "expansions": None,
        "projection": None,
        "precedence": None,
        "members": 1,
        "probabilities": None,
        "novelty": None,
        "alarm": None,
        "alignment": None,
        "label_column": "class",
        "run_column": None,
    }
    return hashlib.sha256(json.dumps(layout | parts | transform | scaling | head).encode()).hexdigest()[:16]


def _without_defaults(value: object, dumped: Any) -> Any:
    if isinstance(value, tuple):
        return [_without_defaults(*pair) for pair in zip(value, dumped, strict=True)]
    if not isinstance(value, Value):
        return dumped
    kept = {}
    for name, part in dumped.items():
        default = type(value).model_fields[name].get_default(call_default_factory=True)
        is_default = part == (default.model_dump() if isinstance(default, Value) else default)
        if not is_default or name in _TAGS or name in _ALWAYS_HASHED.get(type(value).__name__, ()):
            kept[name] = _without_defaults(getattr(value, name), part)
    return kept
