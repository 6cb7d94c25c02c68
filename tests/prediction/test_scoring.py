import tracemalloc
from itertools import combinations

import numpy as np
import pytest

from plainsvm import Status
from plainsvm.model import Kernel
from plainsvm.prediction.heads import count_votes
from plainsvm.prediction.rows import predict_rows
from plainsvm.prediction.scores import gram, scores_of
from support import random_model, random_rows
from support.problems import textbook_gram


@pytest.mark.parametrize("kind", ["rbf", "poly", "linear", "sigmoid"])
@pytest.mark.parametrize(("n_centres", "n_rows"), [(1, 0), (3, 1), (5, 40_001), (301, 2111)])
def test_scores_are_the_textbook_sum(kind, n_centres, n_rows):
    model = random_model(0, kind, n_classes=5, n_centres=n_centres)
    (expansion,) = model.expansions
    coefficients = expansion.coefficients.toarray()
    coefficients[100:, :4] = coefficients[200:] = 0  # blocks of centres that serve few scores, or none
    model = model.replace(expansions=(expansion.replace(coefficients=coefficients),))
    x = random_rows(0)[np.arange(n_rows) % 200] * np.linspace(0.9, 1.1, n_rows)[:, None]
    expected = (
        textbook_gram(expansion.kernel, model.transform.scaled(x), expansion.centres) @ coefficients + model.intercepts
    )
    np.testing.assert_allclose(scores_of(model, x), expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(("spread", "shift"), [(1, 1e8), (1e2, 0), (1e7, 0)])
def test_a_gaussian_keeps_its_digits_far_from_the_origin(spread, shift):
    rng, kernel = np.random.default_rng(0), Kernel(kind="rbf", gamma=0.5)
    centres = rng.normal(size=(20, 3)) * spread + shift
    rows = centres + rng.normal(size=centres.shape)
    np.testing.assert_allclose(gram(kernel, rows, centres), textbook_gram(kernel, rows, centres), atol=1e-10)


def test_votes_are_counted_pair_by_pair():
    scores = np.random.default_rng(0).integers(-1, 2, (50, 21)).astype(float)
    expected = np.zeros((50, 7), dtype=int)
    for row, column in np.ndindex(scores.shape):
        first, second = list(combinations(range(7), 2))[column]
        expected[row, first if scores[row, column] > 0 else second] += 1
    assert (count_votes(random_model(0, n_classes=7), scores) == expected).all()


def test_many_scores_are_made_only_when_read(monkeypatch):
    model, x = random_model(0, n_classes=26), np.tile(random_rows(0), (200, 1))
    x[12_345, 1] = np.inf
    expected = predict_rows(model, x)
    monkeypatch.setattr("plainsvm.prediction.rows.MOST_SCORES_KEPT", 1000)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    tracemalloc.start()
    lazy = predict_rows(model, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    x[:] = 0
    assert peak < expected.scores.nbytes / 4
    assert np.flatnonzero(lazy.status == Status.INVALID_INPUT).tolist() == [12_345]
    np.testing.assert_array_equal(lazy.class_index, expected.class_index)
    np.testing.assert_array_equal(lazy.scores, expected.scores)
    assert np.isnan(lazy.scores[12_345]).all() and lazy.class_index[12_345] == -1
