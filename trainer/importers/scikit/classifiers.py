"""scikit-learn's classifiers as Machines."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.multiclass import OneVsRestClassifier

from plainsvm.model import Kernel, Model, Probabilities
from plainsvm.progress import notice
from plainsvm.trainer.estimator import SVC
from plainsvm.trainer.importers.affine import Affine, between
from plainsvm.trainer.importers.assembly import side_by_side
from plainsvm.trainer.importers.machines import (
    Machine,
    Source,
    Unsupported,
    checked_classes,
    kernel_of,
    linear_machine,
    one_class_machine,
    pairwise_machine,
    with_link,
    with_platt_scaling,
)
from plainsvm.trainer.importers.scikit.comparison import compare
from plainsvm.trainer.importers.scikit.steps import check_fitted, dense, n_columns, through, used_columns, working_steps

_LOGISTIC = ("LogisticRegression", "LogisticRegressionCV")
_LINEAR = (
    "LinearSVC",
    *_LOGISTIC,
    "SGDClassifier",
    "Perceptron",
    "PassiveAggressiveClassifier",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "LinearDiscriminantAnalysis",
)
"""By name, since not every version of scikit-learn has them all."""
COUPLING_ERROR = 0.02
"""An SVC of two classes moves Platt's probability by an iteration that stops early. One-against-rest leaves it out."""


def read_estimator(estimator: Any) -> Source:
    provenance: dict[str, Any] = {"source": "scikit-learn"}
    columns, names = used_columns(estimator)
    members = _machines(estimator, Affine.identity(n_columns(estimator)), provenance)
    if getattr(working_steps(estimator)[-1], "break_ties", False) and len(members[0].classes) > 2:
        raise Unsupported("it has break_ties=True, which lets scores settle tied votes; set break_ties=False")
    members = [replace(member, affine=member.affine.of_columns(columns)) for member in members]
    tolerance = provenance.get("probabilities_within", 1e-4)
    return Source(members, provenance, names, check=partial(compare, estimator, tolerance))


def own_model(estimator: Any) -> Model | None:
    """The Model of a plainsvm.SVC that has no step in front of it."""
    if type(first := working_steps(estimator)[0]) is not SVC:
        return None
    check_fitted(first)
    return first.model_


def _machines(estimator: Any, affine: Affine, provenance: dict[str, Any]) -> list[Machine]:
    *steps, last = working_steps(estimator)
    affine = through(affine, steps)
    check_fitted(last)
    kind = type(last)
    if kind is CalibratedClassifierCV:
        provenance["calibration"] = last.method
        return [_calibrated(member, affine, provenance) for member in last.calibrated_classifiers_]
    if kind is SVC:
        provenance["estimator"] = "plainsvm.SVC"
        return [_own_machine(last.model_, affine)]
    if kind is OneVsRestClassifier:
        provenance["scheme"] = "one against the rest"
        return _against_the_rest(last, affine, provenance)
    if kind is svm.OneClassSVM:
        provenance.update(estimator="OneClassSVM", nu=float(last.nu))
        vectors, duals = dense(last.support_vectors_), dense(last.dual_coef_)
        return [one_class_machine(affine, _kernel(last), vectors, duals, -float(last.intercept_[0]))]
    if kind not in (svm.SVC, svm.NuSVC) and kind.__name__ not in _LINEAR:
        raise Unsupported(
            f"{kind.__name__} is none of SVC, NuSVC, OneClassSVM, OneVsRestClassifier and the linear classifiers"
        )
    provenance["estimator"] = kind.__name__
    if kind is svm.NuSVC:
        provenance["nu"] = float(last.nu)
    elif isinstance(cost := getattr(last, "C", None), Real) and float(cost) < np.inf:  # from 1.10, C may be a text
        provenance["cost"] = float(cost)
    if (weights := getattr(last, "class_weight", None)) is not None:
        provenance["class_weights"] = weights if weights == "balanced" else {str(c): float(weights[c]) for c in weights}
    return [_support_vector_machine(last, affine) if kind in (svm.SVC, svm.NuSVC) else _linear(last, affine)]


def _against_the_rest(estimator: Any, affine: Affine, provenance: dict[str, Any]) -> list[Machine]:
    """Each part tells the class 0, which is the rest, from 1. So minus its score is the score of its class."""
    _check_single_label(estimator.label_binarizer_)
    classes = checked_classes(estimator.classes_.tolist())
    groups = [_machines(part, affine, provenance) for part in estimator.estimators_]
    if len(classes) == 2:
        return [replace(member, classes=classes) for member in groups[0]]
    if any(len(group) > 1 for group in groups):
        raise Unsupported("each class has an ensemble of its own; calibrate with ensemble=False")
    parts = [group[0] for group in groups]
    expansions, projection = side_by_side(parts)
    links = [part.probabilities for part in parts if part.probabilities]
    probabilities = None
    if len(links) == len(parts):
        slopes, offsets = np.hstack([link.slopes for link in links]), -np.hstack([link.offsets for link in links])
        probabilities = Probabilities(method="sigmoids", slopes=slopes, offsets=offsets, decides=links[0].decides)
        if links[0].method == "coupled":
            provenance["probabilities_within"] = COUPLING_ERROR
            notice(f"the probabilities are Platt's own, which scikit-learn's miss by up to about {COUPLING_ERROR}")
    vectors = [part.support_vectors for part in parts if part.support_vectors is not None]
    alike = all(part.affine.same_as(parts[0].affine) for part in parts)
    machine = Machine(
        affine=replace(parts[0].affine, projection=projection),
        classes=classes,
        rule="highest",
        expansions=tuple(expansion.replace(coefficients=-expansion.coefficients) for expansion in expansions),
        intercepts=-np.hstack([part.intercepts for part in parts]),
        probabilities=probabilities,
        support_vectors=np.vstack(vectors) if vectors and alike else None,
    )
    return [machine]


def _check_single_label(binarizer: Any) -> None:
    if binarizer is not None and binarizer.y_type_.startswith("multilabel"):
        raise Unsupported("it gives a row several labels at once, and a model gives one class")


def _kernel(svc: Any) -> Kernel:
    return kernel_of("a Python function" if callable(svc.kernel) else svc.kernel, svc._gamma, svc.degree, svc.coef0)


def _support_vector_machine(svc: Any, affine: Affine) -> Machine:
    classes = svc.classes_.tolist()
    if len(svc._n_support) < len(classes):
        raise Unsupported(
            "all rows of one of its classes had zero weight, and scikit-learn then gives the later classes wrong "
            "names; fit it without those rows"
        )
    kernel = _kernel(svc)
    sign = -1 if len(classes) == 2 else 1  # for two classes the public attributes have the opposite of LIBSVM's sign
    duals, intercepts = sign * dense(svc.dual_coef_), sign * svc.intercept_
    counts = svc.n_support_.tolist()
    machine = pairwise_machine(affine, classes, kernel, dense(svc.support_vectors_), counts, duals, intercepts)
    if len(getattr(svc, "_probA", ())):
        return with_platt_scaling(machine, svc._probA, svc._probB, couples_two=True)
    return machine


def _own_machine(model: Model, affine: Affine) -> Machine:
    doubts = model.head.probabilities and model.head.probabilities.doubt_below
    if doubts or model.novelty or model.alarm or model.alignment or model.is_one_class or len(model.expansions) > 1:
        raise Unsupported(
            "rejection, run checks, one class and specialists cannot follow other steps; "
            "fit plainsvm.SVC on the raw features, which it scales itself, and take its model_"
        )
    transform = model.transform
    if transform.projection or transform.final_warps != transform.steps:
        raise Unsupported("only a plainsvm.SVC that merely warps and scales its features can follow other steps")
    if transform.steps and affine.projection:
        raise Unsupported("its plainsvm.SVC warps features that were projected or selected; give it scale='standard'")
    for step in transform.final_warps:
        affine = affine.warped(step)
    (low, high), most = transform.feature_ranges(model.usual_ranges), transform.feature_ranges(model.ranges)[1]
    affine = affine.knowing(between(low, high, most - high)).scaled(transform.scaling.offsets, transform.scaling.scales)
    return Machine(affine, model.classes, model.head.rule, model.expansions, model.intercepts, model.head.probabilities)


def _linear(estimator: Any, affine: Affine) -> Machine:
    _check_single_label(getattr(estimator, "_label_binarizer", None))
    name, weights = type(estimator).__name__, np.atleast_2d(dense(estimator.coef_))
    machine = linear_machine(affine, estimator.classes_.tolist(), weights, estimator.intercept_)
    if name == "LinearDiscriminantAnalysis":
        return with_link(machine, "softmax")
    if name == "SGDClassifier" and estimator.loss in ("log_loss", "log"):
        return with_link(machine, "sigmoids" if machine.rule == "highest" else "softmax")
    if name not in _LOGISTIC:
        if hasattr(estimator, "predict_proba"):
            notice(f"the probabilities of {estimator.loss} are clipped scores, so the model gives the class alone")
        return machine
    scheme = getattr(estimator, "multi_class", "auto")  # scikit-learn has it up to 1.7
    if scheme == "multinomial":
        return with_link(machine, "softmax", slope=2.0 if machine.rule == "votes" else 1.0)
    against_rest = machine.rule == "highest" and (scheme == "ovr" or estimator.solver == "liblinear")
    return with_link(machine, "sigmoids" if against_rest else "softmax")


def _calibrated(member: Any, affine: Affine, provenance: dict[str, Any]) -> Machine:
    if member.method not in ("sigmoid", "temperature"):
        raise Unsupported(f"its calibration is {member.method}, a table of steps; calibrate with method='sigmoid'")
    last = working_steps(member.estimator)[-1]
    machine, *others = _machines(member.estimator, affine, provenance)
    if type(last) is CalibratedClassifierCV or others:
        raise Unsupported("it is calibrated twice")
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
