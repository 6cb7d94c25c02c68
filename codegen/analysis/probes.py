"""Made-up rows where the model is active: they test its conditioning, and become the self test's known answers."""

import random
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.ir.execution import classify, load
from plainsvm.codegen.ir.nodes import Table
from plainsvm.codegen.program import KnownAnswers, Program
from plainsvm.model import Floats, Model
from plainsvm.prediction.scores import scores_of

MAX_ERROR = 0.05
"""A twentieth of the margin. Of a score above 1, a twentieth of the score."""
_OPERATIONS = 600_000
"""About so many are spent on probes, which takes a tenth of a second."""


def probe_rows(model: Model, count: int) -> Floats:
    """Each lies a little off a centre or, under linear kernels, anywhere in the middle of the usual range."""
    draw = random.Random(0).random  # its sequence is the same in every version of Python
    low, high = model.usual_ranges
    offsets, scales = model.transform.scaling.offsets, model.transform.scaling.scales
    varies = (high > low) & (scales != 0)
    span = np.where(varies, high - low, 1.0)
    with_centres = [expansion for expansion in model.expansions if not expansion.kernel.is_linear]
    shares = np.array([[0.25 + draw() / 2 for _ in low] for _ in range(count)])
    for number, share in enumerate(shares if with_centres else ()):
        expansion = with_centres[number % len(with_centres)]
        columns = [factors[0] for factors in expansion.factors()]
        centre = expansion.centres[int(draw() * len(expansion.centres))]
        z = (low + share * span * varies - offsets) * scales
        if model.transform.projection:
            matrix = model.transform.projection.matrix[columns]
            z += np.linalg.lstsq(matrix, centre - model.transform.projection.offset[columns] - matrix @ z)[0]
        else:
            z[columns] = centre
        share[:] = (z / np.where(varies, scales, 1) + offsets - low) / span + (share - 0.5) / 64
    # The coarse grid makes the rows the same on every machine; its odd size gives them many significant bits.
    rows = low + np.rint(np.clip(shares, 0, 1) * 4093) / 4093 * span * varies
    whole = np.array([feature.whole for feature in model.inputs])
    rows = np.where(whole, np.rint(rows), rows)
    # Rounded to coarse counts, a row could be its centre again, and so a training row. One count is moved inward.
    for row in rows if (counts := np.flatnonzero(whole & varies)).size else ():
        j = counts[int(draw() * len(counts))]
        row[j] += 1 if row[j] < (low[j] + high[j]) / 2 else -1
    return np.asarray(np.clip(rows, low, high))


def run_probes(program: Program) -> KnownAnswers:
    """Refuses a model that is too ill-conditioned for the arithmetic."""
    cost = sum(count_operations(program.entry_points[0]).values())
    suspect = program.usual_bound.max() > MAX_ERROR
    # Few operations could by chance round alike when fused, so a small model gets more known answers.
    n_known = min(max(2000 // cost, 4 if cost < _OPERATIONS else 2), 64)
    rows = probe_rows(program.model, max(n_known, min(_OPERATIONS // cost, 64) * suspect))
    names, encoded = load(program), program.encode(rows)
    results = [classify(program, names, row) for row in encoded.tolist()]
    if suspect:
        _check_conditioning(program, rows, np.ldexp([result.scores for result in results], -program.score_bits))

    inputs = Table("known_inputs", "Made-up rows for the self test.", encoded[:n_known], program.arithmetic.real)
    tables = [table.values for table in (*program.tables, inputs)]
    members = program.records[0].members
    answers = [np.array(getattr(result, m.name), m.type.dtype) for result in results[:n_known] for m in members]
    return KnownAnswers(inputs, _checksum(tables), _checksum(tables + answers))


def _checksum(arrays: list[NDArray[Any]]) -> int:
    return zlib.crc32(b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in arrays))


def _check_conditioning(program: Program, rows: Floats, scores: Floats) -> None:
    model, arithmetic = program.model, program.arithmetic
    exact = scores_of(model, rows)
    linear = all(expansion.kernel.is_linear for expansion in model.expansions)
    # Rows near a linear model's boundary are unknown, but its integer error is the same there as anywhere.
    worst = float((np.abs(scores - exact) / (1 if linear and arithmetic.fixed else np.maximum(np.abs(exact), 1))).max())
    if worst <= MAX_ERROR:
        return
    reason = f"it is too ill-conditioned, with scores that err by {worst:.2g} where the margin is 1"
    steps = np.abs(program.decode(program.encode(rows)) - rows).max(axis=0) * np.abs(model.transform.scaling.scales)
    if np.abs(scores_of(model, program.decode(program.encode(rows))) - exact).max() > worst / 4:
        name = model.inputs[int(steps.argmax())].name
        raise arithmetic.refusal(
            f"{reason}, because an input of that type cannot resolve the variation of {name!r}",
            f"subtract the typical value of {name!r} before training and predicting"
            + ", declare a narrower range (--range)" * arithmetic.fixed,
        )
    remedy = "train with a lower cost or a higher gamma, or compact the model"
    if arithmetic.fixed and any(expansion.kernel.kind != "rbf" for expansion in model.expansions):
        remedy = "declare narrower ranges (--range), lower the cost or the degree"
    raise arithmetic.refusal(reason, remedy)
