"""The function `kernel(u, i)` of one expansion, with limits on its value and on its error."""

from dataclasses import dataclass, replace
from typing import assert_never

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, absolute, select
from plainsvm.codegen.numerics.affine import AffineMap, feature_map, weighted_sums, write_map
from plainsvm.codegen.numerics.distance import distance_to
from plainsvm.codegen.numerics.elementary import (
    ARGUMENT_BITS,
    EXPONENTIAL,
    ONLY_TIE_IS_ZERO,
    RECIPROCAL_BITS,
    UNIT_BITS,
    exponential,
    exponential_anywhere,
    reciprocal,
)
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE, Features, Signal
from plainsvm.model import Expansion, Floats, Ints, Kernel, Model

# Upper limits, over r ≥ 0, of the slope of exp(-r²) and of r times that slope: √(2/e) and 2/e.
_STEEPEST, _STEEPEST_RELATIVE = 0.8578, 0.7358

POWER_WIDTH = 36
"""In `fixed`, a polynomial kernel's base has 25 bits and its powers 36, so that their product fits."""


@dataclass(frozen=True)
class KernelCode:
    u: Variable
    function: Function
    bits: int
    magnitude: Interval
    """(range, centre), like the error."""
    error: Interval
    can_vanish: bool = False
    """Some accepted input is so far from some centre that the kernel is taken as 0."""
    width: int = UNIT_BITS
    """In `fixed`, the bits of its greatest value."""


def write_kernel(
    builder: ProgramBuilder, body: Body, features: Features, expansion: Expansion, centres: Floats, suffix: str
) -> KernelCode:
    """Scale the features in `body`, and define the kernel for these of the expansion's centres."""
    columns = np.array([factors[0] for factors in expansion.factors()])
    kept = _telling_columns(builder.model, columns, centres)
    exact = feature_map(builder.model, features, columns[kept].tolist())
    writer = _KernelWriter(builder, body, features, expansion.kernel, exact, centres[:, kept], suffix)
    match expansion.kernel.kind:
        case "rbf":
            return writer.gaussian()
        case "poly":
            return writer.polynomial()
        case "sigmoid":
            return writer.sigmoid()
        case "linear" | "custom":
            raise AssertionError("a linear kernel collapses to weights, and a custom one is refused")
        case _:
            assert_never(expansion.kernel.kind)


def _telling_columns(model: Model, columns: Ints, centres: Floats) -> Ints:
    """A feature that was constant in training is 0 in every row and every centre, and adds nothing to any kernel."""
    everything = np.arange(len(columns))
    if model.transform.projection:
        return everything
    telling = np.flatnonzero((model.transform.scaling.scales[columns] != 0) | centres.any(axis=0))
    return telling if len(telling) else everything


_CENTRE = Variable("i", Type.INDEX)


@dataclass(frozen=True)
class _KernelWriter:
    builder: ProgramBuilder
    outer: Body
    features: Features
    kernel: Kernel
    exact: AffineMap
    centres: Floats
    suffix: str

    def _define(
        self, u: Variable, body: Body, result: Expr, doc: str, formula: str, takes: Quantity, gives: Quantity
    ) -> Function:
        parameters, contract = (replace(u, writable=False), _CENTRE), {u.name: takes, RESULT: gives}
        doc = f"The kernel of centre i, {doc}"
        return self.builder.define(
            f"kernel{self.suffix}", parameters, body, result, doc=doc, formula=formula, contract=contract
        )

    def _gives(self, bits: int, magnitude: Interval, error: Interval, signed: bool = True) -> Quantity:
        most = (magnitude + error).upper[WHOLE].max()
        return self.builder.quantity(bits, (-most if signed else 0, most), error.upper[WHOLE].max())

    def gaussian(self) -> KernelCode:
        builder, exp, body = self.builder, exponential(self.builder), Body()
        root_gamma = (exp.rate * self.kernel.gamma).sqrt()
        names, centres = (f"scale{self.suffix}", f"centres{self.suffix}"), Interval.of(self.centres) * root_gamma
        distance = distance_to(builder, self.outer, self.features, names, self.exact.times(root_gamma), centres)
        t = distance.write(body, _CENTRE)
        can_vanish = distance.greatest * 2.0 ** builder.arithmetic.shift(ARGUMENT_BITS) >= exp.cutoff.value
        result = select(t < exp.cutoff, exp.function(t), 0) if can_vanish else exp.function(t)

        per_unit, relative = exp.rate.reciprocal().sqrt(), distance.relative_error
        moved = distance.absolute_error * per_unit * _STEEPEST + relative * (1 + relative * 2) * _STEEPEST_RELATIVE
        error = moved + distance.truncation + exp.error
        magnitude, bits = error * 0 + 1, builder.arithmetic.shift(UNIT_BITS)
        doc = f"exp(-gamma * squared distance). The model's gamma is folded into {names[0]} and {names[1]}."
        formula = f"{EXPONENTIAL}(t){', or 0 from CUTOFF on' * can_vanish}, where t = {distance.formula}"
        gives = self._gives(bits, magnitude, error, signed=False)
        function = self._define(distance.u, body, result, doc, formula, distance.u_quantity, gives)
        return KernelCode(distance.u, function, bits, magnitude, error, can_vanish)

    def _scaled(self) -> tuple[Variable, Signal, AffineMap]:
        """For kernels of a dot product: u, and the map from it to gamma·centre·u + coef0 for each centre."""
        arithmetic, magnitude = self.builder.arithmetic, self.exact.magnitude(self.features.centred).upper
        bits = np.minimum(arithmetic.bits(magnitude[WHOLE], 30), arithmetic.bits(magnitude[USUAL], 26))
        name, doc = f"scale{self.suffix}", "Scales the features as the model does."
        u, signal = write_map(self.builder, self.outer, self.features, name, doc, self.exact, bits)
        constants = Interval.of(np.full(len(self.centres), self.kernel.coef0))
        return u, signal, AffineMap(Interval.of(self.centres) * self.kernel.gamma, constants)

    def _base(self, body: Body, u: Variable, signal: Signal, bases: AffineMap, bits: int) -> tuple[Expr, Signal, str]:
        builder, doc = self.builder, "One row for each centre, with gamma folded in."
        sums = weighted_sums(builder, f"centres{self.suffix}", doc, bases, signal, np.full(len(self.centres), bits))
        base = body.let("base", sums.write(builder, body, _CENTRE, u, builder.arithmetic.wide))
        return base, sums.output, f"where base = {sums.formula(builder, 'i', 'u[j]')}"

    def polynomial(self) -> KernelCode:
        builder, arithmetic, body = self.builder, self.builder.arithmetic, Body()
        u, signal, bases = self._scaled()
        base_bits = int(arithmetic.bits(bases.magnitude(signal).upper.max(), 61 - POWER_WIDTH))
        base, known, where = self._base(body, u, signal, bases, base_bits)
        power, bits, size, error = base, base_bits, known.magnitude, known.error
        for degree in range(2, self.kernel.degree + 1):
            error = error * (known.magnitude + known.error) + size * known.error
            size = size * known.magnitude
            new_bits = min(bits + base_bits, int(arithmetic.bits((size + error).upper.max(), POWER_WIDTH)))
            name, shift = f"power_{degree}", bits + base_bits - new_bits
            power, bits = body.let(name, builder.product(body, name, power, base, shift, arithmetic.wide)), new_bits
            error += (size + error) * arithmetic.growth(1) + arithmetic.quantum(new_bits)
            arithmetic.check_size((size + error).upper)
        doc = f"(gamma * dot product + coef0)^{self.kernel.degree}. The model's gamma and coef0 are folded into base."
        formula = f"base^{self.kernel.degree}{builder.times_power(self.kernel.degree * base_bits - bits)}, {where}"
        function = self._define(u, body, power, doc, formula, signal.quantity, self._gives(bits, size, error))
        return KernelCode(u, function, bits, size, error, width=POWER_WIDTH)

    def sigmoid(self) -> KernelCode:
        """tanh(a) = ±(1 - e) / (1 + e) with e = exp(-2|a|). Its slope in e is at most 2 in size."""
        builder, arithmetic, body = self.builder, self.builder.arithmetic, Body()
        (u, signal, bases), exp, one = self._scaled(), exponential(builder), builder.one(UNIT_BITS)
        base, known, where = self._base(body, u, signal, bases.times(exp.rate * 2), arithmetic.shift(ARGUMENT_BITS))
        invert, relative = reciprocal(builder, 2)
        e = body.let("e", exponential_anywhere(builder)(absolute(base)))
        size = body.let(
            "size", builder.product(body, "size", one - e, invert(one + e), RECIPROCAL_BITS, arithmetic.wide)
        )
        result = select((base < 0).equivalent(ONLY_TIE_IS_ZERO, once_tried=True), 0 - size, size)
        # The added hundredths cover the products of two errors.
        error = exp.error * 2.01 + relative * 1.01 + arithmetic.growth(4) + arithmetic.quantum(UNIT_BITS)
        magnitude, error, bits = known.error * 0 + 1, error + known.error * 0.5, arithmetic.shift(UNIT_BITS)
        doc = "tanh(gamma * dot product + coef0). The model's gamma and coef0 are folded into base."
        unit = one.name if isinstance(one, Const) and one.name else "1"
        formula = f"sign(base) * ({unit} - e) / ({unit} + e){builder.times_power(-UNIT_BITS)}, "
        formula += f"{where} and e = {EXPONENTIAL}_clamped(|base|)"
        function = self._define(u, body, result, doc, formula, signal.quantity, self._gives(bits, magnitude, error))
        return KernelCode(u, function, bits, magnitude, error)
