import itertools
from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import plainsvm
from plainsvm import Dataset, InputError, Settings, train
from plainsvm.dataset import Categories
from plainsvm.model.names import by_class, by_pair
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.trainer.tuning.search import tune as tune_with_record

CELLS = replace(simulate(4, 400), runs=None)
SMALL_GRID = {"costs": (1, 10), "gammas": (0.5,)}


def tune(data, settings):
    settings, record = tune_with_record(data, settings)
    return settings, record.model_dump()


def two_features(x, labels, runs=None):
    return Dataset(
        ("x1", "x2"), x, Categories.of("class", labels), None if runs is None else Categories.of("run", runs)
    )


def held_out_by_scikit_learn(data, **options):
    folds = [(fold.training, fold.held_out) for fold in make_folds(data)]
    return cross_val_predict(make_pipeline(StandardScaler(), SVC(**options)), data.x, data.truth.codes, cv=folds)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_each_grid_point_scores_as_in_scikit_learn(kernel):
    grid = {"costs": (0.01, 0.3, 5), "gammas": (0.2, 1) * (kernel != "linear"), "degrees": (2,) * (kernel == "poly")}
    _, record = tune(CELLS, Settings(kernel=kernel, **grid))
    assert len(record["grid"]) == (3 if kernel == "linear" else 6)
    for point in record["grid"]:
        predicted = held_out_by_scikit_learn(
            CELLS, kernel=kernel, C=point["cost"], gamma=point["gamma"] or 1, degree=2, coef0=1
        )
        assert point["accuracy"] == pytest.approx(np.mean(predicted == CELLS.truth.codes), abs=2.5 / len(CELLS))


def test_splitting_by_run_exposes_a_model_that_only_recognises_runs():
    rng = np.random.default_rng(0)
    runs = np.repeat(np.arange(40), 10)
    data = two_features(rng.normal(size=(40, 2))[runs] + rng.normal(0, 0.01, (400, 2)), runs % 2, runs)
    by_run, by_row = (tune(data, Settings(costs=(100,), gammas=(50,), split=split))[1] for split in (None, "rows"))
    assert by_run["split"] == "runs"
    assert by_run["accuracy"] < 0.7 < 0.97 < by_row["accuracy"]


def test_the_smallest_model_wins_among_equals():
    labels = np.arange(200) % 2
    data = two_features(np.random.default_rng(0).normal(size=(200, 2)) + 12 * labels[:, None], labels)
    settings, record = tune(data, Settings(costs=(0.1, 1, 100), gammas=(0.1, 5)))
    assert {point["accuracy"] for point in record["grid"]} == {1.0}
    assert (settings.cost, settings.gamma) == (100, 0.1)


def test_the_grid_grows_towards_a_better_edge():
    x = np.random.default_rng(0).uniform(0, 5, (900, 2))
    settings, record = tune(two_features(x, np.floor(x).sum(axis=1) % 2), Settings(tune=True, gamma=0.25, folds=3))
    assert settings.gamma > 1
    assert record["accuracy"] > 0.88


@pytest.mark.parametrize("options", [{}, {"objective": "logistic", "kernel": "linear", "gammas": ()}])
def test_the_stored_settings_give_the_reported_figures_and_the_same_model(options):
    plain = tune(CELLS, Settings(**SMALL_GRID | options))[1]["confusion"]
    assert plain[3][3] / sum(plain[3]) < 0.85
    model = train(CELLS, Settings(**SMALL_GRID | options, min_recall={"D": 0.9}, min_accuracy=0.9))
    settings = Settings(**model.provenance["settings"])
    assert not settings.wants_tuning
    assert train(CELLS, settings).identifier == model.identifier
    counts = 0
    for fold in make_folds(CELLS):
        predicted = plainsvm.predict(train(CELLS.take(fold.training), settings), CELLS.take(fold.held_out)).class_index
        counts += confusion_matrix(CELLS.truth.codes[fold.held_out], predicted)
    accuracy, recall = model.provenance["tuning"]["specification"]
    assert recall["value"] == counts[3, 3] / counts[3].sum() >= 0.9
    assert accuracy["value"] == counts.trace() / counts.sum() >= 0.9


def test_pair_accuracy_is_taken_within_the_block():
    _, record = tune(CELLS, Settings(costs=(1,), gammas=(0.5,), min_pair_accuracy={"*": 0.5}))
    counts = confusion_matrix(CELLS.truth.codes, held_out_by_scikit_learn(CELLS, gamma=0.5))
    for limit, (a, b) in zip(record["specification"], itertools.combinations(range(5), 2), strict=True):
        right = counts[a, a] + counts[b, b]
        assert limit["value"] == pytest.approx(right / (right + counts[a, b] + counts[b, a]), abs=0.005)


def test_a_swamped_class_gets_more_weight():
    labels = (np.arange(1000) < 60).astype(int)
    data = two_features(np.random.default_rng(0).normal(size=(1000, 2)) + 0.8 * labels[:, None], labels)
    settings, record = tune(data, Settings(kernel="linear", costs=(1,), min_recall={1: 0.7}, min_accuracy=0.55))
    assert settings.class_weights["1"] > 1
    assert all(limit["met"] for limit in record["specification"])


def test_with_probabilities_a_specification_changes_the_loss_and_not_the_probabilities():
    fixed = {"costs": (10,), "gammas": (0.5,), "probabilities": True}
    plain, biased = train(CELLS, Settings(**fixed)), train(CELLS, Settings(**fixed, min_recall={"D": 0.9}))
    before, after = plainsvm.predict(plain, CELLS), plainsvm.predict(biased, CELLS)
    np.testing.assert_array_equal(before.probabilities, after.probabilities)
    assert biased.provenance["tuning"]["specification"][0]["met"]
    assert after.labels.count("D") > before.labels.count("D")


def test_a_class_of_one_row_cannot_meet_a_limit(caplog):
    data = two_features(np.random.default_rng(0).normal(size=(41, 2)), ["a", "b"] * 20 + ["c"])
    _, record = tune(data, Settings(**SMALL_GRID, min_recall={"c": 0.1}))
    assert [(limit["value"], limit["met"]) for limit in record["specification"]] == [(None, False)]
    assert "cannot judge" in caplog.text


def test_a_point_that_gives_no_model_is_recorded_and_passed_over():
    data = CELLS.take(np.arange(0, len(CELLS), 16))
    settings, record = tune(data, Settings(kernel="poly", costs=(1,), gammas=(0.5, 1e40), degrees=(3,)))
    assert settings.gamma == 0.5
    assert [point["gamma"] for point in record["grid"] if not point["converged"]] == [1e40]


def test_names_with_commas_and_stars():
    assert by_pair(("a,b", "c", "d"), {"*": 1, "c,a,b": 2, "d, c": 3}, "limit") == {(0, 1): 2, (0, 2): 1, (1, 2): 3}
    assert by_class(("*", "+"), {"*": 1}, "limit") == {0: 1}
    assert by_class((1, 2), {"*": 1, "2": 5}, "limit") == {0: 1, 1: 5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_recall": {"Z": 0.5}}, "'Z', which is none of the classes"),
        ({"min_pair_accuracy": {"A,A": 0.5}}, "not two of the classes"),
        ({"kernel": "linear", "gammas": (1,)}, "have a gamma"),
        ({"degrees": (2,)}, "has a degree"),
        ({"budget": 5, "costs": (1,)}, "no costs to tune"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        train(CELLS, Settings(**options))


@pytest.fixture
def cells_file(tmp_path):
    (tmp_path / "cells.csv").write_text(as_csv(simulate(3, 250)))
    return [tmp_path / "cells.csv", "--ignore", "run", "-o", tmp_path / "model.json"]


def test_the_command_says_which_limit_it_cannot_meet(cli, cells_file):
    outcome = cli(
        "train", *cells_file, "--costs", "1,10", "--gammas", "0.5", "--min-accuracy", "99.9%", "--min-recall", "C=0.9"
    )
    assert outcome.status == 1
    verdicts = {line.split()[0]: "NOT MET" not in line for line in outcome.out.splitlines() if "met" in line.lower()}
    assert verdicts == {"accuracy": False, "recall": True}
    assert plainsvm.load(cells_file[-1]).provenance["tuning"]["specification"][0]["limit"] == 0.999


def test_the_result_does_not_depend_on_the_number_of_jobs():
    models = []
    for n_jobs in (1, 3):
        with parallel_config(n_jobs=n_jobs):
            models.append(train(CELLS, Settings(**SMALL_GRID, probabilities=True)))
    assert models[0] == models[1]


def test_a_dask_cluster_does_the_fits_and_gives_the_same_model(cli, cells_file):
    from distributed import LocalCluster

    options = ["--costs", "1,10", "--gammas", "0.5,2", "--probabilities"]
    assert cli("train", *cells_file, *options).status == 0
    here = cells_file[-1].read_bytes()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, scheduler_kwargs={"dashboard": False}, **loopback) as cluster:
        assert cli("train", *cells_file, *options, "--dask", cluster.scheduler_address).status == 0
        assert cluster.scheduler.n_tasks >= 10
    assert cells_file[-1].read_bytes() == here
