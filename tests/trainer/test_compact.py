import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification

import plainsvm
from plainsvm.dataset import Categories, Dataset
from plainsvm.prediction.rows import decide
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.validation.harness.deployed import measure
from support import random_model, random_rows, shared, tool

CELLS = replace(simulate(4, 500), runs=None)
FRESH = replace(simulate(4, 2500, seed=1), runs=None)


def trained(data=CELLS, **settings):
    return plainsvm.train(data, plainsvm.Settings(**{"cost": 10} | settings))


@pytest.fixture(scope="module")
def full():
    return trained()


def classes(model, data=FRESH, arithmetic=None):
    return plainsvm.predict(model, data.x, arithmetic).class_index


def agreement(first, second, data=FRESH):
    return np.mean(classes(first, data) == classes(second, data))


def test_the_blood_model_keeps_its_accuracy_and_recalls_in_a_few_centres():
    train, test = (
        plainsvm.read_data(shared(f"blood/cells_{part}.csv"), features=["x1", "x2"]) for part in ("train", "test")
    )
    model = trained(train, gamma=0.5, runs={"alarm": False})
    small = plainsvm.compact(model, train, max_loss=0.1)
    before, after = plainsvm.evaluate(model, test), plainsvm.evaluate(small, test)
    assert small.n_vectors <= 7
    assert after.accuracy >= 0.9555
    assert min(after.recall[label] - share for label, share in before.recall.items()) >= -0.03
    assert np.mean(classes(small, test, "fixed") == classes(small, test, "float32")) >= 0.9995
    for arithmetic, target, instructions in (("float32", "cortex-m4f", 486), ("fixed", "cortex-m0plus", 850)):
        cost = measure(small, arithmetic, target, f"{tool('arm-none-eabi-gcc')} -O2", test.x[::1000])
        assert cost.flash <= 1000 and cost.mean <= instructions


def test_the_command_prints_sizes_and_is_seeded(cli, tmp_path, full):
    full.save(tmp_path / "full.json")
    (tmp_path / "cells.csv").write_text(as_csv(simulate(4, 500)))
    done = cli("compact", tmp_path / "full.json", tmp_path / "cells.csv", "--vectors", 8, "-o", tmp_path / "small.json")
    small = plainsvm.load(tmp_path / "small.json")
    record = small.provenance["compaction"]
    assert re.search(rf"chosen +8 +48 +{100 * record['chosen']['accuracy']:.2f}%", done.out)
    assert f"leaves has an accuracy of {100 * record['tree']['accuracy']:.2f}%" in done.out
    assert 0.9 < record["tree"]["accuracy"] < 1
    assert (small.n_vectors, record["parent"], record["budget"]) == (8, full.identifier, {"vectors": 8})
    assert agreement(small, full) > 0.99
    assert plainsvm.compact(full, plainsvm.read_data(tmp_path / "cells.csv", full), vectors=8) == small


def test_the_output_may_not_replace_the_model(cli, tmp_path, full):
    full.save(tmp_path / "full.json")
    done = cli("compact", tmp_path / "full.json", "cells.csv", "--vectors", 8, "-o", tmp_path / "full.json")
    assert (done.status, plainsvm.load(tmp_path / "full.json")) == (2, full)
    assert "overwrite" in done.err


@pytest.mark.parametrize(("arithmetic", "target"), [("float32", "cortex-m4f"), ("fixed", "cortex-m0plus")])
def test_a_budget_that_buys_nothing_is_not_spent(full, arithmetic, target):
    cc = f"{tool('arm-none-eabi-gcc')} -O2"
    small = plainsvm.compact(full, CELLS, flash=1900, arithmetic=arithmetic, target=target, cc=cc)
    assert measure(small, arithmetic, target, cc).flash == small.provenance["compaction"]["chosen"]["flash"] < 1100
    assert agreement(small, full) > 0.99


def simulated(n_features, n_classes, n_rows, **how):
    how = {"n_informative": 8, "n_clusters_per_class": 2, "class_sep": 2.5, "flip_y": 0, "random_state": 0} | how
    x, y = make_classification(2 * n_rows, n_features, n_classes=n_classes, **how)
    data = Dataset(tuple(f"f{j}" for j in range(n_features)), x, Categories.of("class", y))
    return data.take(np.arange(n_rows)), data.take(np.arange(n_rows, 2 * n_rows))


def test_a_tight_budget_is_refused_and_the_one_that_is_named_is_met():
    model, cc = trained(CELLS.take(np.arange(0, 2000, 4))), f"{tool('arm-none-eabi-gcc')} -O2"
    chip = {"flash": 1500, "arithmetic": "fixed", "target": "cortex-m0plus", "cc": cc}
    with pytest.raises(plainsvm.InputError, match=r"--instructions 50\b.*--flash 1500 --instructions") as refusal:
        plainsvm.compact(model, CELLS, instructions=50, **chip)
    needed = int(re.findall(r"--instructions (\d+)", str(refusal.value))[-1])
    small = plainsvm.compact(model, CELLS, instructions=needed, **chip)
    cost, record = measure(small, "fixed", "cortex-m0plus", cc, CELLS.x[::10]), small.provenance["compaction"]
    assert cost.worst <= record["chosen"]["instructions"] <= needed < 500
    assert record["chosen"]["loss"] <= 5 and agreement(small, model) > 0.9


def test_too_few_vectors_are_refused_unless_their_loss_is_allowed():
    train, _ = simulated(8, 4, 1000, n_redundant=0)
    model = trained(train, gamma=0.5)
    with pytest.raises(plainsvm.InputError, match=r"of 1 vector loses .* --vectors \d+ would do") as refusal:
        plainsvm.compact(model, train, vectors=1)
    allowed = float(re.findall(r"--max-loss (\d+)", str(refusal.value))[0])
    assert plainsvm.compact(model, train, vectors=1, max_loss=allowed).n_vectors == 1


def test_probabilities_loss_doubt_and_novelty_are_kept():
    model = trained(loss_matrix={"D": {"C": 5}}, doubt_below=0.15, reject_novel=True)
    small = plainsvm.compact(model, CELLS, vectors=12)
    x = np.vstack([FRESH.x, FRESH.x[:2000] * 2])
    before, after = plainsvm.predict(model, x), plainsvm.predict(small, x)
    novel, classified = before.status == plainsvm.Status.NOVEL, after.status == plainsvm.Status.OK
    same = decide(model, before.scores)[0] == decide(small, after.scores)[0]  # each class has its own box
    assert novel.any() and np.array_equal(novel[same], (after.status == plainsvm.Status.NOVEL)[same])
    assert small.head.probabilities.doubt_below == 0.15
    assert np.abs(before.probabilities - after.probabilities)[: len(FRESH)].max(axis=1).mean() < 0.01
    least_loss = (after.probabilities @ model.head.probabilities.loss).argmin(axis=1)
    assert np.array_equal(after.class_index[classified], least_loss[classified])
    assert agreement(small, model) > 0.99


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "poly"},
        {"scale": "none", "gamma": 1e-8},
        {"specialists": [{"classes": ("C", "D"), "gamma": 3}], "class_bias": {"D": 0.8}},
    ],
    ids=["poly", "unscaled", "specialist"],
)
def test_other_models_compact(settings):
    model = trained(**settings)
    assert agreement(plainsvm.compact(model, CELLS, vectors=10), model) > 0.985


def test_alignment_and_alarm_are_kept():
    data, drifted = simulate(8, 400), simulate(4, 600, seed=2, bad_runs=(2,))
    model = trained(data, runs={"align": True})
    small = plainsvm.compact(model, data, vectors=10)
    assert model.alignment and small.alignment == model.alignment and small.alarm
    before, after = (plainsvm.predict(each, drifted).class_index for each in (model, small))
    assert np.mean(before == after) > 0.98


def test_without_labels_the_limit_holds_for_changed_classes(full):
    small = plainsvm.compact(full, replace(CELLS, labels=None), max_loss=2)
    assert small.provenance["compaction"]["chosen"]["accuracy"] is None
    assert small.n_vectors < 20 and agreement(small, full) > 0.98


def test_many_features_that_hide_few_fit_a_kilobyte_of_integer_code():
    train, test = simulated(32, 3, 2000, n_informative=3, n_redundant=29, class_sep=1.0)
    model, cc = trained(train.take(np.arange(500))), f"{tool('arm-none-eabi-gcc')} -O2"
    small = plainsvm.compact(model, train, flash=1024, arithmetic="fixed", target="cortex-m0plus", cc=cc)
    assert small.transform.width <= 10 and measure(small, "fixed", "cortex-m0plus", cc).flash <= 1024
    assert agreement(small, model, test) > 0.97
    assert np.mean(classes(small, test, "fixed") == classes(small, test)) > 0.999
    assert (small.ranges[0] >= model.ranges[0]).all() and (small.ranges[1] <= model.ranges[1]).all()
    assert [given.count_value for given in small.inputs] == [given.count_value for given in model.inputs]


def test_a_linear_model_collapses_and_a_model_that_fits_stays(full):
    model, data = random_model(0, "linear", n_classes=2), Dataset(("x1", "x2", "x3"), random_rows(0))
    small = plainsvm.compact(model, data, max_loss=0)
    assert (small.n_vectors, agreement(small, model, data)) == (1, 1)
    assert plainsvm.compact(full, CELLS, vectors=full.n_vectors) is full


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        ({}, "exactly one"),
        ({"vectors": 3, "flash": 900}, "exactly one"),
        ({"vectors": 0}, "smallest budget that can be met is 1"),
        ({"instructions": 0}, "no model fits"),
        ({"vectors": 3, "instructions": 900}, "exactly one"),
        ({"vectors": 2.5}, "whole number"),
        ({"max_loss": -1}, "points"),
        ({"max_loss": float("nan")}, "points"),
        ({"vectors": 3, "seed": -1}, "seed"),
        ({"flash": 900, "target": "z80"}, "no target"),
    ],
)
def test_bad_budgets_are_refused(full, budget, message):
    with pytest.raises(plainsvm.InputError, match=message):
        plainsvm.compact(full, CELLS, **budget)


def test_unusable_data_is_refused(full):
    with pytest.raises(plainsvm.InputError, match="within the model's range"):
        plainsvm.compact(full, replace(CELLS, x=CELLS.x * 1e6), vectors=3)
    with pytest.raises(plainsvm.InputError, match="takes the feature 'x2'"):
        plainsvm.compact(full, replace(CELLS, feature_names=("x1", "y")), vectors=3)


def test_labels_are_matched_as_evaluate_matches_them():
    numbered = replace(CELLS, labels=Categories.of("class", CELLS.labels.codes))
    spelled = replace(CELLS, labels=Categories.of("class", [f"{code:.1f}" for code in CELLS.labels.codes]))
    model = trained(numbered, kernel="linear")
    assert plainsvm.compact(model, spelled, max_loss=1) == plainsvm.compact(model, numbered, max_loss=1)
