"""What the code of a window computes, where it keeps it, and in which type.

samples ─for each block─▶ summary ─for each channel─▶ totals and changes ─▶ features

Integer code works on the counts as they are, and every total is exact. Only what some feature needs is computed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plainsvm.codegen.counts import Counts
from plainsvm.codegen.ir.builder import Body, ProgramBuilder, count, index, table
from plainsvm.codegen.ir.contracts import Quantity
from plainsvm.codegen.ir.nodes import Const, Expr, Type, Variable
from plainsvm.codegen.numerics.vectors import WHOLE, Vector
from plainsvm.model import Floats, Ints
from plainsvm.model.inputs import COUNT_BITS, is_power_of_two
from plainsvm.model.steps import Window, WindowFeature
from plainsvm.model.steps.window import GROUP, OF_PAIRS

WHOLE_NUMBER = Quantity(np.array(0))


@dataclass(frozen=True, eq=False)
class Layout:
    builder: ProgramBuilder
    window: Window
    inputs: Vector

    def having(self, *measures: str) -> list[WindowFeature]:
        return [feature for feature in self.window.features if feature.measure in measures]

    @property
    def sizes(self) -> list[WindowFeature]:
        """The features that are the logarithm of one total."""
        return self.having("spread", "rise", "fall", "difference", "band")

    @property
    def bands(self) -> set[int]:
        return {feature.band for feature in self.having("band")}

    @property
    def needs_sum(self) -> bool:
        return bool(self.having("mean", "rise", "fall"))

    @property
    def needs_groups(self) -> bool:
        return self.needs_sum or bool(self.having("difference", *OF_PAIRS)) or max(self.bands, default=0) > 2

    @property
    def block_parts(self) -> list[str]:
        """What a block keeps of each channel, before the sums of its groups."""
        wanted = {"least": self.having("spread", "fall"), "most": self.having("spread", "rise")}
        return [*filter(wanted.get, wanted), *(f"band{band}" for band in (1, 2) if band in self.bands)]

    @property
    def n_groups(self) -> int:
        return self.window.n_summed // GROUP

    @property
    def n_halvings(self) -> int:
        """Each gives a band from the third on, and the last leaves the sum of the window."""
        return self.n_groups.bit_length() - 1 if self.needs_sum else max([2, *self.bands]) - 2

    @property
    def length(self) -> Const:
        return Const(self.window.length, Type.INDEX, "WINDOW_LENGTH")

    @property
    def n_channels(self) -> Const:
        return Const(self.window.n_channels, Type.INDEX, "N_CHANNELS")

    @property
    def n_used(self) -> Const:
        return count("N_USED_CHANNELS", "The channels that have a feature.", len(self.window.used_channels))

    @property
    def n_blocks(self) -> Const:
        return count("WINDOW_BLOCKS", "The blocks of a window.", self.window.length // self.window.block)

    @property
    def block_length(self) -> Const:
        return count("BLOCK_SAMPLES", "The samples of a block.", self.window.block)

    @property
    def block_groups(self) -> Const:
        return count("BLOCK_GROUPS", "The groups of four samples in a block.", -(-self.window.block // GROUP))

    @property
    def part_length(self) -> Const:
        length = len(self.block_parts) + int(self.block_groups.value) * self.needs_groups
        return count("PART_LENGTH", "The entries of a summary for one channel in one block.", length)

    @property
    def summary(self) -> Variable:
        length = int(self.n_blocks.value * self.n_used.value * self.part_length.value)
        return Variable("summary", self.kind, (count("SUMMARY_LENGTH", "A part for each block and channel.", length),))

    def part_start(self, block: Expr, used: Expr) -> Expr:
        return scaled(offset(scaled(block, self.n_used), used), self.part_length)

    def in_part(self, name: str) -> Const:
        """Of one of `block_parts`, or of the first sum."""
        places = [*self.block_parts, "sums"]
        return count(f"PART_{name}", f"The place of {name} in a part of a summary.", places.index(name))

    def used_number(self, channel: int) -> int:
        return self.window.used_channels.index(channel)

    @cached_property
    def floors(self) -> Floats:
        """Of the used channels, in what the code takes: counts, or measurements."""
        arithmetic, used = self.builder.arithmetic, self.window.used_channels
        if not arithmetic.fixed:
            return self.window.floors[used]
        floors = self.window.floors[used] / Counts.of(self.builder.whole_model).steps[used]
        if not all(map(is_power_of_two, floors.tolist())):
            raise arithmetic.refusal("the floor of a channel is no power of two of its counts", "train it again")
        return floors

    @property
    def unit(self) -> float:
        """What a total as large as its floor is, once it is weighted."""
        return max(float(self.floors.max()), 1.0) if self.builder.arithmetic.fixed else 1.0

    @property
    def weights(self) -> Floats:
        return self.unit / self.floors

    @property
    def limits(self) -> Floats:
        """(lower or upper, used channel), as the code takes them."""
        return np.asarray(self.inputs.limits.raw[WHOLE][:, self.window.used_channels], dtype=np.float64)

    @property
    def greatest_sum(self) -> float:
        return float(np.abs(self.limits).max()) * self.window.n_summed

    @property
    def greatest_total(self) -> float:
        """Weighted, and with the unit added. That of a pair holds the changes of two channels."""
        return float((np.ptp(self.limits, axis=0) * self.weights).max()) * self.window.n_summed * 2 + self.unit

    @cached_property
    def kind(self) -> Type:
        """Of the sums and the totals."""
        arithmetic, greatest = self.builder.arithmetic, max(self.greatest_sum, self.greatest_total)
        arithmetic.check_size(greatest, 2.0**61 if arithmetic.fixed else None)
        return arithmetic.real if greatest < 2**COUNT_BITS else arithmetic.wide


def looked_up(name: str, doc: str, values: Ints | list[int], k: Expr) -> Expr:
    """Entry k of a list of positions. It needs no table if they simply count up, or if k is known."""
    if isinstance(k, Const):
        return index(values[int(k.value)])
    return k if np.array_equal(values, np.arange(len(values))) else table(name, doc, np.array(values))[k].to(Type.INDEX)


def _is(position: Expr, value: int) -> bool:
    return isinstance(position, Const) and position.value == value


def offset(position: Expr, distance: Expr) -> Expr:
    """Their sum. A 0 is not written, since no test could tell adding it from subtracting it."""
    return position if _is(distance, 0) else distance if _is(position, 0) else position + distance


def scaled(position: Expr, length: Const) -> Expr:
    return position if _is(position, 0) or _is(length, 1) else position * length


def named(body: Body, name: str, position: Expr) -> Expr:
    return position if isinstance(position, Const | Variable) else body.let(name, position)
