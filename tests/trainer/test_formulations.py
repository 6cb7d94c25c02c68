import numpy as np
import pytest

from plainsvm import InputError, Settings, train
from plainsvm.model import Kernel
from plainsvm.prediction.scores import scores_of
from plainsvm.trainer.margins import pair_margins
from plainsvm.trainer.solvers.formulations import budget, dual, hard_margin, primal
from plainsvm.trainer.solvers.problem import Infeasible
from support.problems import checkerboard, dataset, overlapping

GAUSSIAN = Kernel(kind="rbf", gamma=0.7)


def fast(points, signs, weights=None, **settings):
    (pair,) = pair_margins(dataset(points, -signs, weights), Settings(scale="none", **settings))
    return pair.solution


@pytest.mark.parametrize(
    ("gamma", "objective", "offset", "n_vectors", "accuracy"),
    [(10, -27708.6866, -0.15948, 66, 1.0), (0.5, -24432562.03, 3.17485, 322, 0.941)],
)
def test_the_checkerboard(gamma, objective, offset, n_vectors, accuracy):
    points, signs = checkerboard()
    result = dual(points, signs, 1e5, Kernel(kind="rbf", gamma=gamma))
    assert result.objective == pytest.approx(objective, rel=1e-8)
    assert result.offset == pytest.approx(offset, abs=1e-5)
    assert len(result.support) == n_vectors
    assert np.mean(np.sign(result.scores(points)) == signs) == accuracy
    quick = fast(points, signs, cost=1e5, gamma=gamma)
    assert -result.duality_gap <= quick.objective - result.objective <= quick.duality_gap < 2e-3 * -objective
    assert quick.offset == pytest.approx(offset, abs=0.05)


def test_two_points_worked_by_hand():
    points, signs = [[3.0, 0.0], [1.0, 0.0], [9.0, 5.0]], [1, -1, 1]
    for result in (hard_margin(points, signs), primal(points, signs, 10), dual(points, signs, 10)):
        assert result.weights == pytest.approx([1, 0], abs=1e-6)
        assert (result.offset, result.margin, result.objective) == pytest.approx((2, 1, -0.5))
        assert result.duals == pytest.approx([0.5, 0.5, 0])
        assert (result.on_margin.tolist(), result.violators.tolist()) == ([0, 1], [])


@pytest.mark.parametrize("seed", range(6))
def test_primal_dual_budget_and_fast_solver_agree(seed):
    points, signs = overlapping(seed)
    cost, weights = 10.0 ** (seed / 2 - 1), np.random.default_rng(seed).uniform(0.5, 2, len(signs))
    first = primal(points, signs, cost, weights)
    assert first.objective == pytest.approx(-(first.weights @ first.weights / 2 + cost * weights @ first.slacks))
    assert first.duals[first.violators] == pytest.approx(cost * weights[first.violators], rel=1e-6)
    for other in (
        dual(points, signs, cost, weights=weights),
        budget(points, signs, weights @ first.slacks + 1e-9, weights=weights),
        fast(points, signs, weights, kernel="linear", cost=cost, tolerance=1e-7),
    ):
        assert other.weights == pytest.approx(first.weights, abs=1e-3)
        assert other.offset == pytest.approx(first.offset, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kernel", [GAUSSIAN, Kernel(kind="poly", gamma=0.5, degree=3, coef0=1)])
def test_the_kernel_forms_agree(seed, kernel):
    points, signs = overlapping(seed)
    exact = dual(points, signs, 3, kernel)
    spent = budget(points, signs, exact.slacks.sum(), kernel)
    quick = fast(points, signs, kernel=kernel.kind, gamma=kernel.gamma, cost=3, tolerance=1e-7)
    assert spent.cost == pytest.approx(3, rel=1e-3)
    assert quick.objective == pytest.approx(exact.objective, rel=1e-9)
    assert quick.support.tolist() == exact.support.tolist()
    for other in (spent, quick):
        assert other.margins == pytest.approx(exact.margins, abs=1e-3)


def test_the_hard_margin_is_the_limit_of_large_costs():
    points, signs = overlapping(0, 40)
    hard = hard_margin(points, signs, GAUSSIAN)
    assert hard.margins.min() == pytest.approx(1)
    assert hard.margins == pytest.approx(dual(points, signs, 2 * hard.duals.max(), GAUSSIAN).margins, abs=1e-5)


def test_thin_margins_huge_limits_and_offsets_are_no_obstacle():
    points, signs = overlapping(0, 200, 2, noise=0)
    wide = hard_margin(points, signs)
    assert hard_margin(points * 1e-4, signs).margin == pytest.approx(wide.margin * 1e-4)
    assert dual(points, signs, 1e10).weights == pytest.approx(wide.weights, rel=1e-5)
    shifted = fast(points + 1e8, signs, kernel="linear", hard_margin=True)
    assert shifted.weights == pytest.approx(wide.weights, rel=1e-4)


def test_infeasibility_says_what_to_change():
    points, signs = overlapping(1)
    with pytest.raises(Infeasible, match="allow slack with a cost or a budget"):
        hard_margin(points, signs)
    with pytest.raises(Infeasible, match="allow slack"):
        hard_margin([[0.0], [0.0], [1.0]], [1, -1, 1], GAUSSIAN)
    with pytest.raises(Infeasible, match="need a budget above") as refusal:
        budget(points, signs, 1)
    least = float(str(refusal.value).split()[-1])
    assert budget(points, signs, least * 1.01).slacks.sum() <= least * 1.0101
    with pytest.raises(Infeasible):
        budget(points, signs, least * 0.99)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_budget_for_a_whole_class_gives_no_boundary(kernel):
    points, signs = overlapping(2)
    fewer = min((signs > 0).sum(), (signs < 0).sum())
    model = train(dataset(points, -signs), Settings(kernel=kernel, budget=2 * fewer))
    assert (scores_of(model, points) == np.sign(signs.sum())).all()
    assert "lower the budget" in model.provenance["advice"]
    assert np.ptp(scores_of(train(dataset(points, -signs), Settings(kernel=kernel, budget=1.9 * fewer)), points)) > 0


def test_the_slacks_suggest_a_cost():
    points, signs = overlapping(3, noise=0)
    assert "try a larger cost" in primal(points, signs, 0.02).advice
    assert "a larger cost changes nothing" in primal(points, signs, 1e6).advice
    assert "smaller gamma" in dual(points, signs, 10, Kernel(kind="rbf", gamma=100)).advice
    assert primal(*overlapping(3), 10).advice is None


@pytest.mark.parametrize("form", [{"solver": "cvxpy", "cost": 3}, {"budget": 120}])
def test_adding_rows_as_needed_finds_the_whole_optimum(form):
    points, signs = overlapping(4, 900, 2, noise=0.2)
    model = train(dataset(points, -signs), Settings(scale="none", **form))
    cost = model.provenance["solver"]["pairs"]["cost"][0]
    expected = fast(points, signs, cost=cost, tolerance=1e-6)
    assert signs * scores_of(model, points)[:, 0] == pytest.approx(expected.margins, abs=1e-3)
    assert expected.slacks.sum() == pytest.approx(form.get("budget", expected.slacks.sum()), rel=1e-4)


def test_any_function_can_be_the_kernel(tmp_path):
    points, signs = overlapping(5)
    data = dataset(points, signs)
    model = train(data, Settings(kernel=lambda s, t: (s @ t.T + 1) ** 2))
    built_in = train(data, Settings(kernel="poly", gamma=1, degree=2, tolerance=1e-7))
    assert scores_of(model, points) == pytest.approx(scores_of(built_in, points), abs=1e-4)
    with pytest.raises(InputError, match="Python function"):
        model.save(tmp_path / "model.json")
    with pytest.raises(InputError, match="positive semidefinite"):
        train(data, Settings(kernel=lambda s, t: -(s @ t.T)))
    with pytest.raises(InputError, match="a value for every two rows"):
        train(data, Settings(kernel=lambda s, t: s.sum()))


def test_bad_problems_are_refused():
    with pytest.raises(InputError, match=r"\+1 and -1"):
        primal([[0.0], [1.0]], [0, 1], 1)
    with pytest.raises(InputError, match="above 0"):
        dual([[0.0], [1.0]], [-1, 1], -1)
    with pytest.raises(InputError, match="at most 6,000 rows"):
        train(dataset(*overlapping(0, 6001)), Settings(solver="cvxpy"))
