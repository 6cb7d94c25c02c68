"""Kernel values from a compiled loop, which takes two centres at a time against tiles of LANES transposed points.

A value depends only on its two points, so it does not matter how a block of them is divided among threads.
"""

import math
from typing import Any

from plainsvm.model import Floats, Ints
from plainsvm.trainer.solvers.compiling import entry, inlined
from plainsvm.trainer.solvers.lanes import LANES, add_to_exponent, at_least, load, spread, store

KernelTerms = tuple[int, float, float, int]
"""The form, gamma, coef0 and the degree."""
KERNEL_TERMS = "Tuple((i8, f8, f8, i8))"
POLYNOMIAL, GAUSSIAN_OF_PRODUCTS, GAUSSIAN_OF_DIFFERENCES = range(3)
"""The forms. Each point ends in one more number, which is added to all its products, and is 0 except in the second.

There it is −½‖s‖², and the points are scaled so that s·t − ½‖s‖² − ½‖t‖² is the kernel's logarithm to the base 2.
That takes half the arithmetic of the differences, but loses digits far from the origin.
"""
STRETCH_ENTRIES = 2048
"""Of the tiles that meet all centres before the next ones do. They stay in the processor's first cache."""

_LN2 = math.log(2)
_NOT_NEGATIVE = 0xFFFFFFFF
"""A mask that spares an index numba's test for counting from the end."""
_ROUNDER = 1.5 * 2.0**52
_HIGHEST_TERM = 4.45496072074729e-10
_OTHER_TERMS = (
    *(7.070978131760432e-09, 1.0178062445156367e-07, 1.3215451631895181e-06, 1.525273382983741e-05),
    *(0.00015403530424778597, 0.0013333558146416933, 0.009618129107618665, 0.05550410866482159),
    *(0.24022650695910072, 0.6931471805599453, 1.0),
)
"""2ʳ within 4e-17 for |r| ≤ ½, from r¹¹ down: 1 + r ln 2 + r² times the Chebyshev series of the rest."""


@inlined
def _exp2(x: Any) -> Any:
    """2ˣ for x up to about 0, as 2ᵏ · 2ʳ. It stops at 2⁻⁸⁶⁵, to keep subnormal numbers away."""
    x = at_least(x, -865.0)
    rounded = x + _ROUNDER  # its lowest bits are k
    r = x - (rounded - _ROUNDER)
    series = spread(_HIGHEST_TERM)
    for coefficient in _OTHER_TERMS:
        series = series * r + coefficient
    return add_to_exponent(series, rounded)


@entry(f"void({KERNEL_TERMS}, f8[:, ::1], i8[::1], i8[:, ::1], f8[:, :, ::1], i8, i8, f8[:, ::1], f8[::1])")
def kernel_block(
    kernel: KernelTerms,
    points: Floats,
    centres: Ints,
    lists: Ints,
    tiles: Floats,
    first_tile: int,
    end_tile: int,
    block: Floats,
    amounts: Floats,
) -> None:
    """Row c of the block gets the kernels of points[centres[c]], in the columns of these tiles. Centres come in twos.

    With an amount for each centre, the block has two rows to work in and a third to which the weighted sum is added.
    For each two centres, `lists` has room for the inputs at which either is not 0, and last for their number.
    """
    form, gamma, coef0, degree = kernel
    n_inputs, stride = points.shape[1] - 1, block.shape[1]
    stretch = 1 + STRETCH_ENTRIES // (LANES * (n_inputs + 4))
    for start in range(first_tile, end_tile, stretch):
        stop = min(start + stretch, end_tile)
        for c in range(0, len(centres), 2):
            first, second, listed = points[centres[c]], points[centres[c + 1]], lists[c >> 1]
            if start == first_tile:
                count = 0
                for k in range(n_inputs):
                    listed[count] = k
                    count += (first[k] != 0) | (second[k] != 0)
                listed[n_inputs] = count
            row = 0 if len(amounts) else c * stride
            for tile in range(start, stop):
                at = tile * (n_inputs + 1) * LANES
                added = load(tiles, at + n_inputs * LANES)
                first_sum, second_sum = added + first[n_inputs], added + second[n_inputs]
                if form == GAUSSIAN_OF_DIFFERENCES:
                    for k in range(n_inputs):
                        inputs = load(tiles, at + k * LANES)
                        to_first, to_second = inputs - first[k], inputs - second[k]
                        first_sum, second_sum = first_sum + to_first * to_first, second_sum + to_second * to_second
                    first_sum, second_sum = first_sum * (-gamma / _LN2), second_sum * (-gamma / _LN2)
                else:
                    for entry_of_list in range(listed[n_inputs]):
                        k = listed[entry_of_list] & _NOT_NEGATIVE
                        inputs = load(tiles, at + k * LANES)
                        first_sum, second_sum = first_sum + inputs * first[k], second_sum + inputs * second[k]
                store(block, row + tile * LANES, first_sum)
                store(block, row + stride + tile * LANES, second_sum)
            for centre in range(c, c + 2):
                for at in range(start * LANES, stop * LANES, LANES):
                    if form == POLYNOMIAL:
                        values = base = load(block, row + at) * gamma + coef0
                        for _ in range(degree - 1):
                            values = values * base
                    else:
                        values = _exp2(load(block, row + at))
                    if len(amounts):
                        store(block, 2 * stride + at, load(block, 2 * stride + at) + values * amounts[centre])
                    else:
                        store(block, row + at, values)
                row += stride
