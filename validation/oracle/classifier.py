"""What a Model means, computed as a textbook would and in high precision.

The C and the Python come from one definition, which could be wrong in both at once. So this file reads only the Model
and shares no code with the generator or with the library's own prediction.
"""

import decimal
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Expansion, Floats, Ints, Kernel, Model, Status

Numbers = NDArray[Any]
Precision = Literal["double", "extended", "decimal"]
"""float64; the platform's long double, which has 64 bits on x86-64 Linux; or DECIMAL_DIGITS digits."""

DECIMAL_DIGITS = 40
BLOCK_ENTRIES = 1 << 15


@dataclass(frozen=True, eq=False)
class Answer:
    status: Ints
    class_index: Ints
    """The class before any rejection."""
    probabilities: Floats | None
    novelty: Floats | None
    """The least of distance² / radius² over the balls. Above 1 the row is novel."""


def exactly(values: Any, precision: Precision) -> Numbers:
    """Every float64 has an exact value in each of the precisions."""
    if precision == "decimal":
        return np.asarray(np.frompyfunc(decimal.Decimal, 1, 1)(np.asarray(values, dtype=np.float64).astype(object)))
    return np.asarray(values, dtype=np.float64 if precision == "double" else np.longdouble)


def in_range(model: Model, x: Floats) -> NDArray[np.bool_]:
    inside = [(f.low <= column) & (column <= f.high) for f, column in zip(model.inputs, x.T, strict=True)]
    return np.asarray(np.all(inside, axis=0))


def scores(model: Model, x: Floats, precision: Precision = "extended") -> Numbers:
    """(rows, scores), in the type of that precision."""
    step = max(16, BLOCK_ENTRIES // model.n_vectors)
    expansions = [_Terms.of(expansion, precision) for expansion in model.expansions]

    def block(start: int) -> Numbers:
        with decimal.localcontext(prec=DECIMAL_DIGITS), np.errstate(under="ignore"):
            z = _scaled(model, x[start : start + step], precision)
            if projection := model.transform.projection:
                z = z @ exactly(projection.matrix.T, precision) + exactly(projection.offset, precision)
            return np.asarray(exactly(model.intercepts, precision) + sum(terms.at(z) for terms in expansions))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(block, range(0, max(len(x), 1), step))))


def errors(given: Floats, exact: Numbers) -> Floats:
    """|given - exact|, subtracted before anything is rounded to float64."""
    return np.asarray(np.abs((exactly(given, "decimal") if exact.dtype == object else given) - exact), np.float64)


def _scaled(model: Model, x: Floats, precision: Precision) -> Numbers:
    scaling = model.transform.scaling
    return np.asarray(
        (exactly(x, precision) - exactly(scaling.offsets, precision)) * exactly(scaling.scales, precision)
    )


@dataclass(frozen=True, eq=False)
class _Terms:
    """An expansion in one precision."""

    expansion: Expansion
    precision: Precision
    centres: Numbers
    columns: list[tuple[Ints, Numbers]]
    """For each score, the centres that it uses and their coefficients."""

    @classmethod
    def of(cls, expansion: Expansion, precision: Precision) -> "_Terms":
        matrix = expansion.coefficients.tocsc()
        spans = map(slice, matrix.indptr, matrix.indptr[1:])
        columns = [(matrix.indices[span], exactly(matrix.data[span], precision)) for span in spans]
        return cls(expansion, precision, exactly(expansion.centres, precision), columns)

    def at(self, z: Numbers) -> Numbers:
        u = np.stack([np.prod(z[:, list(factors)], axis=1) for factors in self.expansion.factors()])
        kernels = _kernel(self.expansion.kernel, self.centres, u, self.precision)
        return np.stack([np.dot(coefficients, kernels[used]) for used, coefficients in self.columns], axis=1)


def _kernel(kernel: Kernel, centres: Numbers, u: Numbers, precision: Precision) -> Numbers:
    """(centres, rows), where u has a column for each row."""
    gamma, coef0 = exactly(kernel.gamma, precision), exactly(kernel.coef0, precision)
    if kernel.function:
        return exactly(kernel.function(u.T.astype(np.float64), centres.astype(np.float64)).T, precision)
    if kernel.kind == "rbf":
        return np.asarray(np.exp(-gamma * _squared_distances(centres, u)))
    if kernel.is_linear:
        return np.asarray(np.dot(centres, u))
    argument = gamma * np.dot(centres, u) + coef0
    if kernel.kind == "poly":
        return np.asarray(argument**kernel.degree)
    decay = np.exp(-2 * abs(argument))  # tanh, which decimal numbers lack
    return np.asarray(np.where(argument < 0, decay - 1, 1 - decay) / (1 + decay))


def _squared_distances(centres: Numbers, u: Numbers) -> Numbers:
    return np.asarray(sum(np.square(centres[:, [j]] - u[j]) for j in range(len(u))))


def answer(model: Model, x: Floats, exact_scores: Numbers) -> Answer:
    """The decision for rows in the declared range."""
    s, rule = exact_scores.astype(np.float64), model.head.probabilities
    probabilities = _probabilities(model, s) if rule else None
    if rule and rule.decides and probabilities is not None:
        class_index = expected_losses(model, probabilities).argmin(axis=1)
    elif not model.head.pairwise:
        class_index = exact_scores.argmax(axis=1)
    else:
        class_index = _ranked(model, _votes(model, s > 0, s <= 0)).argmax(axis=1)
    status = np.full(len(x), Status.OK, dtype=np.int64)
    if rule and probabilities is not None:
        status[probabilities[np.arange(len(x)), class_index] < rule.doubt_below] = Status.DOUBTFUL
    novelty = None
    if model.novelty:
        z = _scaled(model, x, "double").T
        novelty = np.full(len(x), np.inf)
        for centre, radius in zip(model.novelty.centres, model.novelty.radii, strict=True):
            novelty = np.minimum(novelty, _squared_distances(centre[None], z)[0] / radius**2)
        status[novelty > 1] = Status.NOVEL
    return Answer(status, class_index, probabilities, novelty)


def expected_losses(model: Model, probabilities: Floats) -> Floats:
    """Of predicting each class. Where every error costs 1, this is 1 - p less its constant."""
    assert model.head.probabilities
    return -probabilities if model.head.probabilities.loss is None else probabilities @ model.head.probabilities.loss


def settled_by_scores(model: Model, s: Floats, tolerance: Floats | float) -> NDArray[np.bool_]:
    """Whether the rule gives one class however each score moves by up to the tolerance."""
    if not model.head.pairwise:
        least, most = s - tolerance, s + tolerance
    else:
        least = _ranked(model, _votes(model, s > tolerance, s < -tolerance))
        most = _ranked(model, _votes(model, s >= -tolerance, s <= tolerance))
    return np.asarray((most >= least.max(axis=1, keepdims=True)).sum(axis=1) == 1)


def _pairs(model: Model) -> list[tuple[int, int]]:
    return list(combinations(range(len(model.classes)), 2))


def _votes(model: Model, for_first: NDArray[np.bool_], for_second: NDArray[np.bool_]) -> Floats:
    votes = np.zeros((len(for_first), len(model.classes)))
    for pair, (first, second) in enumerate(_pairs(model)):
        votes[:, first] += for_first[:, pair]
        votes[:, second] += for_second[:, pair]
    return votes


def _ranked(model: Model, votes: Floats) -> Floats:
    """Votes, less a fraction of one that settles ties by precedence."""
    n_classes = len(model.classes)
    return np.asarray(votes - np.argsort(model.precedence) / n_classes)


def _probabilities(model: Model, s: Floats) -> Floats:
    assert model.head.probabilities
    method = {"softmax": _softmax, "coupled": _coupled, "sigmoids": _sigmoids}[model.head.probabilities.method]
    parts = (
        np.split(a, model.head.members, axis=-1)
        for a in (s, model.head.probabilities.slopes, model.head.probabilities.offsets)
    )
    return np.asarray(np.mean([method(model, *member) for member in zip(*parts, strict=True)], axis=0))


def _against(model: Model, values: Floats, reverse: Floats, diagonal: float) -> Floats:
    """(rows, classes, classes): each pair's value at [first, second], and its reverse at [second, first]."""
    table = np.full((len(values), len(model.classes), len(model.classes)), diagonal)
    first, second = np.array(_pairs(model)).T
    table[:, first, second], table[:, second, first] = values, reverse
    return table


def _logistic(t: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -t)))


def _softmax(model: Model, s: Floats, slopes: Floats, offsets: Floats) -> Floats:
    t = slopes * s + offsets
    logits = t if not model.head.pairwise else _against(model, t, -t, 0.0).min(axis=2)
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


def _sigmoids(model: Model, s: Floats, slopes: Floats, offsets: Floats) -> Floats:
    if model.head.pairwise and len(model.classes) == 2:
        t = slopes * s + offsets
        return _logistic(np.hstack([t, -t]))
    if model.head.pairwise:
        confidence = _against(model, s, -s, 0.0).sum(axis=2)
        s = _votes(model, s > 0, s <= 0) + confidence / (3 * (np.abs(confidence) + 1))
    p = _logistic(slopes * s + offsets)
    total = p.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(p, total, out=np.full_like(p, 1 / p.shape[1]), where=total > 0))


def _coupled(model: Model, s: Floats, slopes: Floats, offsets: Floats) -> Floats:
    """Algorithm 2 of Wu, Lin and Weng (2004), which minimises pᵀQp, with LIBSVM's limits and stopping rule."""
    k = len(model.classes)
    pairwise = np.clip(_logistic(slopes * s + offsets), 1e-7, 1 - 1e-7)
    r = _against(model, pairwise, 1 - pairwise, 0.0)
    q = -r * r.transpose(0, 2, 1)
    q[:, range(k), range(k)] = (r**2).sum(axis=1)
    p = np.full((len(s), k), 1 / k)
    for _ in range(max(100, k)):
        qp = np.einsum("nij,nj->ni", q, p)
        moving = np.abs(qp - (p * qp).sum(axis=1, keepdims=True)).max(axis=1) >= 0.005 / k
        if not moving.any():
            break
        for t in model.precedence:
            qp = np.einsum("nij,nj->ni", q, p)
            p[:, t] += moving * ((p * qp).sum(axis=1) - qp[:, t]) / q[:, t, t]
            p /= p.sum(axis=1, keepdims=True)
    return p
