"""The compiled loops of the fast solver. Each is written so that LLVM turns it into vector instructions.

Points come as `columns`, (inputs, rows), with the inputs padded by zeros to a multiple of four.
`kernel` is (gamma, coef0, degree), where degree 0 stands for the Gaussian kernel.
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

KernelTerms = tuple[float, float, int]

INDEX_BITS = 12
MAX_ROWS = 1 << INDEX_BITS
"""The most rows that `smo` takes."""

_OPTIONS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_INDEX_MASK = MAX_ROWS - 1
_ROUNDER = 1.5 * 2.0**52
_LOG2_E = 1 / math.log(2)
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705878e-10  # ln 2 − _LN2_HIGH
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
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
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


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
def _exp(x: float) -> float:
    """exp(x) for x ≤ 0, as 2ᵏ exp(r) with |r| ≤ ½ ln 2. It stops at exp(−600), to keep subnormal numbers away."""
    x = x if x > -600.0 else -600.0
    rounded = x * _LOG2_E + _ROUNDER  # its lowest bits are k
    k = rounded - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    series = 0.0
    for term in _TAYLOR:
        series = series * r + term
    bits = np.float64(series).view(np.int64) + (np.float64(rounded).view(np.int64) << 52)
    return float(np.int64(bits).view(np.float64))


@_inner
def _kernel_row(kernel: KernelTerms, centre: Floats, columns: Floats, out: Floats) -> None:
    gamma, coef0, degree = kernel
    n = columns.shape[1]
    for t in range(n):
        out[t] = 0.0
    for k in range(0, len(columns), 4):
        p, q, r, s = centre[k], centre[k + 1], centre[k + 2], centre[k + 3]
        ps, qs, rs, ss = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        if degree == 0:
            for t in range(n):
                dp, dq, dr, ds = ps[t] - p, qs[t] - q, rs[t] - r, ss[t] - s
                out[t] = out[t] + dp * dp + dq * dq + dr * dr + ds * ds
        else:
            for t in range(n):
                out[t] = out[t] + ps[t] * p + qs[t] * q + rs[t] * r + ss[t] * s
    if degree == 0:
        for t in range(n):
            out[t] = _exp(-gamma * out[t])
    else:
        for t in range(n):
            base = gamma * out[t] + coef0
            square = base * base  # by squaring, for a degree below 32
            fourth = square * square
            eighth = fourth * fourth
            power = (base if degree & 1 else 1.0) * (square if degree & 2 else 1.0) * (fourth if degree & 4 else 1.0)
            out[t] = power * (eighth if degree & 8 else 1.0) * (eighth * eighth if degree & 16 else 1.0)


@_entry("void(Tuple((f8, f8, i8)), f8[:, ::1], f8[::1], f8[:, ::1], f8[::1], f8[:, ::1], f8[::1])")
def subtract_expansion(
    kernel: KernelTerms, centres: Floats, amounts: Floats, points: Floats, residuals: Floats, tile: Floats, row: Floats
) -> None:
    """residuals −= K(points, centres) @ amounts. `tile` takes the columns of as many points as fit the CPU's cache."""
    width = len(row)
    for start in range(0, len(points), width):
        part = residuals[start : start + width]
        for t in range(len(part)):
            for k in range(len(tile)):
                tile[k, t] = points[start + t, k]
        for c in range(len(centres)):
            _kernel_row(kernel, centres[c], tile, row)
            amount = amounts[c]
            for t in range(len(part)):
                part[t] -= amount * row[t]


@_inner
def _key(value: float, index: int) -> Any:
    """An integer that sorts like the value and ends in the index: a maximum vectorises, and an argmax does not."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_INDEX_MASK) | index


@_inner
def _cached_row(
    kernel: KernelTerms, points: Floats, columns: Floats, cache: Floats, slots: NDArray[np.int64], index: int
) -> Any:
    """slots[index] is the row's place in the cache, or −1. The last slot counts the places in use."""
    if slots[index] < 0:
        slots[index] = slots[-1]
        slots[-1] += 1
        _kernel_row(kernel, points[index], columns, cache[slots[index]])
    return cache[slots[index]]


@_entry(
    "i8(Tuple((f8, f8, i8)), f8[:, ::1], f8[:, ::1], f8[::1], f8[:, ::1], i8[::1],"
    " f8[::1], f8[::1], f8[::1], f8[::1], f8[:, ::1], f8, i8)"
)
def smo(
    kernel: KernelTerms,
    points: Floats,
    columns: Floats,
    diagonal: Floats,
    cache: Floats,
    slots: NDArray[np.int64],
    lower: Floats,
    upper: Floats,
    coefficients: Floats,
    residuals: Floats,
    scratch: Floats,
    tolerance: float,
    max_steps: int,
) -> int:
    """Sequential minimal optimisation with second-order choice of the pair (Fan, Chen and Lin 2005). Counts its steps.

    The residuals are d − Ka. At the optimum, none whose coefficient can rise exceeds one whose coefficient can fall.
    """
    n = len(points)
    at_upper, at_lower = scratch[0], scratch[1]
    highest = np.int64(-0x7FFFFFFFFFFFFFFF)
    for t in range(n):
        at_upper[t] = 0.0 if coefficients[t] < upper[t] else _EXCLUDED
        at_lower[t] = 0.0 if coefficients[t] > lower[t] else _EXCLUDED
        highest = max(highest, _key(residuals[t] - at_upper[t], t))
    for steps in range(max_steps):
        i = highest & _INDEX_MASK
        row_i = _cached_row(kernel, points, columns, cache, slots, i)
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
        row_j = _cached_row(kernel, points, columns, cache, slots, j)
        rise, fall = upper[i] - coefficients[i], coefficients[j] - lower[j]
        step = min((top - residuals[j]) / max(own + diagonal[j] - 2.0 * row_i[j], least_curvature), min(rise, fall))
        coefficients[i] = upper[i] if step == rise else min(coefficients[i] + step, upper[i])
        coefficients[j] = lower[j] if step == fall else max(coefficients[j] - step, lower[j])
        for t in (i, j):
            at_upper[t] = 0.0 if coefficients[t] < upper[t] else _EXCLUDED
            at_lower[t] = 0.0 if coefficients[t] > lower[t] else _EXCLUDED
        highest = np.int64(-0x7FFFFFFFFFFFFFFF)
        for t in range(n):
            residual = residuals[t] - step * (row_i[t] - row_j[t])
            residuals[t] = residual
            highest = max(highest, _key(residual - at_upper[t], t))
    return max_steps
