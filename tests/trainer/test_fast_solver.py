import os
import subprocess
import sys

import numpy as np
import pytest

from plainsvm import Settings, train
from plainsvm.model import Kernel
from plainsvm.parallel import Workers
from plainsvm.trainer.fit import machines as fitting
from plainsvm.trainer.fit import pairs
from plainsvm.trainer.solvers.batch import solve_batch
from plainsvm.trainer.solvers.formulations import primal
from plainsvm.trainer.solvers.gram import Gram
from plainsvm.trainer.solvers.problem import NotConverged, Problem
from support.problems import blobs, dataset, overlapping, textbook_gram

RBF, LINEAR = Kernel(kind="rbf", gamma=0.5), Kernel(kind="linear")


def solve(problem, costs):
    with Workers(2) as workers:
        return list(pairs.solve(problem, costs, Settings(), workers))


def sums_of(gram, centres, amounts, threads=1):
    with Workers(threads) as workers:
        return gram.sums(gram.tiles(np.arange(len(gram.points))), centres, amounts, workers)[: len(gram.points)]


def test_the_exponential_is_right_to_the_last_digits():
    points = np.sqrt(np.linspace(0, 864, 5001))[:, None]
    values = sums_of(Gram.of(Kernel(kind="rbf", gamma=np.log(2)), points, precision=0), np.array([0]), np.ones(1))
    assert np.abs(values / np.exp2(-(points[:, 0] ** 2)) - 1).max() < 1e-15


@pytest.mark.parametrize("kernel", [Kernel(kind="rbf", gamma=0.01), Kernel(kind="poly", gamma=0.01, coef0=1), LINEAR])
@pytest.mark.parametrize(("n_rows", "n_inputs", "share_not_zero"), [(1, 1, 1), (47, 3, 1), (150, 700, 0.1), (90, 9, 0)])
def test_sums_of_kernels_are_the_textbook_s_on_any_number_of_threads(kernel, n_rows, n_inputs, share_not_zero):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(n_rows, n_inputs)) * (rng.random((n_rows, n_inputs)) < share_not_zero)
    gram, centres, amounts = Gram.of(kernel, points, 1e-9), rng.integers(n_rows, size=301), rng.normal(size=301)
    sums = sums_of(gram, centres, amounts)
    assert sums == pytest.approx(textbook_gram(kernel, points, points[centres]) @ amounts, abs=1e-11)
    assert (sums == sums_of(gram, centres, amounts, threads=3)).all()


def test_clusters_that_lie_far_apart_keep_the_digits_of_their_kernels():
    points = np.random.default_rng(0).normal(size=(40, 3)) + np.repeat([0, 1e7], 20)[:, None]
    exact = np.exp(-0.5 * np.square(points[:, None] - points).sum(axis=2)).sum(axis=1)
    assert sums_of(Gram.of(RBF, points, 1e-9), np.arange(40), np.ones(40)) == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize(
    ("kernel", "n_rows", "n_features", "costs"),
    [
        (RBF, 2, 1, [1]),
        (RBF, 33, 5, [0.01, 1, 100]),
        (RBF, 300, 2, [1e6]),  # the interior-point method
        (Kernel(kind="rbf", gamma=200), 2500, 2, [1, 10]),  # the cache grows
        (RBF, 2000, 2, [1, 100]),  # parts, once SMO on the whole proves slow
        (RBF, 4500, 2, [0.1, 10]),  # decomposition
        (Kernel(kind="rbf", gamma=200), 4200, 2, [10]),  # most support vectors are free
        (Kernel(kind="poly", gamma=0.3, degree=5, coef0=1), 500, 3, [1, 1000]),
        (LINEAR, 30, 70, [1]),
        (Kernel(kind="rbf", gamma=0.005), 700, 200, [1, 10]),  # two threads share the blocks of kernel rows
    ],
)
def test_each_solution_is_optimal_by_the_textbook(kernel, n_rows, n_features, costs):
    points, signs = overlapping(n_rows, n_rows, n_features, noise=0.2)
    signs[:2] = 1, -1
    weights = np.random.default_rng(0).uniform(0.5, 2, n_rows)
    problem = Problem(kernel, points, signs, weights)
    assert_optimal(problem, costs, solve(problem, costs))


def assert_optimal(problem, costs, solutions):
    kernel, points, signs = problem.kernel, problem.points, problem.signs
    for cost, solution in zip(costs, solutions, strict=True):
        duals, support, limits = signs * solution.coefficients, solution.support, cost * problem.weights
        assert (duals >= 0).all() and (duals <= limits).all()
        assert abs(signs @ duals) < 1e-12 * duals.sum()
        sums = textbook_gram(kernel, points, points[support]) @ solution.coefficients[support]
        margins = signs * (sums + solution.intercept)
        assert solution.margins == pytest.approx(margins, abs=1e-4)
        assert (margins[duals < limits] > 1 - 1.01e-3).all() and (margins[duals > 0] < 1 + 1.01e-3).all()
        half_norm = solution.coefficients @ sums / 2
        assert solution.objective == pytest.approx(half_norm - duals.sum(), rel=1e-7)
        plain_gap = half_norm + limits @ np.maximum(1 - margins, 0) + solution.objective
        assert solution.duality_gap <= plain_gap + 1e-7 * duals.sum()
        assert solution.relative_gap < 3e-3


def problems_of_many_sizes(kernel):
    points, signs = overlapping(0, 600, 3, noise=0.2)
    rng = np.random.default_rng(0)
    subsets = [np.sort(rng.choice(600, size, replace=False)) for size in (33, 400, 7, 16, 150)]
    return points, [Problem(kernel, points, signs[rows], rng.uniform(0.5, 2, len(rows)), rows) for rows in subsets]


@pytest.mark.parametrize("kernel", [RBF, Kernel(kind="poly", gamma=0.3, degree=2, coef0=1)])
def test_a_batch_is_optimal_and_its_gaps_bound_the_distance_from_the_optimum(kernel):
    costs, (points, problems) = [0.01, 0.1, 1, 10], problems_of_many_sizes(kernel)
    gram = Gram.of(kernel, points, 1e-9)
    rough, fine = (solve_batch(problems, gram, costs, tolerance) for tolerance in (0.05, 1e-3))
    for problem, rough_solutions, solutions in zip(problems, rough, fine, strict=True):
        assert_optimal(problem, costs, solutions)
        for far, near in zip(rough_solutions, solutions, strict=True):
            assert far.objective - near.objective <= far.duality_gap + 1e-12


def test_a_batch_leaves_out_what_is_slow_or_too_large():
    points, problems = problems_of_many_sizes(RBF)
    gram = Gram.of(RBF, points, 0)
    assert [solutions is None for solutions in solve_batch(problems, gram, [1e7], 1e-3)][1:3] == [True, False]
    assert solve_batch(problems, gram, [1, 1e120], 1e-3) == [None] * 5
    points, signs = overlapping(0, 4097, 1)
    assert solve_batch([Problem(RBF, points, signs, np.ones(4097))], Gram.of(RBF, points, 0), [1], 1e-3) == [None]


@pytest.mark.parametrize(("noise", "cost", "shift"), [(0.5, 1, 0), (0.5, 1e4, 0), (0, 100, 0), (0.3, 1, 1e8)])
def test_a_linear_model_of_many_rows_is_the_primal_optimum(noise, cost, shift):
    points, signs = overlapping(7, 6000, 4, noise)
    exact = primal(points, signs, cost)
    (solution,) = solve(Problem(LINEAR, points + shift, signs, np.ones(len(signs))), [cost])
    assert solution.weights == pytest.approx(exact.weights, abs=1e-4)
    assert signs * ((points + shift) @ solution.weights + solution.intercept) == pytest.approx(exact.margins, abs=1e-3)
    assert solution.objective == pytest.approx(exact.objective, rel=1e-6)


@pytest.mark.parametrize("tolerance", [0.1, 0.01, 1e-3, 1e-8])
@pytest.mark.parametrize("seed", range(8))
def test_the_gap_follows_the_tolerance_on_nearly_separable_classes(tolerance, seed):
    data = dataset(*overlapping(seed, 300, 2, noise=0))
    for model in fitting.fit_costs(data, Settings(gamma=2, tolerance=tolerance), [1, 10, 30, 100, 300, 1e3, 1e6]):
        assert model.provenance["solver"]["relative_gap"] < 3 * tolerance


@pytest.mark.parametrize(
    "rows", [blobs(0, 7500), overlapping(0, 900, 200), blobs(0, 1500, n_classes=9)], ids=["long", "wide", "batched"]
)
def test_the_number_of_threads_changes_no_byte(rows):
    data = dataset(*rows)
    alone, together = (fitting.fit_costs(data, Settings(), [1, 10], threads) for threads in (1, 3))
    assert [model.to_json() for model in alone] == [model.to_json() for model in together]


@pytest.mark.parametrize(("class_weights", "is_lost"), [(None, True), ("balanced", False)])
def test_a_class_that_the_optimum_gives_up_is_named(class_weights, is_lost, caplog):
    x, codes = blobs(0, 600)
    codes[np.flatnonzero(codes == 0)[:5]] = 3
    train(dataset(x, codes), Settings(class_weights=class_weights))
    assert ("gets no training row of" in caplog.text) == is_lost


def test_a_cost_that_fails_leaves_the_smaller_ones():
    easy, hopeless = fitting.fit_costs(dataset(*overlapping(0, 200, 2)), Settings(), [1, 1e18])
    assert easy.provenance["solver"]["relative_gap"] < 3e-3
    assert isinstance(hopeless, NotConverged) and "lower the cost" in str(hopeless)


def test_an_error_in_a_helper_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), Workers(3) as workers:
        workers.map(lambda item: workers.map(lambda inner: 1 / (item + inner - 11), range(4)), range(9))


def test_the_compilation_is_announced_and_happens_once(tmp_path):
    script = "import logging; logging.basicConfig(level='INFO'); import plainsvm.trainer.solvers.smo"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stderr.count("Compiling the solver") == 1 and second.stderr == ""
