"""The one-class SVM of Schölkopf, Platt, Shawe-Taylor, Smola and Williamson, with the Gaussian kernel.

Its dual is: minimise ½ aᵀKa, with 0 ≤ aᵢ ≤ weightᵢ and Σa = nu · Σweight. At most the share nu of the training rows
lies outside its boundary, and at least that share are support vectors.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from plainsvm.model import Expansion, Floats, Kernel
from plainsvm.parallel import Workers
from plainsvm.prediction.scores import gram
from plainsvm.trainer.solvers.decomposition import Dual, Effort, optimise
from plainsvm.trainer.solvers.gram import Gram
from plainsvm.trainer.solvers.problem import NotConverged, dot

TILE_ENTRIES = 1 << 20


@dataclass(frozen=True, eq=False)
class Boundary:
    """A point u is normal if its density, Σᵢ weights[i] · exp(−gamma ‖u − centres[i]‖²), is at least 1."""

    gamma: float
    centres: Floats
    weights: Floats

    @property
    def kernel(self) -> Kernel:
        return Kernel(kind="rbf", gamma=self.gamma)

    @property
    def expansion(self) -> Expansion:
        """With an intercept of 1, the score is 1 − density."""
        return Expansion(kernel=self.kernel, centres=self.centres, coefficients=-self.weights[:, None])

    def density(self, points: Floats) -> Floats:
        step = 1 + TILE_ENTRIES // len(self.centres)
        tiles = (points[start : start + step] for start in range(0, len(points), step))
        return np.concatenate([gram(self.kernel, tile, self.centres) @ self.weights for tile in tiles])

    def moved_to(self, density: float) -> Self:
        """The boundary that runs where this one's density has that value."""
        return replace(self, weights=self.weights / density)


@dataclass(frozen=True, eq=False)
class Machine:
    boundary: Boundary
    duality_gap: float
    """The dual objective is at most this far above the optimum, with Σa = 1."""
    relative_gap: float


def solve_one_class(points: Floats, weights: Floats, gamma: float, nu: float, tolerance: float) -> Machine:
    """It starts from the first rows, so their order should be random. `tolerance` is relative to the density."""
    n, limits = len(points), weights / (nu * float(weights.sum()))
    start = np.clip(1 - (np.cumsum(limits) - limits), 0, limits)
    kernels = Gram.of(Kernel(kind="rbf", gamma=gamma), points, precision=1e-3 * tolerance / n)  # densities exceed 1/n
    dual = Dual(kernels, np.arange(n), np.zeros(n), limits, start, np.zeros(n))
    with Workers() as workers:
        dual.residuals -= dual.sums(np.flatnonzero(start), start[start > 0], workers)
        effort = Effort(workers, 1_000_000 + 200 * n)
        # The density on the boundary is known only at the end. aᵀKa is never above it, and falls towards it.
        for _ in range(2):
            if not optimise(dual, -tolerance * dot(dual.coefficients, dual.residuals), effort):
                raise NotConverged("the one-class solver did not converge; raise --tolerance or --gamma")
    a, densities, rho = dual.coefficients, -dual.residuals, -dual.intercept()
    squared_norm = dot(a, densities)
    gap = max(squared_norm + dot(limits, np.maximum(rho - densities, 0)) - rho, 0.0)
    return Machine(Boundary(gamma, points[a > 0], a[a > 0] / rho), gap, gap / (squared_norm / 2))
