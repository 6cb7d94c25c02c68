"""Names for a model's numbered classes."""

import io
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Label, sorted_labels
from plainsvm.tables.columns import split_names
from plainsvm.tables.labels import as_typed
from plainsvm.tables.opening import decode, read_bytes
from plainsvm.text import listing
from plainsvm.trainer.importers.machines import Source, Unsupported, importing
from plainsvm.trainer.importers.scikit.loading import holds_objects, load_objects


@runtime_checkable
class Encoder(Protocol):
    """A fitted LabelEncoder."""

    @property
    def classes_(self) -> Any: ...


Classes = Sequence[Label] | Encoder | PathLike
"""Names in the order of the classes' numbers, also as one text with commas; an encoder; or a file of either."""


def is_file(classes: object) -> bool:
    return isinstance(classes, os.PathLike) or (
        isinstance(classes, str) and ("," not in classes or os.path.exists(classes))
    )


def with_class_names(source: Source, classes: Classes | None, allow_pickle: bool = False) -> Source:
    if classes is None:
        return source
    given: Any = classes
    if is_file(given):
        given = _read(given, allow_pickle)
    elif isinstance(given, str):
        given = _typed(split_names(given))
    if not all(isinstance(label, int | float) or label.removeprefix("-").isdecimal() for label in source.classes):
        raise InputError(f"--classes names numbered classes, and these have names already: {listing(source.classes)}")
    numbers = sorted_labels(source.classes)
    names = _decoded(given, numbers) if isinstance(given, Encoder) else np.asarray(given, dtype=object).ravel().tolist()
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if not len(numbers) == len(names) == len(set(map(str, names))) or not all(isinstance(n, Label) for n in names):
        raise InputError(
            f"the model has the classes {listing(numbers)}, so --classes needs {len(numbers)} different names in "
            f"that order, and not {listing(names)}"
        )
    return replace(source, class_names=tuple(names))


def _decoded(encoder: Encoder, numbers: Sequence[Label]) -> list[Label]:
    """The training rows may have lacked some of the encoder's classes."""
    names = encoder.classes_.tolist()
    if not all(float(number) in range(len(names)) for number in numbers):
        raise InputError(f"the LabelEncoder numbers {listing(names)} from 0, but the model has {listing(numbers)}")
    return [names[int(number)] for number in numbers]


def _typed(names: Sequence[str]) -> list[Label]:
    """As a column of labels is read."""
    meaning = as_typed(pl.Series(names, dtype=pl.String))
    return [meaning[name] for name in names]


def _read(path: PathLike, allow_pickle: bool) -> Any:
    title, content = str(path), read_bytes(path)
    if holds_objects(content):
        from plainsvm.trainer.importers.scikit.bundles import class_names_in

        saved = load_objects(title, content, allow_pickle)
        with importing(title):
            return class_names_in(saved)
    if content.startswith(b"\x93NUMPY"):
        with importing(title, "array of numpy"):
            if b"'|O'" in content[:100] and not allow_pickle:
                raise Unsupported(
                    "its names are pickled, and loading them runs code; if you trust it add --allow-pickle"
                )
            return np.load(io.BytesIO(content), allow_pickle=allow_pickle)
    lines = [line.strip() for line in decode(title, content).split("\n") if line.strip()]
    return _typed(split_names(lines[0]) if len(lines) == 1 else lines)
