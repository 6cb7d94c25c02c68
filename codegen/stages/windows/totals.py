"""From the summary of a window to the totals of one channel."""

from dataclasses import dataclass, replace

import numpy as np

from plainsvm.codegen.ir.builder import Body, constant, count, index, table
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Const, Expr, Function, Type, Variable, absolute, maximum, minimum
from plainsvm.codegen.stages.windows.layout import WHOLE_NUMBER, Layout, named, offset, scaled
from plainsvm.model.steps.window import OF_PAIRS


@dataclass(frozen=True)
class TotalsCode:
    function: Function
    """`(summary, used, *arrays)`"""
    arrays: tuple[Variable, ...]
    """What it fills: `totals` and `changes`, each if a feature needs it."""
    names: list[str]
    """Of the entries of `totals`."""


def write_totals(layout: Layout) -> TotalsCode:
    body, kind, summary, used = Body(), layout.kind, layout.summary, Variable("used", Type.INDEX)
    has_coarse_bands = max(layout.bands, default=0) > 2
    names = [measure for measure in ("mean", "spread", "rise", "fall", "difference") if layout.having(measure)]
    names += [f"band{band}" for band in (1, 2) if band in layout.bands]
    names += [f"band{3 + level}" for level in range(layout.n_halvings * has_coarse_bands)]
    n_totals = count("N_TOTALS", f"The totals of a channel: {', '.join(names)}.", len(names))
    totals = Variable("totals", kind, (n_totals,), writable=True)
    n_changes = count("N_CHANGES", "From each group of a window to the next.", layout.n_groups - 1)
    changes = Variable("changes", kind, (n_changes,), writable=True)

    def place(name: str) -> Const:
        return count(f"TOTAL_{name}", f"The place of {name} among the totals.", names.index(name))

    kept, sums = _join_blocks(layout, body, used)
    found: dict[str, Expr] = dict(kept)
    if layout.having("difference", *OF_PAIRS):
        found["difference"] = _write_changes(layout, body, sums, changes, used)
    whole = _write_halvings(layout, body, sums, totals, place("band3") if has_coarse_bands else None)
    n = constant("SUMMED_SAMPLES", "The samples in all groups of a window.", layout.window.n_summed, kind)
    for name in names:
        if name == "mean":
            found[name] = whole
        elif name == "spread":
            found[name] = (kept["most"] - kept["least"]) * n
        elif name == "rise":
            found[name] = kept["most"] * n - whole
        elif name == "fall":
            found[name] = whole - kept["least"] * n
        if name in found:
            body.set(totals[place(name)], found[name])

    arrays = (*[totals] * bool(names), *[changes] * bool(layout.having(*OF_PAIRS)))
    function = layout.builder.define(
        "total_channel",
        (summary, used, *arrays),
        body,
        doc="Joins the blocks of one channel. Each total is about SUMMED_SAMPLES times what it is named after.",
        contract={array.name: WHOLE_NUMBER for array in (summary, *arrays)},
    )
    return TotalsCode(function, arrays, names)


def weighted(layout: Layout, value: Expr, used: Expr) -> Expr:
    """In the unit that all channels share."""
    weights, doc = layout.builder.arithmetic.round(layout.weights), "Turns the floor of a channel into the common unit."
    if (weights == weights[0]).all():
        return value if weights[0] == 1 else value * constant("CHANNEL_WEIGHT", doc, weights[0], value.type)
    return value * table("channel_weights", doc, weights)[used].to(value.type)


def _join_blocks(layout: Layout, body: Body, used: Expr) -> tuple[dict[str, Variable], Variable]:
    """The block parts of the whole window, and the sums of all its groups."""
    summary, first = layout.summary, layout.part_start(index(0), used)
    kept = {
        name: body.variable(name, layout.kind, summary[offset(first, layout.in_part(name))])
        for name in layout.block_parts
    }
    for block in body.each("block", layout.n_blocks, start=1, unrolled=1) if kept else ():
        part = named(body, "part", layout.part_start(block, used))
        for name, so_far in kept.items():
            value = body.let(f"block_{name}", summary[offset(part, layout.in_part(name))])
            choose = {"least": minimum, "most": maximum}.get(name)
            body.set(so_far, choose(value, so_far) if choose else so_far + value)
    n_groups = count("WINDOW_GROUPS", "The groups of a window.", layout.n_groups)
    if not layout.needs_groups:
        return kept, Variable("sums", layout.kind, (n_groups,))
    sums = body.array("sums", layout.kind, n_groups)
    for block in body.each("block", layout.n_blocks, unrolled=1):
        source = named(body, "source", offset(layout.part_start(block, used), layout.in_part("sums")))
        for group in body.each("group", layout.block_groups, unrolled=1):
            body.set(sums[offset(scaled(block, layout.block_groups), group)], summary[offset(source, group)])
    return kept, sums


def _write_changes(layout: Layout, body: Body, sums: Variable, changes: Variable, used: Expr) -> Variable:
    """Gives the total of their sizes."""
    wanted = bool(layout.having("difference"))
    total = body.variable("difference", layout.kind, 0) if wanted else Variable("difference", layout.kind)
    for i in body.each("i", changes.shape[0], unrolled=1):
        change = body.let("change", sums[i + 1] - sums[i])
        if wanted:
            body.add(total, absolute(change))
        if layout.having(*OF_PAIRS):
            body.set(changes[i], weighted(layout, change, used))
    return total


def _write_halvings(layout: Layout, body: Body, sums: Variable, totals: Variable, first_band: Const | None) -> Expr:
    """Gives the sum of the window. Summed in pairs, it is rounded far less often than from first to last."""
    if not layout.n_halvings:
        return sums[0]
    lengths = layout.n_groups >> np.arange(layout.n_halvings + 1)
    by_level = table("level_lengths", "How many sums there are before each halving, and after the last.", lengths)
    has_rest = layout.needs_sum and bool((lengths[:-1] % 2).any())
    rest = body.variable("rest", layout.kind, 0) if has_rest else None
    halve = _write_halve(layout, sums, float(lengths[1:].mean()), with_band=first_band is not None)
    for level in body.each("level", count("N_HALVINGS", "Of a window's sums.", layout.n_halvings), unrolled=1):
        pairs = body.let("pairs", by_level[level + 1].to(Type.INDEX))
        if rest:
            with body.when(by_level[level].to(Type.INDEX) > pairs * 2):
                body.add(rest, sums[pairs * 2])
        if first_band:
            body.set(totals[offset(first_band, level)], halve(sums, pairs))
        else:
            body.do(halve(sums, pairs))
    return body.let("whole", sums[0] + rest) if rest else sums[0]


def _write_halve(layout: Layout, given: Variable, trips: float, with_band: bool) -> Function:
    body, sums, pairs = Body(), replace(given, writable=True), Variable("pairs", Type.INDEX)
    band = body.variable("band", layout.kind, 0) if with_band else None
    with body.loop("i", pairs, trips=trips) as i:
        first, second = body.let("first", sums[i * 2]), body.let("second", sums[i * 2 + 1])
        if band:
            body.add(band, absolute(body.let("gap", first - second)))
        body.set(sums[i], first + second)
    return layout.builder.define(
        "halve",
        (sums, pairs),
        body,
        band,
        doc="Sums neighbours in pairs." + " Gives the total of their gaps: one octave of Haar's wavelets." * with_band,
        formula="sums[i] = sums[2 * i] + sums[2 * i + 1]",
        contract={sums.name: WHOLE_NUMBER} | ({RESULT: WHOLE_NUMBER} if band else {}),
    )
