"""From the totals of the channels to the features of a window."""

import math
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.analysis.ranges import Analysis, Overflow, unset
from plainsvm.codegen.counts import Counts
from plainsvm.codegen.ir.builder import Body, ProgramBuilder, constant, count, index, table
from plainsvm.codegen.ir.contracts import RESULT, Quantity
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, absolute, maximum
from plainsvm.codegen.numerics.arithmetic import Stored
from plainsvm.codegen.numerics.interval import Interval
from plainsvm.codegen.numerics.logarithm import RESULT_BITS, logarithm
from plainsvm.codegen.numerics.pieces import WORD
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.codegen.stages.conversion import Conversion
from plainsvm.codegen.stages.windows.bound import feature_errors
from plainsvm.codegen.stages.windows.layout import WHOLE_NUMBER, Layout, looked_up, named, offset, scaled
from plainsvm.codegen.stages.windows.samples import write_summary
from plainsvm.codegen.stages.windows.totals import TotalsCode, weighted, write_totals
from plainsvm.model import Floats, Ints
from plainsvm.model.inputs import COUNT_BITS, is_power_of_two
from plainsvm.model.steps import Window
from plainsvm.model.steps.window import OF_PAIRS

_MEAN_FACTOR_BITS = 31


@dataclass(frozen=True)
class WindowCode:
    layout: Layout
    conversion: Conversion
    """Its values are the features."""
    of_summary: Function
    """`(summary, values)`"""


def write_window(builder: ProgramBuilder, window: Window, inputs: Vector) -> WindowCode:
    layout, body, model = Layout(builder, window, inputs), Body(), builder.model
    out, code = Variable("values", builder.arithmetic.real, (builder.n_features,), writable=True), write_totals(layout)
    arrays = {array.name: body.array(array.name, array.type, layout.n_used, *array.shape) for array in code.arrays}
    for used in body.each("used", layout.n_used, unrolled=1):
        body.do(code.function(layout.summary, used, *(array[used] for array in arrays.values())))

    bits = np.full(len(window.features), builder.arithmetic.shift(RESULT_BITS))
    of_size, of_mean = Interval.of(0.0), np.zeros((2, window.n_channels))
    # Arrays are filled from their last part to their first, so that a test sees a loop that makes a round too many.
    if len(means := layout.having("mean")) < len(window.features):
        of_size = _write_sizes(layout, body, code, arrays, out)
    if means:
        bits[: len(means)], of_mean = _write_means(layout, body, arrays["totals"], out)

    contract = {layout.summary.name: WHOLE_NUMBER}
    doc = "The features of a window, in the order in which the header lists them."
    of_summary = builder.define("measure_window", (layout.summary, out), body, doc=doc, contract=contract)
    whole, x = Body(), inputs.variable
    summary = whole.array(layout.summary.name, layout.kind, *layout.summary.shape)
    whole.do(write_summary(layout)(x, summary))
    whole.do(of_summary(summary, out))
    of_inputs = {x.name: inputs.quantity}
    function = builder.define("window_features", (x, out), whole, doc="Of a whole window.", contract=of_inputs)

    ranges = np.array([model.ranges, model.usual_ranges])
    error = feature_errors(layout, ranges, of_size, of_mean)
    limits = _limits(layout, function, ranges, error, bits)
    values = Vector(replace(out, writable=False), bits, ranges, limits, error, Interval.of(0.0))
    contract[out.name] = of_inputs[out.name] = values.quantity
    return WindowCode(layout, Conversion(builder, inputs, values, function), of_summary)


def _limits(layout: Layout, function: Function, ranges: Floats, error: Interval, bits: Ints) -> Stored:
    """Integers get those that the range analysis will find, which cannot follow the logarithm closely."""
    arithmetic = layout.builder.arithmetic
    raw = arithmetic.limits_around(ranges, error, bits)
    if arithmetic.fixed:
        found = unset(function.parameters[1])
        try:
            Analysis(coarse=False).run(function, list(map(tuple, layout.inputs.limits.raw[WHOLE].T.tolist())), found)
        except Overflow as overflow:
            raise arithmetic.refusal(f"an overflow cannot be ruled out ({overflow})") from overflow
        raw[WHOLE] = np.array(found).T
    return arithmetic.stored_as(raw, ranges, bits)


def _write_means(layout: Layout, body: Body, totals: Variable, out: Variable) -> tuple[Ints, Floats]:
    """Gives their fraction bits, and for each channel the relative and the absolute error of its division."""
    builder, arithmetic, window = layout.builder, layout.builder.arithmetic, layout.window
    channels = [feature.channels[0] for feature in layout.having("mean")]
    steps = Counts.of(builder.whole_model).steps[channels] if arithmetic.fixed else np.ones(len(channels))
    exact, errors = Interval.of(steps) * Interval.of(window.n_summed).reciprocal(), np.zeros((2, window.n_channels))
    bits = arithmetic.bits(np.abs(layout.inputs.limits.raw[WHOLE][:, channels]).max(axis=0) * steps, COUNT_BITS)
    # Where the divisor is a power of two, an integer mean is its sum times a whole number.
    is_exact = layout.kind is Type.I32 and all(map(is_power_of_two, (window.n_summed, *steps.tolist())))
    is_exact = is_exact and np.ldexp(exact.middle, bits).min() >= 1
    stored = arithmetic.store(exact, bits + _MEAN_FACTOR_BITS * (not is_exact))
    if not is_exact:
        errors[0, channels] = (stored.error * exact.reciprocal()).upper
        errors[1, channels] = arithmetic.quantum(bits).upper

    numbers = list(map(layout.used_number, channels))
    factors = table("mean_factors", "From a sum to a mean.", stored.raw)
    for k in body.each("k", count("N_MEANS", "The first features.", len(channels)), unrolled=1):
        total = totals[looked_up("mean_channels", "The used channel of each mean.", numbers, k)][0]
        if is_exact:
            body.set(out[k], total * factors[k].to(total.type))
        else:
            body.set(out[k], builder.product(body, "mean", total, factors[k], _MEAN_FACTOR_BITS))
    return np.asarray(bits, dtype=np.int64), errors


def _write_size(layout: Layout) -> tuple[Function, Interval]:
    """The function, and its error."""
    builder, arithmetic, body, total = layout.builder, layout.builder.arithmetic, Body(), Variable("total", layout.kind)
    curve = logarithm(builder, layout.greatest_total * 1.01)
    unit = constant("TOTAL_UNIT", "A weighted total that is as large as its floor.", layout.unit, total.type)
    argument = body.let("argument", maximum(total, 0) + unit)
    dropped = max(math.frexp(layout.greatest_total)[1] - WORD, 0) * arithmetic.fixed
    exponent = dropped + 1 - math.frexp(layout.unit)[1]
    if exponent > 0:
        raise arithmetic.refusal("the range of a channel is too wide for the detail that the model sees")
    if dropped:
        doc = "Leaves every argument 32 bits."
        argument = body.let("shorter", argument.to(Type.U64) >> constant("TOTAL_DROPPED_BITS", doc, dropped, Type.U32))
    scale = constant("TOTAL_EXPONENT", "Divides the argument by the unit.", exponent, Type.I32)
    error = curve.error(math.frexp(layout.greatest_total / layout.unit)[1] * 0.7) + 2.0**exponent * bool(dropped)
    function = builder.define(
        "size_of",
        (total,),
        body,
        curve.function(argument.to(Type.U32) if arithmetic.fixed else argument, scale),
        doc="The size of a weighted total: in proportion to it below its floor, and logarithmic above.",
        formula=f"{f'2^{RESULT_BITS} * ' * arithmetic.fixed}ln(1 + total / TOTAL_UNIT)",
        contract={total.name: WHOLE_NUMBER, RESULT: Quantity(np.array(curve.bits))},
    )
    return function, error


def _write_sizes(layout: Layout, body: Body, code: TotalsCode, arrays: dict[str, Variable], out: Variable) -> Interval:
    """Sets all features but the means. Gives the error of one logarithm.

    The totals are first lined up, so that one loop takes every logarithm, and no compiler copies its code.
    """
    comparisons = _comparisons(layout)
    doc = "The totals whose size is taken: one for each size of a channel, and two for each comparison."
    length = count("N_LOGARITHMS", doc, len(layout.sizes) + 2 * len(comparisons))
    (size_of, error), lined_up = _write_size(layout), body.array("lined_up", layout.kind, length)
    n_sizes = count("N_SIZES", "The features that are the size of one total.", len(layout.sizes))
    numbers = [layout.used_number(feature.channels[0]) for feature in layout.sizes]
    places = [code.names.index(f"{feature.measure}{feature.band or ''}") for feature in layout.sizes]
    if len(comparisons):
        _write_comparisons(layout, body, comparisons, arrays["changes"], lined_up, n_sizes)
    for k in body.each("k", n_sizes, unrolled=1):
        used = looked_up("size_channels", "The used channel of each size.", numbers, k) if any(numbers) else index(0)
        total = arrays["totals"][used][looked_up("size_totals", "The total of each size.", places, k)]
        body.set(lined_up[k], weighted(layout, total, used))

    first = count("N_MEANS", "The first features.", len(layout.having("mean")))
    sizes = body.array("sizes", out.type, length) if len(comparisons) else out
    for k in body.each("k", length, unrolled=1):
        body.set(sizes[k] if len(comparisons) else out[offset(first, k)], size_of(lined_up[k]))
    if len(comparisons):
        _write_pair_features(layout, body, sizes, out)
        for k in body.each("k", n_sizes, unrolled=1):
            body.set(out[offset(first, k)], sizes[k])
    return error


def _comparisons(layout: Layout) -> Ints:
    """Each is two used channels, and the lag of the second. A lead takes one for each of its channels."""
    found = []
    for feature in layout.having(*OF_PAIRS):
        a, b = map(layout.used_number, feature.channels)
        found += [(b, a, 1), (a, b, 1)] if feature.measure == "lead" else [(a, b, 0)]
    return np.array(found, dtype=np.int64)


def _write_comparisons(
    layout: Layout, body: Body, comparisons: Ints, changes: Variable, lined_up: Variable, first: Expr
) -> None:
    """For each, how much the changes of two channels go together, and how much they are opposed."""
    rows = table("comparisons", "Two used channels, and the lag of the second.", comparisons)
    n_changes = changes.shape[1]
    for k in body.each("k", count("N_COMPARISONS", "Of two channels.", len(comparisons)), unrolled=1):
        one, other = (body.let(name, rows[k][side].to(Type.INDEX)) for side, name in enumerate(("one", "other")))
        lag = body.let("lag", rows[k][2].to(Type.INDEX)) if comparisons[:, 2].any() else index(0)
        together, apart = (body.variable(name, layout.kind, 0) for name in ("together", "apart"))
        with body.loop("i", n_changes, start=lag, trips=n_changes.value) as i:
            a = body.let("a", changes[one][i])
            b = body.let("b", changes[other][i if isinstance(lag, Const) else i - lag])
            body.add(together, absolute(body.let("both", a + b)))
            body.add(apart, absolute(body.let("gap", a - b)))
        place = named(body, "place", offset(first, scaled(k, index(2))))
        body.set(lined_up[place], together)
        body.set(lined_up[place + 1], apart)


def _write_pair_features(layout: Layout, body: Body, sizes: Variable, out: Variable) -> None:
    after_correlations = len(layout.sizes) + 2 * len(layout.having("correlation"))
    for measure, start, width in (("lead", after_correlations, 4), ("correlation", len(layout.sizes), 2)):
        if not (features := layout.having(measure)):
            continue
        doc = f"The place of the first {measure} among the"
        first = count(f"FIRST_{measure}", f"{doc} features.", layout.window.features.index(features[0]))
        source = count(f"{measure}_SIZES", f"{doc} sizes.", start)
        stride = count(f"{measure}_STRIDE", f"The sizes of a {measure}.", width)
        for k in body.each("k", count(f"N_{measure}s", "Among the features.", len(features)), unrolled=1):
            at = named(body, f"{measure}_at", offset(source, scaled(k, stride)))
            value = sizes[at] - sizes[at + 1]
            if measure == "lead":
                reverse = named(body, "reverse_at", at + 2)
                value = value - (sizes[reverse] - sizes[reverse + 1])
            body.set(out[offset(first, k)], value)
