"""The steps in front of a classifier. `_followed_by` holds every kind of step that can be imported."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import decomposition, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from plainsvm.model import Floats
from plainsvm.model.steps import Clip
from plainsvm.trainer.estimator import SVC
from plainsvm.trainer.importers.affine import Affine, Scaler, around, between
from plainsvm.trainer.importers.machines import Unsupported
from plainsvm.trainer.importers.scikit.functions import through_function


def dense(array: Any) -> Floats:
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array, dtype=np.float64)


def check_fitted(estimator: Any) -> None:
    if not (type(estimator) is SVC or type(estimator).__module__.startswith("sklearn.")):
        raise Unsupported(f"{type(estimator).__name__} is none of scikit-learn's own estimators")
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise Unsupported(f"its {type(estimator).__name__} is not fitted") from error


def working_steps(estimator: Any) -> list[Any]:
    """The estimators that do the work, in order, without those that only pass it on."""
    kind = type(estimator)
    if kind is Pipeline or (kind.__module__, kind.__name__) == ("imblearn.pipeline", "Pipeline"):
        # The samplers of imbalanced-learn act only in training.
        steps = [step for _, step in estimator.steps if not hasattr(step, "fit_resample")]
        return [part for step in steps for part in working_steps(step)]
    if kind is FrozenEstimator:
        return working_steps(estimator.estimator)
    if isinstance(estimator, BaseSearchCV):
        check_fitted(estimator)
        if not hasattr(estimator, "best_estimator_"):
            raise Unsupported("the search kept no model, because it has refit=False")
        return working_steps(estimator.best_estimator_)
    return [] if estimator is None or (kind is str and estimator == "passthrough") else [estimator]


def n_columns(estimator: Any) -> int:
    first = working_steps(estimator)[0]
    if hasattr(first, "shape_fit_"):  # an SVC whose kernel is a function has only this
        return int(first.shape_fit_[-1])
    if not hasattr(first, "n_features_in_"):
        check_fitted(first)
        if not hasattr(first, "predict"):
            _followed_by(Affine.identity(1), first)  # which refuses a step that takes something else, such as texts
        raise Unsupported("it was saved by a scikit-learn older than 0.24; fit or save it again with a newer one")
    return int(first.n_features_in_)


def used_columns(estimator: Any) -> tuple[list[int], tuple[str, ...] | None]:
    """The columns that are features, and their names. One that a ColumnTransformer drops by name is no feature."""
    first, names, columns = working_steps(estimator)[0], _column_names(estimator), list(range(n_columns(estimator)))
    if names and type(first) is ColumnTransformer:
        columns = sorted({column for _, _, taken in _branches(first) for column in taken})
    return columns, names and tuple(names[column] for column in columns)


def as_given(estimator: Any, x: Floats) -> Any:
    """Rows of the features in the form that the estimator was fitted to."""
    rows, names = np.zeros((len(x), n_columns(estimator))), _column_names(estimator)
    rows[:, used_columns(estimator)[0]] = x
    return pd.DataFrame(rows, columns=list(names)) if names else rows


def _column_names(estimator: Any) -> tuple[str, ...] | None:
    first = working_steps(estimator)[0]
    names = getattr(first, "feature_names_in_", getattr(estimator, "feature_names_in_", None))
    return None if names is None else tuple(names)


def read_scaler(steps: Sequence[Any]) -> Scaler:
    """Steps that were saved apart from their classifier. The result is compared with their own `transform`."""
    columns, names = used_columns(steps[0])
    working = [part for step in steps for part in working_steps(step)]
    affine = through(Affine.identity(n_columns(steps[0])), working).of_columns(columns)
    x = affine.transform.inputs_at(np.random.default_rng(0).normal(size=(20, len(columns))))
    theirs = as_given(steps[0], x)
    with warnings.catch_warnings(action="ignore"):  # of an array without feature names
        for step in steps:
            theirs = step.transform(theirs)
    if not np.allclose(affine.apply(x), dense(theirs), rtol=1e-3, atol=1e-3):
        raise Unsupported("the converted scaler differs from it on trial rows")
    return Scaler(affine, names)


def through(affine: Affine, steps: Sequence[Any]) -> Affine:
    for step in steps:
        affine = _followed_by(affine, step)
    return affine


def _followed_by(affine: Affine, step: Any) -> Affine:
    check_fitted(step)
    kind = type(step)
    if kind is preprocessing.StandardScaler:
        if step.var_ is not None:
            affine = affine.knowing(around(step.mean_, np.sqrt(dense(step.var_)), np.max(step.n_samples_seen_)))
        return affine.scaled(step.mean_ if step.with_mean else 0, 1 / dense(step.scale_) if step.with_std else 1)
    if kind is preprocessing.MinMaxScaler:
        scaled = affine.knowing(between(step.data_min_, step.data_max_)).scaled(0, step.scale_, step.min_)
        return _clipped(scaled, step, step.feature_range)
    if kind is preprocessing.MaxAbsScaler:
        scaled = affine.knowing(between(-step.max_abs_, step.max_abs_)).scaled(0, 1 / dense(step.scale_))
        return _clipped(scaled, step, (-1, 1))
    if kind is preprocessing.RobustScaler:
        if step.with_centering and step.with_scaling:  # it is chosen for data with far outliers
            affine = affine.knowing(around(step.center_, step.scale_, n_rows=1e7))
        scale = 1 / dense(step.scale_) if step.with_scaling else 1
        return affine.scaled(step.center_ if step.with_centering else 0, scale)
    if kind in (decomposition.PCA, decomposition.IncrementalPCA):
        return _principal_components(affine, step)
    if kind is decomposition.TruncatedSVD:
        return affine.projected(step.components_)
    if kind is LinearDiscriminantAnalysis:
        centred = affine.scaled(step.xbar_) if step.solver == "svd" else affine
        return centred.projected(step.scalings_[:, : step._max_components].T)
    if isinstance(step, SelectorMixin):
        return affine.projected(np.eye(affine.width)[step.get_support()])
    if kind is ColumnTransformer:
        return _by_columns(affine, step)
    if kind is preprocessing.FunctionTransformer and step.func is None:  # a fitted ColumnTransformer's "passthrough"
        return affine
    if kind is preprocessing.FunctionTransformer:
        return through_function(affine, partial(step.func, **step.kw_args or {}))
    raise Unsupported(
        f"its step {kind.__name__} is none of StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, PCA, "
        "TruncatedSVD, LinearDiscriminantAnalysis, FunctionTransformer, the feature selectors and a "
        "ColumnTransformer of these"
    )


def _clipped(affine: Affine, scaler: Any, limits: Sequence[float]) -> Affine:
    clips = getattr(scaler, "clip", False)
    return affine.warped(Clip.over(dict.fromkeys(range(affine.width), limits))) if clips else affine


def _principal_components(affine: Affine, pca: Any) -> Affine:
    components, variances = dense(pca.components_), dense(pca.explained_variance_)
    discarded = pca.noise_variance_ * (affine.width - len(components))
    affine = affine.knowing(around(pca.mean_, np.sqrt(variances @ components**2 + discarded)))
    if pca.whiten:
        components = components / np.maximum(np.sqrt(variances), np.finfo(pca.explained_variance_.dtype).eps)[:, None]
    return affine.scaled(pca.mean_).projected(components)


def _branches(splitter: Any) -> list[tuple[str, Any, list[int]]]:
    """The name, transformer and columns of each part of a ColumnTransformer that gives something."""
    columns = splitter._transformer_to_input_indices
    return [(name, part, columns[name]) for name, part, _ in splitter.transformers_ if part != "drop" and columns[name]]


def _by_columns(affine: Affine, splitter: Any) -> Affine:
    weights, parts = splitter.transformer_weights or {}, []
    for name, transformer, columns in _branches(splitter):
        part = through(Affine.identity(len(columns)), working_steps(transformer))
        parts.append((columns, part.scaled(multiply=weights.get(name, 1))))
    return affine.then(Affine.side_by_side(affine.width, parts))
