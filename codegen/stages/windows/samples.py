"""The code that reads samples: the test of their ranges, and the summary of a block."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from plainsvm.codegen.ir.builder import Body, count, index, table
from plainsvm.codegen.ir.nodes import (
    Const,
    ConstTable,
    Equivalence,
    Expr,
    Function,
    Type,
    Variable,
    absolute,
    maximum,
    minimum,
)
from plainsvm.codegen.stages.inputs import HIGH, LOW, RANGES, unchecked
from plainsvm.codegen.stages.windows.layout import WHOLE_NUMBER, Layout, looked_up, named, offset, scaled
from plainsvm.model.steps.window import GROUP

_ALL_SO_FAR = "0 >= n_spoilt"
_GROUP_LENGTH = count("GROUP_SAMPLES", "The samples of a group.", GROUP)
_LAST_IN_GROUP = count("GROUP_LAST", "The place of a group's last sample.", GROUP - 1)

Reader = Callable[[Expr, Expr], Expr]
"""A value, from the number of its sample and its channel."""


def channel_limits(layout: Layout, which: int) -> ConstTable:
    name, doc = RANGES[which]
    limits = layout.inputs.limits.raw[which][:, : layout.window.n_channels]
    return table(name, f"The least and the greatest value of each channel in the {doc}.", limits.T)


def write_window_test(layout: Layout, which: int) -> Function:
    """Channel by channel and four samples a round, so that the limits stay in registers."""
    body, x, limits = Body(), layout.inputs.variable, channel_limits(layout, which)
    rounds = count("TEST_ROUNDS", "Of four samples each.", -(-layout.window.length // GROUP))
    n_spoilt = body.variable("n_spoilt", Type.INDEX, 0)  # compilers make slower code of a flag
    with body.loop("j", layout.n_channels, split=_ALL_SO_FAR) as counter:
        j = counter if layout.n_channels.value > 1 else index(0)
        low, high = (body.let(name, limits[j][end].to(x.type)) for name, end in (("low", LOW), ("high", HIGH)))
        with body.loop("group", rounds, split=_ALL_SO_FAR) as group:
            values = (
                x[offset(scaled(t, layout.n_channels), j)] for t in _group_times(layout, body, group, layout.length)
            )
            all_four = reduce(Expr.__and__, ((v >= low).refusing_nan() & (v <= high) for v in values))
            with body.when(all_four.equals(False)):
                body.add(n_spoilt, _GROUP_LENGTH, Equivalence("only whether the count is 0 matters"))
    doc = "Whether every value lies in that range of its channel." + " NaN does not." * (x.type.kind == "f")
    formula = f"{limits.name}[j][LOW] <= x <= {limits.name}[j][HIGH] for each x of each j"
    return layout.builder.define(
        f"in_{limits.name}", (x,), body, n_spoilt.equals(0), doc=doc, formula=formula, contract=unchecked(layout.inputs)
    )


def _group_times(layout: Layout, body: Body, group: Expr, length: Const) -> list[Expr]:
    """The samples of one group among `length`."""
    if length.value % GROUP:
        number, among, inner = Variable("group", Type.INDEX), Variable("length", Type.INDEX), Body()
        first = minimum(inner.let("start", number * _GROUP_LENGTH), inner.let("last", among - _GROUP_LENGTH))
        doc = "The first sample of a group. The last group ends with the samples, and repeats some of the one before."
        start: Expr = body.let(
            "start", layout.builder.define("start_of", (number, among), inner, first, doc=doc)(group, length)
        )
    else:
        start = named(body, "start", scaled(group, _GROUP_LENGTH))
    return [start, start + 1, start + 2, offset(start, _LAST_IN_GROUP)]


def summarise_block(layout: Layout, body: Body, read: Reader, summary: Expr, block: Expr) -> None:
    """Fills the parts of this block. A whole window and a stream share this, and so round alike."""
    kind, parts = layout.kind, layout.block_parts
    for used in body.each("used", layout.n_used, unrolled=1):
        channel = looked_up("used_channels", "The channels that have a feature.", layout.window.used_channels, used)
        part, real = named(body, "part", layout.part_start(block, used)), layout.builder.arithmetic.real
        kept = {
            name: body.variable(name, kind, 0)
            if name.startswith("band")
            else body.variable(name, real, read(index(0), channel))
            for name in parts
        }
        for group in body.each("group", layout.block_groups, unrolled=1):
            times, sums = _group_times(layout, body, group, layout.block_length), []
            for name, places in (("front", times[:2]), ("back", times[2:])):
                a, b = (body.let(f"{name}_{side}", read(t, channel)) for side, t in zip("ab", places, strict=True))
                for extreme, choose in (("least", minimum), ("most", maximum)):
                    for value in (a, b) if extreme in kept else ():
                        body.set(kept[extreme], choose(value, kept[extreme]))
                if "band1" in kept:
                    body.add(kept["band1"], absolute(body.let(f"{name}_gap", a.to(kind) - b.to(kind))))
                if "band2" in kept or layout.needs_groups:
                    sums.append(body.let(name, a.to(kind) + b.to(kind)))
            if "band2" in kept:
                body.add(kept["band2"], absolute(body.let("gap", sums[0] - sums[1])))
            if layout.needs_groups:
                body.set(summary[offset(offset(part, layout.in_part("sums")), group)], sums[0] + sums[1])
        for name, value in kept.items():
            body.set(summary[offset(part, layout.in_part(name))], value.to(kind))


def write_summary(layout: Layout) -> Function:
    body, x, summary = Body(), layout.inputs.variable, replace(layout.summary, writable=True)
    for block in body.each("block", layout.n_blocks, unrolled=1):
        first = named(body, "first", scaled(block, layout.block_length))

        def read(t: Expr, channel: Expr, first: Expr = first) -> Expr:
            return x[offset(scaled(offset(first, t), layout.n_channels), channel)]

        summarise_block(layout, body, read, summary, block)
    contract = {x.name: layout.inputs.quantity, summary.name: WHOLE_NUMBER}
    return layout.builder.define(
        "summarise_window", (x, summary), body, doc=describe_summary(layout), contract=contract
    )


def describe_summary(layout: Layout) -> str:
    meanings = {
        "least": "its least value",
        "most": "its greatest value",
        "band1": "the total of the gaps within pairs of samples",
        "band2": "the total of the gaps between the two pairs of a group",
    }
    parts = [*(meanings[name] for name in layout.block_parts), *["the sum of each group"] * layout.needs_groups]
    return f"Keeps, for each channel in a block: {'; '.join(parts)}."
