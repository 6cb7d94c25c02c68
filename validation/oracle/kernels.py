"""The kernels, and their weighted sums."""

from dataclasses import dataclass
from typing import assert_never

import numpy as np

from plainsvm.model import Expansion, Ints, Kernel
from plainsvm.validation.oracle.precision import Numbers, Precision, exactly


@dataclass(frozen=True, eq=False)
class Terms:
    """An expansion in one precision."""

    expansion: Expansion
    precision: Precision
    centres: Numbers
    columns: list[tuple[Ints, Numbers]]
    """For each score, the centres that it uses and their coefficients."""

    @classmethod
    def of(cls, expansion: Expansion, precision: Precision) -> "Terms":
        matrix = expansion.coefficients.tocsc()
        spans = map(slice, matrix.indptr, matrix.indptr[1:])
        columns = [(matrix.indices[span], exactly(matrix.data[span], precision)) for span in spans]
        return cls(expansion, precision, exactly(expansion.centres, precision), columns)

    def at(self, z: Numbers) -> Numbers:
        u = np.stack([np.prod(z[:, list(factors)], axis=1) for factors in self.expansion.factors()])
        kernels = _kernel(self.expansion.kernel, self.centres, u, self.precision)
        return np.stack([np.dot(coefficients, kernels[used]) for used, coefficients in self.columns], axis=1)


def squared_distances(centres: Numbers, u: Numbers) -> Numbers:
    return np.asarray(sum(np.square(centres[:, [j]] - u[j]) for j in range(len(u))))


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
