"""A classifier, its scaler and its LabelEncoder, saved together in a tuple, a list or a dict."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.preprocessing import LabelEncoder

from plainsvm.model import Label
from plainsvm.progress import notice, say
from plainsvm.tables.table import choose_table, folded
from plainsvm.text import listing
from plainsvm.trainer.importers.affine import Affine, Scaler
from plainsvm.trainer.importers.machines import Source, Unsupported
from plainsvm.trainer.importers.scikit.classifiers import read_estimator
from plainsvm.trainer.importers.scikit.steps import n_columns, read_scaler, through, working_steps

MOST_STEPS = 4
Parts = dict[str, Any]


def read_bundle(title: str, saved: Any, name: str | None = None, scaler: Scaler | None = None) -> Source:
    """`name` chooses among several classifiers. A `scaler` from elsewhere replaces any that the bundle holds."""
    if not isinstance(saved, Mapping | tuple | list):
        if _is_step(saved):
            raise Unsupported(f"it is a {type(saved).__name__} and no classifier; give a scaler with --scale-file")
        return read_estimator(saved).behind(scaler)
    parts = dict(_parts(saved))
    classifiers = [key for key, part in parts.items() if hasattr(part, "predict")]
    if not classifiers:
        raise Unsupported(f"it holds no classifier, only {_kinds(parts)}")
    estimator = parts[choose_table(title, classifiers, name, "classifier", "--object")]
    source = read_estimator(estimator)
    own = working_steps(estimator)
    steps = {key: part for key, part in parts.items() if _is_step(part) and not any(part is step for step in own)}
    if steps and not scaler:
        scaler = read_scaler(_in_order(steps, n_columns(estimator)))
        say(f"scaling by {_kinds(steps)} from {title}")
    source = source.behind(scaler)
    if not (name or source.is_scaled):
        _refuse_loose_numbers(parts, source.n_features)
    names = source.feature_names or _feature_names(parts, source.n_features)
    return replace(source, feature_names=names, class_names=_class_names(title, parts, source.classes, names or ()))


def scaler_in(saved: Any) -> Scaler:
    """The steps of a scaler's own file, or of a bundle."""
    parts = dict(_parts(saved))
    if not (steps := {key: part for key, part in parts.items() if _is_step(part)}):
        raise Unsupported(f"it holds no scaler, only {_kinds(parts)}")
    return read_scaler(_in_order(steps))


def class_names_in(saved: Any) -> LabelEncoder | list[Label]:
    """A saved LabelEncoder, alone or in a bundle, or a saved list of names."""
    parts = dict(_parts(saved))
    if len(encoders := [part for part in parts.values() if type(part) is LabelEncoder]) == 1:
        return encoders[0]
    if not isinstance(saved, list | tuple | np.ndarray) or not _is_list_of(saved, len(saved), "Uifb"):
        raise Unsupported(f"it must hold one LabelEncoder or a list of names, and holds {_kinds(parts)}")
    return list(np.asarray(list(saved)).tolist())


def _parts(saved: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    """By their keys, or their places from 1, joined by dots. A list of plain values is one part."""
    if isinstance(saved, Mapping):
        items = list(saved.items())
    elif isinstance(saved, tuple | list) and not all(np.isscalar(item) for item in saved):
        items = list(enumerate(saved, 1))
    else:
        yield place, saved
        return
    for key, item in items:
        yield from _parts(item, f"{place}.{key}" if place else str(key))


def _kinds(parts: Parts) -> str:
    return listing(dict.fromkeys(type(part).__name__ for part in parts.values())) or "nothing"


def _is_step(part: Any) -> bool:
    fits = hasattr(part, "fit") and hasattr(part, "transform")
    return fits and not hasattr(part, "predict") and type(part) is not LabelEncoder


def _in_order(steps: Parts, width: int | None = None) -> list[Any]:
    """Nothing states the order of loose steps, so their numbers of columns must allow only one."""
    if len(steps) == 1:
        return list(steps.values())
    takes = {key: n_columns(step) for key, step in steps.items()}
    gives = {key: through(Affine.identity(takes[key]), working_steps(step)).width for key, step in steps.items()}
    orders = [
        order
        for order in (permutations(steps) if len(steps) <= MOST_STEPS else ())
        if [gives[key] for key in order] == [*(takes[key] for key in order[1:]), width or gives[order[-1]]]
    ]
    if len(orders) != 1:
        raise Unsupported(
            f"it holds the steps {listing(steps)}, and does not say which come before the classifier or in what "
            "order; save them as a Pipeline"
        )
    return [steps[key] for key in orders[0]]


def _is_list_of(part: Any, length: int, kinds: str) -> bool:
    """`kinds` are numpy's letters for the type of the values."""
    if not (isinstance(part, list | tuple) or getattr(part, "ndim", 0) == 1):
        return False
    return len(part) == length and all(np.isscalar(item) and np.asarray(item).dtype.kind in kinds for item in part)


def _refuse_loose_numbers(parts: Parts, n_features: int) -> None:
    if loose := [key for key, part in parts.items() if _is_list_of(part, n_features, "f")]:
        raise Unsupported(
            f"it has a number for each feature in {listing(loose)}, by which the rows may have been scaled; give "
            "--scale-file a text with each feature's mean and deviation on a line or, if nothing was scaled, name the "
            "classifier with --object"
        )


def _feature_names(parts: Parts, n_features: int) -> tuple[str, ...] | None:
    keys = [key for key in parts if ("feature" in key.lower() or "col" in key.lower())]
    lists = {tuple(map(str, parts[key])) for key in keys if _is_list_of(parts[key], n_features, "U")}
    return lists.pop() if len(lists) == 1 else None


def _class_names(
    title: str, parts: Parts, classes: tuple[Label, ...], features: tuple[str, ...]
) -> tuple[Label, ...] | None:
    """From the only LabelEncoder, if the classes are just its numbers and it is not named after a feature."""
    encoders = {key: part for key, part in parts.items() if type(part) is LabelEncoder}
    if len(encoders) != 1:
        return None
    ((key, encoder),) = encoders.items()
    names = tuple(getattr(encoder, "classes_", np.zeros(0)).tolist())
    words = {folded(word) for word in (key, *key.replace(".", "_").split("_"))}
    if classes != tuple(range(len(names))) or words & set(map(folded, features)):
        return None
    notice(f"the classes are named by the LabelEncoder in {title}; --classes gives other names")
    return names
