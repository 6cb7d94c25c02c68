"""Cross-validation over a grid of cost, gamma and degree."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats
from plainsvm.provenance import GridPoint
from plainsvm.trainer.decision.priors_and_costs import PriorsAndCosts
from plainsvm.trainer.fit.transform import transform_of
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.cost_path import follow_costs
from plainsvm.trainer.tuning.folds import Fold
from plainsvm.trainer.tuning.jobs import run_all
from plainsvm.trainer.tuning.specification import mean_loss

COST_STEP, GAMMA_STEP = 10, 4
MAX_EXTENSIONS = 3
MAX_POINTS = 10_000


def at_point(settings: Settings, point: GridPoint) -> Settings:
    return settings.replace(cost=point.cost, gamma=point.gamma, degree=point.degree or settings.degree)


@dataclass(frozen=True, eq=False)
class PointResult:
    """A point's result, pooled over the folds."""

    point: GridPoint
    confusion: Floats
    loss: float
    vectors: int

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())


def search_grid(
    data: Dataset, settings: Settings, priors_and_costs: PriorsAndCosts, folds: list[Fold]
) -> tuple[list[PointResult], dict[GridPoint, str]]:
    """The trials, and the reason for each point that gave no model. An automatic axis grows while its end is best."""
    costs, gammas, degrees = _axes(data, settings)
    trials: list[PointResult] = []
    failures: dict[GridPoint, str] = {}
    for _ in range(MAX_EXTENSIONS + 1):
        done = {trial.point for trial in trials} | failures.keys()
        grid = (GridPoint(cost=c, gamma=g, degree=d) for c, g, d in product(costs, gammas, degrees))
        points = [point for point in grid if point not in done]
        if not points:
            break
        new_trials, new_failures = _try_points(data, settings, priors_and_costs, folds, points)
        trials, failures = trials + new_trials, failures | new_failures
        if not trials:
            raise InputError(f"no point of the grid gave a model: {next(iter(failures.values()))}")
        best = equals_of_best(trials, priors_and_costs.loss)
        if not settings.costs and len(costs) > 1:
            costs = _extended(costs, {trial.point.cost for trial in best}, COST_STEP)
        if not settings.gammas and None not in gammas:
            gammas = list(_extended([g for g in gammas if g], {trial.point.gamma for trial in best}, GAMMA_STEP))
    return trials, failures


def equals_of_best(trials: Sequence[PointResult], loss: Floats) -> list[PointResult]:
    """The trials within half a standard error of the least loss, the smallest model first."""
    best = min(trials, key=lambda trial: trial.loss)
    variance = max(mean_loss(best.confusion, loss**2) - best.loss**2, 0)
    equals = [trial for trial in trials if trial.loss <= best.loss + np.sqrt(variance / best.confusion.sum()) / 2]
    return sorted(equals, key=lambda trial: (trial.vectors, trial.point.degree or 0, trial.loss, trial.point.cost))


def _axes(data: Dataset, settings: Settings) -> tuple[list[float], list[float | None], list[int | None]]:
    has_cost = not (settings.hard_margin or settings.budget)
    has_gamma, has_degree = settings.kernel_takes("gamma"), settings.kernel_takes("degree")
    if settings.costs and not has_cost:
        raise InputError("a hard margin or a budget replaces the cost, so there are no costs to tune")
    if settings.gammas and not has_gamma:
        raise InputError("only the rbf and poly kernels have a gamma to tune")
    if settings.degrees and not has_degree:
        raise InputError("only the poly kernel has a degree to tune")
    if not (has_cost or has_gamma or settings.has_specification):
        raise InputError("there is nothing to tune: this kernel has no gamma, and a hard margin or budget has no cost")
    of_distance = settings.kernel_facts.of_distance
    cost_powers, gamma_powers = ((-1, 0, 1, 2), (-1, 0, 1)) if of_distance else ((-2, -1, 0, 1), (-1, 0))
    costs = sorted(set(settings.costs or _around(settings.cost, COST_STEP, cost_powers if has_cost else (0,))))
    gammas: list[float | None] = [None]
    degrees: list[int | None] = [None]
    if has_gamma:
        middle = settings.gamma or _natural_gamma(data, settings)
        gammas = [*sorted(set(settings.gammas or _around(middle, GAMMA_STEP, gamma_powers)))]
    if has_degree:
        degrees = [*sorted(set(settings.degrees or (2, 3, 4, settings.degree)))]
    if len(costs) * len(gammas) * len(degrees) > MAX_POINTS:
        raise InputError(f"the grid has more than {MAX_POINTS:,} points")
    return costs, gammas, degrees


def _natural_gamma(data: Dataset, settings: Settings) -> float:
    """1 / the total variance of the scaled features. Under standard scaling that is 1 / features."""
    z = transform_of(data, settings).apply(data.x)
    return float(f"{1 / (np.var(z, axis=0).sum() or 1):.3g}")


def _around(middle: float, step: int, powers: Sequence[int]) -> list[float]:
    return [float(f"{middle * float(step) ** power:.12g}") for power in powers]


def _extended(axis: list[float], best: set[float] | set[float | None], step: int) -> list[float]:
    if best == {axis[0]}:
        return _around(axis[0], step, [-1]) + axis
    return axis + _around(axis[-1], step, [1]) if best == {axis[-1]} else axis


def _try_points(
    data: Dataset, settings: Settings, priors_and_costs: PriorsAndCosts, folds: list[Fold], points: list[GridPoint]
) -> tuple[list[PointResult], dict[GridPoint, str]]:
    """A job is one fold and one kernel, along its rising costs. The larger gammas, which take longest, go first."""
    paths: dict[tuple[float, int], list[GridPoint]] = {}
    for point in sorted(points, key=lambda point: (-(point.gamma or 0), point.cost)):
        paths.setdefault((point.gamma or 0, point.degree or 0), []).append(point)
    jobs = [(at_point(settings, path[0]), [point.cost for point in path]) for path in paths.values()]
    calls = [(data, fold, *job) for job in jobs for fold in folds]
    results = iter(run_all("Tuning", follow_costs, calls))
    rows = np.concatenate([fold.held_out for fold in folds])
    trials, failures = [], {}
    for path in paths.values():
        for point, *outcomes in zip(path, *(next(results) for _ in folds), strict=True):
            if reasons := [outcome for outcome in outcomes if isinstance(outcome, str)]:
                failures[point] = reasons[0]
                continue
            predicted, vectors = zip(*outcomes, strict=True)
            confusion = priors_and_costs.confusion(rows, np.concatenate(predicted))
            trials.append(
                PointResult(point, confusion, mean_loss(confusion, priors_and_costs.loss), round(np.mean(vectors)))
            )
    return trials, failures
