"""A Model's scores for many rows at once, in float64.

Rows lie along the last axis here, so that numpy's inner loops are long even when a model is narrow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import assert_never

import numpy as np

from plainsvm.errors import InputError
from plainsvm.model import Expansion, Floats, Ints, Kernel, Model
from plainsvm.parallel import Workers, serial_blas

TILE_ENTRIES = 1 << 16
"""Kernel values are made and used in tiles that stay in the processor's cache."""
TILE_CENTRES = 128
BATCH_ENTRIES = 1 << 18
"""The most scores or features that a thread holds."""
BATCH_KERNELS = 1 << 21
FEW_SCORES = 7
LOWEST_EXPONENT = -860.0
"""Of 2. numpy's exp2 is ten times slower where it underflows, and so is a product of subnormal numbers."""
LARGEST_EXPANDED_SQUARE = 1e5
"""‖s‖² − 2s·t + ‖t‖² loses as many digits as gamma ‖t‖² has. Beyond this, differences are taken one by one."""


def squared_distances(rows: Floats, centres: Floats) -> Floats:
    origin = centres.mean(axis=0)  # the expansion of the square cancels badly far from the origin
    rows, centres = rows - origin, centres - origin
    distances: Floats = (rows**2).sum(axis=1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(axis=1)
    return np.maximum(distances, 0)


KernelRows = Callable[[slice], Floats]
"""From a slice of the centres to their kernels at some points: (centres, points)."""


def _kernels_of(kernel: Kernel, centres: Floats) -> Callable[[Floats], KernelRows]:
    """Prepares the centres once. The result takes points as (inputs, points)."""
    match kernel.kind:
        case "linear":
            return lambda columns: lambda part: centres[part] @ columns
        case "poly":
            return _of_product(kernel, centres, partial(_power, degree=kernel.degree))
        case "sigmoid":
            return _of_product(kernel, centres, lambda arguments: np.tanh(arguments, out=arguments))
        case "rbf":
            return _Gaussians(kernel.gamma, centres).at
        case "custom":
            return lambda columns: lambda part: _call(kernel, columns.T, centres[part]).T
        case _:
            assert_never(kernel.kind)


def _of_product(
    kernel: Kernel, centres: Floats, function: Callable[[Floats], Floats]
) -> Callable[[Floats], KernelRows]:
    """function(gamma s·t + coef0), with the argument from one matrix product."""
    left = np.column_stack([kernel.gamma * centres, np.full(len(centres), kernel.coef0)])

    def at(columns: Floats) -> KernelRows:
        right = np.concatenate([columns, np.ones((1, columns.shape[1]))])
        return lambda part: function(left[part] @ right)

    return at


def _power(arguments: Floats, degree: int) -> Floats:
    power = arguments * arguments if degree > 1 else arguments
    for _ in range(degree - 2):
        power *= arguments
    return power


class _Gaussians:
    """One matrix product of extended centres and extended rows gives the exponents."""

    def __init__(self, gamma: float, centres: Floats) -> None:
        self.centres, self.origin = centres, centres.mean(axis=0)
        self.rate = gamma / np.log(2)  # exp2 is quicker than exp
        near = centres - self.origin
        squares = self.rate * np.einsum("ck,ck->c", near, near)
        self.largest_square = float(squares.max())
        self.extended = np.column_stack([2 * self.rate * near, -squares, np.full(len(near), -1.0)])

    def at(self, columns: Floats) -> KernelRows:
        near = columns - self.origin[:, None]
        squares = self.rate * np.einsum("kn,kn->n", near, near)
        extended = np.concatenate([near, np.ones((1, len(squares))), squares[None]])
        may_underflow = not (squares.max(initial=0) ** 0.5 + self.largest_square**0.5) ** 2 < -LOWEST_EXPONENT

        def gaussian(part: slice) -> Floats:
            if self.largest_square > LARGEST_EXPANDED_SQUARE:
                pairs = zip(self.centres[part].T, columns, strict=True)
                exponents = -self.rate * np.asarray(sum(np.square(s[:, None] - t) for s, t in pairs))
            else:
                exponents = self.extended[part] @ extended
            if may_underflow:
                exponents.clip(LOWEST_EXPONENT, 0.0, out=exponents)
            return np.asarray(np.exp2(exponents, out=exponents))

        return gaussian


def _call(kernel: Kernel, rows: Floats, centres: Floats) -> Floats:
    assert kernel.function
    values = np.asarray(kernel.function(rows, centres), dtype=np.float64)
    if values.shape != (len(rows), len(centres)):
        raise InputError(
            f"a kernel function must give a value for every two rows: expected the shape {(len(rows), len(centres))}, "
            f"but got {values.shape}"
        )
    return values


def gram(kernel: Kernel, rows: Floats, centres: Floats) -> Floats:
    """kernel(row, centre) for every row and centre."""
    return _kernels_of(kernel, centres)(rows.T)(slice(None)).T


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive centres, and their coefficients in the scores that they serve. A class's vectors serve few."""

    centres: slice
    scores: Ints | slice
    coefficients: Floats

    def weigh(self, kernels: Floats) -> Floats:
        """A matrix product first repacks the kernels, which costs more than a few products with a vector."""
        if len(self.coefficients) <= FEW_SCORES:
            return np.asarray(self.coefficients[:, None] @ kernels)[:, 0]
        return self.coefficients @ kernels


def block_size(n_centres: int) -> int:
    return -(-n_centres // -(-n_centres // TILE_CENTRES))


def blocks_of(expansion: Expansion) -> list[Block]:
    matrix, blocks = expansion.coefficients, []
    n, n_scores = matrix.shape
    for start in range(0, n, block_size(n)):
        starts = matrix.indptr[start : start + block_size(n) + 1]
        entries, size = slice(starts[0], starts[-1]), len(starts) - 1
        served = np.bincount(matrix.indices[entries], minlength=n_scores) > 0
        coefficients = np.zeros((np.count_nonzero(served), size))
        places = (served.cumsum() - 1)[matrix.indices[entries]], np.repeat(np.arange(size), np.diff(starts))
        coefficients[places] = matrix.data[entries]
        scores = slice(None) if served.all() else np.flatnonzero(served)
        blocks.append(Block(slice(start, start + size), scores, coefficients))
    return blocks


class _Sum:
    """An Expansion, laid out for matrix products."""

    def __init__(self, expansion: Expansion) -> None:
        self.expansion = expansion
        self.is_linear = expansion.kernel.is_linear
        self.block_size = block_size(len(expansion.centres))

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(self.expansion.coefficients.T @ self.expansion.centres)

    @cached_property
    def kernels(self) -> Callable[[Floats], KernelRows]:
        return _kernels_of(self.expansion.kernel, self.expansion.centres)

    @cached_property
    def blocks(self) -> list[Block]:
        return blocks_of(self.expansion)

    def add_to(self, scores: Floats, columns: Floats) -> None:
        if self.expansion.inputs:
            columns = np.stack([columns[list(product)].prod(axis=0) for product in self.expansion.inputs])
        if self.is_linear:
            scores += self.weights @ columns
            return
        step = TILE_ENTRIES // self.block_size // 16 * 16 + 8  # at a power of two, rows compete for cache lines
        for start in range(0, columns.shape[1], step):
            rows = slice(start, start + step)
            kernels = self.kernels(columns[:, rows])
            for block in self.blocks:
                scores[block.scores, rows] += block.weigh(kernels(block.centres))


class Scorer:
    """Scores a Model's rows batch by batch, on all cores, in memory that does not grow with the rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.sums = [_Sum(expansion) for expansion in model.expansions]

    def scaled(self, columns: Floats) -> Floats:
        return self.model.transform.scaled(columns.T).T

    def scores(self, scaled: Floats) -> Floats:
        """From (features, rows) to (scores, rows)."""
        u = self.model.transform.projected(scaled.T).T
        scores = np.repeat(self.model.intercepts[:, None], u.shape[1], axis=1)
        for expansion in self.sums:
            expansion.add_to(scores, u)
        return scores

    def for_batches(self, x: Floats, work: Callable[[slice, Floats], None]) -> None:
        """Calls `work` with each batch's place in x and a copy of its values, (features, rows)."""
        model = self.model
        balls = len(model.novelty.radii) if model.novelty else 0
        width = max(model.n_scores, model.row_length, balls, *(e.centres.shape[1] for e in model.expansions))
        kernels = sum(len(e.centres) for e in model.expansions if not e.kernel.is_linear)
        most = min(max(BATCH_ENTRIES // width, 32), max(BATCH_KERNELS // (kernels + 64), 256))
        n_batches = -(-len(x) // most)
        if len(x) * kernels > BATCH_KERNELS // 4:  # enough for two cores to share evenly
            n_batches += n_batches % 2
        size = -(-len(x) // max(n_batches, 1)) or 1
        batches = [slice(start, start + size) for start in range(0, len(x), size)]
        with serial_blas(), Workers() as workers:
            workers.map(lambda rows: work(rows, x[rows].T.astype(np.float64, order="C")), batches)


def scores_of(model: Model, x: Floats) -> Floats:
    """(rows, scores) for raw measurements, whatever their range."""
    scorer, scores = Scorer(model), np.empty((model.n_scores, len(x)))

    def score(rows: slice, columns: Floats) -> None:
        scores[:, rows] = scorer.scores(scorer.scaled(columns))

    scorer.for_batches(x, score)
    return scores.T
