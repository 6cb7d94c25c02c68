"""Logistic regression, linear and kernel. Compaction fits its centres with the same loss and the same minimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, solve_triangular
from scipy.optimize import minimize

from plainsvm.errors import InputError
from plainsvm.model import Expansion, Floats, Head, HighestScore, Ints, Kernel, Probabilities, Votes
from plainsvm.prediction.scores import gram
from plainsvm.progress import advance

Reals = NDArray[np.floating[Any]]

MAX_CENTRES = 2048
MAX_FEATURE_ENTRIES = 50_000_000
RELATIVE_GAP = 5e-4
LOWEST_EXPONENT = -30.0
"""Exponentials are cut off here, since subnormal numbers slow matrix products a hundredfold."""


@dataclass(frozen=True)
class Logistic:
    """The parts of a Model that logistic regression decides."""

    head: Head
    expansion: Expansion
    intercepts: Floats


def cross_entropy(logits: Reals, targets: Reals, weights: Reals) -> tuple[float, Reals]:
    """Σ weight · Σ −target · log softmax(logits), and its gradient. Both arrays are (classes, rows)."""
    shifted = logits - logits.max(axis=0)
    gradient = np.exp(np.maximum(shifted, LOWEST_EXPONENT))
    totals = gradient.sum(axis=0)
    losses = np.log(totals) - np.einsum("kn,kn->n", targets, shifted)
    gradient /= totals
    gradient -= targets
    gradient *= weights
    return float(np.sum(losses * weights, dtype=np.float64)), gradient


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, steps: int, memory: int = 10
) -> Floats:
    """L-BFGS, until it makes no more progress or has taken `steps` steps."""
    options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": memory, "ftol": 1e-11, "gtol": 0.0}
    return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


def as_scores(logits: Floats) -> tuple[Head, Floats]:
    """From a column for each class to the columns of a Model: two classes need only their difference."""
    return (Votes(), logits[..., :1] - logits[..., 1:]) if logits.shape[-1] == 2 else (HighestScore(), logits)


def fit_logistic(
    z: Floats,
    codes: Ints,
    n_classes: int,
    kernel: Kernel,
    cost: float,
    weights: Floats | None = None,
    seed: int = 0,
) -> Logistic:
    """Minimise ½‖f‖² + cost · Σ weight · −log p(class | row), where p is the softmax of the scores f."""
    if not kernel.is_semidefinite:
        raise InputError("logistic regression needs a positive definite kernel: rbf, linear, or poly with coef0 ≥ 0")
    targets = (np.arange(n_classes)[:, None] == codes).astype(np.float64)
    costs = cost * (np.ones(len(z)) if weights is None else weights)
    if n_classes == 2:  # the two logits are ±f/2, whose penalty is half that of the single score f
        costs = costs / 2
    if kernel.is_linear:
        head, solution = as_scores(_fit_weights(z.T, targets, costs, np.zeros((z.shape[1] + 1, n_classes))))
        centres, coefficients = solution[1:].T, np.eye(solution.shape[1])
    else:
        chosen, solution = _fit_kernel(z, kernel, targets, costs, np.random.default_rng(seed))
        head, solution = as_scores(solution)
        centres, coefficients = z[chosen], solution[1:]
    n_scores = solution.shape[1]
    expansion = Expansion(kernel=kernel, centres=centres, coefficients=coefficients)
    probabilities = Probabilities(slopes=np.ones(n_scores), offsets=np.zeros(n_scores))
    return Logistic(head.replace(probabilities=probabilities), expansion, solution[0])


def _fit_weights(features: Floats, targets: Floats, costs: Floats, start: Floats, steps: int = 2000) -> Floats:
    """Ridge softmax regression on (features, rows). Row 0 of `start` and of the result holds the intercepts."""
    # L-BFGS works on centred features, in coordinates where the Hessian is roughly the identity whatever their units.
    total, typical_curvature = costs.sum(), 0.02
    mean = features @ costs / total
    centred = features - mean[:, None]
    hessian = typical_curvature * (centred * costs) @ centred.T
    diagonal = np.diag_indices_from(hessian)
    hessian[diagonal] = 1 + hessian[diagonal] * (1 + 1e-9)
    root, unit = np.linalg.cholesky(hessian), (typical_curvature * total) ** -0.5
    whitening = solve_triangular(root, np.eye(len(root)), lower=True)

    def unpack(vector: Floats) -> tuple[Floats, Floats]:
        table = vector.reshape(start.shape)
        return table[0] * unit, whitening.T @ table[1:]

    def objective(vector: Floats) -> tuple[float, Floats]:
        intercepts, weights = unpack(vector)
        loss, slope = cross_entropy(weights.T @ centred + intercepts[:, None], targets, costs)
        gradient = np.vstack([slope.sum(axis=1) * unit, whitening @ (centred @ slope.T + weights)])
        return loss + float((weights**2).sum()) / 2, gradient.ravel()

    first = np.vstack([(start[0] + mean @ start[1:]) / unit, root.T @ start[1:]])
    intercepts, weights = unpack(minimise(objective, first.ravel(), steps))
    return np.vstack([intercepts - mean @ weights, weights])


def _fit_kernel(
    z: Floats, kernel: Kernel, targets: Floats, costs: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """The rows that serve as centres, and the intercepts above their coefficients.

    The exact solution is Σ αᵢ k(zᵢ, ·) over all rows, with α = cost · (target − p). A pivoted Cholesky factor of the
    Gram matrix grows by the rows whose term the centres so far represent worst, until what is left out is negligible.
    """
    limit = min(len(z), MAX_CENTRES, max(64, MAX_FEATURE_ENTRIES // len(z)))
    blocks = np.array_split(z, -(-len(z) // 64))
    diagonal = np.concatenate([np.diag(gram(kernel, block, block)) for block in blocks])
    if not 0 < diagonal.max() < 1e100:
        raise InputError("the kernel's values are all zero or too large for logistic regression; scale the features")
    factor, chosen = np.empty((0, len(z))), np.empty(0, dtype=np.int64)
    solution, missed = np.zeros((1, len(targets))), costs**2 * diagonal
    while len(chosen) < limit:
        count = min(max(16, len(chosen) // 2), limit - len(chosen), int(np.count_nonzero(missed / missed.sum())))
        candidates = rng.choice(len(z), count, replace=False, p=missed / missed.sum())
        rest = gram(kernel, z[candidates], z) - factor[:, candidates].T @ factor
        # Nearly dependent centres would need large coefficients that cancel, which low precision cannot bear.
        corner = rest[:, candidates]
        root, order, rank, _ = lapack.dpstrf(corner, tol=0.01 * corner.diagonal().max(), lower=True)
        kept = order[:rank] - 1
        factor = np.vstack([factor, solve_triangular(root[:rank, :rank], rest[kept], lower=True)])
        chosen = np.concatenate([chosen, candidates[kept]])
        solution = _fit_weights(factor, targets, costs, np.pad(solution, ((0, rank), (0, 0))), steps=25)
        loss, alphas = cross_entropy(solution[1:].T @ factor + solution[0, :, None], targets, costs)
        remainder = diagonal - np.einsum("mn,mn->n", factor, factor)
        missed = (alphas**2).sum(axis=0) * np.where(remainder > 1e-6 * diagonal, remainder, 0)
        advance("choosing centres", len(chosen), limit)
        if missed.sum() / 2 <= RELATIVE_GAP * (loss + (solution[1:] ** 2).sum() / 2):
            break
    solution = _fit_weights(factor, targets, costs, solution, steps=200)
    solution[1:] = solve_triangular(factor[:, chosen], solution[1:])
    return chosen, solution
