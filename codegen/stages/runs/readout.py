"""Turning a run's fitted parts into those that tell its classes best, as `prediction.mixture.read_out` does."""

import numpy as np

from plainsvm.codegen.ir.builder import Body, count, index
from plainsvm.codegen.ir.nodes import ConstTable, Expr, Function, Type, Variable
from plainsvm.codegen.stages.runs.anchors import entry
from plainsvm.codegen.stages.runs.mixture import MixtureCode
from plainsvm.model import Floats, Readout
from plainsvm.model.runs import READOUT_UNIT
from plainsvm.prediction.mixture import MAX_COST, PRECISION_FACTORS

_N_SIGNALS = count("N_PART_SIGNALS", "Of a part and axis: 1, the shift, ln of the precision, and the cost.", 4)
_N_CHANGES = count("N_PART_CHANGES", "Of a part and axis: to the shift, the precision and the cost.", 3)


def read_out(code: MixtureCode, readout: Readout, run: Variable) -> Function:
    numbers, n_axes, body = code.anchors.numbers, code.n_axes, Body()
    wide, unit = numbers.wide, numbers.constant("READOUT_UNIT", "What 1 in a readout's table is worth", READOUT_UNIT)
    doc = "For each part and axis, the weights of its signals in each change."
    weights = _in_units("readout_weights", doc, readout.axis_weights)

    signals, changes = body.array("signals", wide, _N_SIGNALS), body.array("changes", wide, _N_CHANGES)
    with body.loop("a", code.anchors.length) as a:
        shifts, precisions, costs = (run.member(f"part_{name}") for name in ("shifts", "precisions", "costs"))
        cost = body.variable("cost", wide, costs[a].to(wide))
        with body.loop("i", n_axes) as i:
            shift, precision = (
                body.let("shift", shifts[a][i].to(wide)),
                body.let("precision", precisions[a][i].to(wide)),
            )
            for place, signal in enumerate(
                (numbers.one, shift, code.ln()(code.variance(precision)), costs[a].to(wide))
            ):
                body.set(signals[index(place)], signal)
            with body.loop("k", _N_CHANGES) as k:
                total = body.variable("total", wide, 0)
                with body.loop("s", _N_SIGNALS) as s:
                    body.add(total, weights[entry(a, n_axes, i)][entry(k, _N_SIGNALS, s)].to(wide) * signals[s])
                body.set(changes[k], numbers.times(total, unit))
            to_shift, to_factor, to_cost = (changes[index(place)] for place in range(3))
            ends = PRECISION_FACTORS
            factor = body.let(
                "factor", numbers.within(numbers.one + to_factor, "FACTOR", "factor of a precision", ends)
            )
            body.set(shifts[a][i], code.gap(shift + to_shift).to(shifts.type))
            body.set(precisions[a][i], code.variance(numbers.times(precision, factor)).to(precisions.type))
            body.add(cost, to_cost)
            _write_slopes(body, code, readout, run, (a, i), unit)
        body.set(costs[a], numbers.within(cost, "COST", "cost of a part", (-MAX_COST, MAX_COST)).to(costs.type))
    return code.anchors.builder.define(
        "read_out_parts",
        (run,),
        body,
        doc="Turns the parts that describe the run's rows best into those that tell its classes best.",
        formula="changes = READOUT_UNIT * readout_weights * signals; shift += changes[0]; "
        "precision *= 1 + changes[1]; cost += changes[2]; each is clamped",
    )


def _write_slopes(
    body: Body, code: MixtureCode, readout: Readout, run: Variable, at: tuple[Variable, Variable], unit: Expr
) -> None:
    """Row i of part a's L. With one axis it is empty."""
    numbers, n_axes, (a, i) = code.anchors.numbers, code.n_axes, at
    if n_axes.value == 1:
        return
    added = _in_units("readout_slopes", "What is added to each part's L.", readout.slope_weights[:, :-1])
    factors = _in_units("readout_factors", "The factor of each part's L.", readout.slope_weights[:, -1])
    slopes = run.member("part_slopes")[a]
    with body.loop("m", i, trips=(n_axes.value - 1) / 2) as m:
        place = body.let("place", entry(i, n_axes, m, below_diagonal=True))
        scaled = body.let("scaled", factors[a].to(numbers.wide) * slopes[place].to(numbers.wide))
        total = scaled + numbers.of_count(added[a][place])
        body.set(slopes[place], code.gap(numbers.times(total, unit)).to(slopes.type))


def _in_units(name: str, doc: str, weights: Floats) -> ConstTable:
    """Always signed, since a chip without an FPU would link another routine to convert an unsigned number."""
    whole = np.rint(weights / READOUT_UNIT)
    kind = Type.I8 if np.abs(whole).max() <= Type.I8.limits[1] else Type.I16
    return ConstTable(name, doc, whole.astype(kind.dtype), kind)
