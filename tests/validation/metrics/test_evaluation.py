import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

import plainsvm
from plainsvm.api import predict as inference
from plainsvm.dataset import Categories, Dataset
from plainsvm.project.simulation import as_csv, simulate
from plainsvm.validation.formatting import interval_basis
from plainsvm.validation.metrics.agreement import class_agreement
from plainsvm.validation.metrics.leakage import count_copies, find_leakage
from plainsvm.validation.metrics.robustness import sweep
from support import ROOT, shared

MODEL = ROOT / "generated" / "blood.model.json"


@pytest.fixture(scope="module")
def model():
    return plainsvm.load(MODEL)


@pytest.fixture(scope="module")
def data():
    """Simulated, with a bad run and three rows that cannot be classified."""
    data = simulate(6, 400, seed=5, bad_runs=[4])
    data.x[[3, 500, 501], 0] = np.nan, -1, 1e9
    return data


@pytest.fixture
def csv(tmp_path):
    path = tmp_path / "cells.csv"
    path.write_text(as_csv(simulate(6, 400, seed=5, bad_runs=[4])))
    return path


def labels_of(data):
    return np.array(data.truth.values)[data.truth.codes]


def given_by(model, data):
    return np.array([label or "none" for label in plainsvm.predict(model, data).labels])


def shifted(model):
    return model.replace(intercepts=model.intercepts + np.eye(5)[3])


def test_the_figures_are_those_of_scikit_learn(model, data):
    found, truth, given = plainsvm.evaluate(model, data), labels_of(data), given_by(model, data)
    confusion = metrics.confusion_matrix(truth, given, labels=[*"ABCDF", "none"])[:5]
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, given, labels=[*"ABCDF"])
    assert found.confusion == confusion.tolist()
    assert found.unclassified == {"invalid_input": 3}
    assert found.accuracy == metrics.accuracy_score(truth, given)
    assert list(found.recall.values()) == pytest.approx(recall)
    assert [result.precision.value for result in found.classes] == pytest.approx(precision)
    for pair in found.pairs:
        block = np.isin(truth, pair.labels) & np.isin(given, pair.labels)
        assert (pair.accuracy.count, pair.accuracy.total) == ((truth == given)[block].sum(), block.sum())
    assert [run.accuracy for run in found.runs] == pytest.approx((truth == given).reshape(6, -1).mean(axis=1))
    assert class_agreement(found)[2].predicted == pytest.approx((given == "C").reshape(6, -1).mean(axis=1))


@pytest.mark.parametrize("arithmetic", [None, "float32", "fixed"])
def test_the_bad_run_is_flagged_in_every_arithmetic(model, data, arithmetic):
    found = plainsvm.evaluate(model, data, arithmetic)
    assert [run.run for run in found.flagged_runs] == ["4"]
    assert found.correct_in_flagged_runs.value < 0.88 < 0.95 < found.correct_in_reliable_runs.value
    assert found.correct_in_flagged_runs.total + found.correct_in_reliable_runs.total == len(data)


def test_an_arithmetic_really_runs_that_code(model, data):
    exact, single = (plainsvm.predict(model, data.x[:3], arithmetic).scores for arithmetic in (None, "float32"))
    assert (single == single.astype(np.float32)).all() and (single != exact).any()
    assert single == pytest.approx(exact, abs=1e-3)


def test_a_label_that_the_model_lacks_is_wrong_and_a_class_without_rows_has_no_figure(model, data):
    found = plainsvm.evaluate(
        model, replace(data, labels=Categories.of("class", np.char.replace(labels_of(data), "D", "Z")))
    )
    assert (found.recall["Z"], found.recall["D"]) == (0, None)
    assert sum(map(sum, found.confusion)) == len(data)
    assert [pair.name for pair in found.pairs if pair.accuracy is None] == ["A and D", "B and D", "C and D", "D and F"]
    with pytest.raises(plainsvm.InputError, match="no label in the column 'kind'"):
        plainsvm.evaluate(model, replace(data, labels=Categories.of("kind", data.truth.codes)))


def test_named_columns_are_matched_by_name(model, data):
    pandas = pytest.importorskip("pandas")
    expected = plainsvm.predict(model, data.x).labels
    assert plainsvm.predict(model, Dataset(("x2", "x1"), data.x[:, ::-1])).labels == expected
    assert (
        plainsvm.predict(model, pandas.DataFrame({"x2": data.x[:, 1], "id": "a", "x1": data.x[:, 0]})).labels
        == expected
    )
    with pytest.raises(plainsvm.InputError, match="the feature 'x1'"):
        plainsvm.predict(model, Dataset(("a", "x2"), data.x))
    with pytest.raises(plainsvm.InputError, match="needs a Dataset with labels"):
        plainsvm.evaluate(model, data.x)


def test_the_evaluate_command(cli, model, csv):
    found = json.loads(cli("evaluate", MODEL, csv, "--json").out)
    assert found["accuracy"] == plainsvm.evaluate(model, plainsvm.read_data(csv, model)).accuracy
    assert (found["n_vectors"], list(found["recall"])) == (model.n_vectors, [*"ABCDF"])
    assert [(run["run"], run["reliable"]) for run in found["runs"]] == [(run, run != 4) for run in range(1, 7)]
    printed = cli("evaluate", MODEL, csv).out
    assert f"accuracy {found['accuracy']:.2%}" in printed and printed.count("UNRELIABLE") == 1
    csv.write_text("".join(line.partition(",")[2] for line in csv.read_text().splitlines(keepends=True)))
    assert "the variation between runs is unknown" in cli("evaluate", MODEL, csv).out


def test_comparing_finds_exactly_the_rows_that_changed(model, data):
    found = inference.compare(model, shifted(model), data)
    before, after, truth = given_by(model, data), given_by(shifted(model), data), labels_of(data)
    assert found.changed_rows == (np.flatnonzero(before != after) + 1).tolist() != []
    assert (found.mended, found.broken) == (
        ((before != truth) & (after == truth)).sum(),
        ((before == truth) & (after != truth)).sum(),
    )
    assert {move.after for move in found.moves} == {"D"}
    assert [change.what for change in found.changes] == ["intercepts"]
    assert inference.compare(model, model, data).changes == []


def test_the_compare_command_judges_each_criterion_before_and_after(cli, model, csv, tmp_path):
    worse, project = tmp_path / "worse.json", tmp_path / "project.toml"
    model.replace(intercepts=model.intercepts - 50 * np.eye(5)[3]).save(worse)
    project.write_text('name = "b"\n[data]\ntrain = "a"\ntest = "b"\n[criteria]\nmin_recall = { D = 0.5, A = 0.5 }')
    outcome = cli("compare", MODEL, worse, csv, "--project", project, "--json")
    found = json.loads(outcome.out)
    assert outcome.status == 1 and "Recall of D" in outcome.err
    assert [c["outcome"] for c in found["criteria_before"] + found["criteria_after"]] == ["passed"] * 3 + ["failed"]
    outcome = cli("compare", MODEL, worse, csv)
    assert outcome.status == 0 and f"{len(found['changed_rows'])} changed class" in outcome.out


def test_a_sweep_disturbs_the_rows_as_it_says(model):
    data = simulate(3, 400, seed=2)
    found = sweep(model, data, lambda rows: inference.predict_runs(model, rows), seed=0).sweeps
    by_hand = {"gain": data.x * 0.8, "offset": data.x - 0.5 * data.x.std(axis=0), "noise": data.x}
    for kind, x in by_hand.items():
        assert found[kind][0].accuracy == plainsvm.evaluate(model, replace(data, x=np.rint(x))).accuracy
    assert (found["gain"][0].flagged, found["noise"][0].flagged) == (1, 0)
    assert found["noise"][-1].accuracy < found["noise"][0].accuracy - 0.1


def test_shared_runs_and_rows_are_found():
    data = simulate(4, 300)
    training = data.take(np.arange(600))
    assert not find_leakage(training, data.take(np.arange(600, 1200))).found
    assert find_leakage(data.take(np.arange(450)), data.take(np.arange(450, 1200))).shared_runs == ["2"]
    copied = find_leakage(replace(training, runs=None), data.take(np.arange(570, 1200)))
    assert (copied.shared_runs, copied.shared_rows, copied.found) == (None, 30, True)


def test_coarse_rows_that_repeat_by_chance_are_counted_but_are_no_leak():
    alarms = 0
    for seed in range(100):
        x = np.random.default_rng(seed).poisson(8, (1000, 3)).astype(float)
        found = find_leakage(Dataset(("a", "b", "c"), x[:700]), Dataset(("a", "b", "c"), x[700:]))
        seen = set(map(tuple, x[:700]))
        assert found.shared_rows == sum(tuple(row) in seen for row in x[700:]) > 50
        alarms += found.beyond_chance
    assert alarms <= 2


def test_the_real_splits():
    def leakage(*names):
        return find_leakage(*(plainsvm.read_data(shared(f"blood/{name}.csv"), run="run") for name in names))

    assert not leakage("cells1", "cells2").found
    assert len(leakage("cells_train", "cells_test").shared_runs) == 14
    assert leakage("cells1", "cells_test").beyond_chance


def test_copies_of_test_rows_narrow_no_interval(model):
    distinct = replace(simulate(1, 300, seed=2), runs=None)
    once, four_times = (plainsvm.evaluate(model, distinct.take(np.tile(np.arange(300), n))) for n in (1, 4))
    assert (once.copies, four_times.correct.copies, four_times.n_rows) == (None, 4, 1200)
    assert "a row stands 4 times" in interval_basis(four_times.correct)
    assert four_times.correct.interval == pytest.approx(once.correct.interval)
    assert four_times.pairs[0].accuracy.interval == pytest.approx(once.pairs[0].accuracy.interval)
    other = model.replace(intercepts=model.intercepts + np.arange(len(model.intercepts)) / 4)
    changes = [plainsvm.compare(model, other, distinct.take(np.tile(np.arange(300), n))).paired[0] for n in (1, 4)]
    assert changes[0].change < 0 and changes[1].interval == pytest.approx(changes[0].interval)


def test_an_oversampled_class_keeps_the_interval_of_its_distinct_rows(model):
    distinct = replace(simulate(1, 600, seed=2), runs=None)
    rows = np.repeat(np.arange(600), np.where(distinct.truth.codes == 3, 10, 1))
    once, oversampled = plainsvm.evaluate(model, distinct), plainsvm.evaluate(model, distinct.take(rows))
    assert [result.recall.copies for result in oversampled.classes] == [1, 1, 1, 10, 1]
    assert oversampled.classes[3].recall.interval == pytest.approx(once.classes[3].recall.interval)


@pytest.mark.parametrize(("n_features", "levels"), [(1, 5), (2, 3), (3, 2), (2, 30), (4, 6), (12, 2)])
def test_coarse_rows_that_coincide_by_chance_are_no_copies(n_features, levels):
    rng = np.random.default_rng(0)
    x, labels = rng.binomial(levels - 1, 0.4, (2000, n_features)), Categories.of("class", ["a", "b"] * 1000)
    assert (count_copies(Dataset(tuple(map(str, range(n_features))), x.astype(float), labels)) == 1).all()
