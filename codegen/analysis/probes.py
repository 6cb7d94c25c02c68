"""Made-up rows where the model is active: they test its conditioning, and become the self test's known answers."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.counts import Counts
from plainsvm.codegen.ir.execution import classify, load
from plainsvm.codegen.numerics.interval import ordered_sum
from plainsvm.codegen.program import Program
from plainsvm.model import Floats, Model, Transform
from plainsvm.prediction.scores import scores_of

MAX_ERROR = 0.05
"""A twentieth of the margin. Of a score above 1, a twentieth of the score."""
_OPERATIONS = 600_000
"""About so many are spent on probes, which takes a tenth of a second."""


def probe_rows(model: Model, count: int) -> Floats:
    """Each lies a little off a centre or, under linear kernels, anywhere in the middle of the usual range."""
    draw = random.Random(0).random  # its sequence is the same in every version of Python
    low, high = model.usual_ranges
    rows = _probe_features(model, count, draw)
    varies = high > low
    if model.transform.steps:
        rows = _coarse(model.transform.inputs_of(rows))
    else:
        varies &= model.transform.scaled(high) != model.transform.scaled(low)
    steps = np.array([given.count_value for given in model.row_inputs])
    whole = np.array([given.is_count for given in model.row_inputs])
    rows = np.where(whole, np.rint(rows / steps) * steps, rows)
    # Rounded to coarse counts, a row could be its centre again, and so a training row. One count is moved inward.
    for row in rows if (counts := np.flatnonzero(whole & varies)).size else ():
        j = counts[int(draw() * len(counts))]
        row[j] += steps[j] if row[j] < (low[j] + high[j]) / 2 else -steps[j]
    least, most = np.where(whole, Counts.of(model).limits(model.usual_ranges) * steps, model.usual_ranges)
    return np.asarray(np.clip(np.clip(rows, least, most), low, high))


def _probe_features(model: Model, count: int, draw: Callable[[], float]) -> Floats:
    """The rows as they are after the steps, where a heavy tail no longer hides the bulk."""
    scaling, (low, high) = model.transform.scaling, model.transform.feature_ranges(model.usual_ranges)
    if model.transform.steps:
        low, high = _coarse(low), _coarse(high)
    varies = (high > low) & (scaling.apply(high) != scaling.apply(low))
    span = np.where(varies, high - low, 1.0)
    with_centres = [expansion for expansion in model.expansions if not expansion.kernel.is_linear]
    shares = np.array([[0.25 + draw() / 2 for _ in low] for _ in range(count)])
    draws = np.array([draw() for _ in (shares if with_centres else ())])
    for number, expansion in enumerate(with_centres):
        own = slice(number, None, len(with_centres))
        centres = expansion.centres[(draws[own] * len(expansion.centres)).astype(int)]
        z = scaling.apply(low + shares[own] * span * varies)
        z = _moved_onto(model.transform, z, [factors[0] for factors in expansion.factors()], centres)
        shares[own] = (scaling.invert(z) - low) / span + (shares[own] - 0.5) / 64
    # The coarse grid makes the rows the same on every machine; its odd size gives them many significant bits.
    return np.asarray(low + np.rint(np.clip(shares, 0, 1) * 4093) / 4093 * span * varies)


def _coarse(values: Floats) -> Floats:
    """To 28 bits, since the last bits of a library's logarithm differ from machine to machine."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(np.ldexp(fractions, 28)), exponents - 28))


def _moved_onto(transform: Transform, z: Floats, columns: list[int], targets: Floats) -> Floats:
    """The nearest rows whose projections have the targets in these columns.

    By Gram and Schmidt, in sums of a fixed order: a LAPACK's last bits vary, and these rows reach the generated text.
    """
    if transform.projection is None:
        z[:, columns] = targets
        return z
    matrix, wanted = transform.projection.matrix[columns], (targets - transform.projection.offset[columns]).T
    for i, original in enumerate(np.sqrt(ordered_sum(matrix * matrix))):
        length = np.sqrt(ordered_sum(matrix[i] * matrix[i]))
        if length > 1e-9 * original:  # or else the earlier columns have settled this one
            direction, position = matrix[i] / length, wanted[i] / length
            z = z + (position - ordered_sum(z * direction))[:, None] * direction
            overlaps = ordered_sum(matrix * direction)[:, None]
            matrix, wanted = matrix - overlaps * direction, wanted - overlaps * position
    return z


def run_probes(program: Program) -> NDArray[Any]:
    """Encoded rows for the self test. Refuses a model that is too ill-conditioned for the arithmetic."""
    cost = sum(count_operations(program.entry_points[0]).values())
    suspect = program.usual_bound.max() > MAX_ERROR
    # Few operations could by chance round alike when fused, so a small model gets more known answers.
    n_known = min(max(2000 // cost, 4 if cost < _OPERATIONS else 2), 64)
    rows = probe_rows(program.model, max(n_known, min(_OPERATIONS // cost, 64) * suspect))
    encoded = program.encode(rows)
    if suspect:
        names = load(program)
        scores = [classify(program, names, row).scores for row in encoded.tolist()]
        _check_conditioning(program, rows, np.ldexp(scores, -program.score_bits))
    return encoded[: 2 if program.model.window else n_known]


def _check_conditioning(program: Program, rows: Floats, scores: Floats) -> None:
    model, arithmetic = program.model, program.arithmetic
    exact = scores_of(model, rows)
    linear = all(expansion.kernel.is_linear for expansion in model.expansions)
    # Rows near a linear model's boundary are unknown, but its integer error is the same there as anywhere.
    worst = float((np.abs(scores - exact) / (1 if linear and arithmetic.fixed else np.maximum(np.abs(exact), 1))).max())
    if worst <= MAX_ERROR:
        return
    reason = f"it is too ill-conditioned, with scores that err by {worst:.2g} where the margin is 1"
    rounded = program.decode(program.encode(rows))
    steps = np.abs(model.transform.scaled(rounded) - model.transform.scaled(rows)).max(axis=0)
    if np.abs(scores_of(model, rounded) - exact).max() > worst / 4:
        name = model.transform.names(model.feature_names)[int(steps.argmax())]
        if arithmetic.fixed and (step := {given.name: given.step for given in model.inputs}.get(name)):
            reason += f", because a step of {step:g} cannot resolve the variation of {name!r}"
            raise arithmetic.refusal(reason, "train with a smaller --step")
        raise arithmetic.refusal(
            f"{reason}, because an input of that type cannot resolve the variation of {name!r}",
            f"subtract the typical value of {name!r} before training and predicting"
            + ", declare a narrower range (--range)" * arithmetic.fixed,
        )
    remedy = "train with a lower cost or a higher gamma, or compact the model"
    if arithmetic.fixed and not all(expansion.kernel.facts.of_distance for expansion in model.expansions):
        remedy = "declare narrower ranges (--range), lower the cost or the degree"
    raise arithmetic.refusal(reason, remedy)
