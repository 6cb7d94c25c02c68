"""The linear SVM on many rows. Only the rows near the margin matter one by one, and a sample shows which they are."""

import numpy as np

from plainsvm.model import Floats
from plainsvm.parallel import Workers
from plainsvm.trainer.solvers.interior import interior_point
from plainsvm.trainer.solvers.problem import Problem, Solution, balanced, certified_linear

DIRECT_ROWS = 4000
MAX_ROUNDS = 8


def solve_linear(problem: Problem, cost: float, workers: Workers) -> Solution:
    signs, limits = problem.signs, cost * problem.weights
    weights, intercept, duals = _solve(problem.points, signs, limits, workers)
    return certified_linear(problem, cost, signs * balanced(duals, signs, limits), weights, intercept)


def _solve(points: Floats, signs: Floats, limits: Floats, workers: Workers) -> tuple[Floats, float, Floats]:
    n, n_inputs = points.shape
    if n > max(DIRECT_ROWS, 40 * n_inputs):
        weights, intercept = _from_sample(points, signs, limits, workers)
        margins = signs * (points @ weights + intercept)
        distances = np.abs(margins - 1)
        near = np.zeros(n, dtype=bool)
        near[np.argpartition(distances, n // 10)[: n // 10]] = True
        inside = margins < 1
        for _ in range(MAX_ROUNDS):
            if near.sum() > n / 2:
                break
            weights, intercept, duals = _solve_near(points, signs, limits, near, inside, workers)
            margins = signs * (points @ weights + intercept)
            misjudged = np.flatnonzero(~near & np.where(inside, margins > 1 + 1e-9, margins < 1 - 1e-9))
            if len(misjudged) == 0:
                return weights, intercept, duals
            near[misjudged[np.argsort(distances[misjudged])[: n // 10]]] = True
    point = interior_point(points, signs, limits, workers)
    return point.weights, point.intercept, point.rounded


def _from_sample(points: Floats, signs: Floats, limits: Floats, workers: Workers) -> tuple[Floats, float]:
    """Every fifth row of each class stands for the class."""
    classes = [np.flatnonzero(signs == sign) for sign in (1, -1)]
    samples = [rows[:: 5 if len(rows) > DIRECT_ROWS // 10 else 1] for rows in classes]
    shares = [
        limits[some] * limits[rows].sum() / limits[some].sum() for rows, some in zip(classes, samples, strict=True)
    ]
    sample = np.concatenate(samples)
    return _solve(points[sample], signs[sample], np.concatenate(shares), workers)[:2]


def _solve_near(
    points: Floats, signs: Floats, limits: Floats, near: np.ndarray, inside: np.ndarray, workers: Workers
) -> tuple[Floats, float, Floats]:
    """The far rows of one class on one side of the margin act as one row at their mean, while they stay there."""
    groups = [limits * (~near & (inside == side) & (signs == sign)) for side in (True, False) for sign in (1, -1)]
    groups = [group for group in groups if group.any()]
    totals = np.array([group.sum() for group in groups])
    point = interior_point(
        np.vstack([points[near], *(group @ points / group.sum() for group in groups)]),
        np.append(signs[near], [signs[group.argmax()] for group in groups]),
        np.append(limits[near], totals),
        workers,
    )
    duals = (point.rounded[-len(groups) :] / totals) @ np.array(groups)
    duals[near] = point.rounded[: -len(groups)]
    return point.weights, point.intercept, duals
