"""A classifier as its source holds it: classes in the source's order, behind the source's own scalers."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from plainsvm.errors import InputError, PlainsvmError
from plainsvm.model import (
    KERNELS,
    MAX_DEGREE,
    Expansion,
    Floats,
    Kernel,
    KernelKind,
    Label,
    Model,
    OneClass,
    Probabilities,
    require,
    sorted_labels,
)
from plainsvm.tables.limits import MAX_CLASSES
from plainsvm.tables.opening import parsing, reason_of
from plainsvm.trainer.importers.affine import Affine, Scaler
from plainsvm.trainer.importers.affine import Unsupported as Unsupported

LIBSVM_KERNELS: tuple[KernelKind, ...] = ("linear", "poly", "rbf", "sigmoid")
"""In the order of LIBSVM's numbers for them."""


@contextmanager
def importing(title: str, kind: str | None = None) -> Iterator[None]:
    """Any failure becomes a message. Only while a file of some `kind` is parsed can that mean damage."""
    try:
        with parsing(title, kind) if kind else warnings.catch_warnings(action="ignore"):
            yield
    except Unsupported as reason:
        raise InputError(f"cannot import {title}: {reason}") from reason
    except PlainsvmError:
        raise
    except Exception as error:
        raise InputError(
            f"cannot import {title}: it is laid out in a way that plainsvm does not know, perhaps by another version "
            f"of its tool ({reason_of(error)})"
        ) from error


@dataclass(frozen=True, eq=False)
class Machine:
    """The fields mean what they mean in a Model."""

    affine: Affine
    classes: tuple[Label, ...]
    rule: Literal["votes", "highest", "one_class"]
    expansions: tuple[Expansion, ...]
    intercepts: Floats
    probabilities: Probabilities | None = None
    support_vectors: Floats | None = None
    """The training rows that the source has kept, as the first expansion sees them."""

    def as_seen(self, x: Floats) -> Floats:
        """Raw rows where the support vectors lie."""
        return self.affine.apply(x)[:, [factors[0] for factors in self.expansions[0].factors()]]

    @property
    def raw_support_vectors(self) -> Floats | None:
        if self.support_vectors is None or self.affine.projection or self.expansions[0].inputs:
            return None
        return self.affine.unscaled(self.support_vectors)


@dataclass(frozen=True, eq=False)
class Source:
    """What an importer has found."""

    members: Sequence[Machine]
    provenance: dict[str, Any] = field(default_factory=dict)
    feature_names: tuple[str, ...] | None = None
    label_column: str | None = None
    first_index: int | None = None
    """A sparse model numbers its features from here, and does not say how many there are."""
    check: Callable[[Model, Scaler | None], None] | None = None
    """Compares a finished Model with the source itself, where that can be run."""
    scaler: Scaler | None = None
    """From outside the source. It is part of the members already."""
    class_names: tuple[Label, ...] | None = None
    """For the classes in sorted order."""

    @property
    def n_features(self) -> int:
        return len(self.members[0].affine.offset)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.members[0].classes

    @property
    def is_scaled(self) -> bool:
        return bool((self.members[0].affine.scale != 1).any() or self.members[0].affine.warps)

    def behind(self, scaler: Scaler | None) -> Self:
        """With a scaler in front. One that knows some of the features by name scales just those."""
        if scaler is None:
            return self
        if self.is_scaled and self.members[0].affine.extent:
            raise Unsupported("it holds its own scaling, so it takes no other scaler")
        affine, names, own = scaler.affine, scaler.feature_names, self.feature_names
        if names and own and set(names) <= set(own) and not affine.projection:
            parts = [
                ([j], affine.of_columns([names.index(n)]) if n in names else Affine.identity(1))
                for j, n in enumerate(own)
            ]
            affine, names = Affine.side_by_side(len(own), parts), own
        if affine.width != self.n_features:
            raise Unsupported(
                f"it takes {self.n_features} features and its scaler gives {affine.width}; if only some columns were "
                "scaled, import a file that holds both, such as a Pipeline or the result of saveRDS"
            )
        members = [replace(member, affine=affine.then(member.affine)) for member in self.members]
        names = names or (None if affine.projection else own)
        return replace(self, members=members, feature_names=names, scaler=Scaler(affine, names))


def kernel_parameters(kind: str) -> tuple[str, ...]:
    return next((KERNELS[known].parameters for known in LIBSVM_KERNELS if known == kind), ())


def kernel_of(kind: str, gamma: float, degree: float, coef0: float) -> Kernel:
    if kind not in LIBSVM_KERNELS:
        raise Unsupported(f"its kernel is {kind}, and only linear, polynomial, RBF and sigmoid kernels can be stored")
    given = {"gamma": gamma, "degree": degree, "coef0": coef0}
    used = {name: given[name] for name in kernel_parameters(kind)}
    if "gamma" in used and not gamma > 0:
        raise Unsupported(f"its gamma is {gamma}, and must be positive")
    if "degree" in used and degree not in range(1, MAX_DEGREE + 1):
        raise Unsupported(f"its degree is {degree}, and must be a whole number from 1 to {MAX_DEGREE}")
    return Kernel.model_validate({"kind": kind, **used})


def checked_classes(classes: Sequence[Label]) -> tuple[Label, ...]:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise Unsupported(f"it must have from 2 to {MAX_CLASSES} classes, and has {len(classes)}")
    if not all(isinstance(label, Label) for label in classes):
        raise Unsupported("its labels are neither text nor numbers")
    require(len(set(classes)) == len(classes), "two classes are the same")
    return tuple(classes)


def pairwise_machine(
    affine: Affine,
    classes: Sequence[Label],
    kernel: Kernel,
    vectors: ArrayLike,
    counts: Sequence[int],
    duals: ArrayLike,
    intercepts: ArrayLike,
) -> Machine:
    """LIBSVM's layout, which the other tools took over.

    The vectors are grouped by class, with `counts` of each. duals[:, i] holds the coefficients of vector i
    against each class but its own. The intercepts are minus LIBSVM's rho.
    """
    classes, centres, weights = checked_classes(classes), np.asarray(vectors, np.float64), np.asarray(duals, np.float64)
    k, n = len(classes), len(centres)
    if not n or not np.isfinite(np.asarray(intercepts, np.float64)).all():
        raise Unsupported("its training failed, as with a class of zero weight: it lacks vectors or finite intercepts")
    require(len(counts) == k and min(counts) >= 0 and sum(counts) == n, "the counts of support vectors do not add up")
    require(weights.shape == (k - 1, n), "the coefficients do not match the support vectors")
    pair = np.zeros((k, k), dtype=np.int64)
    pair[np.triu_indices(k, 1)] = np.arange(k * (k - 1) // 2)
    own, (slot, vector) = np.repeat(np.arange(k), counts), np.indices(weights.shape)
    scores = (pair + pair.T)[own, slot + (slot >= own)]
    coefficients = coo_array((weights.ravel(), (vector.ravel(), scores.ravel())), shape=(n, k * (k - 1) // 2))
    expansion = Expansion(kernel=kernel, centres=centres, coefficients=coefficients)
    offsets = np.asarray(intercepts, np.float64).ravel()
    require(len(offsets) == k * (k - 1) // 2, "there must be an intercept for each pair of classes")
    return Machine(affine, classes, "votes", (expansion,), offsets, support_vectors=centres)


def one_class_machine(affine: Affine, kernel: Kernel, vectors: ArrayLike, duals: ArrayLike, rho: float) -> Machine:
    """The source's decision value, Σ duals · kernel − rho, is positive for a normal row. The score is minus that."""
    centres, weights = np.asarray(vectors, np.float64), np.asarray(duals, np.float64).reshape(-1, 1)
    if not (len(centres) and np.isfinite(rho) and rho):
        raise Unsupported("its training failed: it lacks support vectors, or a finite offset other than 0")
    require(len(weights) == len(centres), "the coefficients do not match the support vectors")
    expansion = Expansion(kernel=kernel, centres=centres, coefficients=-weights)
    return Machine(affine, OneClass.classes, "one_class", (expansion,), np.array([rho]), support_vectors=centres)


def with_platt_scaling(machine: Machine, a: ArrayLike, b: ArrayLike, couples_two: bool) -> Machine:
    """LIBSVM's probA and probB, by which a pair's first class has 1 / (1 + exp(a s + b)).

    Older copies of LIBSVM run the coupling iteration even on two classes, which moves the third decimal.
    """
    slopes, offsets = (-np.asarray(values, np.float64).ravel() for values in (a, b))
    require(len(slopes) == len(machine.intercepts), "there must be a probA and a probB for each pair of classes")
    coupled = couples_two or len(machine.classes) > 2
    probabilities = Probabilities(
        method="coupled" if coupled else "softmax", slopes=slopes, offsets=offsets, decides=False
    )
    return replace(machine, probabilities=probabilities)


def linear_machine(affine: Affine, classes: Sequence[Label], weights: ArrayLike, intercepts: ArrayLike) -> Machine:
    """A row of weights for each class or, for two classes, one row that is positive for the second."""
    classes, rows = checked_classes(classes), np.asarray(weights, np.float64)
    offsets = np.full(len(rows), intercepts, dtype=np.float64)
    single = len(rows) == 1 and len(classes) == 2
    require(single or len(rows) == len(classes), "there must be a row of weights for each class")
    sign = -1 if single else 1
    expansion = Expansion(kernel=Kernel(kind="linear"), centres=sign * rows, coefficients=np.eye(len(rows)))
    return Machine(affine, classes, "votes" if single else "highest", (expansion,), sign * offsets)


def with_link(machine: Machine, method: Literal["softmax", "sigmoids"], slope: float = 1.0) -> Machine:
    """Probabilities that rise with the scores, as in logistic regression."""
    n = len(machine.intercepts)
    given = Probabilities(method=method, slopes=np.full(n, slope), offsets=np.zeros(n), decides=False)
    return replace(machine, probabilities=given)


def in_sorted_order(machine: Machine) -> Machine:
    """The same classifier with its classes sorted. A pair whose classes change places changes its sign."""
    classes = sorted_labels(machine.classes)
    if classes == machine.classes:
        return machine
    by_class = np.array([machine.classes.index(label) for label in classes])
    order, signs = by_class, np.ones(len(classes))
    if machine.rule == "votes":
        place = {pair: index for index, pair in enumerate(combinations(range(len(classes)), 2))}
        pairs = list(combinations(by_class.tolist(), 2))
        order = np.array([place[min(pair), max(pair)] for pair in pairs])
        signs = np.array([1.0 if first < second else -1.0 for first, second in pairs])
    given = machine.probabilities
    if given and given.method == "sigmoids":
        given = given.replace(slopes=given.slopes[by_class], offsets=given.offsets[by_class])
    elif given:
        given = given.replace(slopes=given.slopes[order], offsets=given.offsets[order] * signs)
    expansions = tuple(each.replace(coefficients=each.coefficients[:, order] * signs) for each in machine.expansions)
    intercepts = machine.intercepts[order] * signs
    return replace(machine, classes=classes, expansions=expansions, intercepts=intercepts, probabilities=given)
