"""Many small problems in one compiled call, along their rising costs.

Between two such problems, Python would take longer than SMO, and would hold the interpreter's lock against the other
threads. Only the plain case is handled here. A problem that is slow or ill-conditioned is left to `fast.solve`.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numba.core.types import CompileResultWAP, FunctionType

from plainsvm.model import Floats, Ints
from plainsvm.trainer.solvers import smo
from plainsvm.trainer.solvers.compiling import entry, inlined
from plainsvm.trainer.solvers.decomposition import ActiveSet
from plainsvm.trainer.solvers.fast import GAP_PER_TOLERANCE, LEAST_LIMIT, MOST_LIMIT, NEGLIGIBLE_DRIFT
from plainsvm.trainer.solvers.gram import Gram
from plainsvm.trainer.solvers.kernels import KERNEL_TERMS, KernelTerms
from plainsvm.trainer.solvers.lanes import LANES
from plainsvm.trainer.solvers.problem import EPSILON, Problem, Solution
from plainsvm.trainer.solvers.smo import COEFFICIENT, DIAGONAL, LOWER, POINT_AT, RESIDUAL, ROW_AT, UPPER

STEPS_PER_ROW, LEAST_STEPS = 10, 10_000
INTERCEPT, OBJECTIVE, GAP, SQUARED_NORM, ROUNDING = _FIGURES = range(5)


class _AddressOfSmo(CompileResultWAP):
    """`smo` as an argument. With its address and type at hand, numba does not work them out anew for each call."""

    def __init__(self) -> None:
        super().__init__(*smo.smo.overloads.values())
        self._numba_type_ = FunctionType(self.signature())


_SMO = _AddressOfSmo()


def solve_batch(
    problems: Sequence[Problem], gram: Gram, costs: Sequence[float], tolerance: float
) -> list[list[Solution] | None]:
    """For each problem its solution at each cost, or None."""
    rows, sizes = np.concatenate([problem.rows for problem in problems]), [len(problem.signs) for problem in problems]
    signed_weights = np.concatenate([problem.signs * problem.weights for problem in problems])
    weights, starts = np.abs(signed_weights), np.cumsum([0, *sizes])
    largest_kernel = gram.diagonal[rows].max()
    is_tame = costs[0] * weights.min() > LEAST_LIMIT and max(costs[-1] * weights.max(), largest_kernel) < MOST_LIMIT
    if max(sizes) > smo.MAX_ROWS or not is_tame:
        return [None] * len(problems)
    room = ActiveSet(gram, rows[: max(sizes)])
    arrays = room.tiles, room.state, room.order, room.lists, room.cache
    coefficients, margins = np.empty((2, len(costs), len(rows)))
    figures = np.full((len(problems), len(costs), len(_FIGURES)), np.nan)
    given = gram.kernel, gram.points, gram.diagonal, rows, signed_weights, starts, np.array(costs, float), tolerance
    _solve_each(_SMO, *given, *arrays, coefficients, margins, figures)

    is_exact = figures[..., ROUNDING] * largest_kernel <= (NEGLIGIBLE_DRIFT * tolerance / EPSILON) ** 2
    is_optimal = figures[..., GAP] <= GAP_PER_TOLERANCE * tolerance * np.abs(figures[..., OBJECTIVE])
    return [
        [
            Solution(coefficients[c, start:end], intercept, margins[c, start:end], objective, gap, norm, costs[c])
            for c, (intercept, objective, gap, norm, _) in enumerate(own)
        ]
        if is_solved
        else None
        for (start, end), own, is_solved in zip(
            pairwise(starts.tolist()), figures.tolist(), (is_exact & is_optimal).all(axis=1), strict=True
        )
    ]


@inlined
def _certify(state: Floats, order: Ints, coefficients: Floats, margins: Floats, figures: Floats) -> None:
    """As `problem.certified`. The model is tried as it is, and stretched until only bounded rows have slack."""
    n = (len(margins) + LANES - 1) & -LANES
    top, bottom = smo.extremes(state, n)
    free_total, n_free = 0.0, 0
    for place in range(n):
        if state[LOWER, place] < state[COEFFICIENT, place] < state[UPPER, place]:
            free_total += state[RESIDUAL, place]
            n_free += 1
    intercept = free_total / n_free if n_free else (top + bottom) / 2
    stretch = (1 + 4 * EPSILON) / (1 - min(max(top - intercept, max(intercept - bottom, 0.0)), 0.5))
    squared_norm = gain = plain_penalty = penalty = rounding = 0.0
    for place in range(n):
        bound = state[LOWER, place] + state[UPPER, place]
        if bound != 0:
            sign = 1.0 if bound > 0 else -1.0
            coefficient = state[COEFFICIENT, place]
            margin = 1 + sign * (intercept - state[RESIDUAL, place])
            coefficients[order[ROW_AT, place]], margins[order[ROW_AT, place]] = coefficient, margin
            squared_norm += coefficient * (sign - state[RESIDUAL, place])
            gain += coefficient * sign
            plain_penalty += sign * bound * max(1 - margin, 0.0)
            penalty += sign * bound * max(1 - stretch * margin, 0.0)
            rounding += coefficient * coefficient * state[DIAGONAL, place]
    figures[INTERCEPT], figures[SQUARED_NORM], figures[ROUNDING] = intercept, squared_norm, rounding
    figures[OBJECTIVE] = squared_norm / 2 - gain
    primal = min(squared_norm / 2 + plain_penalty, stretch * stretch * squared_norm / 2 + penalty)
    figures[GAP] = max(primal + figures[OBJECTIVE], 0.0)


@entry(
    f"void(FunctionType({smo.SIGNATURE}), {KERNEL_TERMS}, f8[:, ::1], f8[::1], i8[::1], f8[::1], i8[::1], f8[::1], f8, "
    "f8[:, :, ::1], f8[:, ::1], i8[:, ::1], i8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1])"
)
def _solve_each(
    compiled_smo: Any,
    kernel: KernelTerms,
    points: Floats,
    diagonal: Floats,
    rows: Ints,
    signed_weights: Floats,
    starts: Ints,
    costs: Floats,
    tolerance: float,
    tiles: Floats,
    state: Floats,
    order: Ints,
    lists: Ints,
    cache: Floats,
    coefficients: Floats,
    margins: Floats,
    figures: Floats,
) -> None:
    """Problem p has rows[starts[p] : starts[p + 1]]. `smo` is an argument, or numba would compile it a second time."""
    for p in range(len(figures)):
        start, end = starts[p], starts[p + 1]
        n, n_active = (end - start + LANES - 1) & -LANES, 0
        for place in range(n):
            row = min(start + place, end - 1)
            order[POINT_AT, place], order[ROW_AT, place] = rows[row], place
            smo.fill_lane(tiles, place, points[rows[row]])
            state[DIAGONAL, place], state[COEFFICIENT, place] = diagonal[rows[row]], 0.0
            state[RESIDUAL, place] = 1.0 if signed_weights[row] > 0 else -1.0
        for c in range(len(costs)):
            # As in `fast._warm_start`, the last solution grows with the cost if that is the better start.
            norm, objective = figures[p, c - 1, SQUARED_NORM], figures[p, c - 1, OBJECTIVE]
            ratio = costs[c] / costs[c - 1]
            grows = c > 0 and ratio * norm / 2 < -objective
            for place in range(n):
                row = start + order[ROW_AT, place]
                bound = costs[c] * signed_weights[row] if row < end else 0.0
                if grows and bound:
                    sign = 1.0 if bound > 0 else -1.0
                    share = state[COEFFICIENT, place] / (state[LOWER, place] + state[UPPER, place])
                    state[COEFFICIENT, place] = share * bound
                    state[RESIDUAL, place] = sign - ratio * (sign - state[RESIDUAL, place])
                state[LOWER, place], state[UPPER, place] = min(bound, 0.0), max(bound, 0.0)
            steps, own_tiles = LEAST_STEPS + STEPS_PER_ROW * n, tiles[: n // LANES]
            converged, _, n_active, _ = compiled_smo(
                kernel, points, own_tiles, state, order, lists, cache[:n], n_active, tolerance, steps, n * n
            )
            if not converged:
                break
            _certify(state, order, coefficients[c, start:end], margins[c, start:end], figures[p, c])
