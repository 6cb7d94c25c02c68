"""Test rows that the model has seen are found, and coarse rows that coincide by chance are not taken for them."""

import json
from dataclasses import replace

import numpy as np
import pytest

import plainsvm
from plainsvm.dataset import Categories, Dataset
from plainsvm.project.checks import independence
from plainsvm.project.definition import Project
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.validation.metrics.leakage import find_leakage, rows_in_model

QUICK = plainsvm.Settings(runs={"alarm": False})


def table(x, rng, runs=None):
    names = tuple(f"f{j}" for j in range(x.shape[1]))
    labels = Categories.of("class", x[:, 0] + rng.normal(size=len(x)) * x[:, 0].std() > x[:, 0].mean())
    return Dataset(names, x, labels, runs)


def repeated(rng):
    return table(rng.normal(size=(150, 12)).round(3), rng).take(rng.permutation(600) % 150)


@pytest.mark.parametrize("n_runs", [0, 10])
def test_no_fold_trains_on_a_copy_of_a_row_that_it_holds_out(n_runs):
    data = repeated(np.random.default_rng(0))
    data = replace(data, runs=Categories.of("run", np.arange(600) % n_runs)) if n_runs else data
    folds = make_folds(data, 4)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(600))
    for fold in folds:
        assert len(fold.training) > 100
        assert not set(map(tuple, data.x[fold.training])) & set(map(tuple, data.x[fold.held_out]))


def test_coarse_runs_are_trained_on_whole():
    rng = np.random.default_rng(0)
    data = table(rng.poisson(3, (600, 2)).astype(float), rng, Categories.of("run", np.arange(600) % 6))
    assert all(len(fold.training) + len(fold.held_out) == 600 for fold in make_folds(data))


def test_repeated_rows_that_the_user_has_split_at_random_are_a_leak():
    data = repeated(np.random.default_rng(0))
    assert find_leakage(data.take(np.arange(450)), data.take(np.arange(450, 600))).found


COARSE = {
    "counts": lambda rng: rng.poisson(8, (800, 3)),
    "few values": lambda rng: rng.integers(0, 4, (800, 2)),
    "flags": lambda rng: rng.random((800, 14)) < 0.15,
    "one feature": lambda rng: rng.normal(size=(800, 1)).round(2),
    "logarithms": lambda rng: np.log1p(rng.poisson(30, (800, 2))),
    "with their sum": lambda rng: rng.poisson(5, (800, 3)) @ np.c_[np.eye(3), np.ones(3)],
    "a large offset": lambda rng: 1e9 + rng.normal(size=(800, 2)),
    "mostly zero": lambda rng: rng.normal(size=(800, 4)) * (rng.random((800, 4)) < 0.2),
}


@pytest.mark.parametrize("kind", COARSE)
def test_rows_that_coincide_by_chance_raise_no_alarm(kind):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        data = table(COARSE[kind](rng).astype(float), rng)
        training, test = data.take(np.arange(500)), data.take(np.arange(500, 800))
        assert not rows_in_model(plainsvm.train(training, QUICK), test)
        assert not find_leakage(training, test).copies


@pytest.mark.parametrize("align", [False, True])
def test_support_vectors_are_found_also_when_they_were_stored_with_six_digits(align):
    data = simulate(6, 200)
    model = plainsvm.train(data.take(np.arange(800)), plainsvm.Settings(runs={"align": align, "alarm": False}))
    (part,) = model.expansions
    rounded = model.replace(expansions=(part.replace(centres=np.char.mod("%g", part.centres).astype(float)),))
    found = rows_in_model(model, data.take(np.arange(600, 1200)))
    assert found > 5 and rows_in_model(rounded, data.take(np.arange(600, 1200))) == found
    assert not rows_in_model(model, data.take(np.arange(800, 1200)))


def test_evaluate_compare_and_build_say_that_the_model_holds_the_rows(cli, tmp_path):
    data, model, rows = simulate(2, 150), tmp_path / "m.json", tmp_path / "rows.csv"
    plainsvm.train(data, QUICK).save(model)
    rows.write_text(as_csv(data))
    evaluated = cli("evaluate", model, rows, "--json")
    count = json.loads(evaluated.out)["rows_in_model"]
    assert count == plainsvm.load(model).n_vectors and "are support vectors of the model" in evaluated.err
    (tmp_path / "p.toml").write_text('name = "m"\nmodel = "m.json"\n[data]\ntest = "rows.csv"')
    compared = cli("compare", model, model, rows, "--project", tmp_path / "p.toml")
    assert compared.status == 1 and "was trained on these rows" in compared.err
    project = Project(name="m", model="m.json", data={"test": "rows.csv"})
    assert [independence(project, None, n).outcome for n in (0, count)] == ["not run", "failed"]
