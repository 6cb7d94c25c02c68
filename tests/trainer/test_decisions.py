"""Probabilities, priors, losses, rejection and specialists, on simulated Gaussian classes whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.svm import SVC

import plainsvm
from plainsvm import Dataset, InputError, Settings, Status, train
from plainsvm.dataset import Categories
from plainsvm.trainer.decision.novelty import fit_novelty
from plainsvm.trainer.tuning.losses import compare_losses

MEANS = np.array([[0.0, 0.0], [2.0, 0.0], [1.0, 2.0]])
SHARES = np.array([0.6, 0.3, 0.1])
UNIT = np.array([1000.0, 0.01])


def gaussians(n_rows, seed=0, shares=SHARES):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, n_rows, p=shares)
    x = (MEANS[codes] + rng.normal(size=(n_rows, 2))) * UNIT
    return Dataset(("x1", "x2"), x, Categories.of("class", np.array(list("abc"))[codes]))


def posterior(data, priors=SHARES):
    return softmax(np.log(priors) - ((data.x[:, None] / UNIT - MEANS) ** 2).sum(axis=2) / 2, axis=1)


TRAINING, TEST = gaussians(2000), gaussians(4000, seed=1)


@pytest.mark.parametrize("objective", ["hinge", "logistic"])
@pytest.mark.parametrize("priors", [None, (0.1, 0.2, 0.7)])
def test_probabilities_are_close_to_the_true_posterior(objective, priors):
    named = dict(zip("abc", priors, strict=True)) if priors else {}
    model = train(TRAINING, Settings(kernel="linear", objective=objective, probabilities=True, priors=named))
    prediction = plainsvm.predict(model, TEST)
    assert np.abs(prediction.probabilities - posterior(TEST, priors or SHARES)).mean() < 0.02
    np.testing.assert_array_equal(prediction.class_index, prediction.probabilities.argmax(axis=1))


def test_a_model_that_memorises_its_rows_is_not_made_sure_by_them():
    data = gaussians(400)
    model = train(data, Settings(cost=1e4, gamma=30, probabilities=True))
    confidence = plainsvm.predict(model, TEST).probabilities.max(axis=1).mean()
    assert confidence == pytest.approx(plainsvm.evaluate(model, TEST).accuracy, abs=0.06)
    assert confidence < 0.75


def test_the_loss_matrix_gives_nearly_the_bayes_decision():
    loss = np.array([[0, 1, 1], [3, 0, 1], [10, 1, 0]])
    model = train(TRAINING, Settings(kernel="linear", loss_matrix={"c": {"a": 10}, "b": {"a": 3}}))
    prediction = plainsvm.predict(model, TEST)
    np.testing.assert_array_equal(model.head.probabilities.loss, loss)
    np.testing.assert_array_equal(prediction.class_index, (prediction.probabilities @ loss).argmin(axis=1))
    assert np.mean(prediction.class_index == (posterior(TEST) @ loss).argmin(axis=1)) > 0.95


def test_a_rare_class_that_matters_is_not_lost_to_level_scores():
    data, even = gaussians(3000, shares=[0.9, 0.08, 0.02]), gaussians(3000, seed=1, shares=np.ones(3) / 3)
    best = np.mean(posterior(even, np.ones(3)).argmax(axis=1) == even.truth.codes)
    assert plainsvm.evaluate(train(data, Settings(priors={"*": 1})), even).accuracy > best - 0.04


def test_class_weights_keep_their_effect_under_probabilities():
    settings = Settings(kernel="linear", class_weights="balanced")
    voting, calibrated = (train(TRAINING, settings.replace(probabilities=flag)) for flag in (False, True))
    assert np.abs(plainsvm.predict(calibrated, TEST).probabilities - posterior(TEST)).mean() < 0.02
    recalls = [plainsvm.evaluate(model, TEST).recall["c"] for model in (voting, calibrated)]
    assert recalls[1] == pytest.approx(recalls[0], abs=0.05)


def test_row_weights_count_in_the_calibration():
    weighted = replace(TRAINING, weights=(1 / SHARES)[TRAINING.truth.codes])
    model = train(weighted, Settings(kernel="linear", probabilities=True))
    assert np.abs(plainsvm.predict(model, TEST).probabilities - posterior(TEST, np.ones(3))).mean() < 0.02


def test_doubt_rejects_what_cross_validation_foretold():
    model = train(TRAINING, Settings(kernel="linear", doubt_below=0.8))
    prediction, record = plainsvm.predict(model, TEST), model.provenance["calibration"]
    doubtful = prediction.status == Status.DOUBTFUL
    np.testing.assert_array_equal(doubtful, prediction.probabilities.max(axis=1) < 0.8)
    assert doubtful.mean() == pytest.approx(record["doubtful"], abs=0.03)
    kept = np.mean(prediction.class_index[~doubtful] == TEST.truth.codes[~doubtful])
    assert kept == pytest.approx(record["accuracy_of_the_rest"], abs=0.03)
    assert kept > 0.9


def test_novelty_takes_in_new_rows_and_refuses_far_ones():
    model = train(TRAINING, Settings(reject_novel=True))
    angles = np.linspace(0, 2 * np.pi, 100)
    ring = (np.column_stack([np.cos(angles), np.sin(angles)]) * 9 + [1, 0.5]) * UNIT
    assert (plainsvm.predict(model, TRAINING).status == Status.OK).all()
    assert np.mean(plainsvm.predict(model, TEST).status == Status.NOVEL) < 0.003
    assert (plainsvm.predict(model, ring).status == Status.NOVEL).all()


@pytest.mark.parametrize("arithmetic", [None, "float32", "fixed"])
def test_a_small_fault_beside_a_tight_class_is_novel(arithmetic):
    rng, labels = np.random.default_rng(0), np.repeat(["healthy", "worn"], 2000)
    centres, spreads = np.repeat([[10, 10], [900, 700]], 2000, axis=0), np.repeat([[1], [200]], 2000, axis=0)
    known, new = centres + spreads * rng.normal(size=(2, 4000, 2))
    data = Dataset(("rms", "peak"), known, Categories.of("class", labels))
    model = train(data, Settings(reject_novel=True, scale="standard"))
    faults = rng.normal([18, 23], 1, (200, 2))
    only_balls = model.replace(novelty=model.novelty.replace(lows=None, highs=None))
    assert set(plainsvm.predict(only_balls, faults).labels) == {"healthy"}
    assert (plainsvm.predict(model, faults, arithmetic).status == Status.NOVEL).all()
    assert np.mean(plainsvm.predict(model, new, arithmetic).status == Status.NOVEL) < 0.005


def test_the_gap_between_clusters_is_novel():
    z = np.random.default_rng(0).normal(size=(3000, 2)) + np.tile([[0, 0], [30, 0], [0, 30]], (1000, 1))
    novelty = fit_novelty(z, 3)
    assert (np.linalg.norm(novelty.centres - [12, 12], axis=1) > novelty.radii).all()


@pytest.mark.parametrize("z", [[[0.0], [0.0]], [[0.0], [1.0]], [[1e8, 5.0]] * 9 + [[1e8 + 1, 5.0]]])
def test_novelty_covers_degenerate_rows(z):
    novelty = fit_novelty(np.array(z), 4)
    assert all((np.linalg.norm(novelty.centres - row, axis=1) <= novelty.radii).any() for row in z)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("own", [{"cost": 30}, {"cost": 0.1, "features": ("x2",)}])
def test_a_specialist_replaces_the_score_of_its_pair_and_no_other(kernel, own):
    data, settings = gaussians(500), Settings(kernel=kernel, gamma=0.4, tolerance=1e-6)
    plain, model = train(data, settings), train(data, settings.replace(specialists=[{"classes": ("c", "a"), **own}]))
    before, after = plainsvm.predict(plain, TEST).scores, plainsvm.predict(model, TEST).scores
    np.testing.assert_allclose(after[:, [0, 2]], before[:, [0, 2]], atol=1e-9)

    columns, pair = [1] if "features" in own else [0, 1], data.truth.codes != 1
    z, z_test = (((x - data.x.mean(axis=0)) / data.x.std(axis=0))[:, columns] for x in (data.x, TEST.x))
    peer = SVC(kernel=kernel, C=own["cost"], gamma=0.4, tol=1e-8).fit(z[pair], data.truth.codes[pair])
    np.testing.assert_allclose(after[:, 1], -peer.decision_function(z_test), atol=5e-3)
    assert len(model.expansions) == (2 if "features" in own else 1)
    assert all(len(np.unique(e.centres, axis=0)) == len(e.centres) for e in model.expansions)
    assert model.provenance["solver"]["pairs"]["cost"] == [1, own["cost"], 1]


def test_a_specialist_without_settings_is_tuned():
    x = np.random.default_rng(0).uniform(0, 3, (1500, 2)) * [2, 1]
    labels = np.where(x[:, 0] > 3, "far", np.where(np.floor(x).sum(axis=1) % 2, "black", "white"))
    data = Dataset(("x1", "x2"), x, Categories.of("class", labels))
    training, test = data.take(np.arange(800)), data.take(np.arange(800, 1500))
    plain, model = train(training), train(training, Settings(specialists=[{"classes": ("black", "white")}], folds=3))
    assert plainsvm.evaluate(plain, test).accuracy < 0.86 < 0.93 < plainsvm.evaluate(model, test).accuracy


def test_a_subset_without_a_class_still_takes_the_settings():
    settings = Settings(
        priors={"a": 1, "b": 1, "c": 2},
        loss_matrix={"c": {"a": 4}, "b": {"a": 9}},
        specialists=[{"classes": ("a", "b"), "cost": 2}],
    )
    data = gaussians(300)
    model = train(data.take(data.truth.codes != 1), settings)
    assert model.head.probabilities.loss.tolist() == [[0, 1], [4, 0]]
    assert model.provenance["calibration"]["priors"] == pytest.approx([1 / 3, 2 / 3])


def test_both_losses_come_near_the_best_possible():
    truth = posterior(TRAINING)
    least_log_loss = -np.log(truth[np.arange(len(truth)), TRAINING.truth.codes]).mean()
    results = compare_losses(TRAINING, Settings(kernel="linear"))
    assert [result.model.head.rule for result in results.values()] == ["votes", "highest"]
    for result in results.values():
        assert result.log_loss == pytest.approx(least_log_loss, abs=0.01)
        assert result.accuracy == pytest.approx(np.mean(truth.argmax(axis=1) == TRAINING.truth.codes), abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": {"a": 0.5}}, "lack b, c"),
        ({"loss_matrix": {"a": {"z": 2}}}, "'z', which is none of the classes"),
        ({"loss_matrix": {k: {k: 1} for k in "abc"}}, "costs the same"),
        ({"specialists": [{"classes": ("a", "a")}]}, "two different classes"),
        ({"specialists": [{"classes": ("a", "b"), "features": ("x9",)}]}, "'x9', which is none of the features"),
        ({"specialists": [{"classes": ("a", "b")}], "objective": "logistic"}, "need the hinge loss"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        train(TRAINING, Settings(**options))


def test_the_options_reach_the_model(cli, tmp_path):
    data = gaussians(300)
    lines = [f"{x1},{x2},{'abc'[code]}" for (x1, x2), code in zip(data.x, data.truth.codes, strict=True)]
    (tmp_path / "rows.csv").write_text("\n".join(["x1,x2,class", *lines]))
    options = "--loss c,a=5 --prior a=50% --prior *=25% --doubt-below 0.4 --reject-novel --novelty-balls 2"
    options += " --specialist c,b:gamma=2:features=x2"
    assert cli("train", tmp_path / "rows.csv", "-o", tmp_path / "model.json", *options.split()).status == 0
    model = plainsvm.load(tmp_path / "model.json")
    assert (model.head.probabilities.loss[2, 0], model.head.probabilities.loss[0, 2]) == (5, 1)
    assert model.provenance["calibration"]["priors"] == [0.5, 0.25, 0.25]
    assert (model.head.probabilities.doubt_below, len(model.novelty.radii)) == (0.4, 2)
    assert (model.expansions[1].kernel.gamma, model.expansions[1].inputs) == (2, ((1,),))
