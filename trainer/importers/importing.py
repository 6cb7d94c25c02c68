"""Recognising a model's file, and finishing an import with names and ranges."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Floats, Model
from plainsvm.prediction.rows import column_names
from plainsvm.provenance import Imported, Provenance
from plainsvm.tables.limits import check_unpacked_size
from plainsvm.tables.opening import decode, parsing, read_bytes
from plainsvm.tables.r import is_r
from plainsvm.text import listing
from plainsvm.trainer.importers import libsvm
from plainsvm.trainer.importers.assembly import assemble
from plainsvm.trainer.importers.e1071 import read_e1071
from plainsvm.trainer.importers.machines import Source, Unsupported
from plainsvm.trainer.importers.ranges import Ranges, ranged_features

_PICKLE = rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|ccopy_?reg\n"
"""With a protocol number, compressed by joblib, or in the oldest protocols."""


def from_sklearn(
    estimator: Any,
    data: Dataset | ArrayLike | None = None,
    *,
    ranges: Ranges | None = None,
    feature_names: Sequence[str] | None = None,
) -> Model:
    """The Model that predicts what a fitted scikit-learn classifier predicts.

    `data` are raw rows like those that it was trained on, and `ranges` maps names to (low, high); either settles
    the input range. The features are named by `feature_names`, the estimator or the data, else x1, x2, ...
    """
    from plainsvm.trainer.importers.scikit import own_model, read_estimator

    with _importing("the estimator", "fitted classifier"):
        if data is None and not (ranges or feature_names) and (model := own_model(estimator)):
            return model
        source = read_estimator(estimator)
    return finish("the estimator", source, data, ranges, feature_names)


def import_model(
    path: PathLike,
    data: Dataset | ArrayLike | None = None,
    *,
    ranges: Ranges | None = None,
    feature_names: Sequence[str] | None = None,
    scale_file: PathLike | None = None,
    name: str | None = None,
    allow_pickle: bool = False,
) -> Model:
    """The Model in a skops, pickle, LIBSVM, e1071 or ONNX file. See `from_sklearn` for the names and ranges.

    `scale_file` is the range file of svm-scale. `name` chooses among the models of an .rda file.
    Loading a pickle runs whatever code it holds, so it needs `allow_pickle`.
    """
    return finish(str(path), read_source(path, scale_file, name, allow_pickle), data, ranges, feature_names)


@contextmanager
def _importing(title: str, kind: str) -> Iterator[None]:
    try:
        with parsing(title, kind):
            yield
    except Unsupported as reason:
        raise InputError(f"cannot import {title}: {reason}") from reason


def read_source(path: PathLike, scale_file: PathLike | None, name: str | None, allow_pickle: bool) -> Source:
    title, content = str(path), read_bytes(path)
    source = _recognise(title, content, name, allow_pickle)
    origin = {"file": Path(path).name, "sha256": hashlib.sha256(content).hexdigest()}
    if scale_file is not None:
        if source.first_index is None:
            raise InputError(f"--scale-file is for LIBSVM models, and {title} holds its own scaling")
        with _importing(str(scale_file), "range file of svm-scale"):
            source = libsvm.with_range_file(source, str(scale_file), decode(str(scale_file), read_bytes(scale_file)))
        origin["scale_file"] = Path(scale_file).name
    elif source.first_index is not None:
        libsvm.warn_if_scaled(source)
    return replace(source, provenance=source.provenance | origin)


def _recognise(title: str, content: bytes, name: str | None, allow_pickle: bool) -> Source:
    if is_r(content):
        with _importing(title, "saved e1071 model"):
            return read_e1071(title, content, name)
    if content.startswith(b"\x08"):  # the first field of an ONNX model is its version
        from plainsvm.trainer.importers.onnx_graph import read_onnx

        with _importing(title, "ONNX model"):
            return read_onnx(content)
    if (zipped := content.startswith(b"PK")) or re.match(_PICKLE, content):
        if not (zipped or allow_pickle):
            raise InputError(
                f"{title} is a pickle, and loading it runs whatever code it holds; "
                "if you trust it add --allow-pickle, or else save the model with skops"
            )
        from plainsvm.trainer.importers import scikit

        with _importing(title, "saved scikit-learn model"):
            if zipped:
                check_unpacked_size(title, content)
            estimator = scikit.load_skops(content, allow_pickle) if zipped else scikit.load_pickle(content)
            return scikit.read_estimator(estimator)
    if b"svm_type" in content[:20]:
        with _importing(title, "LIBSVM model"):
            return libsvm.read_libsvm(title, decode(title, content))
    if b'"plainsvm-model"' in content[:100]:
        raise InputError(f"{title} is a plainsvm model already, and needs no import")
    raise InputError(f"{title} is no skops, pickle, LIBSVM, e1071 or ONNX model")


def finish(
    title: str, source: Source, data: Dataset | ArrayLike | None, ranges: Ranges | None, names: Sequence[str] | None
) -> Model:
    """Names the features, settles their ranges and checks the result."""
    if names and set(names) == set(source.feature_names or ()):
        names = source.feature_names  # the source's own names keep their places
    x, columns = _rows(data, source.feature_names or names)
    names = names or source.feature_names or columns
    if source.first_index is not None:
        source = libsvm.with_features(source, max(len(names or ()), 0 if x is None else x.shape[1]))
    first, n = 1 if source.first_index is None else source.first_index, source.n_features
    numbered = [f"x{first + j}" for j in range(n)]
    if source.first_index is not None and x is not None and columns == numbered[: x.shape[1]]:
        x, names = np.pad(x, ((0, 0), (0, n - x.shape[1]))), names if names is not columns else None
    names = list(names or numbered)
    if x is not None and x.shape[1] != n:
        raise InputError(f"{title} takes {n} features, but the data has {x.shape[1]}; choose them with --features")
    if len(names) != n or len(set(names)) != n:
        raise InputError(f"{title} takes {n} features, so it needs {n} different names, and not {listing(names)}")

    with _importing(title, "sound model"):
        model = assemble(source.members, ranged_features(source.members[0], names, x, ranges or {}))
        if source.check:
            source.check(model)
        labels, runs = (data.labels, data.runs) if isinstance(data, Dataset) else (None, None)
        return model.replace(
            label_column=labels.column if labels else source.label_column or model.label_column,
            run_column=runs.column if runs else None,
            fcs_values=data.fcs_values if isinstance(data, Dataset) else "scale",
            provenance=Provenance(imported=Imported(**source.provenance)).stored(),
        )


def _rows(data: Any, wanted: Sequence[str] | None) -> tuple[Floats | None, list[str] | None]:
    """The numbers of a Dataset, a data frame or an array, with the names of their columns."""
    if data is None:
        return None, None
    if isinstance(data, Dataset):
        x, columns = data.x, list(data.feature_names)
    else:
        x, columns = data.toarray() if hasattr(data, "toarray") else data, column_names(data) or []
    try:
        x = np.asarray(x)
        if wanted and set(wanted) <= set(columns):
            x, columns = x[:, [columns.index(name) for name in wanted]], list(wanted)
        x = x.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data must be rows of numbers: {error}") from error
    if x.ndim != 2:
        raise InputError(f"the data must be rows of numbers, but has the shape {x.shape}")
    return x, columns or None
