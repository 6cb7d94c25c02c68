from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import SVC

from plainsvm import InputError, Settings, predict, read_data, train
from plainsvm.trainer.margins import pair_margins
from plainsvm.trainer.solvers.problem import NotConverged
from support import shared
from support.problems import blobs, dataset, overlapping


def accuracy(model, data):
    return np.mean(predict(model, data).class_index == data.truth.codes)


def test_the_blood_model_agrees_with_e1071():
    model = train(read_data(shared("blood/cells_train.csv"), features="x1,x2"), Settings(cost=10))
    test = read_data(shared("blood/cells_test.csv"), model)
    theirs = shared("blood/e1071_test_predictions.csv").read_text().split()[1:]
    assert accuracy(model, test) >= 0.956
    assert np.mean(np.array(predict(model, test).labels) == theirs) >= 0.999


def test_svmguide1_gives_the_published_accuracy():
    model = train(read_data(shared("benchmarks/svmguide1_train.csv")), Settings(cost=2, gamma=2, scale="minmax"))
    assert accuracy(model, read_data(shared("benchmarks/svmguide1_test.csv"), model)) * 4000 == pytest.approx(
        3875, abs=2
    )


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("class_weights", [None, "balanced", {0: 3, 2: 0.5}])
def test_weighted_scores_are_libsvms(kernel, class_weights):
    x, codes = blobs(1, n_classes=4)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(x)) * (1 + codes)
    settings = Settings(kernel=kernel, cost=2, class_weights=class_weights, tolerance=1e-6)
    model = train(dataset(x, codes, weights), settings)
    if class_weights == "balanced":
        class_weights = {k: weights.sum() / 4 / weights[codes == k].sum() for k in range(4)}
    mean = np.average(x, axis=0, weights=weights)
    z = (x - mean) / np.sqrt(np.average((x - mean) ** 2, axis=0, weights=weights))
    peer = SVC(C=2, kernel=kernel, gamma=1 / 3, coef0=1, class_weight=class_weights, tol=1e-4)
    expected = peer.set_params(decision_function_shape="ovo").fit(z, codes, weights).decision_function(z)
    assert predict(model, x).scores == pytest.approx(expected, rel=2e-3, abs=5e-3)


def test_order_does_not_matter_and_a_weight_is_a_repeated_row():
    x, codes = blobs(2)
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, len(x))
    repeated = dataset(x, codes).take(rng.permutation(np.repeat(np.arange(len(x)), counts)))
    assert train(dataset(x, codes, counts.astype(float))).identifier == train(repeated).identifier


def test_the_provenance_gives_the_model_again():
    data = dataset(*blobs(3))
    model = train(data, Settings(kernel="poly", degree=2, class_weights={1: 2}, ranges={"x1": (-50, 50)}))
    assert train(data, Settings(**model.provenance["settings"])).to_json() == model.to_json()


@pytest.mark.parametrize(("feature_map", "n_inputs"), [("squares", 4), ("interactions", 3), ("quadratic", 5)])
def test_a_feature_map_bends_a_linear_model(feature_map, n_inputs):
    x = np.random.default_rng(0).normal(size=(400, 2))
    data = dataset(x, (x**2).sum(axis=1) > 1.4 if feature_map == "squares" else x.prod(axis=1) > 0)
    model = train(data, Settings(kernel="linear", cost=100, feature_map=feature_map))
    assert model.expansions[0].centres.shape == (1, n_inputs)
    assert accuracy(model, data) > 0.97 > 0.7 > accuracy(train(data, Settings(kernel="linear")), data)


@pytest.mark.parametrize("priors_and_costs", [{"priors": {0: 8, "*": 1}}, {"loss_matrix": {1: {2: 9}}}])
def test_margins_are_the_models_own_under_priors_and_losses(priors_and_costs):
    data, settings = dataset(*blobs(4, 90)), Settings(**priors_and_costs)
    (expansion,) = train(data, settings).expansions
    for column, pair in zip(expansion.coefficients.toarray().T, pair_margins(data, settings), strict=True):
        assert sorted(pair.solution.coefficients[pair.solution.support]) == pytest.approx(sorted(column[column != 0]))


def test_arrays_are_sent_to_the_estimator():
    with pytest.raises(InputError, match=r"plainsvm\.SVC"):
        train(*blobs(0))


def test_margins_are_of_the_callers_rows():
    x, codes = blobs(4, 90)
    weights = np.ones(120)
    weights[5] = 0
    data = dataset(np.vstack([x, x[:30]]), np.append(codes, codes[:30]), weights)
    scores = predict(train(data, Settings(cost=2)), data).scores
    for column, pair in zip(scores.T, pair_margins(data, Settings(cost=2)), strict=True):
        labels, solution = data.truth.codes[pair.rows], pair.solution
        assert 5 not in pair.rows and set(labels) == set(pair.classes)
        assert solution.margins == pytest.approx(np.where(labels == pair.classes[0], 1, -1) * column[pair.rows])
        assert solution.duals[solution.violators] == pytest.approx(2)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("scale", ["standard", "minmax", "none"])
def test_constant_columns_and_huge_offsets_change_nothing(kernel, scale):
    x, signs = overlapping(0, 200)
    settings = Settings(kernel=kernel, scale=scale, gamma=0.3, tolerance=1e-6)
    expected = predict(train(dataset(x, signs), settings), x).scores
    for changed in (np.column_stack([x, np.full(200, 0.1)]), x + 1e8):
        assert predict(train(dataset(changed, signs), settings), changed).scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_class_of_one_row_is_learned(kernel):
    x, signs = overlapping(0, 5000, 2)
    model = train(dataset(np.vstack([x, [7, 7]]), [*signs, 5.0]), Settings(kernel=kernel))
    assert predict(model, [[7, 7], [2, 0], [-2, 0]]).labels == [5.0, 1.0, -1.0]


def test_a_class_that_loses_its_own_rows_is_reported(caplog):
    x, signs = overlapping(0, 300, 2)
    model = train(dataset(np.vstack([x, [0.1, 0.1]]), [*signs, 5.0]))
    assert 5.0 not in predict(model, [[0.1, 0.1]]).labels
    assert "5.0" in caplog.text and "class weight" in caplog.text


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_conflicting_duplicates_go_to_the_majority(kernel):
    x = np.repeat([[0.0, 0.0], [1.0, 0.0], [2.0, 1.0]], 3, axis=0)
    model = train(dataset(x, list("aabbbabbb")), Settings(kernel=kernel, cost=1e10))
    assert predict(model, x[::3]).labels == ["a", "b", "b"]
    assert predict(train(dataset(np.ones((5, 2)), list("ababb")), Settings(kernel=kernel)), [[1, 1]]).labels == ["b"]


@pytest.mark.parametrize(("kernel", "noise", "least"), [("rbf", 0, 1), ("linear", 0, 1), ("linear", 0.5, 0.8)])
def test_a_cost_of_1e10(kernel, noise, least):
    data = dataset(*overlapping(1, 400, 2, noise))
    model = train(data, Settings(kernel=kernel, cost=1e10))
    assert accuracy(model, data) >= least and model.provenance["solver"]["relative_gap"] < 3e-3


def test_an_unscaled_cubic_asks_for_scaling():
    x, signs = overlapping(2, 400, 2)
    with pytest.raises(NotConverged, match="scale the features"):
        train(dataset(x * 5000 + 30_000, signs), Settings(kernel="poly", scale="none"))


def test_bad_rows_are_named():
    data = dataset(*blobs(0, 12))
    for bad, message in [
        (replace(data, x=np.where(data.x == data.x[4, 1], np.nan, data.x)), "row 5 .* 'x2'"),
        (replace(data, weights=1.0 - np.arange(12)), "weight of row 3"),
        (replace(data, weights=np.zeros(12)), "zero"),
        (replace(data, labels=None), "no label"),
        (data.take(data.truth.codes == 1), "only one class"),
        (dataset(np.arange(300)[:, None], np.arange(300)), "300 different values"),
    ]:
        with pytest.raises(InputError, match=message):
            train(bad)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cost": 0}, "cost cannot be 0"),
        ({"gamma": float("nan")}, "gamma cannot be nan"),
        ({"kernel": "gauss"}, "'rbf', 'linear' or 'poly'"),
        ({"C": 1}, "no setting 'C'"),
        ({"feature_map": "squares"}, "needs the linear kernel"),
        ({"hard_margin": True, "budget": 1}, "no budget"),
        ({"objective": "logistic", "solver": "cvxpy"}, "hinge"),
        ({"kernel": "poly", "coef0": -1}, "coef0"),
        ({"class_weights": {"z": 2}}, "'z', which is none of the classes"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        train(dataset(*blobs(0, 12)), Settings(**settings))
