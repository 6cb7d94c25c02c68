"""A small one-class model has the false alarms of the full one, and says what detection it loses."""

import re

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

import plainsvm
from plainsvm.errors import InputError
from plainsvm.validation.harness.deployed import measure
from support.normal_data import dataset, machine_rows

X, NEW = machine_rows(600), machine_rows(10_000, seed=1)
FAULTS = np.column_stack([np.linspace(1250, 1350, 50), np.linspace(12.5, 13.5, 50), NEW[:50, 2:]])


def flagged(model, x):
    return np.mean(plainsvm.predict(model, x).class_index == 0)


@pytest.fixture(scope="module")
def full():
    return plainsvm.train(dataset(X), plainsvm.Settings(one_class=True, false_alarms=0.05))


@pytest.mark.parametrize("budget", [{"vectors": 6}, {"max_loss": 4}])
def test_the_small_model_keeps_the_false_alarms_and_finds_the_faults(full, budget):
    small = plainsvm.compact(full, dataset(X), **budget)
    assert small.n_vectors <= 8 < full.n_vectors and small.provenance["threshold"] != full.provenance["threshold"]
    assert 0.025 < flagged(small, NEW) < 0.08 and flagged(small, FAULTS) == 1
    assert flagged(small, [[1000, 10, 5, 3.4], [1e20, 10, 5, 3.3]]) == 1


def test_a_budget_that_is_too_tight_names_one_that_is_met(full):
    with pytest.raises(InputError, match=r"fewer of the synthetic anomalies.*give --vectors"):
        plainsvm.compact(full, dataset(X), vectors=1)
    chip = {"arithmetic": "fixed", "target": "cortex-m0plus"}
    with pytest.raises(InputError, match="no one-class model fits") as refusal:
        plainsvm.compact(full, dataset(X), flash=200, **chip)
    flash = int(re.search(r"--flash (\d+)", str(refusal.value))[1])
    assert measure(plainsvm.compact(full, dataset(X), flash=flash, **chip), **chip).flash <= flash


def test_anomalies_never_set_the_threshold(full):
    mixed = np.vstack([X, np.tile(FAULTS, (8, 1))])
    with pytest.raises(InputError, match="of these rows anomalies"):
        plainsvm.compact(full, dataset(mixed), vectors=2, max_loss=50)
    small = plainsvm.compact(full, dataset(mixed, ["normal"] * len(X) + ["worn"] * 400), vectors=2, max_loss=50)
    assert small.identifier == plainsvm.compact(full, dataset(X), vectors=2, max_loss=50).identifier


def test_an_import_compacts_for_its_nu():
    model = plainsvm.from_sklearn(make_pipeline(StandardScaler(), OneClassSVM(nu=0.1)).fit(X[:, :2]), dataset(X[:, :2]))
    assert 0.06 < flagged(plainsvm.compact(model, dataset(X[:, :2]), vectors=4), NEW[:, :2]) < 0.14
