"""Training on normal rows alone: the solver, the threshold, labels and options."""

import json

import numpy as np
import pytest
from sklearn.svm import OneClassSVM

import plainsvm
from plainsvm import Settings, train
from plainsvm.dataset import Categories
from plainsvm.errors import InputError
from plainsvm.trainer.one_class.machine import solve_one_class
from plainsvm.trainer.one_class.threshold import Folds
from plainsvm.trainer.windows import on_features
from support.normal_data import dataset, hum, machine_rows, write_csv

ONE_CLASS = Settings(one_class=True)
X, NEW = machine_rows(1500), machine_rows(20_000, seed=1)


def flagged(model, x):
    return np.mean(plainsvm.predict(model, x).class_index == 0)


@pytest.fixture(scope="module")
def model():
    return train(dataset(X), ONE_CLASS)


@pytest.mark.parametrize(("n_rows", "nu"), [(200, 0.5), (5000, 0.02)])
def test_the_solver_finds_the_boundary_that_scikit_learn_finds(n_rows, nu):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(n_rows, 3)), rng.uniform(0.5, 2, n_rows)
    peer = OneClassSVM(gamma=0.3, nu=nu, tol=1e-7).fit(x, sample_weight=weights)
    machine = solve_one_class(x, weights, 0.3, nu, 1e-6)
    np.testing.assert_allclose(machine.boundary.density(x), peer.score_samples(x) / peer.offset_, atol=1e-4)
    assert machine.relative_gap < 1e-5 < solve_one_class(x, weights, 0.3, nu, 0.1).relative_gap


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_new_normal_rows_raise_the_wanted_share_of_false_alarms(share):
    model = train(dataset(X), Settings(one_class=True, false_alarms=share))
    assert model.classes == ("anomaly", "normal")
    assert 0.5 * share < flagged(model, NEW) < 1.6 * share
    assert model.provenance["threshold"]["false_alarms"] == pytest.approx(share, rel=0.5)


def test_the_threshold_holds_where_most_training_rows_are_support_vectors():
    x = np.random.default_rng(0).normal(size=(4400, 30))
    model = train(dataset(x[:400], names=tuple(map(str, range(30)))), ONE_CLASS.replace(gamma=0.1, false_alarms=0.05))
    assert model.n_vectors > 200 and 0.02 < flagged(model, x[400:]) < 0.08


def test_runs_are_held_out_whole():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(440, 4)), 50, axis=0) + rng.normal(0, 0.05, (22_000, 4))
    data = dataset(x[:2000], runs=Categories.of("run", np.arange(2000) // 50))
    settings = Settings(one_class=True, false_alarms=0.05, gamma=0.25)
    assert (
        flagged(train(data, settings), x[2000:]) < 0.15 < flagged(train(data, settings.replace(split="rows")), x[2000:])
    )


def test_no_held_out_window_overlaps_one_that_is_trained_on():
    samples = dataset(hum(3000), ["normal"] * 3000)
    windows = on_features(train(samples, ONE_CLASS.replace(window=32, hop=8)), samples)[1]
    for fold in Folds.of(windows, 5, 0).folds:
        assert np.abs(np.subtract.outer(*(windows.spans.firsts[r] for r in (fold.training, fold.held_out)))).min() >= 32


@pytest.mark.parametrize(
    "fault",
    [[1300, 13, 5, 3.3], [1000, 16, 5, 3.3], [1000, 10, 5, 3.31], [1000, 10, 35, 3.3]],
    ids=["between the states", "a broken relation", "a constant has changed", "far out in a long tail"],
)
def test_a_fault_within_the_extremes_of_the_data_is_found(fault):
    x = X.copy()
    x[0, 2] = 1e6
    model = train(dataset(x), ONE_CLASS)
    assert plainsvm.predict(model, [fault, [1000, 10, 5, 3.3]]).labels == ["anomaly", "normal"]


def test_a_window_feature_that_never_varied_hides_no_fault():
    x = hum(4096)
    x[:, 1] = np.repeat(np.arange(128) % 5, 32)  # a level that is steady within each window
    model, shaking = train(dataset(x), ONE_CLASS.replace(window=32, hop=32)), x.copy()
    shaking[:, 1] = 2 + (-1) ** np.arange(len(x))
    assert flagged(model, x) < 0.05 and flagged(model, shaking) == 1


def test_only_the_rows_labelled_normal_are_learned(model, caplog):
    mixed = dataset(np.vstack([X, X[:300] + 7]), ["Normal"] * len(X) + ["worn"] * 300)
    assert train(mixed, ONE_CLASS).identifier == model.identifier
    assert "300 rows of 'worn'" in caplog.text
    for labels in (["good", "worn"] * 50, ["anomaly"] * 100):
        with pytest.raises(InputError, match=r"normal rows alone.*--ignore class"):
            train(dataset(X[:100], labels), ONE_CLASS)


def test_the_only_label_of_the_training_data_is_normal_in_the_test_data():
    model = train(dataset(X[:400], ["healthy"] * 400), ONE_CLASS)
    test = dataset(np.vstack([NEW[:200], NEW[:90] + 500]), ["healthy"] * 200 + ["worn", "loose"] * 45)
    assert plainsvm.evaluate(model, test).recall == {"anomaly": 1, "normal": pytest.approx(0.99, abs=0.03)}


@pytest.mark.parametrize(
    "options",
    ["--kernel linear", "--cost 3", "--tune", "--probabilities", "--reject-novel", "--align", "--margins m.csv"],
)
def test_an_option_that_makes_no_sense_stops_the_training(cli, tmp_path, options):
    done = cli("train", tmp_path / "unread.csv", "--one-class", *options.split(), "-o", tmp_path / "m.json")
    assert done.status and options.split()[0] in done.err and "one-class model" in done.err


@pytest.mark.parametrize(
    ("x", "settings", "reason"),
    [
        (np.ones((50, 2)), {}, "constant"),
        (X[:1], {}, "constant"),
        (X[:300], {"gamma": 1e5}, "lower --gamma"),
        (X[:300], {"false_alarms": 0}, "false_alarms cannot be"),
        (X[:300], {"one_class": False, "false_alarms": 0.02}, "needs --one-class"),
    ],
)
def test_what_gives_no_model_is_refused(x, settings, reason):
    with pytest.raises(InputError, match=reason):
        train(dataset(x), Settings(**{"one_class": True} | settings))


def test_too_few_rows_for_the_share_are_told(caplog):
    train(dataset(X[:30]), ONE_CLASS)
    assert "30 held-out rows cannot show a share of 1.00%" in caplog.text


def test_the_command_line_speaks_of_false_alarms_and_detection(cli, tmp_path):
    saved, normal = tmp_path / "m.json", write_csv(tmp_path / "normal.csv", X[:500])
    done = cli("train", normal, "--one-class", "--false-alarms", "2%", "-o", saved)
    assert not done.status and "Held-out false alarms" in done.out and "set for 2%" in done.out
    x = np.vstack([NEW[:200], NEW[:100] * 1e9])
    test = write_csv(tmp_path / "test.csv", x, ["normal"] * 200 + ["worn", "loose"] * 50)
    done, alarms = cli("evaluate", saved, test), flagged(plainsvm.load(saved), NEW[:200])
    assert "anomalies detected 100.00%" in done.out and f"false alarms {alarms:.2%}" in done.out and not done.err
    assert json.loads(cli("evaluate", saved, test, "--json").out)["recall"]["anomaly"] == 1
    assert "--one-class" in cli("train", normal, "-o", saved).err
    assert not cli(
        "train", write_csv(tmp_path / "k.csv", X[:99], "ABC" * 33), "--one-class", "--ignore", "class", "-o", saved
    ).status


def test_the_estimator_needs_no_labels(model):
    fitted = plainsvm.SVC(one_class=True).fit(X)
    assert fitted.predict(NEW[:500]).tolist() == plainsvm.predict(model, NEW[:500]).labels
    assert ((fitted.decision_function(NEW[:500]) < 0) == (fitted.predict(NEW[:500]) == "anomaly")).all()
