"""One row through every stage: its scores, and then its class and status."""

import decimal
from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Ints, Model, Status
from plainsvm.validation.oracle.head import class_by_scores
from plainsvm.validation.oracle.kernels import Terms
from plainsvm.validation.oracle.novelty import box_distance, least_relative_distance
from plainsvm.validation.oracle.precision import DECIMAL_DIGITS, Numbers, Precision, exactly
from plainsvm.validation.oracle.probabilities import class_probabilities, expected_losses
from plainsvm.validation.oracle.transform import scaled, transformed

BLOCK_ENTRIES = 1 << 15


@dataclass(frozen=True, eq=False)
class Answer:
    status: Ints
    class_index: Ints
    """The class before any rejection."""
    probabilities: Floats | None
    novelty: Floats | None
    """The least of distance² / radius² over the balls. Above 1 the row is novel."""
    box: Floats
    """The greatest squared distance from the middle of its class's box, in half widths. Above 1 the row is novel."""


def scores(model: Model, x: Floats, precision: Precision = "extended") -> Numbers:
    """(rows, scores), in the type of that precision."""
    step = max(16, BLOCK_ENTRIES // model.n_vectors)
    expansions = [Terms.of(expansion, precision) for expansion in model.expansions]

    def block(start: int) -> Numbers:
        with decimal.localcontext(prec=DECIMAL_DIGITS), np.errstate(under="ignore"):
            u = transformed(model, x[start : start + step], precision)
            return np.asarray(exactly(model.intercepts, precision) + sum(terms.at(u) for terms in expansions))

    return np.concatenate([block(start) for start in range(0, max(len(x), 1), step)])


def answer(model: Model, x: Floats, exact_scores: Numbers) -> Answer:
    """The decision for rows in the declared range."""
    s, rule = exact_scores.astype(np.float64), model.head.probabilities
    probabilities = class_probabilities(model, s) if rule else None
    if rule and rule.decides and probabilities is not None:
        class_index = expected_losses(model, probabilities).argmin(axis=1)
    else:
        class_index = class_by_scores(model, exact_scores)
    status = np.full(len(x), Status.OK, dtype=np.int64)
    if rule and probabilities is not None:
        status[probabilities[np.arange(len(x)), class_index] < rule.doubt_below] = Status.DOUBTFUL
    novelty = None
    if model.novelty:
        novelty = least_relative_distance(model.novelty, scaled(model, x, "double"))
        status[novelty > 1] = Status.NOVEL
    box = box_distance(model, x, class_index)
    status[box > 1] = Status.NOVEL
    return Answer(status, class_index, probabilities, novelty, box)
