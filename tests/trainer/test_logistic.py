import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import pairwise_kernels

from plainsvm.errors import InputError
from plainsvm.model import Kernel, Model, describe_inputs
from plainsvm.prediction.rows import predict_rows
from plainsvm.trainer.fit.logistic import fit_logistic
from support import unscaled


def probabilities(x, y, kernel, cost, weights=None):
    n_classes = y.max() + 1
    fit = fit_logistic(x, y, n_classes, kernel, cost, weights)
    model = Model(
        inputs=describe_inputs([f"x{j}" for j in range(x.shape[1])], x),
        transform=unscaled(x.shape[1]),
        classes=tuple(range(n_classes)),
        head=fit.head,
        intercepts=fit.intercepts,
        expansions=(fit.expansion,),
    )
    return predict_rows(model, x).probabilities


@pytest.mark.parametrize("n_classes", [2, 4])
def test_linear_matches_scikit_learn(n_classes):
    x, y = make_blobs(300, 3, centers=n_classes, cluster_std=5, random_state=1)
    weights = np.random.default_rng(0).uniform(0, 3, len(y))
    peer = LogisticRegression(C=0.02, solver="newton-cholesky", tol=1e-10).fit(x, y, sample_weight=weights)
    assert probabilities(x, y, Kernel(kind="linear"), 0.02, weights) == pytest.approx(peer.predict_proba(x), abs=1e-4)


def test_linear_ignores_an_offset_and_a_constant_column():
    x, y = make_blobs(200, 2, centers=3, cluster_std=4, random_state=2)
    shifted = np.column_stack([x + 1e8, np.full(len(x), 7.0)])
    linear = Kernel(kind="linear")
    assert probabilities(shifted, y, linear, 1.0) == pytest.approx(probabilities(x, y, linear, 1.0), abs=1e-4)


@pytest.mark.parametrize("kind", ["rbf", "poly"])
def test_kernel_matches_the_convex_programme_over_all_rows(kind):
    x, y = make_moons(120, noise=0.3, random_state=0)
    gram = pairwise_kernels(x, metric=kind, filter_params=True, gamma=1.5, degree=3, coef0=1.0)
    values, vectors = np.linalg.eigh(gram)
    w, b = cp.Variable(len(x)), cp.Variable()
    log_odds = vectors * np.sqrt(values.clip(0)) @ w + b
    loss = cp.sum(cp.logistic(cp.multiply(1 - 2 * y, log_odds)))
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 5 * loss)).solve(cp.CLARABEL)
    ours = probabilities(x, y, Kernel(kind=kind, gamma=1.5, coef0=1.0), 5.0)
    assert ours[:, 1] == pytest.approx(1 / (1 + np.exp(-log_odds.value)), abs=0.01)


def test_kernel_bears_conflicting_duplicates_at_a_huge_cost():
    x = np.repeat([[0.0], [1.0], [2.0]], 4, axis=0)
    y = np.array([0, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 1])
    assert probabilities(x, y, Kernel(kind="rbf"), 1e10)[::4, 1] == pytest.approx([0.25, 0.5, 0.75], abs=1e-3)


def test_an_indefinite_kernel_is_refused():
    with pytest.raises(InputError, match="positive definite"):
        fit_logistic(np.eye(2), np.arange(2), 2, Kernel(kind="poly", coef0=-1.0), 1.0)
