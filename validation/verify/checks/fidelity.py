"""Single rows against the oracle: scores within the proven bound, and the same class where it must be."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.nodes import Type
from plainsvm.codegen.program import Program
from plainsvm.model import Floats, Model, Status
from plainsvm.parallel import Workers
from plainsvm.prediction.rows import Prediction
from plainsvm.progress import advance
from plainsvm.validation import oracle
from plainsvm.validation.harness.decoding import as_prediction
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.result import Fidelity
from plainsvm.validation.verify.test_plan import Plan

Mask = NDArray[np.bool_]

BLOCK_ROWS = 1 << 12
BLOCK_VALUES = 1 << 20
MARGIN = 1
"""The score of a row on the margin. A bound that is no smaller rules out no wrong class there."""
UNPROVEN_TOLERANCE = 0.25
"""Then no score within the training data's range may err by more than this share of the margin, or of its own size."""
DECIMAL_OPERATIONS = 100_000
"""The rows that come nearest to the bound are computed again in decimal, as many as this pays for. If one
row would take ten times more, and keeps within its bound, it is computed again in extended precision."""
COUPLING_TOLERANCE = 0.01
"""LIBSVM's iteration stops at a tolerance of its own, so no bound is proven for its probabilities."""
NOVELTY_TOLERANCE = 0.2
"""Of the squared radius of a ball or a box. Nearer to it, only a row that the code calls certain is compared."""

_JUDGED = np.dtype(
    [
        *((name, np.float64) for name in ("error", "share", "usual_error", "probability_error")),
        *((name, np.bool_) for name in ("bad_probability", "bad_label", "relabelled")),
    ]
)


@dataclass(frozen=True)
class _Compared:
    fidelity: Fidelity
    score_fault: str | None
    label_fault: str | None


def compare_with_oracle(module: Module, x: Floats, replies: NDArray[np.void], n_synthetic: int) -> _Compared:
    """`x` holds measurements as they were given: first the synthetic inputs, and then the user's rows."""
    program = module.program
    limits = program.model.ranges
    least, most = program.counts.limits(limits) if program.counts else program.encode(limits)
    encoded = program.encode(x)
    in_range = ((least <= encoded) & (encoded <= most)).all(axis=1)
    loud = oracle.loud_rows(program.model, program.decode(encoded), in_range)
    misjudged = (in_range | loud) == (replies["status"] == Status.INVALID_INPUT)
    misjudged |= (replies["status"] != Status.OK) & ((replies["class_index"] != -1) | (replies["certain"] != 0))
    used, judged = np.flatnonzero(in_range & ~misjudged), np.zeros(len(x), dtype=_JUDGED)
    judged[loud & ~misjudged] = judge_loud(program, replies[loud & ~misjudged])

    def judge(rows: NDArray[np.int64], precision: oracle.Precision) -> None:
        judged[rows] = _judge(program, np.clip(x[rows], *limits), replies[rows], precision)

    step = block_rows(program.model)

    def judge_block(start: int) -> None:
        judge(used[start : start + step], "extended" if program.arithmetic.real is Type.F64 else "double")
        advance("asking the oracle", min(start + step, len(used)), len(used))

    with Workers() as workers:
        workers.map(judge_block, range(0, len(used), step))
    suspect = np.where(judged["bad_label"], np.inf, judged["share"])[used]
    count = max(min(DECIMAL_OPERATIONS // module.operations, 64), min(int((suspect > 1).sum()), 32))
    again = used[np.argsort(-suspect, kind="stable")[: count or 1]]
    judge(again, "decimal" if count or module.operations < 10 * DECIMAL_OPERATIONS else "extended")

    def fault(wrong: Mask, what: str) -> str | None:
        return (
            f"{what} on {wrong.sum():,} of {len(x):,} inputs, first {x[wrong.argmax()].tolist()}"
            if wrong.any()
            else None
        )

    refused = (~in_range & oracle.in_range(program.model, x))[n_synthetic:]
    fidelity = Fidelity(
        inputs=len(used) + int(loud.sum()),
        bound=float(program.bound.max()),
        largest_error=float(judged["error"].max()),
        largest_share_of_bound=float(judged["share"].max()),
        largest_probability_error=float(judged["probability_error"].max())
        if program.model.head.probabilities
        else None,
        rows=len(x) - n_synthetic,
        rows_certain=int(np.count_nonzero(replies["certain"][n_synthetic:])),
        rows_relabelled=int(judged["relabelled"][n_synthetic:].sum() + refused.sum()),
        rows_between_counts=int(refused.sum()) if program.counts else 0,
    )
    return _Compared(
        fidelity,
        fault(judged["share"] > 1, "a score errs by more than its bound")
        or fault(
            (judged["usual_error"] > UNPROVEN_TOLERANCE) & (program.usual_bound.max() >= MARGIN),
            f"the bound is no evidence, and a score errs by over {UNPROVEN_TOLERANCE} of the margin",
        )
        or fault(judged["bad_probability"], "a probability errs by more than its bound"),
        fault(misjudged, "the status is wrong") or fault(judged["bad_label"], "the class is not the exact model's"),
    )


def _judge(program: Program, x: Floats, replies: NDArray[np.void], precision: oracle.Precision) -> NDArray[np.void]:
    model, code, judged = program.model, as_prediction(program, replies), np.zeros(len(x), dtype=_JUDGED)
    scores = oracle.scores(model, x, precision)
    exact = oracle.answer(model, x, scores)
    bounds = score_bounds(program, x)
    errors = oracle.errors(_finite(code.scores), scores)
    judged["error"] = errors.max(axis=1)
    with np.errstate(over="ignore"):
        judged["share"] = _finite(errors / np.maximum(bounds, np.finfo(np.float64).tiny)).max(axis=1)

    scores, tolerance = scores.astype(np.float64), np.zeros(len(x))
    low, high = model.usual_ranges
    judged["usual_error"] = (errors / np.maximum(np.abs(scores), MARGIN)).max(axis=1) * ((low <= x) & (x <= high)).all(
        axis=1
    )
    if exact.probabilities is not None and code.probabilities is not None:
        tolerance = _probability_tolerance(program, scores, bounds)
        judged["probability_error"] = np.abs(_finite(code.probabilities) - exact.probabilities).max(axis=1)
        judged["bad_probability"] = judged["probability_error"] > tolerance
    judged["relabelled"] = _differs(code, exact)
    judged["bad_label"] = judged["relabelled"] & (
        (replies["certain"] != 0) | is_settled(model, exact, scores, bounds, tolerance)
    )
    return judged


def judge_loud(program: Program, replies: NDArray[np.void]) -> NDArray[np.void]:
    code, judged = as_prediction(program, replies), np.zeros(len(replies), dtype=_JUDGED)
    judged["error"] = np.abs(_finite(code.scores[:, 0]) - oracle.loud_score(program.model))
    judged["share"] = judged["error"] / max(program.bound[0], np.finfo(np.float64).tiny)
    judged["relabelled"] = judged["bad_label"] = code.class_index != 0
    return judged


def block_rows(model: Model) -> int:
    """So many are judged at once, which keeps the memory small however many scores or features there are."""
    return min(BLOCK_ROWS, 1 + BLOCK_VALUES // max(model.n_scores, model.row_length))


def score_bounds(program: Program, x: Floats) -> Floats:
    """(rows, scores). Those within the range of the training data are tighter."""
    low, high = program.model.usual_ranges
    return np.where(((low <= x) & (x <= high)).all(axis=1)[:, None], program.usual_bound, program.bound)


def _finite(values: Floats) -> Floats:
    """NaN and infinity count as very wrong."""
    return np.where(np.isfinite(values), values, 1e300)


def _differs(code: Prediction, exact: oracle.Answer) -> Mask:
    return np.asarray(
        (code.status != exact.status) | ((exact.status == Status.OK) & (code.class_index != exact.class_index))
    )


def _probability_tolerance(program: Program, scores: Floats, bounds: Floats) -> Floats:
    assert program.model.head.probabilities
    if program.probability_bound is None:
        return np.asarray(
            COUPLING_TOLERANCE + np.abs(program.model.head.probabilities.slopes).max() * bounds.max(axis=1)
        )
    unproven = program.probability_needs_signs & (np.abs(scores) <= 2 * bounds).any(axis=1)
    return np.where(unproven, 1.0, program.probability_bound + 1e-14)  # the oracle's own probabilities are float64


def is_settled(model: Model, exact: oracle.Answer, scores: Floats, bounds: Floats, tolerance: Floats) -> Mask:
    """Where the margins exceed the tolerances, whatever the code says of its certainty."""
    rule, p = model.head.probabilities, exact.probabilities
    if rule and rule.decides and p is not None:
        losses = np.sort(oracle.expected_losses(model, p), axis=1)
        weight = 1 if rule.loss is None else rule.loss.sum(axis=0).max()
        settled = losses[:, 1] - losses[:, 0] > 4 * weight * tolerance
    else:
        settled = oracle.settled_by_scores(model, scores, bounds)
    if rule and rule.doubt_below and p is not None:
        settled &= np.abs(p[np.arange(len(p)), exact.class_index] - rule.doubt_below) > 2 * tolerance
    if exact.novelty is not None:
        settled &= np.abs(exact.box - 1) > NOVELTY_TOLERANCE
        settled = (settled & (exact.novelty < 1 - NOVELTY_TOLERANCE)) | (exact.novelty > 1 + NOVELTY_TOLERANCE)
    return np.asarray(settled)


def check_rows(checklist: Checklist, plan: Plan, replies: Replies, as_stated: Module) -> None:
    """`as_stated` has the bounds and the fraction bits that the header states."""
    found = compare_with_oracle(as_stated, plan.x, replies.rows, plan.n_synthetic_rows)
    checklist.fidelity = fidelity = found.fidelity
    within = f"largest error {fidelity.largest_error:.2g} on {fidelity.inputs:,} inputs; bound {fidelity.bound:.2g}"
    checklist.judge("scores against the oracle", found.score_fault, within)
    if fidelity.bound >= MARGIN and not found.score_fault:
        usual_bound = float(as_stated.program.usual_bound.max())
        within += f", which is above the margin and so no evidence; within the training data's range, {usual_bound:.2g}"
        checklist.record("scores against the oracle", "incomplete" if usual_bound >= MARGIN else "passed", within)
    same = "the same wherever the code is certain or the margins exceed the bound"
    if fidelity.rows_between_counts:
        same += (
            f"; {fidelity.rows_between_counts:,} of your rows get no class, since a value is no whole number of steps"
        )
    checklist.judge("classes against the oracle", found.label_fault, same)
