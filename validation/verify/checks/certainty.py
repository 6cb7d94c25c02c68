"""`is_certain` must be false where the bounds leave the class open, and true where they leave it far from open.

That a certain class is the exact model's is checked with the rows. A wrong class is so rare, though, that this alone
would not expose an `is_certain` that is always true.
"""

import numpy as np

from plainsvm.codegen.program import Program
from plainsvm.model import Floats, Status
from plainsvm.prediction.rows import Prediction
from plainsvm.text import counted
from plainsvm.validation import oracle
from plainsvm.validation.harness.decoding import as_prediction
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks.fidelity import NOVELTY_TOLERANCE, Mask, block_rows, score_bounds

FAR = 4
"""In bounds. The code rounds them up, and uses those of the whole range where they are at most twice as wide."""
PROBABILITY_STEP = 2.0**-15
"""The code widens its bound on probabilities by their own resolution, which is at most this."""


def check_certainty(checklist: Checklist, replies: Replies) -> None:
    program, classified = checklist.module.program, np.flatnonzero(replies.rows["status"] == Status.OK)
    certain, step = replies.rows["certain"] != 0, block_rows(program.model)
    left_open, clear = np.zeros((2, len(certain)), dtype=bool)
    for block in (classified[start : start + step] for start in range(0, len(classified), step)):
        x, code = program.decode(replies.cases.rows[block]), as_prediction(program, replies.rows[block])
        left_open[block], clear[block] = _left_open(program, code), _clear(program, x, code)
    fault = None
    for wrong, what in (
        (certain & left_open, "true although the bounds leave the class open"),
        (~certain & clear, "false although the margins are far beyond the bounds"),
    ):
        if wrong.any():
            first = program.decode(replies.cases.rows[wrong.argmax()]).tolist()
            fault = f"it is {what}, on {counted(int(wrong.sum()), 'input')}, first {first}"
    detail = f"false on {counted(int(left_open.sum()), 'input')} within the bounds, true on {clear.sum():,} far beyond"
    checklist.judge("is_certain", fault, detail)


def _probability_lead(program: Program, code: Prediction) -> Floats:
    """At least so much must the probabilities move for another class, or for doubt. Infinite if they have no say."""
    rule, p, lead = program.model.head.probabilities, code.probabilities, np.full(len(code.status), np.inf)
    if rule and p is not None and rule.decides:
        losses = np.sort(oracle.expected_losses(program.model, p), axis=1)
        lead = (losses[:, 1] - losses[:, 0]) / (2 if rule.loss is None else 2 * (rule.loss.max() or 1))
    if rule and p is not None and rule.doubt_below:
        lead = np.minimum(lead, p[np.arange(len(p)), code.class_index] - rule.doubt_below)
    return lead


def _left_open(program: Program, code: Prediction) -> Mask:
    """Even under the bounds of the usual range, which are the tightest."""
    model, lead = program.model, _probability_lead(program, code)
    left_open = lead <= program.usual_probability_bound / 2
    if not model.head.probabilities_decide:
        left_open |= ~oracle.settled_by_scores(model, code.scores, program.usual_bound / 2)
    return left_open


def _clear(program: Program, x: Floats, code: Prediction) -> Mask:
    model, bounds = program.model, FAR * score_bounds(program, x)
    if program.arithmetic.fixed:
        bounds += FAR * 2.0**-program.score_bits
    probability_bound = 1 if program.probability_bound is None else program.probability_bound + PROBABILITY_STEP
    clear = _probability_lead(program, code) > (FAR + len(model.classes)) * probability_bound
    if not model.head.probabilities_decide:
        clear &= oracle.settled_by_scores(model, code.scores, bounds)
    if program.probability_needs_signs:
        clear &= (np.abs(code.scores) > bounds).all(axis=1)
    if model.novelty:
        clear &= oracle.depth(model.novelty, oracle.scaled(model, x, "double")) > NOVELTY_TOLERANCE
        clear &= oracle.box_distance(model, x, code.class_index) < 1 - NOVELTY_TOLERANCE
    return clear
