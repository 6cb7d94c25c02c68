"""The kernels, and their weighted sums."""

from dataclasses import dataclass
from typing import Any, assert_never

import numpy as np

from plainsvm.model import Expansion, Kernel
from plainsvm.validation.oracle.precision import Numbers, Precision, exactly

CACHED_NUMBERS = 1 << 14


@dataclass(frozen=True, eq=False)
class Terms:
    """An expansion in one precision."""

    expansion: Expansion
    precision: Precision
    centres: Numbers
    by_score: Any
    """The coefficients as a sparse matrix of (scores, centres)."""

    @classmethod
    def of(cls, expansion: Expansion, precision: Precision) -> "Terms":
        return cls(expansion, precision, exactly(expansion.centres, precision), expansion.coefficients.T.tocsr())

    def at(self, z: Numbers) -> Numbers:
        inputs, matrix = self.expansion.inputs, self.by_score
        u = np.stack([np.prod(z[:, list(factors)], axis=1) for factors in inputs]) if inputs else z.T
        kernels = _kernel(self.expansion.kernel, self.centres, u, self.precision)
        if self.precision != "decimal":
            return np.asarray(matrix @ kernels).T
        coefficients, spans = exactly(matrix.data, "decimal"), map(slice, matrix.indptr, matrix.indptr[1:])
        return np.stack([np.dot(coefficients[span], kernels[matrix.indices[span]]) for span in spans], axis=1)


def squared_distances(centres: Numbers, u: Numbers) -> Numbers:
    """(centres, rows), from the differences themselves. The loop is over whichever are fewer, features or rows."""
    if len(u) <= u.shape[1] or not u.size:
        return np.asarray(sum(np.square(centres[:, [j]] - row) for j, row in enumerate(np.ascontiguousarray(u))))
    parts, rows = np.array_split(centres, 1 + centres.size // CACHED_NUMBERS), np.ascontiguousarray(u.T)
    return np.concatenate([np.stack([_squared_lengths(part - row) for row in rows], axis=1) for part in parts])


def _squared_lengths(rows: Numbers) -> Numbers:
    return np.asarray(rows[:, None, :] @ rows[:, :, None])[:, 0, 0]


def _kernel(kernel: Kernel, centres: Numbers, u: Numbers, precision: Precision) -> Numbers:
    """(centres, rows), where u has a column for each row."""
    gamma, coef0 = exactly(kernel.gamma, precision), exactly(kernel.coef0, precision)
    match kernel.kind:
        case "linear":
            return np.asarray(np.dot(centres, u))
        case "poly":
            return np.asarray((gamma * np.dot(centres, u) + coef0) ** kernel.degree)
        case "rbf":
            return np.asarray(np.exp(-gamma * squared_distances(centres, u)))
        case "sigmoid":
            return _tanh(gamma * np.dot(centres, u) + coef0)
        case "custom":
            assert kernel.function
            return exactly(kernel.function(u.T.astype(np.float64), centres.astype(np.float64)).T, precision)
        case _:
            assert_never(kernel.kind)


def _tanh(argument: Numbers) -> Numbers:
    """Decimal numbers have only an exponential."""
    small = np.exp(-2 * abs(argument))
    return np.asarray(np.where(argument < 0, small - 1, 1 - small) / (1 + small))
