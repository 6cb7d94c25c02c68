"""From logs of samples to windows: where they lie, how they are held out, and what each command gives for them."""

import csv
import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import plainsvm
from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Projection
from plainsvm.prediction.rows import in_model_order
from plainsvm.project.simulated_logs import GESTURES, simulate_take, write_logs
from plainsvm.trainer.settings import Settings
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.trainer.tuning.held_out import held_out_accuracy
from plainsvm.trainer.windows import behind_window_of
from plainsvm.validation.harness import deployed
from plainsvm.validation.synthetic import search
from plainsvm.validation.verify.checks import mutation
from plainsvm.windows import cut
from support.verifying import checks, verify_quickly

AXES = ("ax", "ay", "az")
WINDOWS = Settings(window=32)


def takes(numbers, as_runs=False):
    parts = [(gesture, take) for take in numbers for gesture in GESTURES]
    x = np.concatenate([simulate_take(*part) for part in parts])
    labels, runs = (np.repeat(column, len(x) // len(parts)) for column in zip(*parts, strict=True))
    return Dataset(AXES, x, Categories.of("class", labels), Categories.of("run", runs) if as_runs else None)


@pytest.fixture(scope="module")
def model():
    return plainsvm.train(takes(range(6)), WINDOWS)


@pytest.fixture
def saved(model, tmp_path):
    model.replace(recording_column="take").save(tmp_path / "model.json")
    return tmp_path / "model.json"


def log(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def test_no_window_crosses_a_file_a_recording_a_run_a_label_or_a_gap(tmp_path):
    values = np.random.default_rng(0).integers(100, size=70).tolist()
    rows = [[t >= 10, t >= 20, "ab"[t >= 30], "" if t == 40 else "x" if t == 50 else values[t]] for t in range(70)]
    files = [log(tmp_path / f"{n}.csv", "take,who,class,v", part) for n, part in enumerate((rows[:61], rows[61:]))]
    options = {"recording": "take", "run": "who", "drop_incomplete": True, "skip_bad_lines": True}
    windows = cut(plainsvm.read_data(files, **options), 6, 3)
    firsts = [0, 3, 10, 13, 20, 23, 30, 33, 41, 44, 51, 54, 61, 64]
    assert np.asarray(windows.x).tolist() == [values[first : first + 6] for first in firsts]
    assert windows.truth.codes.tolist() == [0] * 6 + [1] * 8


def test_predict_names_the_rows_of_each_window_and_an_empty_cell_spoils_only_its_own(saved, tmp_path, cli):
    rows = [[t >= 70, *sample] for t, sample in enumerate(simulate_take("shake", 9)[:120].tolist())]
    rows[50][2] = ""
    done = cli("predict", saved, log(tmp_path / "log.csv", "take,ax,ay,az", rows))
    assert list(csv.reader(io.StringIO(done.out))) == [
        ["prediction", "status", "first row", "last row"],
        ["shake", "ok", "1", "32"],
        ["shake", "ok", "17", "48"],
        ["", "invalid_input", "33", "64"],
        ["shake", "ok", "71", "102"],
        ["shake", "ok", "87", "118"],
    ]
    assert "1 of 5 windows" in done.err
    assert "'ay' has no number in row 51" in done.err


def test_predict_parts_windows_at_labels_that_it_does_not_read(model, tmp_path):
    rows = [[*sample, "rest" if t < 40 else "?"] for t, sample in enumerate(simulate_take("rest", 9)[:80].tolist())]
    data = plainsvm.read_data(log(tmp_path / "log.csv", "ax,ay,az,class", rows), model, labelled=False)
    assert plainsvm.predict(model, data).first_rows.tolist() == [0, 40]


def test_an_array_may_hold_samples_or_windows(model):
    samples = simulate_take("circle", 9)[:64]
    windows = np.stack([samples[first : first + 32] for first in (0, 16, 32)])
    scores = [plainsvm.predict(model, x).scores for x in (samples, windows, windows.reshape(3, -1))]
    assert np.array_equal(scores[0], scores[1])
    assert np.array_equal(scores[0], scores[2])
    with pytest.raises(InputError, match="takes 32 samples in a row, but the data has at most 31"):
        plainsvm.predict(model, samples[:31])


@pytest.mark.parametrize("hop", [1, 16, 40])
@pytest.mark.parametrize("n_takes", [1, 2, 6])
def test_no_fold_trains_on_a_sample_that_it_holds_out(n_takes, hop):
    windows = cut(takes(range(n_takes)), 32, hop)
    folds = make_folds(windows)
    assert np.array_equal(np.sort(np.concatenate([fold.held_out for fold in folds])), np.arange(len(windows)))
    for fold in folds:
        trained, held = (np.add.outer(windows.spans.firsts[rows], range(32)) for rows in (fold.training, fold.held_out))
        assert not np.intersect1d(trained, held).size
        assert len(fold.training) > 0.5 * len(windows)
        if n_takes == 6:
            assert not np.intersect1d(*(windows.spans.recordings[rows] for rows in (fold.training, fold.held_out))).size


def test_overlap_does_not_flatter_the_held_out_accuracy():
    """Both classes are the same noise, in which a window would be recognised by its neighbours."""
    noise = np.random.default_rng(0).normal(size=(3000, 3))
    data = Dataset(AXES, noise, Categories.of("class", np.arange(3000) // 1500))
    assert held_out_accuracy(plainsvm.train(data, Settings(window=64, hop=4, cost=100)), data).accuracy < 0.65


def test_intervals_allow_for_the_recordings(model):
    data = takes(range(6, 9))
    evaluation = plainsvm.evaluate(model, data)
    assert evaluation.accuracy > 0.95
    assert (evaluation.n_rows, evaluation.correct.runs, evaluation.classes[0].recall.runs) == (12 * 36, 12, 3)
    assert plainsvm.evaluate(model, takes([6])).classes[0].recall.runs == 5


def test_windows_are_not_copied(model):
    dense = model.with_transform(steps=(model.window.replace(length=32, hop=1),))
    samples = np.tile(simulate_take("wave", 9), (100, 1))
    tracemalloc.start()
    windows = in_model_order(dense, samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(windows) == len(samples) - 31
    assert peak < 5 * samples.nbytes


def test_the_code_gives_the_same_for_a_run_in_parts(model, monkeypatch):
    data = takes([8, 9], as_runs=True)
    data.x[700] = np.nan
    whole, counts = plainsvm.predict(model, data, "fixed"), plainsvm.count(model, data, "fixed")
    monkeypatch.setattr(deployed, "BATCH_VALUES", 4000)
    assert np.array_equal(plainsvm.predict(model, data, "fixed").scores, whole.scores, equal_nan=True)
    assert plainsvm.count(model, data, "fixed").table() == counts.table()


def test_a_compacted_window_computes_only_the_features_with_a_say(model):
    rest, matrix = model.after_window, np.zeros((30, 30))
    matrix[[0, 4, 29], [0, 4, 29]] = 1
    sparse = rest.with_transform(projection=Projection(matrix=matrix, offset=np.zeros(30)))
    small, samples = behind_window_of(model, sparse), simulate_take("wave", 9)
    assert small.after_window.feature_names == ("mean(ax)", "rise(ax)", "lead(ay, az)")
    expected = plainsvm.predict(sparse.behind(model.window, model.inputs), samples).scores
    assert plainsvm.predict(small, samples).scores == pytest.approx(expected)


def test_ranges_and_steps_are_by_channel():
    data = takes(range(2))
    in_g = replace(data, x=data.x / 1000)
    trained = plainsvm.train(in_g, WINDOWS.replace(ranges={"*": (-4, 4)}, steps={"*": 0.001}))
    assert [(given.name, given.high, given.step) for given in trained.inputs] == [(axis, 4, 0.001) for axis in AXES]
    exact, by_code = (plainsvm.predict(trained, in_g, arithmetic) for arithmetic in (None, "fixed"))
    assert by_code.scores == pytest.approx(exact.scores, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hop": 4}, "a hop needs a window"),
        ({"window": 3}, "window cannot be 3"),
        ({"window": 8, "runs": {"align": True}}, "a model with a window cannot align"),
    ],
)
def test_settings_that_cannot_be(settings, message):
    with pytest.raises(InputError, match=message):
        Settings(**settings)


def test_the_alarm_watches_the_features_of_the_windows(tmp_path):
    trained = plainsvm.train(takes(range(10), as_runs=True), WINDOWS.replace(hop=32))
    data = takes([10, 11], as_runs=True)
    data.x[data.runs.codes == 1, 2] += 1500
    for arithmetic in (None, "fixed"):
        good, bad = plainsvm.count(trained, data, arithmetic).runs
        assert (good.reliable, bad.reliable, len(good.rows)) == (True, False, 4 * 18)
    plainsvm.generate(trained, tmp_path, "m", "fixed")
    result = verify_quickly(tmp_path, data)
    assert result, checks(result, "failed")


def test_a_project_holds_out_whole_logs_and_its_pack_is_audited(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(mutation, "check_mutants", lambda _, __, trace: mutation.branch_witnesses(trace))  # for speed
    monkeypatch.setattr(search, "SEARCH_OPERATIONS", 0)
    write_logs(tmp_path)
    (tmp_path / "project.toml").write_text(
        'name = "wrist"\n[data]\ntrain = "train"\ntest_share = 0.2\nlabel_from_file = true\nignore = ["ms"]\n'
        'pool = true\n[train]\nwindow = 16\nhop = 48\nkernel = "linear"\n[code]\narithmetic = "fixed"\n'
        'targets = ["host"]\n[criteria]\nmin_accuracy = 0.6\n'
    )
    evidence = plainsvm.build(tmp_path / "project.toml", tmp_path / "pack")
    assert evidence.verification.passed
    assert evidence.data.test.rows % 13 == 0
    assert evidence.data.training.rows + evidence.data.test.rows == 24 * 13
    report = (tmp_path / "pack" / "report.html").read_text()
    assert "windows of 16 samples of 3 channels" in report
    assert "lead(ax, ay)" in report
    assert cli("audit", tmp_path / "pack", tmp_path).status == 0
