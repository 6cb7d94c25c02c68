"""scikit-learn's estimators, and the files that hold them.

Types are matched exactly, because a subclass may predict something else.
"""

import io
import re
import warnings
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn import decomposition, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from plainsvm.model import Floats, Model, Probabilities, Transform
from plainsvm.prediction.rows import predict_rows
from plainsvm.text import listing
from plainsvm.trainer.estimator import SVC
from plainsvm.trainer.importers.affine import Affine, Extent, around, between
from plainsvm.trainer.importers.machines import (
    Machine,
    Source,
    Unsupported,
    kernel_of,
    linear_machine,
    pairwise_machine,
    with_link,
    with_platt_scaling,
)

_LOGISTIC = (linear_model.LogisticRegression, linear_model.LogisticRegressionCV)
_HARMLESS = re.compile(
    r"numpy\.dtype"
    r"|sklearn\.calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)"
    r"|sklearn\.model_selection\._split\.\w*(KFold|Split|Out)"
    r"|sklearn\.metrics\._scorer\._\w*Scorer"
    r"|sklearn\.metrics\._(classification|ranking)\.\w+_(score|loss)"
    r"|sklearn\.feature_selection\._(univariate_selection\.(f_classif|chi2)|mutual_info\.mutual_info_classif)"
)
"""The parts of supported estimators that skops does not trust by itself."""


def load_skops(content: bytes, trust_all: bool) -> Any:
    import skops.io

    untrusted = skops.io.get_untrusted_types(data=content)
    if not trust_all and (unknown := [name for name in untrusted if not _HARMLESS.fullmatch(name)]):
        raise Unsupported(f"loading it could run code, in {listing(unknown)}; if you trust it, add --allow-pickle")
    return skops.io.loads(content, trusted=untrusted)


def load_pickle(content: bytes) -> Any:
    import joblib

    return joblib.load(io.BytesIO(content))


def read_estimator(estimator: Any) -> Source:
    first = _steps(estimator)[0]
    _check_fitted(first)
    provenance: dict[str, Any] = {"source": "scikit-learn"}
    members = _machines(estimator, Affine.identity(getattr(first, "n_features_in_", 0)), provenance)
    names = getattr(first, "feature_names_in_", getattr(estimator, "feature_names_in_", None))
    return Source(members, provenance, None if names is None else tuple(names), check=partial(_compare, estimator))


def own_model(estimator: Any) -> Model | None:
    """The Model of a plainsvm.SVC that has no step in front of it."""
    first = _steps(estimator)[0]
    _check_fitted(first)
    return first.model_ if type(first) is SVC else None


def _check_fitted(estimator: Any) -> None:
    if not (type(estimator) is SVC or type(estimator).__module__.startswith("sklearn.")):
        raise Unsupported(f"{type(estimator).__name__} is none of scikit-learn's own estimators")
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise Unsupported(f"its {type(estimator).__name__} is not fitted") from error


def _steps(estimator: Any) -> list[Any]:
    """The estimators that do the work, in order, without those that only pass it on."""
    if type(estimator) is Pipeline:
        return [part for _, step in estimator.steps if step not in (None, "passthrough") for part in _steps(step)]
    if type(estimator) is FrozenEstimator:
        return _steps(estimator.estimator)
    if isinstance(estimator, BaseSearchCV):
        _check_fitted(estimator)
        if not hasattr(estimator, "best_estimator_"):
            raise Unsupported("the search kept no model, because it has refit=False")
        return _steps(estimator.best_estimator_)
    return [estimator]


def _machines(estimator: Any, affine: Affine, provenance: dict[str, Any]) -> list[Machine]:
    *steps, last = _steps(estimator)
    for step in steps:
        affine = _followed_by(affine, step)
    _check_fitted(last)
    kind = type(last)
    if kind is CalibratedClassifierCV:
        provenance["calibration"] = last.method
        return [_calibrated(member, affine, provenance) for member in last.calibrated_classifiers_]
    if kind is SVC:
        provenance["estimator"] = "plainsvm.SVC"
        return [_own_machine(last.model_, affine)]
    if kind not in (svm.SVC, svm.NuSVC, svm.LinearSVC, *_LOGISTIC):
        raise Unsupported(f"{kind.__name__} is none of SVC, NuSVC, LinearSVC and LogisticRegression")
    provenance["estimator"] = kind.__name__
    if kind is svm.NuSVC:
        provenance["nu"] = float(last.nu)
    elif isinstance(cost := getattr(last, "C", None), Real) and float(cost) < np.inf:  # from 1.10, C may be a text
        provenance["cost"] = float(cost)
    if (weights := last.class_weight) is not None:
        provenance["class_weights"] = weights if weights == "balanced" else {str(c): float(weights[c]) for c in weights}
    return [_support_vector_machine(last, affine) if kind in (svm.SVC, svm.NuSVC) else _linear(last, affine)]


def _followed_by(affine: Affine, step: Any) -> Affine:
    _check_fitted(step)
    kind = type(step)
    if getattr(step, "clip", False):
        raise Unsupported(f"its {kind.__name__} has clip=True, which is not affine")
    if kind is preprocessing.StandardScaler:
        if step.var_ is not None:
            affine = affine.knowing(around(step.mean_, np.sqrt(_dense(step.var_)), np.max(step.n_samples_seen_)))
        return affine.scaled(step.mean_ if step.with_mean else 0, 1 / _dense(step.scale_) if step.with_std else 1)
    if kind is preprocessing.MinMaxScaler:
        return affine.knowing(between(step.data_min_, step.data_max_)).scaled(0, step.scale_, step.min_)
    if kind is preprocessing.MaxAbsScaler:
        return affine.knowing(between(-step.max_abs_, step.max_abs_)).scaled(0, 1 / _dense(step.scale_))
    if kind is preprocessing.RobustScaler:
        if step.with_centering and step.with_scaling:  # it is chosen for data with far outliers
            affine = affine.knowing(around(step.center_, step.scale_, n_rows=1e7))
        scale = 1 / _dense(step.scale_) if step.with_scaling else 1
        return affine.scaled(step.center_ if step.with_centering else 0, scale)
    if kind in (decomposition.PCA, decomposition.IncrementalPCA):
        return _principal_components(affine, step)
    if kind is decomposition.TruncatedSVD:
        return affine.projected(step.components_)
    if isinstance(step, SelectorMixin):
        return affine.projected(np.eye(affine.width)[step.get_support()])
    raise Unsupported(
        f"its step {kind.__name__} is none of StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler, PCA, "
        "TruncatedSVD and the feature selectors"
    )


def _principal_components(affine: Affine, pca: Any) -> Affine:
    components, variances = _dense(pca.components_), _dense(pca.explained_variance_)
    discarded = pca.noise_variance_ * (affine.width - len(components))
    affine = affine.knowing(around(pca.mean_, np.sqrt(variances @ components**2 + discarded)))
    if pca.whiten:
        components = components / np.maximum(np.sqrt(variances), np.finfo(pca.explained_variance_.dtype).eps)[:, None]
    return affine.scaled(pca.mean_).projected(components)


def _dense(array: Any) -> Floats:
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array, dtype=np.float64)


def _support_vector_machine(svc: Any, affine: Affine) -> Machine:
    classes = svc.classes_.tolist()
    kernel = kernel_of("a Python function" if callable(svc.kernel) else svc.kernel, svc._gamma, svc.degree, svc.coef0)
    sign = -1 if len(classes) == 2 else 1  # for two classes the public attributes have the opposite of LIBSVM's sign
    duals, intercepts = sign * _dense(svc.dual_coef_), sign * svc.intercept_
    counts = svc.n_support_.tolist()
    machine = pairwise_machine(affine, classes, kernel, _dense(svc.support_vectors_), counts, duals, intercepts)
    if len(getattr(svc, "_probA", ())):
        return with_platt_scaling(machine, svc._probA, svc._probB, couples_two=True)
    return machine


def _own_machine(model: Model, affine: Affine) -> Machine:
    doubts = model.head.probabilities and model.head.probabilities.doubt_below
    if doubts or model.novelty or model.alarm or model.alignment or len(model.expansions) > 1:
        raise Unsupported(
            "rejection, run checks and specialists cannot follow other steps; "
            "fit plainsvm.SVC on the raw features, which it scales itself, and take its model_"
        )
    (low, high), scaling = model.usual_ranges, model.transform.scaling
    if model.transform != Transform(scaling=scaling):
        raise Unsupported("only a plainsvm.SVC that merely scales its features can follow other steps")
    affine = affine.knowing(Extent(low, high, model.ranges[1] - high)).scaled(scaling.offsets, scaling.scales)
    return Machine(
        affine, model.classes, model.head.rule, model.expansions[0], model.intercepts, model.head.probabilities
    )


def _linear(estimator: Any, affine: Affine) -> Machine:
    machine = linear_machine(affine, estimator.classes_.tolist(), _dense(estimator.coef_), estimator.intercept_)
    if type(estimator) not in _LOGISTIC:
        return machine
    scheme = getattr(estimator, "multi_class", "auto")  # scikit-learn has it up to 1.7
    if scheme == "multinomial":
        return with_link(machine, "softmax", slope=2.0 if machine.rule == "votes" else 1.0)
    against_rest = machine.rule == "highest" and (scheme == "ovr" or estimator.solver == "liblinear")
    return with_link(machine, "sigmoids" if against_rest else "softmax")


def _calibrated(member: Any, affine: Affine, provenance: dict[str, Any]) -> Machine:
    if member.method not in ("sigmoid", "temperature"):
        raise Unsupported(f"its calibration is {member.method}, a table of steps; calibrate with method='sigmoid'")
    last = _steps(member.estimator)[-1]
    if type(last) is CalibratedClassifierCV:
        raise Unsupported("it is calibrated twice")
    (machine,) = _machines(member.estimator, affine, provenance)
    if len(machine.classes) != len(member.classes):
        raise Unsupported("one of its folds was trained without some class")
    machine = replace(machine, classes=tuple(member.classes.tolist()))  # a member may have been trained on indexes
    two, pairwise = len(machine.classes) == 2, machine.rule == "votes"
    if pairwise and not two and last.decision_function_shape == "ovo":
        raise Unsupported("it takes pairwise scores for per-class scores; use decision_function_shape='ovr'")
    if member.method == "temperature":
        if pairwise and not two:
            raise Unsupported("it scales votes by a temperature; calibrate with method='sigmoid'")
        n, beta = len(machine.intercepts), float(member.calibrators[0].beta_)
        return replace(machine, probabilities=Probabilities(slopes=np.full(n, beta * (1 + two)), offsets=np.zeros(n)))
    # A class has 1 / (1 + exp(a d + b)) of its value d. Of two classes that is the second, and d is minus our score.
    a, b = np.array([(sigmoid.a_, sigmoid.b_) for sigmoid in member.calibrators], dtype=np.float64).T
    given = Probabilities(slopes=-a, offsets=b) if two else Probabilities(method="sigmoids", slopes=-a, offsets=-b)
    return replace(machine, probabilities=given)


def _compare(estimator: Any, model: Model) -> None:
    """Catches what the conversion does not know of: a new version, or attributes that were changed by hand."""
    last = _steps(estimator)[-1]
    if getattr(last, "break_ties", False) and len(model.classes) > 2:
        raise Unsupported("it has break_ties=True, which lets scores settle tied votes; set break_ties=False")
    low, high = model.usual_ranges
    rng = np.random.default_rng(0)
    x = (low + high) / 2 + (high - low) * rng.uniform(-0.5, 0.5, (200, len(low))) * rng.uniform(size=(200, 1))
    ours = predict_rows(model, x)
    with warnings.catch_warnings(action="ignore"):  # of an array without feature names
        same = np.array([str(a) == str(b) for a, b in zip(estimator.predict(x).tolist(), ours.labels, strict=True)])
        if ours.probabilities is not None:
            theirs = estimator.predict_proba(x)[:, [estimator.classes_.tolist().index(c) for c in model.classes]]
            close = np.abs(theirs - ours.probabilities).max(axis=1) < 1e-4
            tied = np.diff(np.sort(theirs)[:, -2:]).ravel() < 1e-9
            same = close & (same | tied)
    if same.mean() < 0.98:
        raise Unsupported(f"the converted model differs from it on {np.sum(~same)} of {len(x)} trial rows")
