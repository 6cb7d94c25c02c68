"""What training does with awkward simulated data under its defaults, and the accuracy that it then states."""

import re

import numpy as np
import pandas as pd
import pytest

import plainsvm
from plainsvm import InputError, Settings, held_out_accuracy, read_data, train
from plainsvm.trainer.tuning import held_out


def clouds(n=400, seed=0, distance=4.0):
    y = np.arange(n) % 2
    x = np.random.default_rng(seed).normal(size=(n, 2)) + np.outer(y, [distance, 0])
    return pd.DataFrame({"f0": x[:, 0], "f1": x[:, 1], "class": np.array(["a", "b"])[y]})


@pytest.mark.parametrize("constant", [20, 0.1])
@pytest.mark.parametrize("arithmetic", [None, "float32", "float64", "fixed"])
def test_a_constant_column_has_no_say(constant, arithmetic):
    model, test = train(read_data(clouds().assign(temp=constant))), clouds(seed=1)
    usual = plainsvm.predict(model, test.assign(temp=constant), arithmetic).labels
    assert np.mean(usual == test["class"]) > 0.96
    assert plainsvm.predict(model, test.assign(temp=np.resize([25, -3.5, 1e6, -9e8], 400)), arithmetic).labels == usual


def test_train_ends_with_the_accuracy_on_new_rows(tmp_path, cli):
    clouds(distance=2).to_csv(tmp_path / "a.csv", index=False)
    arguments = ("train", tmp_path / "a.csv", "-o", tmp_path / "m.json")
    done = cli(*arguments)
    stated = re.search(r"Held-out accuracy ([\d.]+)%, worst recall [\d.]+% .* has 50.0% of the rows", done.out)
    assert abs(float(stated[1]) - 84.1) < 4 and "chance" not in done.err  # the optimum is Φ(1)
    assert "Held-out" not in cli(*arguments, "--no-held-out").out
    clouds(distance=0).to_csv(tmp_path / "a.csv", index=False)
    assert "the model is at chance" in cli(*arguments, "--gamma", "1000").err


@pytest.mark.parametrize("options", [{}, {"probabilities": True}, {"costs": (1, 10)}])
def test_identical_rows_do_not_flatter(options):
    data = read_data(pd.concat([clouds(100, distance=0)] * 4))
    assert held_out_accuracy(train(data, Settings(gamma=1000, **options)), data).is_at_chance


def test_runs_are_held_out_whole():
    frame = clouds(distance=0).assign(run=np.arange(400) // 10)
    frame["class"] = np.random.default_rng(0).permutation(40)[frame["run"]] % 2
    frame["f0"] = np.random.default_rng(1).normal(size=40)[frame["run"]] + frame["f0"] / 1e4
    data = read_data(frame.drop(columns="f1"), run="run")
    by_runs, by_rows = (held_out_accuracy(train(data, Settings(gamma=1e5, split=s)), data) for s in (None, "rows"))
    assert by_runs.accuracy < 0.7 and by_rows.accuracy > 0.9 and "of runs" in by_runs.method


def test_the_extra_work_is_bounded_or_reused(monkeypatch):
    sizes, fit = [], held_out.fit_scorer
    monkeypatch.setattr(held_out, "fit_scorer", lambda data, settings: sizes.append(len(data)) or fit(data, settings))
    small, large = read_data(clouds()), read_data(clouds(20_000))
    for settings in (Settings(probabilities=True), Settings(costs=(1, 10))):
        assert held_out_accuracy(train(small, settings), small).accuracy > 0.95
    by_run = read_data(clouds().assign(run=np.arange(400) // 50), run="run")
    found = held_out_accuracy(train(by_run), by_run)
    assert found.accuracy > 0.95 and found.confusion.sum() == 400
    model = train(large)
    assert not sizes
    assert abs(held_out_accuracy(model, large).accuracy - 0.977) < 0.01 and sum(sizes) <= held_out.TRAINING_ROWS


@pytest.mark.parametrize("names", [[0, 1], [410, 400], [1.5, "b"], ["p", "q"]], ids=str)
def test_frames_are_matched_by_name_whatever_its_type(names):
    frame = clouds().set_axis([*names, "class"], axis=1)
    x, y = frame[names].set_axis(names, axis=1), frame["class"]
    swapped, estimator = x[names[::-1]], plainsvm.SVC().fit(x, y)
    assert estimator.score(x, y) == estimator.score(swapped, y) > 0.96
    for model in (estimator.model_, train(read_data(frame))):
        assert plainsvm.predict(model, swapped).labels == estimator.predict(x).tolist()
        with pytest.raises(InputError, match="takes the feature"):
            plainsvm.predict(model, x.set_axis([7, 8], axis=1))
