"""The compiled loops of the fast solver.

`kernel` is (gamma, coef0, degree), where degree 0 stands for the Gaussian kernel. A tile is the transpose of LANES
points. Points have an even number of inputs, the last of them 0 if need be.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.core import event
from numpy.typing import NDArray

from plainsvm.model import Floats
from plainsvm.progress import say
from plainsvm.trainer.solvers.lanes import LANES, add_to_exponent, at_least, load, spread, store

KernelTerms = tuple[float, float, int]

INDEX_BITS = 12
MAX_ROWS = 1 << INDEX_BITS
"""The most rows that `smo` takes."""

_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
_INDEX_MASK = MAX_ROWS - 1
_ROUNDER = 1.5 * 2.0**52
_LOG2_E = 1 / math.log(2)
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705878e-10  # ln 2 − _LN2_HIGH
_TAYLOR = tuple((1 / math.factorial(power), 1 / math.factorial(power + 1)) for power in range(10, 0, -2))
_EXCLUDED = 1e300


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, event: Any) -> None:
        if not self.said:
            say("Compiling the solver for this machine. This takes a few seconds, once.")
        self.said = True

    def on_end(self, event: Any) -> None:
        pass


_notice = _CompileNotice()


def _inner(function: Callable[..., Any]) -> Any:
    return njit(forceinline=True, **_OPTIONS)(function)


def _entry(signature: str) -> Callable[[Callable[..., Any]], Any]:
    """Compile now, or load from numba's cache: beside this file or, if that is read-only, in the user's cache."""

    def compile_function(function: Callable[..., Any]) -> Any:
        with event.install_listener("numba:compile", _notice):
            try:
                return njit(signature, cache=True, **_OPTIONS)(function)
            except (RuntimeError, OSError):  # no folder can be written
                return njit(signature, **_OPTIONS)(function)

    return compile_function


@_inner
def _exp(x: Any) -> Any:
    """exp(x) for x ≤ 0, as 2ᵏ exp(r) with |r| ≤ ½ ln 2. It stops at exp(−600), to keep subnormal numbers away."""
    x = at_least(x, -600.0)
    rounded = x * _LOG2_E + _ROUNDER  # its lowest bits are k
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    square = r * r
    series = spread(1 / 479001600)  # Taylor's to r¹²/12!, two terms at a time
    for even, odd in _TAYLOR:
        series = series * square + (r * odd + even)
    return add_to_exponent(series * square + r + 1.0, rounded)


@_inner
def _kernel_values(kernel: KernelTerms, centres: Floats, c: int, tiles: Floats, start: int) -> Any:
    """The kernel of centre c with the tile at tiles.flat[start]. Two running sums keep the processor busy."""
    gamma, coef0, degree = kernel
    even = odd = spread(0.0)
    if degree == 0:
        for pair in range(centres.shape[1] >> 1):
            first = load(tiles, start + 2 * pair * LANES) - centres[c, 2 * pair]
            second = load(tiles, start + (2 * pair + 1) * LANES) - centres[c, 2 * pair + 1]
            even, odd = even + first * first, odd + second * second
        return _exp((even + odd) * -gamma)
    for pair in range(centres.shape[1] >> 1):
        even = even + load(tiles, start + 2 * pair * LANES) * centres[c, 2 * pair]
        odd = odd + load(tiles, start + (2 * pair + 1) * LANES) * centres[c, 2 * pair + 1]
    power = base = (even + odd) * gamma + coef0
    for _ in range(degree - 1):
        power = power * base
    return power


@_inner
def _fill_tile(points: Floats, first: int, tiles: Floats, tile: int) -> None:
    """Past the last point, that point is repeated."""
    for t in range(LANES):
        for k in range(points.shape[1]):
            tiles[tile, k, t] = points[min(first + t, len(points) - 1), k]


@_entry("void(Tuple((f8, f8, i8)), f8[:, ::1], f8[::1], f8[:, ::1], f8[::1], f8[:, :, ::1])")
def subtract_expansion(
    kernel: KernelTerms, centres: Floats, amounts: Floats, points: Floats, residuals: Floats, tile: Floats
) -> None:
    """residuals −= K(points, centres) @ amounts. `tile` is room for one tile."""
    for first in range(0, len(points), LANES):
        _fill_tile(points, first, tile, 0)
        total = spread(0.0)
        for c in range(len(centres)):
            total = total + _kernel_values(kernel, centres, c, tile, 0) * amounts[c]
        store(tile, 0, total)
        for t in range(min(LANES, len(points) - first)):
            residuals[first + t] -= tile[0, 0, t]


@_inner
def _key(value: float, index: int) -> Any:
    """An integer that sorts like the value and ends in the index: a maximum vectorises, and an argmax does not."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_INDEX_MASK) | index


@_inner
def _cached_row(
    kernel: KernelTerms, points: Floats, tiles: Floats, cache: Floats, slots: NDArray[np.int64], index: int
) -> Any:
    """The place of a kernel row in the cache. slots[index] holds it, or −1; the last slot counts the places in use."""
    if slots[index] < 0:
        slots[index] = slots[-1]
        slots[-1] += 1
        for tile in range(len(tiles)):
            values = _kernel_values(kernel, points, index, tiles, tile * points.shape[1] * LANES)
            store(cache, slots[index] * cache.shape[1] + tile * LANES, values)
    return slots[index]


@_entry("i8(Tuple((f8, f8, i8)), f8[:, ::1], f8[:, :, ::1], f8[:, ::1], i8[::1], f8[:, ::1], f8, i8)")
def smo(
    kernel: KernelTerms,
    points: Floats,
    tiles: Floats,
    cache: Floats,
    slots: NDArray[np.int64],
    state: Floats,
    tolerance: float,
    max_steps: int,
) -> int:
    """Sequential minimal optimisation with second-order choice of the pair (Fan, Chen and Lin 2005). Counts its steps.

    The residuals are d − Ka. At the optimum, none whose coefficient can rise exceeds one whose coefficient can fall.
    `state` has the rows that are named below, padded to whole tiles by coefficients that cannot move.
    """
    diagonal, lower, upper, coefficients, residuals = state[0], state[1], state[2], state[3], state[4]
    at_upper, at_lower, n = state[5], state[6], state.shape[1]
    if slots[-1] == 0:
        for tile in range(len(tiles)):
            _fill_tile(points, tile * LANES, tiles, tile)
    highest = np.int64(-0x7FFFFFFFFFFFFFFF)
    for t in range(n):
        at_upper[t] = 0.0 if coefficients[t] < upper[t] else _EXCLUDED
        at_lower[t] = 0.0 if coefficients[t] > lower[t] else _EXCLUDED
        highest = max(highest, _key(residuals[t] - at_upper[t], t))
    for steps in range(max_steps):
        i = highest & _INDEX_MASK
        row_i = cache[_cached_row(kernel, points, tiles, cache, slots, min(i, len(points) - 1))]
        top, own = residuals[i] - at_upper[i], diagonal[i]
        least_curvature = 1e-14 * own + 1e-200
        best, violated = np.int64(0), False
        for t in range(n):
            slope = top - residuals[t] - at_lower[t]
            slope = slope if slope > 0.0 else 0.0
            curvature = own + diagonal[t] - 2.0 * row_i[t]
            curvature = curvature if curvature > least_curvature else least_curvature
            best = max(best, (np.float64(slope * slope / curvature).view(np.int64) & ~_INDEX_MASK) | t)
            violated |= slope > tolerance
        if not violated:
            return steps
        j = best & _INDEX_MASK
        row_j = cache[_cached_row(kernel, points, tiles, cache, slots, j)]
        rise, fall = upper[i] - coefficients[i], coefficients[j] - lower[j]
        step = min((top - residuals[j]) / max(own + diagonal[j] - 2.0 * row_i[j], least_curvature), min(rise, fall))
        coefficients[i] = upper[i] if step == rise else min(coefficients[i] + step, upper[i])
        coefficients[j] = lower[j] if step == fall else max(coefficients[j] - step, lower[j])
        for moved in (i, j):
            at_upper[moved] = 0.0 if coefficients[moved] < upper[moved] else _EXCLUDED
            at_lower[moved] = 0.0 if coefficients[moved] > lower[moved] else _EXCLUDED
        highest = np.int64(-0x7FFFFFFFFFFFFFFF)
        for t in range(n):
            residual = residuals[t] - step * (row_i[t] - row_j[t])
            residuals[t] = residual
            highest = max(highest, _key(residual - at_upper[t], t))
    return max_steps
