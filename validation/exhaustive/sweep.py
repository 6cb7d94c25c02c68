"""The run itself. The inputs are split into an outer and an inner group, whose combinations form a grid of tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count as counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.nodes import Type
from plainsvm.errors import CheckFailed
from plainsvm.model import Floats, HighestScore, Model, Status, Votes
from plainsvm.parallel import Workers, serial_blas
from plainsvm.progress import advance
from plainsvm.validation import oracle
from plainsvm.validation.exhaustive import loops
from plainsvm.validation.exhaustive.inputs import Axis, combinations, count
from plainsvm.validation.exhaustive.loaded_code import LoadedCode
from plainsvm.validation.harness.module import Module
from plainsvm.validation.oracle.grid import GridScores, grid_rows
from plainsvm.validation.oracle.head import pairs
from plainsvm.validation.oracle.precision import Numbers

BLOCK_ROWS = 1 << 14
"""So many inputs are judged at once, which the processor's cache holds."""
TILE_SIDE = 1 << 10


@dataclass(frozen=True)
class Swept:
    inputs: int = 0
    largest_error: float = 0.0
    largest_share_of_bound: float = 0.0
    relabelled: int = 0

    def __add__(self, other: "Swept") -> "Swept":
        return Swept(
            self.inputs + other.inputs,
            max(self.largest_error, other.largest_error),
            max(self.largest_share_of_bound, other.largest_share_of_bound),
            self.relabelled + other.relabelled,
        )


def sweep(module: Module, axes: Sequence[Axis], folder: Path) -> Swept:
    """Raises CheckFailed at the first input that breaks a claim."""
    code = LoadedCode(module, folder)
    split = min(range(len(axes)), key=lambda split: count(axes[:split]) + count(axes[split:]))
    n_outer, n_inner = count(axes[:split]), count(axes[split:])
    width = max(TILE_SIDE, BLOCK_ROWS // n_outer)
    across, done = -(-n_inner // width), counter(1)
    n_tiles = -(-n_outer // TILE_SIDE) * across

    def run(number: int) -> Swept:
        top, left = number // across * TILE_SIDE, number % across * width
        first = combinations(axes[:split], top, min(top + TILE_SIDE, n_outer))
        last = combinations(axes[split:], left, min(left + width, n_inner))
        outer = np.column_stack([first, np.tile(last[0], (len(first), 1))])
        inner = np.column_stack([np.tile(first[0], (len(last), 1)), last])
        swept = Swept()
        for block in _Tile(code, outer, inner, split).blocks():
            workers.check()
            swept += block
        advance("running every input", next(done), n_tiles)
        return swept

    with serial_blas(), Workers() as workers:
        return sum(workers.map(run, range(n_tiles)), Swept())


class _Tile:
    def __init__(self, code: LoadedCode, outer: Floats, inner: Floats, split: int) -> None:
        self.code, self.outer, self.inner, self.split = code, outer, inner, split
        self.program = program = code.program
        self.encoded_outer, self.encoded_inner = program.nearest_input(outer), program.nearest_input(inner)
        # A float at the end of a range may lie just beyond the declared end, for which it stands.
        outer, inner = (np.clip(rows, *program.model.ranges) for rows in (outer, inner))
        self.exact = GridScores(
            program.model, outer, inner, split, "extended" if program.arithmetic.real is Type.F64 else "double"
        )
        low, high = program.model.usual_ranges
        self.usual_outer = ((low <= outer) & (outer <= high))[:, :split].all(axis=1)
        usual_inner = ((low <= inner) & (inner <= high))[:, split:].all(axis=1)
        whole, usual = (np.maximum(bound, 1e-300)[:, None] for bound in (program.bound, program.usual_bound))
        self.bounds = {False: whole, True: np.where(usual_inner, usual, whole)}
        """By whether the outer row is within the range of the training data."""

    def blocks(self) -> Iterator[Swept]:
        """The outer rows of a block are all usual, or none is."""
        step = max(BLOCK_ROWS // len(self.inner), 1)
        starts = sorted({*range(0, len(self.outer), step), *(np.flatnonzero(np.diff(self.usual_outer)) + 1).tolist()})
        return map(self._judge, map(slice, starts, [*starts[1:], len(self.outer)]))

    def _judge(self, rows: slice) -> Swept:
        grid = self.encoded_outer[rows], self.encoded_inner, self.split
        stored, outcomes = self.code.classify(*grid)
        exact, unit = self.exact.at(rows), 2.0**-self.program.score_bits
        bounds = self.bounds[bool(self.usual_outer[rows.start])]
        if self.exact.factors:
            errors = loops.largest_errors(stored, unit, exact, len(self.inner))
        else:
            errors = self._errors(stored, exact).max(axis=1)
        if (share := (errors / bounds).max()) > 1:  # the factors round more than the plain formula, which decides
            exact = oracle.scores(self.program.model, self._rows(rows), "extended").T
            each = self._errors(stored, exact)
            errors, shares = each.max(axis=1), (each / bounds[:, None]).max(axis=0).ravel()
            if (share := shares.max()) > 1:
                raise CheckFailed(
                    f"a score errs by {share:.3g} times its bound at {self._rows(rows)[shares.argmax()].tolist()}"
                )
        changed = np.flatnonzero(outcomes != self._exact_outcomes(rows, exact))
        if len(changed) and (certain := changed[self.code.is_certain(*grid, changed)]).size:
            raise CheckFailed(f"a certain class is not the exact model's at {self._rows(rows)[certain[0]].tolist()}")
        return Swept(len(outcomes), float(errors.max()), float(share), len(changed))

    def _rows(self, rows: slice) -> Floats:
        return grid_rows(self.exact.outer[rows], self.exact.inner, self.split)

    def _errors(self, stored: NDArray[Any], exact: Numbers) -> Floats:
        """(scores, outer rows, inner rows)"""
        errors = oracle.errors(np.ldexp(stored.astype(np.float64), -self.program.score_bits), exact)
        return np.where(np.isnan(errors), np.inf, errors).reshape(len(stored), -1, len(self.inner))

    def _exact_outcomes(self, rows: slice, exact: Numbers) -> NDArray[Any]:
        """As `LoadedCode.classify` gives them."""
        model = self.program.model
        if self.exact.factors and exact.dtype == np.float64 and (classes := _quick_classes(model, exact)) is not None:
            return classes
        answer = oracle.answer(model, self._rows(rows), exact.T)
        return np.where(answer.status == Status.OK, answer.class_index, -answer.status)


def _quick_classes(model: Model, exact: Floats) -> NDArray[np.int32] | None:
    """None unless the scores alone decide."""
    if model.head.probabilities or model.novelty:
        return None
    if isinstance(model.head, Votes):
        handicaps = np.argsort(model.precedence) / len(model.classes)
        return loops.first_highest(loops.count_votes(exact, np.array(pairs(model)), handicaps))
    return loops.first_highest(exact) if isinstance(model.head, HighestScore) else None
