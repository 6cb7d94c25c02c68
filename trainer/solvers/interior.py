"""An interior-point method for kernel matrices of low rank (Fine and Scheinberg 2001, with Mehrotra's corrector).

SMO crawls when the cost is large and the kernel smooth or linear. Those are the matrices of low rank, and the number
of Newton steps hardly depends on the conditioning.
"""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats
from plainsvm.parallel import Workers
from plainsvm.trainer.solvers.problem import dot

MAX_NEWTON_STEPS = 200
PATIENCE = 12
"""So many steps without a smaller gap mean that rounding has taken over."""


@dataclass(frozen=True, eq=False)
class InteriorPoint:
    weights: Floats
    intercept: float
    rounded: Floats
    """The duals, with those that are on their way to a bound put there."""


@np.errstate(all="ignore")
def interior_point(rows: Floats, signs: Floats, limits: Floats, workers: Workers) -> InteriorPoint:
    """The linear SVM on `rows`, as exactly as float64 allows. The caller judges the result by its duality gap."""
    n, rank = rows.shape
    design = np.empty((rank + 1, n))  # its transpose takes (w, intercept) to the margins
    np.multiply(rows.T, signs, out=design[:rank])
    design[rank] = signs
    penalised = np.append(np.ones(rank), 0.0)
    # Without this floor the rows on the margin drown the rest of the normal equations. It only damps the steps.
    floor = min(1e-13 * float(np.einsum("kn,kn->n", design, design).max()), 1e-9 / float(np.median(limits)))

    model = np.zeros(rank + 1)
    positive = np.stack([limits / 2, limits / 2, np.ones(n), np.ones(n)])
    duals, _, surplus, slacks = positive  # duals · surplus and (limits − duals) · slacks go to 0
    best, least_error, stale = (model.copy(), positive.copy()), np.inf, 0
    for _ in range(MAX_NEWTON_STEPS):
        workers.check()
        margins, pull = model @ design, design @ duals
        imbalance, shortfall = penalised * model - pull, 1 - margins - slacks + surplus
        products = positive[:2] * positive[2:]
        mean_product = float(products.mean())
        primal = dot(model[:rank], model[:rank]) / 2 + dot(limits, np.maximum(1 - margins, 0))
        dual = float(duals.sum()) - dot(pull[:rank], pull[:rank]) / 2
        error = (abs(primal - dual) + abs(pull[rank]) + 2 * n * mean_product) / primal
        stale = 0 if error < least_error or least_error > 1e-3 else stale + 1
        if error < least_error:
            best, least_error = (model.copy(), positive.copy()), error
        if error < 1e-12 or stale == PATIENCE or not np.isfinite(error):
            break

        ratios = positive[2:] / positive[:2]
        stiffness = 1 / (ratios[0] + ratios[1] + floor)
        scaled = design * np.sqrt(stiffness)
        normal = scaled @ scaled.T + np.diag(penalised)
        normal[np.diag_indices(rank + 1)] *= 1 + 1e-15
        targets = -products
        for correcting in (False, True):
            wanted = targets / positive[:2]
            push = shortfall + wanted[0] - wanted[1]
            try:
                move = np.linalg.solve(normal, design @ (push * stiffness) - imbalance)
            except np.linalg.LinAlgError:
                return _point(*best, limits)
            change = (push - move @ design) * stiffness
            direction = np.stack([change, -change, wanted[0] - ratios[0] * change, wanted[1] + ratios[1] * change])
            length = 1 / max(1.0, -float((direction / positive).min()) / 0.995)
            if not correcting:
                trial = positive + length * direction
                centring = (float((trial[:2] * trial[2:]).mean()) / mean_product) ** 3
                targets = centring * mean_product - products - length * direction[:2] * direction[2:]
        model += length * move
        positive += length * direction
    return _point(*best, limits)


def _point(model: Floats, positive: Floats, limits: Floats) -> InteriorPoint:
    duals, room, surplus, slacks = positive
    size = duals.max()  # a dual is compared with a margin, so it needs a unit
    rounded = np.where(duals < size * surplus * 1e-3, 0.0, np.where(room < size * slacks * 1e-3, limits, duals))
    return InteriorPoint(model[:-1], float(model[-1]), np.minimum(rounded, limits))
