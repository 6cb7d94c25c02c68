"""From the features to what a kernel sees: scaling, projection, and weighted sums."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, table
from plainsvm.codegen.ir.nodes import Const, ConstTable, Expr, Type, Variable
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.codegen.numerics.interval import Interval, Real, ordered_sum
from plainsvm.codegen.numerics.vectors import USUAL, WHOLE, Features, Signal
from plainsvm.model import Floats, Ints, Model


@dataclass(frozen=True)
class AffineMap:
    """The exact map matrix · v + bias."""

    matrix: Interval
    bias: Interval
    columns: Ints | None = None
    """Where each output has one input: that input. The matrix then has one column, of the factors."""

    def times(self, factor: Real) -> "AffineMap":
        return replace(self, matrix=self.matrix * factor, bias=self.bias * factor)

    def magnitude(self, signal: Signal) -> Interval:
        if self.columns is not None:
            return signal.magnitude[:, self.columns] * abs(self.matrix[:, 0]) + abs(self.bias)
        return signal.magnitude.dot(abs(self.matrix)) + abs(self.bias)

    def folded_into(self, weights: Interval, n_inputs: int) -> Interval:
        """From rows of weights for the outputs to those for the inputs."""
        if self.columns is not None:
            return (weights * self.matrix[:, 0]).sum_by(self.columns, n_inputs)
        return weights.dot(self.matrix.T)

    def image(self, features: Features) -> Interval:
        """Where each output lies, over all accepted inputs."""
        low, high = np.ldexp(features.vector.limits.raw[WHOLE].astype(np.float64), -features.centred.bits)
        anywhere = Interval(np.full_like(low, 0.5), np.full_like(low, 0.5))  # from 0 to 1
        centred: Interval = anywhere * (Interval.of(high) - low) + low - features.origin_value
        return (self.matrix * (centred if self.columns is None else centred[self.columns, None])).sum() + self.bias


def feature_map(model: Model, features: Features, columns: list[int] | None = None) -> AffineMap:
    """From the centred features to the scaled ones or, with `columns`, to those of the projected ones."""
    offsets, scales = model.transform.scaling.offsets, model.transform.scaling.scales
    shift = (Interval.of(features.origin_value) - offsets) * scales
    if columns is None or model.transform.projection is None:
        chosen = np.arange(len(scales)) if columns is None else np.array(columns, dtype=np.int64)
        return AffineMap(Interval.of(scales[chosen, None]), shift[chosen], chosen)
    matrix = Interval.of(model.transform.projection.matrix[columns])
    return AffineMap(matrix * scales, (matrix * shift).sum() + model.transform.projection.offset[columns])


@dataclass(frozen=True)
class WeightedSums:
    """An AffineMap as it is stored: row i gives (bias[i] + Σⱼ weights[i][j]·v[j]) · 2^-shift."""

    weights: ConstTable
    bias: ConstTable | Const | None
    shift: int
    output: Signal

    def formula(self, builder: ProgramBuilder, row: str, v: str) -> str:
        """Of what `write` gives, where `v` is the text of entry j."""
        total = f"sum over j of {self.weights.name}[{row}][j] * {v}"
        if self.bias:
            bias = f"{self.bias.name}[{row}]" if isinstance(self.bias, ConstTable) else self.bias.name
            total = f"{bias} + {total}"
        return f"({total}){scale}" if (scale := builder.times_power(self.shift)) else total

    def write(self, builder: ProgramBuilder, body: Body, row: Expr, v: Expr, kind: Type) -> Expr:
        wide = builder.arithmetic.wide
        width = self.weights.values.shape[1]

        def term(j: Expr | int) -> Expr:
            return self.weights[row][j].to(wide) * v[j].to(wide)

        bias = self.bias[row].to(wide) if isinstance(self.bias, ConstTable) else self.bias
        total = body.variable("total", wide, bias or term(0))
        for j in body.blocks("j", self.weights.name, width, start=0 if bias else 1):
            body.add(total, term(j))
        return builder.rescaled(body, "total", total, self.shift, kind)


def _shift(arithmetic: Arithmetic, needed: float, magnitude: Interval, bits: Ints) -> int:
    """Extra fraction bits for the weights: enough for integer inputs up to `needed`, if 64 bits leave room."""
    room = int((arithmetic.bits(magnitude.upper[WHOLE], 61) - bits).min())
    return min(-int(arithmetic.bits(needed, 0)), room)


def weighted_sums(
    builder: ProgramBuilder, name: str, doc: str, exact: AffineMap, v: Signal, bits: Ints
) -> WeightedSums:
    arithmetic, width = builder.arithmetic, len(v.bits)
    magnitude = exact.magnitude(v)
    shift = _shift(arithmetic, float(ordered_sum(np.ldexp(v.magnitude.upper[USUAL], v.bits))) * 2, magnitude, bits)
    weights = arithmetic.store(exact.matrix, bits[:, None] + shift - v.bits)
    bias = arithmetic.store(exact.bias, bits + shift)
    computed = v.size.dot(np.abs(weights.value)) + np.abs(bias.value)
    arithmetic.check_size(computed.upper)
    error = v.worst_error.dot(np.abs(weights.value)) + v.magnitude.dot(weights.error) + bias.error
    error += computed * arithmetic.growth(width + 1) + arithmetic.quantum(bits, width)
    about = f"The constant term of each row of {name}."
    start: ConstTable | Const | None = table(f"{name}_bias", about, bias.raw)
    if (bias.raw == bias.raw[0]).all():
        start = constant(f"{name}_bias", about, bias.raw[0], arithmetic.wide) if bias.raw[0] else None
    output = Signal(bits, magnitude, error, Interval.of(0.0))
    return WeightedSums(table(name, doc, weights.raw), start, shift, output)


def write_centred(builder: ProgramBuilder, body: Body, features: Features) -> Variable:
    centred = body.array("centred", builder.arithmetic.real, features.vector.length)
    for j in body.each("j", features.vector.length):
        body.set(centred[j], features.variable[j] - features.origin[j].to(centred.type))
    return centred


def write_map(
    builder: ProgramBuilder,
    body: Body,
    features: Features,
    name: str,
    doc: str,
    exact: AffineMap,
    bits: Ints,
    spare: int = 0,
) -> tuple[Variable, Signal]:
    """Define the function `name`, which maps the features to an array u, and call it. u gets `spare` more entries."""
    arithmetic, inner = builder.arithmetic, Body()
    if (arithmetic.bits(exact.magnitude(features.centred).upper[WHOLE], 30) < bits).any() and arithmetic.fixed:
        raise arithmetic.refusal("the declared input range is too wide for the detail that the model sees")
    length = count(f"{name}_WIDTH", f"The entries of u that {name} writes.", len(bits))
    out, x = body.array("u", arithmetic.real, len(bits) + spare if spare else length), features.variable
    if (np.count_nonzero(exact.matrix.middle, axis=1) <= 1).all():
        signal, formula = _write_scaling(builder, inner, features, name, exact, bits, out, length)
    else:
        sums = weighted_sums(builder, f"{name}_matrix", "Scaling and projection in one.", exact, features.centred, bits)
        centred = write_centred(builder, inner, features)
        for i in inner.each("i", length, unrolled=1):
            inner.set(out[i], sums.write(builder, inner, i, centred, arithmetic.real))
        signal, formula = sums.output, "u[i] = " + sums.formula(builder, "i", f"({x.name}[j] - origin[j])")
    contract = features.contract | {out.name: signal.quantity}
    body.do(builder.define(name, (x, out), inner, doc=doc, formula=formula, contract=contract)(x, out))
    return out, signal


def _write_scaling(
    builder: ProgramBuilder,
    body: Body,
    features: Features,
    name: str,
    exact: AffineMap,
    bits: Ints,
    out: Variable,
    length: Const,
) -> tuple[Signal, str]:
    """Each output has one input, so its error is in proportion to its own size, however wide the range."""
    arithmetic, v = builder.arithmetic, features.centred
    places = np.abs(exact.matrix.middle).argmax(axis=1)
    columns = places if exact.columns is None else exact.columns
    factor, magnitude = exact.matrix[np.arange(len(places)), places], exact.magnitude(v)
    shift = _shift(arithmetic, np.ldexp(v.magnitude.upper[USUAL], v.bits)[columns].max() * 32, magnitude, bits)
    factors = arithmetic.store(factor, bits + shift - v.bits[columns])
    bias = arithmetic.store(exact.bias, bits + shift)
    arithmetic.check_size(magnitude.upper)

    factor_table = table(f"{name}_factor", "Multiplies each input.", factors.raw)
    bias_table = table(f"{name}_bias", "Added to each scaled input.", bias.raw)
    column_table = table(f"{name}_column", "The input that each entry comes from.", columns)
    in_order = np.array_equal(columns, np.arange(len(columns)))
    for j in body.each("j", length, unrolled=1 if arithmetic.fixed else 4):
        column = j if in_order else column_table[j]
        centred = features.variable[column] - features.origin[column].to(arithmetic.real)
        scaled = builder.converted(body, "centred", centred, arithmetic.wide) * factor_table[j].to(arithmetic.wide)
        scaled = scaled + bias_table[j].to(arithmetic.wide) if bias.raw.any() else scaled
        body.set(out[j], builder.rescaled(body, "scaled", scaled, shift))

    rounding = arithmetic.growth(1 + bias.raw.any())
    known = np.abs(factor.middle) > 2 * factor.radius
    inverse = (abs(factor) + ~known).reciprocal() * known
    shares, absolute = (factors.error * inverse).upper, factors.error * v.size[:, columns]
    if arithmetic.fixed:
        known &= shares <= _shared_relative_error(shares, absolute.upper[WHOLE], magnitude.upper[USUAL])
    relative = (1 + v.relative) * (1 + float((shares * known).max())) * (1 + rounding) - 1
    error = (v.error[:, columns] * np.abs(factors.value) + bias.error) * (1 + rounding)
    error += (relative + rounding) * abs(exact.bias) + absolute * ~known * (1 if arithmetic.fixed else 2)
    at = "j" if in_order else f"{column_table.name}[j]"
    formula = f"({features.variable.name}[{at}] - origin[{at}]) * {factor_table.name}[j]"
    formula += f" + {bias_table.name}[j]" if bias.raw.any() else ""
    formula = f"({formula}){scale}" if (scale := builder.times_power(shift)) else formula
    return Signal(bits, magnitude, error + arithmetic.quantum(bits), relative), f"u[j] = {formula}"


def _shared_relative_error(shares: Floats, absolute: Floats, sizes: Floats) -> float:
    """The relative error to state for all outputs. An output whose factor errs by more is charged `absolute` instead.

    A narrow feature has a small factor with few digits. Its error is large for its own size, but tiny beside the
    others, and must not be charged to them. Any choice is sound; this one gives the shortest vector of errors.
    """
    order = np.argsort(-shares, kind="stable")
    candidates = np.append(shares[order], 0.0)
    charged = np.sqrt(np.append(0.0, np.cumsum(absolute[order] ** 2)))
    return float(candidates[np.argmin(charged + candidates * np.sqrt(ordered_sum(sizes * sizes)))])
