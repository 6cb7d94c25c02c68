"""Fewer distinct ranges for the inputs, since the test of each takes bytes and instructions.

Only a range that was guessed from the data changes, and only inward: the small model takes no row that the full one
refuses, and keeps at least a quarter of each margin beyond the training data.
"""

import math
from dataclasses import dataclass

import numpy as np

from plainsvm.model import Input

KEPT_MARGINS = (1 / 2, 1 / 4)
FEWEST_INPUTS = 5


def with_shared_ranges(inputs: tuple[Input, ...]) -> tuple[Input, ...]:
    """Ranges are compared in counts, as integer code holds them. More of a margin is given up only for fewer groups."""
    if len(inputs) < FEWEST_INPUTS:
        return inputs
    groups = min((_grouped(inputs, kept) for kept in KEPT_MARGINS), key=len)
    shared = {j: group for group in groups if len(group.members) > 1 for j in group.members}
    return tuple(
        given.narrowed(shared[j].low * given.count_value, shared[j].high * given.count_value) if j in shared else given
        for j, given in enumerate(inputs)
    )


def _grouped(inputs: tuple[Input, ...], kept_margin: float) -> list["_Group"]:
    """Each input joins the latest group that it can, so that neighbours stay together."""
    groups: list[_Group] = []
    for j, given in enumerate(inputs):
        if given.range_is_guessed and given.usual[0] < given.usual[1]:
            own = _Group.of(j, given, kept_margin)
            for place in reversed(range(len(groups))):
                if (joined := groups[place].joined(own)).is_wide_enough:
                    groups[place] = joined
                    break
            else:
                groups.append(own)
    return groups


@dataclass(frozen=True)
class _Group:
    members: tuple[int, ...]
    low: int
    high: int
    needed: tuple[float, float]

    @classmethod
    def of(cls, j: int, given: Input, kept_margin: float) -> "_Group":
        ends, usual = np.array([(given.low, given.high), given.usual]) / given.count_value
        return cls((j,), math.ceil(ends[0]), math.floor(ends[1]), tuple(usual + kept_margin * (ends - usual)))

    def joined(self, other: "_Group") -> "_Group":
        needed = min(self.needed[0], other.needed[0]), max(self.needed[1], other.needed[1])
        return _Group(self.members + other.members, max(self.low, other.low), min(self.high, other.high), needed)

    @property
    def is_wide_enough(self) -> bool:
        return self.low <= self.needed[0] and self.needed[1] <= self.high
