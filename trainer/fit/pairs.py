"""The problem of each pair of classes, solved along rising costs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count, islice

import numpy as np
from scipy.sparse import csc_array

from plainsvm.model import Expansion, Floats, Ints, Kernel
from plainsvm.parallel import Workers, serial_blas
from plainsvm.progress import advance
from plainsvm.trainer.fit.advice import Figures, figures_of
from plainsvm.trainer.fit.rows import TrainingRows
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.solvers import fast
from plainsvm.trainer.solvers.gram import Gram
from plainsvm.trainer.solvers.problem import Infeasible, NotConverged, Problem, Solution, dot

Pair = tuple[int, int]

THREAD_WORK = 10_000_000
"""Work is rows² × (inputs + 16). On less, threads lose more over the interpreter's lock than they gain."""
BATCH_WORK = 100_000_000
"""For each cost. Batches of that size are shared out evenly among the threads."""
MOST_BATCHED_WORK, ENOUGH_BATCHES = 500_000_000, 6
"""Where there is work for more than enough batches, they grow: each sets up a cache of its own."""
MAX_BATCH_PAIRS, MAX_BATCH_COSTS = 64, 16
LEAST_BATCHED_FITS = 12
"""Fewer gain too little to be worth compiling the loop for batches."""


@dataclass(frozen=True, eq=False)
class PairFit:
    """What the Model needs of a Solution, which is as long as the pair's rows."""

    support: Ints
    coefficients: Floats
    weights: Floats | None
    intercept: float
    figures: Figures | None


class PairSolver:
    """It takes the pairs in groups: a batch of small ones, or one alone."""

    def __init__(self, rows: TrainingRows, kernel: Kernel, settings: Settings, costs: Sequence[float]) -> None:
        self.rows, self.kernel, self.settings, self.costs = rows, kernel, settings, costs
        self.pairs, self._sizes = list(combinations(range(len(rows.classes)), 2)), np.diff(rows.starts).tolist()
        self._gram = None
        if not (settings.uses_cvxpy or kernel.is_linear):
            largest_limit = max(costs) * float(rows.weights.max())
            self._gram = fast.gram_for(kernel, rows.points, largest_limit, settings.tolerance)
        is_many = len(self.pairs) * len(costs) >= LEAST_BATCHED_FITS and len(costs) <= MAX_BATCH_COSTS
        self._batches = self._gram is not None and is_many

    def work(self, group: Sequence[Pair]) -> int:
        return int(sum((self._sizes[a] + self._sizes[b]) ** 2 for a, b in group) * (self.rows.points.shape[1] + 16))

    def groups(self) -> list[list[Pair]]:
        """All pairs, in their order."""
        groups: list[list[Pair]] = []
        size = min(max(BATCH_WORK * len(self.costs), self.work(self.pairs) // ENOUGH_BATCHES), MOST_BATCHED_WORK)
        room = 0
        for pair in self.pairs:
            if (work := self.work([pair])) > room or len(groups[-1]) == MAX_BATCH_PAIRS:
                groups.append([])
                room = size if self._batches else 0
            groups[-1].append(pair)
            room -= work
        return groups

    def solve(
        self, group: Sequence[Pair], n_costs: int, workers: Workers
    ) -> Iterator[tuple[Problem, Iterator[Solution]]]:
        """Each pair's problem, and its solution for each of the first rising costs."""
        problems = [self._problem(pair) for pair in group]
        batched: Sequence[list[Solution] | None] = [None] * len(group)
        if self._gram and self._batches and n_costs and self.work(group) <= MOST_BATCHED_WORK:
            from plainsvm.trainer.solvers.batch import solve_batch  # compiled on its first use

            batched = solve_batch(problems, self._gram, self.costs, self.settings.tolerance)
        for problem, solutions in zip(problems, batched, strict=True):
            yield problem, islice(solutions or solve(problem, self.costs, self.settings, workers, self._gram), n_costs)

    def _problem(self, pair: Pair) -> Problem:
        """The first class is +1."""
        rows = self.rows
        members = np.concatenate([np.arange(rows.starts[k], rows.starts[k + 1]) for k in pair])
        signs = np.ones(len(members))
        signs[self._sizes[pair[0]] :] = -1.0
        return Problem(self.kernel, rows.points, signs, rows.weights[members], members)


def solve(
    problem: Problem, costs: Sequence[float], settings: Settings, workers: Workers, gram: Gram | None = None
) -> Iterator[Solution]:
    """A solution for each of the rising costs. A `gram` is that of all the problem's points, if it is at hand."""
    if not problem.kernel.is_linear:
        yield from _solve(problem, costs, settings, workers, gram)
        return
    points = problem.all_points[problem.rows]
    origin = points.mean(axis=0)  # the intercept absorbs a shift, which would otherwise cancel in every sum
    points -= origin
    for solution in _solve(Problem(problem.kernel, points, problem.signs, problem.weights), costs, settings, workers):
        assert solution.weights is not None
        yield replace(solution, intercept=solution.intercept - dot(solution.weights, origin))


def _solve(
    problem: Problem, costs: Sequence[float], settings: Settings, workers: Workers, gram: Gram | None = None
) -> Iterator[Solution]:
    if settings.uses_cvxpy:
        from plainsvm.trainer.solvers import convex  # slow to load

        return convex.solve(problem, costs, settings)
    largest_limit = max(costs) * float(problem.weights.max())
    gram = gram or fast.gram_for(problem.kernel, problem.all_points, largest_limit, settings.tolerance)
    return fast.solve(problem, gram, costs, settings.tolerance, workers)


def _remedy(settings: Settings) -> str:
    if settings.scale == "none":
        return "scale the features (standard or minmax), or lower the cost"
    if settings.hard_margin or settings.budget:
        return "the classes can hardly be separated, so allow more slack with a larger budget or with a cost"
    degree = " or the degree" if settings.kernel_takes("degree") else ""
    return f"lower the cost{degree}" + (", or use the solver smo" if settings.solver == "cvxpy" else "")


def fit_pairs(
    rows: TrainingRows, kernel: Kernel, settings: Settings, costs: Sequence[float], threads: int | None, figures: bool
) -> list[list[PairFit] | NotConverged]:
    """For each cost, the fits of all pairs, with or without their figures."""
    solver, finished = PairSolver(rows, kernel, settings, costs), count(1)
    fits: dict[Pair, list[PairFit]] = {pair: [] for pair in solver.pairs}
    failures: dict[int, NotConverged] = {}

    def fit_group(group: list[Pair]) -> None:
        n_costs = min(failures.copy(), default=len(costs))  # larger costs are harder still
        for pair, (problem, solutions) in zip(group, solver.solve(group, n_costs, workers), strict=True):
            try:
                for solution in solutions:
                    fits[pair].append(_pair_fit(problem, solution, figures))
            except (NotConverged, Infeasible) as error:
                message = f"no model for {rows.classes[pair[0]]!r} against {rows.classes[pair[1]]!r}: {error}"
                if isinstance(error, Infeasible):
                    raise Infeasible(message) from None
                failures[len(fits[pair])] = NotConverged(f"{message}; {_remedy(settings)}")
                if not fits[pair]:
                    return
            advance("Training pairs of classes", next(finished), len(fits))

    groups = sorted(solver.groups(), key=solver.work, reverse=True)
    is_serial = settings.uses_cvxpy or solver.work(groups[0]) < THREAD_WORK
    with serial_blas(), Workers(1 if is_serial else threads) as workers:
        workers.map(fit_group, groups)
    solved = min(failures, default=len(costs))
    return [[own[c] for own in fits.values()] if c < solved else failures[solved] for c in range(len(costs))]


def _pair_fit(problem: Problem, solution: Solution, with_figures: bool) -> PairFit:
    support, figures = solution.support, figures_of(solution, problem.weights) if with_figures else None
    return PairFit(problem.rows[support], solution.coefficients[support], solution.weights, solution.intercept, figures)


def expansion_of(rows: TrainingRows, kernel: Kernel, fits: Sequence[PairFit]) -> Expansion:
    """With a score for each fit."""
    if kernel.is_linear:
        centres = np.array([fit.weights for fit in fits])
        used, values, counts = np.arange(len(fits)), np.ones(len(fits)), [1] * len(fits)
    else:
        support, used = np.unique(np.concatenate([fit.support for fit in fits]), return_inverse=True)
        centres, values = rows.points[support], np.concatenate([fit.coefficients for fit in fits])
        counts = [len(fit.support) for fit in fits]
        if len(support) == 0:  # a budget so large that every score is constant
            centres = np.zeros((1, rows.points.shape[1]))
    coefficients = csc_array((values, used, np.cumsum([0, *counts])), shape=(len(centres), len(fits)))
    return Expansion(kernel=kernel, centres=centres, coefficients=coefficients, inputs=rows.products)
