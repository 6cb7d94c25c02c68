"""The two ways to import, and finishing an import with names, ranges and checks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Floats, Model, sorted_labels
from plainsvm.prediction.rows import column_names
from plainsvm.provenance import Imported, Provenance
from plainsvm.text import listing
from plainsvm.trainer.importers import plausibility
from plainsvm.trainer.importers.assembly import IMPORTED_ONE_CLASS, assemble, without_reordering
from plainsvm.trainer.importers.classes import Classes, with_class_names
from plainsvm.trainer.importers.formats import libsvm
from plainsvm.trainer.importers.machines import Source, importing
from plainsvm.trainer.importers.ranges import Ranges, Steps, ranged_features
from plainsvm.trainer.importers.reading import read_source


def from_sklearn(
    estimator: Any,
    data: Dataset | ArrayLike | None = None,
    *,
    ranges: Ranges | None = None,
    steps: Steps | None = None,
    feature_names: Sequence[str] | None = None,
    classes: Classes | None = None,
) -> Model:
    """The Model that predicts what a fitted scikit-learn classifier predicts.

    `estimator` may also be a tuple or dict that holds the classifier and its scaler. `data` are raw rows like those
    that it was trained on, against which the import is tested, and `ranges` maps names to (low, high); either settles
    the input range. The features are named by `feature_names`, the estimator or the data, else x1, x2, ...
    `classes` names numbered classes: a list in the order of their numbers, or a LabelEncoder.
    `steps` maps names to what one count of a `fixed` input is worth.
    """
    from plainsvm.trainer.importers.scikit.bundles import read_bundle
    from plainsvm.trainer.importers.scikit.classifiers import own_model

    title = "the estimator"
    with importing(title):
        if (
            data is None
            and classes is None
            and not (ranges or steps or feature_names)
            and (model := own_model(estimator))
        ):
            return model
        source = read_bundle(title, estimator)
    return finish(title, with_class_names(source, classes), data, ranges, feature_names, steps)


def import_model(
    path: PathLike,
    data: Dataset | ArrayLike | None = None,
    *,
    ranges: Ranges | None = None,
    steps: Steps | None = None,
    feature_names: Sequence[str] | None = None,
    scale_file: PathLike | None = None,
    classes: Classes | None = None,
    name: str | None = None,
    allow_pickle: bool = False,
) -> Model:
    """The Model in a skops, pickle, LIBSVM, e1071, ONNX or OpenCV file. See `from_sklearn` for the other arguments.

    `scale_file` holds a fitted scikit-learn scaler, the ranges of svm-scale or e1071's scales. `classes` may be a
    file too. `name` chooses among the models of a file. Loading a pickle runs whatever code it holds, so it needs
    `allow_pickle`.
    """
    return finish(
        str(path), read_source(path, scale_file, name, allow_pickle, classes), data, ranges, feature_names, steps
    )


def finish(
    title: str,
    source: Source,
    data: Dataset | ArrayLike | None,
    ranges: Ranges | None,
    names: Sequence[str] | None,
    steps: Steps | None = None,
) -> Model:
    """Names the features, settles their ranges and checks the result."""
    if names and set(names) == set(source.feature_names or ()):
        names = source.feature_names  # the source's own names keep their places
    is_one_class = source.members[0].rule == "one_class"
    x, columns = _rows(_normal_rows(data) if is_one_class else data, source.feature_names or names)
    by_name = source.feature_names is not None and columns == list(source.feature_names)
    names = names or source.feature_names or columns
    if source.first_index is not None and not source.scaler:
        source = libsvm.with_features(source, max(len(names or ()), 0 if x is None else x.shape[1]))
    first, n = 1 if source.first_index is None else source.first_index, source.n_features
    numbered = [f"x{first + j}" for j in range(n)]
    if source.first_index is not None and x is not None and columns == numbered[: x.shape[1]]:
        x, names = np.pad(x, ((0, 0), (0, n - x.shape[1]))), names if names is not columns else None
        columns = numbered
    names = list(names or numbered)
    if x is not None and x.shape[1] != n:
        raise InputError(f"{title} takes {n} features, but the data has {x.shape[1]}; choose them with --features")
    if len(names) != n or len(set(names)) != n:
        raise InputError(f"{title} takes {n} features, so it needs {n} different names, and not {listing(names)}")

    labels, runs = (data.labels, data.runs) if isinstance(data, Dataset) else (None, None)
    with importing(title):
        members = [without_reordering(member) for member in source.members]
        source = replace(source, members=members)
        if source.scaler:
            plausibility.check_scaler(members[0])
        if not (source.is_scaled or members[0].affine.extent):
            plausibility.warn_of_no_scaler(members[0], has_rows=x is not None)
        inputs = ranged_features(members[0], names, x, ranges or {}, steps or {})
        model = assemble(members, inputs)
        if source.check:
            source.check(model, source.scaler)
        if source.class_names:
            named = dict(zip(sorted_labels(source.classes), source.class_names, strict=True))
            model = assemble([replace(m, classes=tuple(named[c] for c in m.classes)) for m in members], inputs)
        if x is not None:
            # What the source knows of its training data is of the values after the warps.
            unwarped = replace(source, members=[replace(m, affine=replace(m.affine, warps={})) for m in members])
            tested, rows = model.with_transform(steps=()), model.transform.features(x)
            plausibility.check_rows(
                tested, unwarped, rows, None if is_one_class else labels, None if by_name else columns or names
            )
        return model.replace(
            label_column=labels.column if labels else source.label_column or model.label_column,
            run_column=runs.column if runs else None,
            fcs_values=data.fcs_values if isinstance(data, Dataset) else "scale",
            provenance=Provenance(imported=Imported(**source.provenance)).stored(),
        )


def _normal_rows(data: Any) -> Any:
    """Anomalies are unlike the training data, so they can neither settle the ranges nor test the import."""
    if not (isinstance(data, Dataset) and data.labels):
        return data
    normal = np.array(list(map(IMPORTED_ONE_CLASS.is_normal, data.labels.values)))[data.labels.codes]
    return data.take(normal) if normal.any() else data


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
