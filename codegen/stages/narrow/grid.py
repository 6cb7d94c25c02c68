"""Whether a Model's numbers lie on the grid of the narrow code, and the whole numbers that they then are.

Compaction for `fixed` makes such models. Nothing marks them: any other model simply gets the wide code.
"""

import math
from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Ints, Model

KERNEL_BITS = 16
"""The fraction bits of a kernel. It is 0 from so many halvings on."""
FEWEST_KERNEL_BITS = 14
FEWEST_POSITION_BITS = 4
MAX_GAP_WIDTH = 6
"""With more coordinates than this, a distance is quicker as a dot product than as a sum of squared gaps."""


def whole_numbers(values: Floats) -> tuple[Ints, int] | None:
    """The smallest whole numbers of up to 16 bits, and the fraction bits, that give the values but for roundoff."""
    bits = 15 - math.frexp(np.abs(values).max() * (1 + 2.0**-20))[1]
    scaled = np.ldexp(values, bits)
    whole = np.rint(scaled).astype(np.int64)
    if not whole.any() or np.abs(scaled - whole).max() > 1e-9:
        return None
    used = int(np.bitwise_or.reduce(np.abs(whole), axis=None))
    spare = (used & -used).bit_length() - 1
    return whole >> spare, bits - spare


@dataclass(frozen=True)
class Grid:
    """Centre i adds coefficients[i, s] · 2^-coefficient_bits · 2^(-‖u - centres[i]‖² · 2^-halving_bits) to score s."""

    centres: Ints
    """Whole numbers from 0. Their unit is called a step."""
    halving_bits: int
    coefficients: Ints
    coefficient_bits: int
    kernel_bits: int
    """KERNEL_BITS, or fewer where a score would not fit 30 bits."""
    looped: bool
    """No loop is written out, and distances are sums of squared gaps, which need the least code."""

    @property
    def width(self) -> int:
        return int(self.centres.shape[1])

    @property
    def uses_dot_product(self) -> bool:
        return self.width > MAX_GAP_WIDTH and not self.looped

    @property
    def reach(self) -> int:
        """From so many steps on, a kernel is at most 2^-KERNEL_BITS."""
        return math.isqrt((KERNEL_BITS << self.halving_bits) - 1) + 1

    @property
    def box(self) -> int:
        """The steps from `reach` below the least centre to `reach` above the greatest."""
        return int(self.centres.max()) + 2 * self.reach

    @property
    def middle(self) -> int:
        """The step from which a position is counted. A dot product then has the smallest terms."""
        return (int(self.centres.max()) + 1) // 2 if self.uses_dot_product else 0

    @property
    def position_bits(self) -> int:
        """The most fraction bits of a position in the box with which every square and every distance fits."""
        top = int(self.centres.max())
        farthest = max(self.middle, top - self.middle) + self.reach
        bits = 16 - farthest.bit_length()
        if not self.uses_dot_product:
            return bits
        terms = self.width * ((farthest + self.middle) ** 2 + 2 * farthest * top)
        return min(bits, 31 - terms.bit_length())


def grid_of(model: Model) -> Grid | None:
    expansion, *others = model.expansions
    if others or expansion.kernel.kind != "rbf" or expansion.inputs:
        return None
    centres, halving_bits = expansion.centres, round(math.log2(math.log(2) / expansion.kernel.gamma))
    if not 4 <= halving_bits <= 16 or abs(math.ldexp(expansion.kernel.gamma, halving_bits) - math.log(2)) > 1e-12:
        return None
    if (centres != np.rint(centres)).any() or centres.min() < 0 or centres.max() >= 2**12:
        return None
    if not (found := whole_numbers(expansion.coefficients.toarray())):
        return None
    coefficients, bits = found
    largest = (np.abs(coefficients).sum(axis=0) + np.ldexp(np.abs(model.intercepts), bits)).max()
    kernel_bits = min(KERNEL_BITS, 30 - math.frexp(largest + 1)[1])
    grid = Grid(centres.astype(np.int64), halving_bits, coefficients, bits, kernel_bits, expansion.looped)
    usable = kernel_bits >= FEWEST_KERNEL_BITS and grid.position_bits >= FEWEST_POSITION_BITS and bits >= 0
    return grid if usable else None
