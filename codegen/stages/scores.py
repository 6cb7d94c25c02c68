"""The function that computes every score, and the bound on its error."""

from dataclasses import dataclass

from plainsvm.codegen.ir.builder import Body, Draft, table
from plainsvm.codegen.ir.nodes import Function, Type, Variable
from plainsvm.codegen.numerics.affine import USUAL, WHOLE, Inputs
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.codegen.stages.kernel_sums import kernel_part
from plainsvm.codegen.stages.weights import collapses, weights_part

FEWEST_BITS = 12
"""Integer scores have 32 bits, unless that would leave them fewer fraction bits than this."""
WIDE_SCORE_WIDTH = 44


@dataclass(frozen=True)
class Scores:
    function: Function
    type: Type
    bits: int
    magnitude: Enclosure
    """(range, score), like the error."""
    error: Enclosure

    def parameter(self, draft: Draft) -> Variable:
        return Variable("scores", self.type, (draft.n_scores,), alias="score_t")


def write_scores(draft: Draft, inputs: Inputs) -> Scores:
    arithmetic, intercepts, parts = draft.arithmetic, Enclosure.of(draft.model.intercepts), {}
    for number, expansion in enumerate((e for e in draft.model.expansions if e.coefficients.nnz), start=1):
        suffix = f"_{number}" if number > 1 else ""
        if collapses(expansion):
            parts[f"add_weighted{suffix}"], constant = weights_part(draft, inputs, expansion, suffix)
            intercepts += constant
        else:
            parts[f"add_kernels{suffix}"] = kernel_part(draft, inputs, expansion, suffix)

    total = sum((part.magnitude for part in parts.values()), start=abs(intercepts) * [[1], [1]]).upper.max(axis=1)
    arithmetic.check_size(total)
    kind, bits = arithmetic.real, int(arithmetic.bits(total[WHOLE], 30))
    if arithmetic.fixed and bits < FEWEST_BITS:
        kind, bits = Type.I64, int(arithmetic.bits(total[WHOLE], WIDE_SCORE_WIDTH))
    bits = min(bits, max(int(arithmetic.bits(total[USUAL], 26)), arithmetic.shift(16)))

    stored = arithmetic.store(intercepts, bits)
    start = table("intercepts", "Where each score starts.", stored.raw)
    body, scores = Body(), Variable("scores", kind, (draft.n_scores,), writable=True, alias="score_t")
    for s in body.each("s", draft.n_scores):
        body.set(scores[s], start[s].to(kind))
    magnitude, error = abs(intercepts) * [[1], [1]], stored.error * [[1], [1]]
    for name, part in parts.items():
        part_error, additions = part.finish(scores, bits)
        error += (magnitude + error) * arithmetic.growth(additions) + part_error
        magnitude += part.magnitude
        function = draft.define(name, (draft.x, scores), part.body, doc=part.doc, formula=part.formula)
        body.do(function(draft.x, scores))
    function = draft.define(
        "compute_scores", (draft.x, scores), body, doc="The decision values.", formula="scores[s] = intercept[s] + ..."
    )
    return Scores(function, kind, bits, magnitude, error)
