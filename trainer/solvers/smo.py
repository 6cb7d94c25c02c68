"""Sequential minimal optimisation on an active set that grows by the rows that violate the conditions of optimality.

The residuals are d − Ka. At the optimum, none whose coefficient can rise exceeds one whose coefficient can fall.

Rows change places so that the active ones come first, and only those have kernel rows. A step then reads only the start
of two kernel rows. New kernel rows come in blocks, which keeps the processor's arithmetic busy, and their start is the
transpose of what the earlier ones hold.
"""

import numpy as np

from plainsvm.model import Floats, Ints
from plainsvm.trainer.solvers.compiling import entry, inlined
from plainsvm.trainer.solvers.kernels import KERNEL_TERMS, KernelTerms, kernel_block
from plainsvm.trainer.solvers.lanes import (
    LANES,
    TAG_MASK,
    at_least,
    largest,
    load,
    place_of_largest,
    rough_reciprocal,
    spread,
    store,
    store_places,
    tagged,
)

MAX_ROWS = TAG_MASK + 1
DIAGONAL, LOWER, UPPER, COEFFICIENT, RESIDUAL, AT_UPPER, AT_LOWER, SETTLED, URGENCY = STATE_ROWS = range(9)
"""The rows of `state`, which has a column for each place. The caller fills the first five.

AT_UPPER and AT_LOWER are huge at that bound, and otherwise 0. SETTLED is the coefficient as the inactive residuals
know it. The places are padded to whole tiles by coefficients that cannot move.
"""
POINT_AT, ROW_AT, PLACE_OF, CHOSEN = ORDER_ROWS = range(4)
"""The rows of `order`: each place's point and row of the problem, each row's place, and the next places to activate."""
GROWTH = 8
"""A round adds a tile of rows, and at most one more for so many that are active."""
ROUND_TOLERANCE = 0.4
"""Of the violation at a round's start. While rows that matter are still inactive, an exact solution would be wasted."""
_HUGE = 1e300


@inlined
def _mark_bounds(state: Floats, place: int) -> None:
    state[AT_UPPER, place] = 0.0 if state[COEFFICIENT, place] < state[UPPER, place] else _HUGE
    state[AT_LOWER, place] = 0.0 if state[COEFFICIENT, place] > state[LOWER, place] else _HUGE


@inlined
def extremes(state: Floats, end: int) -> tuple[float, float]:
    """The highest residual whose coefficient can rise, and the lowest whose coefficient can fall, before `end`."""
    n = state.shape[1]
    top = depth = spread(-_HUGE)
    for t in range(0, end, LANES):
        residuals = load(state, RESIDUAL * n + t)
        top = at_least(residuals - load(state, AT_UPPER * n + t), top)
        depth = at_least(residuals * -1.0 - load(state, AT_LOWER * n + t), depth)
    return largest(top), -largest(depth)


@inlined
def _take_steps(state: Floats, cache: Floats, n_active: int, tolerance: float, max_steps: int) -> int:
    """With the second-order choice of a pair (Fan, Chen and Lin 2005). Counts the steps, and one for the last look."""
    n, stride = state.shape[1], cache.shape[1]
    i = j = steps = 0
    move = 0.0
    while True:
        highest = spread(-np.inf)
        for t in range(0, n_active, LANES):
            difference = load(cache, i * stride + t) - load(cache, j * stride + t)
            residuals = load(state, RESIDUAL * n + t) - difference * move
            store(state, RESIDUAL * n + t, residuals)
            highest = at_least(tagged(residuals - load(state, AT_UPPER * n + t), t), highest)
        i = place_of_largest(highest)
        top, own = state[RESIDUAL, i] - state[AT_UPPER, i], state[DIAGONAL, i]
        least_curvature = 1e-14 * own + 1e-200
        best = steepest = spread(0.0)
        for t in range(0, n_active, LANES):
            slopes = at_least(spread(top) - load(state, RESIDUAL * n + t) - load(state, AT_LOWER * n + t), 0.0)
            curvatures = load(state, DIAGONAL * n + t) + own - load(cache, i * stride + t) * 2.0
            best = at_least(tagged(slopes * slopes * rough_reciprocal(at_least(curvatures, least_curvature)), t), best)
            steepest = at_least(slopes, steepest)
        j, steps = place_of_largest(best), steps + 1
        slope = top - state[RESIDUAL, j] - state[AT_LOWER, j]
        if largest(steepest) <= tolerance or steps >= max_steps or not slope > 0:
            return steps
        curvature = max(own + state[DIAGONAL, j] - 2.0 * cache[i, j], least_curvature)
        rise, fall = state[UPPER, i] - state[COEFFICIENT, i], state[COEFFICIENT, j] - state[LOWER, j]
        move = min(slope / curvature, min(rise, fall))
        state[COEFFICIENT, i] = state[UPPER, i] if move == rise else min(state[COEFFICIENT, i] + move, state[UPPER, i])
        state[COEFFICIENT, j] = state[LOWER, j] if move == fall else max(state[COEFFICIENT, j] - move, state[LOWER, j])
        _mark_bounds(state, i)
        _mark_bounds(state, j)


@inlined
def _update_inactive(state: Floats, cache: Floats, n_active: int, n_places: int) -> None:
    n, stride = state.shape[1], cache.shape[1]
    for i in range(n_active):
        change, state[SETTLED, i] = state[COEFFICIENT, i] - state[SETTLED, i], state[COEFFICIENT, i]
        for t in range(n_active, n_places if change else 0, LANES):
            store(state, RESIDUAL * n + t, load(state, RESIDUAL * n + t) - load(cache, i * stride + t) * change)


@inlined
def _choose(state: Floats, order: Ints, n_active: int, n_places: int, room: int, tolerance: float) -> int:
    """Deals the inactive places into groups, and takes the worst violator of each. Returns the number of groups.

    The worst of all would be much alike, and most of them would never become support vectors.
    """
    n = state.shape[1]
    top, bottom = extremes(state, n_active or n_places)
    intercept, least = (top + bottom) / 2, max(top - bottom, tolerance) / 2 if n_active else -_HUGE
    size = min(LANES + n_active // GROWTH, room) & -LANES
    while size:
        for first in range(0, size, LANES):
            worst = spread(-np.inf)
            for t in range(n_active + first, n_places, size):
                excess = load(state, RESIDUAL * n + t) - intercept
                rising, falling = excess - load(state, AT_UPPER * n + t), excess * -1.0 - load(state, AT_LOWER * n + t)
                worst = at_least(tagged(at_least(rising, falling), t), worst)
            store(state, URGENCY * n + first, worst)
            store_places(order, CHOSEN * n + first, worst)
        n_violators = 0
        for group in range(size):
            n_violators += state[URGENCY, group] > least
        if n_violators > 0.8 * (size - LANES):
            break
        size = (size // 2) & -LANES
    return size


@inlined
def fill_lane(tiles: Floats, place: int, point: Floats) -> None:
    for k in range(len(point)):
        tiles[place // LANES, k, place % LANES] = point[k]


@inlined
def _activate(points: Floats, tiles: Floats, state: Floats, order: Ints, cache: Floats, start: int, size: int) -> None:
    """Swaps the chosen places with those from `start` on, and fills the active columns of their kernel rows."""
    for group in range(size):
        old, new = order[CHOSEN, group], start + group
        for k in range(URGENCY):
            state[k, old], state[k, new] = state[k, new], state[k, old]
        for k in range(PLACE_OF):
            order[k, old], order[k, new] = order[k, new], order[k, old]
        for place in (old, new):
            order[PLACE_OF, order[ROW_AT, place]] = place
            fill_lane(tiles, place, points[order[POINT_AT, place]])
    for first in range(0, start, 8):  # so many rows fill a cache line of the transpose
        for group in range(size):
            old, new = order[CHOSEN, group], start + group
            for row in range(first, first + 8):
                value, cache[row, old] = cache[row, old], cache[row, new]
                cache[row, new] = cache[new, row] = value


SIGNATURE = (
    f"Tuple((b1, i8, i8, i8))({KERNEL_TERMS}, f8[:, ::1], f8[:, :, ::1], f8[:, ::1], i8[:, ::1], i8[:, ::1], "
    "f8[:, ::1], i8, f8, i8, i8)"
)


@entry(SIGNATURE)
def smo(
    kernel: KernelTerms,
    points: Floats,
    tiles: Floats,
    state: Floats,
    order: Ints,
    lists: Ints,
    cache: Floats,
    n_active: int,
    tolerance: float,
    max_steps: int,
    max_entries: int,
) -> tuple[bool, int, int, int]:
    """Returns whether it converged, its steps, and the numbers of active rows before and after its last round.

    It also stops when the cache is full, and at a block of more than `max_entries` kernels. The two numbers then
    differ, and the caller computes that block.
    """
    n, steps = len(tiles) * LANES, 0
    for place in range(n):
        state[SETTLED, place] = state[COEFFICIENT, place]
        _mark_bounds(state, place)
    while True:
        top, bottom = extremes(state, n)
        if top - bottom <= tolerance or steps >= max_steps or n_active == len(cache) < n:
            return top - bottom <= tolerance, steps, n_active, n_active
        if n_active:
            round_tolerance = max(0.9 * tolerance, ROUND_TOLERANCE * (top - bottom))
            steps += _take_steps(state, cache, n_active, round_tolerance, max_steps - steps)
            _update_inactive(state, cache, n_active, n)
        size = _choose(state, order, n_active, n, len(cache) - n_active, tolerance)
        _activate(points, tiles, state, order, cache, n_active, size)
        if size * (n - n_active) > max_entries:
            return False, steps, n_active, n_active + size
        centres, no_amounts = order[POINT_AT, n_active : n_active + size], state[0, :0]
        first_tile = n_active // LANES
        kernel_block(kernel, points, centres, lists, tiles, first_tile, len(tiles), cache[n_active:], no_amounts)
        n_active += size
