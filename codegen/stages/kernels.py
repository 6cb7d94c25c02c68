"""The function `kernel(u, i)` of one expansion, with limits on its value and on its error."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft
from plainsvm.codegen.ir.nodes import Expr, Function, Type, Variable, select
from plainsvm.codegen.numerics.affine import USUAL, WHOLE, AffineMap, Inputs, feature_map, weighted_sums, write_map
from plainsvm.codegen.numerics.distance import distance_to
from plainsvm.codegen.numerics.elementary import (
    ARGUMENT_BITS,
    RECIPROCAL_BITS,
    UNIT_BITS,
    decay_anywhere,
    exponential,
    reciprocal,
)
from plainsvm.codegen.numerics.interval import Enclosure
from plainsvm.model import Expansion, Floats

# Upper limits, over r ≥ 0, of the slope of exp(-r²) and of r times that slope: √(2/e) and 2/e.
_STEEPEST, _STEEPEST_RELATIVE = 0.8578, 0.7358

POWER_WIDTH = 36
"""In `fixed`, a polynomial kernel's base has 25 bits and its powers 36, so that their product fits."""


@dataclass(frozen=True)
class KernelCode:
    u: Variable
    function: Function
    bits: int
    magnitude: Enclosure
    """(range, centre), like the error."""
    error: Enclosure
    can_vanish: bool = False
    """Some accepted input is so far from some centre that the kernel is taken as 0."""


def write_kernel(
    draft: Draft, body: Body, inputs: Inputs, expansion: Expansion, centres: Floats, suffix: str
) -> KernelCode:
    """Scale the inputs in `body`, and define the kernel for these of the expansion's centres."""
    exact = feature_map(draft.model, inputs, [factors[0] for factors in expansion.factors()])
    write = _gaussian if expansion.kernel.kind == "rbf" else _of_dot_product
    return write(draft, body, inputs, expansion, exact, centres, suffix)


def _define(draft: Draft, suffix: str, u: Variable, i: Variable, body: Body, result: Expr, formula: str) -> Function:
    doc = "The kernel of the scaled inputs and centre i."
    return draft.define(f"kernel{suffix}", (replace(u, writable=False), i), body, result, doc=doc, formula=formula)


def _gaussian(
    draft: Draft, outer: Body, inputs: Inputs, expansion: Expansion, exact: AffineMap, centres: Floats, suffix: str
) -> KernelCode:
    decay = exponential(draft)
    stretch = (decay.rate * expansion.kernel.gamma).sqrt()  # gamma is folded into the scaling
    names = (f"scale{suffix}", f"centres{suffix}")
    distance = distance_to(draft, outer, inputs, names, exact.times(stretch), Enclosure.of(centres) * stretch)
    body, i = Body(), Variable("i", Type.INDEX)
    t = distance.write(body, i)
    can_vanish = distance.greatest * 2.0 ** draft.arithmetic.shift(ARGUMENT_BITS) >= decay.cutoff.value
    result = select(t < decay.cutoff, decay.function(t), 0) if can_vanish else decay.function(t)
    function = _define(draft, suffix, distance.u, i, body, result, "exp(-gamma * |z - centre[i]|^2)")

    per_unit = decay.rate.reciprocal().sqrt()
    moved = distance.slip * per_unit * _STEEPEST + distance.stretch * (1 + distance.stretch * 2) * _STEEPEST_RELATIVE
    error = moved + distance.truncation + decay.error
    return KernelCode(distance.u, function, draft.arithmetic.shift(UNIT_BITS), error * 0 + 1, error, can_vanish)


def _of_dot_product(
    draft: Draft, outer: Body, inputs: Inputs, expansion: Expansion, exact: AffineMap, centres: Floats, suffix: str
) -> KernelCode:
    arithmetic, kernel = draft.arithmetic, expansion.kernel
    reach = exact.magnitude(inputs.centred).upper
    bits = np.minimum(arithmetic.bits(reach[WHOLE], 30), arithmetic.bits(reach[USUAL], 26))
    u, signal = write_map(draft, outer, inputs, f"scale{suffix}", exact, bits)
    bases = AffineMap(Enclosure.of(centres) * kernel.gamma, Enclosure.of(np.full(len(centres), kernel.coef0)))
    if kernel.kind == "sigmoid":
        bases, base_bits = bases.times(exponential(draft).rate * 2), arithmetic.shift(ARGUMENT_BITS)
    else:
        base_bits = int(arithmetic.bits(bases.magnitude(signal).upper.max(), 61 - POWER_WIDTH))
    doc = "One row for each centre, with gamma folded in."
    sums = weighted_sums(draft, f"centres{suffix}", doc, bases, signal, np.full(len(centres), base_bits))
    body, i = Body(), Variable("i", Type.INDEX)
    base = body.let("base", sums.write(draft, body, i, u, arithmetic.wide))
    base_size, base_error = sums.output.magnitude, sums.output.error

    if kernel.kind == "sigmoid":
        result, error = _tanh(draft, body, base)
        function = _define(draft, suffix, u, i, body, result, "tanh(gamma * z . centre[i] + coef0)")
        return KernelCode(u, function, arithmetic.shift(UNIT_BITS), base_error * 0 + 1, error + base_error * 0.5)

    power, power_bits, size, error = base, base_bits, base_size, base_error
    for degree in range(2, kernel.degree + 1):
        error = error * (base_size + base_error) + size * base_error
        size = size * base_size
        new_bits = min(power_bits + base_bits, int(arithmetic.bits((size + error).upper.max(), POWER_WIDTH)))
        name, shift = f"power_{degree}", power_bits + base_bits - new_bits
        power, power_bits = body.let(name, draft.product(body, name, power, base, shift, arithmetic.wide)), new_bits
        error += (size + error) * arithmetic.growth(1) + arithmetic.quantum(new_bits)
        arithmetic.check_size((size + error).upper)
    function = _define(draft, suffix, u, i, body, power, f"(gamma * z . centre[i] + coef0)^{kernel.degree}")
    return KernelCode(u, function, power_bits, size, error)


def _tanh(draft: Draft, body: Body, base: Expr) -> tuple[Expr, Enclosure]:
    """tanh(a) = ±(1 - e) / (1 + e) with e = exp(-2|a|). Its slope in e is at most 2 in size."""
    arithmetic, one = draft.arithmetic, draft.number(1, UNIT_BITS)
    invert, relative = reciprocal(draft, 2)
    e = body.let("e", decay_anywhere(draft)(select(base < 0, 0 - base, base)))
    size = body.let("size", draft.product(body, "size", one - e, invert(one + e), RECIPROCAL_BITS, arithmetic.wide))
    error = exponential(draft).error * 2.01 + relative * 1.01 + arithmetic.growth(4) + arithmetic.quantum(UNIT_BITS)
    return select(base < 0, 0 - size, size), error
