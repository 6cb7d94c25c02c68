"""From raw inputs to what a kernel sees: the input format, scaling, projection, and sums of weighted inputs."""

from dataclasses import dataclass

import numpy as np

from plainsvm.codegen.ir.builder import Body, Draft, table
from plainsvm.codegen.ir.nodes import Expr, Table, Type, Variable, typed
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.codegen.numerics.interval import Enclosure, Real
from plainsvm.model import Floats, Ints, Model

WHOLE, USUAL = 0, 1
"""Magnitudes and errors have a row for the whole declared range, and one for the usual range."""


@dataclass(frozen=True)
class Signal:
    """What is known of a computed vector: each entry is within error + relative·|exact| of its exact value."""

    bits: Ints
    magnitude: Enclosure
    error: Enclosure
    relative: Enclosure

    @property
    def worst_error(self) -> Enclosure:
        return self.error + self.relative * self.magnitude

    @property
    def size(self) -> Enclosure:
        """A limit for the computed values."""
        return self.magnitude + self.worst_error


@dataclass(frozen=True)
class Inputs:
    """The inputs less an origin in the middle of the data, which every stage starts from."""

    origin: Table
    origin_value: Floats
    centred: Signal
    limits: Floats
    """(range, lower or upper, feature), in the input format."""


def input_bits(model: Model, arithmetic: Arithmetic) -> Ints:
    most = arithmetic.bits([max(-feature.low, feature.high) for feature in model.inputs], 30)
    return np.where([feature.whole for feature in model.inputs], np.minimum(most, 0), most)


def describe_inputs(draft: Draft) -> Inputs:
    features, arithmetic = draft.model.inputs, draft.arithmetic
    bits = input_bits(draft.model, arithmetic)
    ranges = np.array([[(f.low, f.high), f.usual] for f in features]).transpose(1, 2, 0)
    low, high = ranges[USUAL]
    offsets, scales = draft.model.transform.scaling.offsets, draft.model.transform.scaling.scales
    wanted = np.where((low < offsets) & (offsets < high), offsets, low / 2 + high / 2)
    # x - origin is 0 or at least a rounding unit of the origin; away from 0, that keeps its square normal.
    least = np.minimum(np.where(high > low, high - low, 1), 1 / np.where(scales, np.abs(scales), 1)) / 2**12
    origin = arithmetic.store(np.where(np.abs(wanted) < least, least, wanted), bits)

    if arithmetic.fixed:
        whole_ends = (ranges[WHOLE] == np.rint(ranges[WHOLE])).all(axis=0)  # a fractional end is rounded too
        exact = np.array([feature.whole for feature in features]) & (bits == 0) & whole_ends
        error, relative = arithmetic.quantum(bits) * ~exact, arithmetic.growth(0)
    else:  # a measurement is rounded to float32 on its way in; a float64 is the measurement
        roundings = int(arithmetic.real is Type.F32)
        error = arithmetic.growth(1.01 * roundings) * np.abs(origin.value) + arithmetic.quantum(0)
        relative = arithmetic.growth(1 + roundings)
    limits = arithmetic.store(ranges, bits)
    reach = (abs(Enclosure.of(ranges) - origin.value) + limits.error * 2 + error * 2).upper.max(axis=1)
    centred = Signal(bits, Enclosure.of(reach) * (1 + relative), error + np.zeros_like(reach), relative)
    return Inputs(table("origin", "Subtracted from the inputs first.", origin.raw), origin.value, centred, limits.raw)


@dataclass(frozen=True)
class AffineMap:
    """The exact map matrix · v + bias."""

    matrix: Enclosure
    bias: Enclosure

    def times(self, factor: Real) -> "AffineMap":
        return AffineMap(self.matrix * factor, self.bias * factor)

    def magnitude(self, signal: Signal) -> Enclosure:
        return signal.magnitude.dot(abs(self.matrix)) + abs(self.bias)

    def image(self, inputs: Inputs) -> Enclosure:
        """Where each output lies, over all accepted inputs."""
        low, high = np.ldexp(inputs.limits[WHOLE].astype(np.float64), -inputs.centred.bits)
        anywhere = Enclosure(np.full_like(low, 0.5), np.full_like(low, 0.5))  # from 0 to 1
        centred: Enclosure = anywhere * (Enclosure.of(high) - low) + low - inputs.origin_value
        return (self.matrix * centred).sum() + self.bias


def feature_map(model: Model, inputs: Inputs, columns: list[int] | None = None) -> AffineMap:
    """From the centred inputs to the scaled features or, with `columns`, to those of the projected ones."""
    offsets, scales = model.transform.scaling.offsets, model.transform.scaling.scales
    shift = (Enclosure.of(inputs.origin_value) - offsets) * scales
    if columns is None or model.transform.projection is None:
        chosen = slice(None) if columns is None else columns
        return AffineMap(Enclosure.of(np.diag(scales)[chosen]), shift[chosen])
    matrix = Enclosure.of(model.transform.projection.matrix[columns])
    return AffineMap(matrix * scales, (matrix * shift).sum() + model.transform.projection.offset[columns])


@dataclass(frozen=True)
class WeightedSums:
    """An AffineMap as it is stored: row i gives (bias[i] + Σⱼ weights[i][j]·v[j]) · 2^-shift."""

    weights: Table
    bias: Expr | None
    shift: int
    output: Signal

    def write(self, draft: Draft, body: Body, row: Expr, v: Expr, kind: Type) -> Expr:
        wide = draft.arithmetic.wide
        width = self.weights.values.shape[1]

        def term(j: Expr | int) -> Expr:
            return self.weights[row][j].to(wide) * v[j].to(wide)

        bias = self.bias[row].to(wide) if isinstance(self.bias, Table) else self.bias
        total = body.variable("total", wide, bias or term(0))
        for j in body.blocks("j", width, start=0 if bias else 1):
            body.add(total, term(j))
        return draft.rescaled(body, "total", total, self.shift, kind)


def _shift(arithmetic: Arithmetic, needed: float, magnitude: Enclosure, bits: Ints) -> int:
    """Extra fraction bits for the weights: enough for integer inputs up to `needed`, if 64 bits leave room."""
    room = int((arithmetic.bits(magnitude.upper[WHOLE], 61) - bits).min())
    return min(-int(arithmetic.bits(needed, 0)), room)


def weighted_sums(draft: Draft, name: str, doc: str, exact: AffineMap, v: Signal, bits: Ints) -> WeightedSums:
    arithmetic, width = draft.arithmetic, len(v.bits)
    magnitude = exact.magnitude(v)
    shift = _shift(arithmetic, np.ldexp(v.magnitude.upper[USUAL], v.bits).sum() * 2, magnitude, bits)
    weights = arithmetic.store(exact.matrix, bits[:, None] + shift - v.bits)
    bias = arithmetic.store(exact.bias, bits + shift)
    computed = v.size.dot(np.abs(weights.value)) + np.abs(bias.value)
    arithmetic.check_size(computed.upper)
    error = v.worst_error.dot(np.abs(weights.value)) + v.magnitude.dot(weights.error) + bias.error
    error += computed * arithmetic.growth(width + 1) + arithmetic.quantum(bits, width)
    constant: Expr | None = table(f"{name}_bias", f"The constant term of each row of {name}.", bias.raw)
    if (bias.raw == bias.raw[0]).all():
        constant = typed(bias.raw[0].item(), arithmetic.wide) if bias.raw[0] else None
    output = Signal(bits, magnitude, error, Enclosure.of(0.0))
    return WeightedSums(table(name, doc, weights.raw), constant, shift, output)


def write_centred(draft: Draft, body: Body, inputs: Inputs) -> Variable:
    centred = body.array("centred", draft.arithmetic.real, draft.n_features)
    for j in body.each("j", draft.n_features):
        body.set(centred[j], draft.x[j] - inputs.origin[j].to(centred.type))
    return centred


def write_map(
    draft: Draft, body: Body, inputs: Inputs, name: str, exact: AffineMap, bits: Ints, spare: int = 0
) -> tuple[Variable, Signal]:
    """Define the function `name`, which maps the inputs to an array u, and call it. u gets `spare` more entries."""
    arithmetic, inner = draft.arithmetic, Body()
    if (arithmetic.bits(exact.magnitude(inputs.centred).upper[WHOLE], 30) < bits).any() and arithmetic.fixed:
        raise arithmetic.refusal("the declared input range is too wide for the detail that the model sees")
    out = body.array("u", arithmetic.real, len(bits) + spare)
    if (np.count_nonzero(exact.matrix.middle, axis=1) <= 1).all():
        signal = _write_scaling(draft, inner, inputs, name, exact, bits, out)
        formula = "u[j] = factor[j] * (x[j] - origin[j])"
    else:
        sums = weighted_sums(draft, f"{name}_matrix", "Scaling and projection in one.", exact, inputs.centred, bits)
        centred = write_centred(draft, inner, inputs)
        for i in inner.each("i", len(bits), unrolled=1):
            inner.set(out[i], sums.write(draft, inner, i, centred, arithmetic.real))
        signal, formula = sums.output, "u = matrix * (x - origin)"
    formula += " + bias" * bool(exact.bias.middle.any())
    body.do(draft.define(name, (draft.x, out), inner, doc="Scales the inputs.", formula=formula)(draft.x, out))
    return out, signal


def _write_scaling(
    draft: Draft, body: Body, inputs: Inputs, name: str, exact: AffineMap, bits: Ints, out: Variable
) -> Signal:
    """Each output has one input, so its error is in proportion to its own size, however wide the range."""
    arithmetic, v = draft.arithmetic, inputs.centred
    columns = np.abs(exact.matrix.middle).argmax(axis=1)
    factor, magnitude = exact.matrix[np.arange(len(columns)), columns], exact.magnitude(v)
    shift = _shift(arithmetic, np.ldexp(v.magnitude.upper[USUAL], v.bits)[columns].max() * 32, magnitude, bits)
    factors = arithmetic.store(factor, bits + shift - v.bits[columns])
    bias = arithmetic.store(exact.bias, bits + shift)
    arithmetic.check_size(magnitude.upper)

    factor_table = table(f"{name}_factor", "Multiplies each input.", factors.raw)
    bias_table = table(f"{name}_bias", "Added to each scaled input.", bias.raw)
    column_table = table(f"{name}_column", "The input that each entry comes from.", columns)
    in_order = np.array_equal(columns, np.arange(len(columns)))
    for j in body.each("j", len(columns), unrolled=1 if arithmetic.fixed else 4):
        column = j if in_order else column_table[j]
        centred = draft.x[column] - inputs.origin[column].to(arithmetic.real)
        scaled = draft.converted(body, "centred", centred, arithmetic.wide) * factor_table[j].to(arithmetic.wide)
        scaled = scaled + bias_table[j].to(arithmetic.wide) if bias.raw.any() else scaled
        body.set(out[j], draft.rescaled(body, "scaled", scaled, shift))

    rounding = arithmetic.growth(1 + bias.raw.any())
    known = np.abs(factor.middle) > 2 * factor.radius
    inverse = (abs(factor) + ~known).reciprocal() * known
    relative = (1 + v.relative) * (1 + float((factors.error * inverse).upper.max())) * (1 + rounding) - 1
    error = (v.error[:, columns] * np.abs(factors.value) + bias.error) * (1 + rounding)
    error += (relative + rounding) * abs(exact.bias) + factors.error * v.size[:, columns] * ~known * 2
    return Signal(bits, magnitude, error + arithmetic.quantum(bits), relative)
