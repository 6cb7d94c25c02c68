"""The function that computes every score, and the bound on its error."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, table
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Function, Type, Variable
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE, Features, Signal
from plainsvm.codegen.stages.expansions.kernel_sums import kernel_part
from plainsvm.codegen.stages.expansions.weights import collapses, weights_part

FEWEST_BITS = 12
"""Integer scores have 32 bits, unless that would leave them fewer fraction bits than this."""
WIDE_SCORE_WIDTH = 44


@dataclass(frozen=True)
class Scores:
    function: Function
    type: Type
    bits: int
    magnitude: Interval
    """(range, score), like the error."""
    error: Interval

    @property
    def quantity(self) -> Quantity:
        return self.function.contract["scores"]

    def parameter(self, builder: ProgramBuilder) -> Variable:
        return Variable("scores", self.type, (builder.n_scores,), alias="score_t")


def write_scores(builder: ProgramBuilder, features: Features) -> Scores:
    arithmetic, intercepts, parts = builder.arithmetic, Interval.of(builder.model.intercepts), {}
    for number, expansion in enumerate((e for e in builder.model.expansions if e.coefficients.nnz), start=1):
        suffix = f"_{number}" if number > 1 else ""
        if collapses(expansion):
            parts[f"add_weighted{suffix}"], constant = weights_part(builder, features, expansion, suffix)
            intercepts += constant
        else:
            parts[f"add_kernels{suffix}"] = kernel_part(builder, features, expansion, suffix)

    total = sum((part.magnitude for part in parts.values()), start=abs(intercepts) * [[1], [1]]).upper.max(axis=1)
    arithmetic.check_size(total)
    kind, bits = arithmetic.real, int(arithmetic.bits(total[WHOLE], 30))
    if arithmetic.fixed and bits < FEWEST_BITS:
        kind, bits = Type.I64, int(arithmetic.bits(total[WHOLE], WIDE_SCORE_WIDTH))
    bits = min(bits, max(int(arithmetic.bits(total[USUAL], 26)), arithmetic.shift(16)))

    stored = arithmetic.store(intercepts, bits)
    start = table("intercepts", "Where each score starts.", stored.raw)
    body, scores = Body(), Variable("scores", kind, (builder.n_scores,), writable=True, alias="score_t")
    for s in body.each("s", builder.n_scores):
        body.set(scores[s], start[s].to(kind))
    magnitude, error = abs(intercepts) * [[1], [1]], stored.error * [[1], [1]]
    x = features.variable

    def contract() -> dict[str, Quantity]:
        return features.contract | {scores.name: Signal(np.array(bits), magnitude, error, Interval.of(0.0)).quantity}

    for name, part in parts.items():
        part_error, additions, formula = part.finish(scores, bits)
        error += (magnitude + error) * arithmetic.growth(additions) + part_error
        magnitude += part.magnitude
        function = builder.define(name, (x, scores), part.body, doc=part.doc, formula=formula, contract=contract())
        body.do(function(x, scores))
    formula = "scores[s] = intercepts[s]" + "".join(f" + what {name} adds" for name in parts)
    function = builder.define(
        "compute_scores", (x, scores), body, doc="The decision values.", formula=formula, contract=contract()
    )
    return Scores(function, kind, bits, magnitude, error)
