"""Sensor logs and cytometer files, in the folders and under the names that people give them. All are simulated."""

import tomllib

import flowio
import numpy as np
import pytest

import plainsvm
from plainsvm import InputError, Settings, read_data
from plainsvm.codegen.generate import generate
from plainsvm.windows import cut

RNG = np.random.default_rng(0)


def take(loudness, length=20, channels=2):
    rows = RNG.normal(0, loudness, (length, channels))
    return "".join(",".join(f"{value:.3f}" for value in row) + "\n" for row in rows)


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("between", ["\n", "\n\n", "# next gesture\n"])
def test_no_window_crosses_a_blank_line(tmp_path, between, channels):
    logs = {
        f"{name}.csv": between.join(take(size, 20, channels) for _ in range(6))
        for name, size in ({"a": 1, "b": 9}).items()
    }
    data = read_data(write(tmp_path, logs), label_from_file=True)
    model = plainsvm.train(data, Settings(window=16))
    assert cut(data, 16, 8).spans.firsts.tolist() == list(range(0, 240, 20))
    assert plainsvm.predict(model, read_data(tmp_path / "b.csv", model, labelled=False)).labels == ["b"] * 6
    assert len(cut(read_data(tmp_path, label_from_file=True, whole_files=True), 16, 8)) == 28


@pytest.mark.parametrize("line", ["ax:{},ay:{}", "ax: {}\tay: {}\t", "09:30:00.250 -> ax:{} ay:{}"])
def test_lines_for_the_serial_plotter(tmp_path, line):
    x = RNG.normal(size=(12, 2)).round(2)
    lines = [line.format(*row) for row in x]
    blank = line.partition("ax")[0].strip()
    write(tmp_path, {"a.txt": "\n".join([*lines[:8], blank, *lines[8:]]), "b.txt": "\n".join([*lines, "ay:1,ax:2"])})
    data = read_data(tmp_path / "a.txt", labelled=None)
    assert (data.feature_names, data.x.tolist()) == (("ax", "ay"), x.tolist())
    assert data.recordings.tolist() == [1] * 8 + [2] * 4
    with pytest.raises(InputError, match="line 13"):
        read_data(tmp_path / "b.txt", labelled=None)


def test_a_double_spaced_log_is_one_recording(tmp_path):
    write(tmp_path, {"a.csv": take(1).replace("\n", "\n\n")})
    assert read_data(tmp_path, labelled=None).recordings is None


@pytest.mark.parametrize(
    "names, classes",
    [
        (["flex_01", "flex_02", "punch", "punch (2)", "idle3"], ("flex", "idle", "punch")),
        (["gesture1", "gesture2", "gesture3"], ("gesture1", "gesture2", "gesture3")),
        (["normal", "fault_1", "fault_2"], ("fault_1", "fault_2", "normal")),
        (["10", "11", "20", "21"], (10, 11, 20, 21)),
    ],
)
def test_numbered_files_are_takes(tmp_path, names, classes):
    write(tmp_path, {f"{name}.csv": take(1) for name in names})
    assert read_data(tmp_path, label_from_file=True).labels.values == classes
    assert len(read_data(tmp_path, label_from_file=True, whole_files=True).labels.values) == len(names)


def test_takes_get_no_alarm_and_a_model_knows_their_files(tmp_path):
    sizes = {"calm": 0.1, "wild": 1}
    write(tmp_path, {f"train/{name}/{k}.csv": take(size, 200) for name, size in sizes.items() for k in range(3)})
    write(tmp_path, {"test/wild_7.csv": take(1, 200), "other/1.csv": take(1, 200)})
    model = plainsvm.train(read_data(tmp_path / "train", label_from_file=True), Settings(window=16))
    assert model.alarm is None and "alarm" not in model.provenance
    for folder in ("train", "test"):
        assert plainsvm.evaluate(model, read_data(tmp_path / folder, model)).correct.value == 1
    with pytest.raises(InputError, match="--label-from-file"):
        read_data(tmp_path / "other", model)
    with pytest.raises(InputError, match="if each subfolder is a class"):
        read_data(tmp_path / "train", labelled=None)

    generate(model, tmp_path / "code", "m", "fixed", firmware=True)
    assert "m_encode(c, " in (tmp_path / "code/m_firmware/arduino/m/examples/Stream/Stream.ino").read_text()
    assert (
        "int32_t summary[" in (tmp_path / "code/m.h").read_text()
    )  # and not 64 bits, though the samples are fractions


def test_the_held_out_accuracy_covers_a_class_of_short_files(tmp_path):
    shapes = {"calm": (0.01, 30), "wild": (9, 30), "brief": (1, 12)}
    write(tmp_path, {f"{name}/{k}.csv": take(*shape, 4) for name, shape in shapes.items() for k in range(3)})
    data = read_data(tmp_path, label_from_file=True)
    model = plainsvm.train(data)
    assert model.alarm and set(plainsvm.held_out_accuracy(model, data).recalls) == set(shapes)


def test_a_folder_of_normal_logs(tmp_path, cli):
    logs = write(tmp_path / "logs", {f"day {k}.txt": take(1, 400, 1) for k in range(4)})
    options = ["--one-class", "--window", 16, "--false-alarms", "5%"]
    assert cli("train", logs, *options, "-o", tmp_path / "m.json").status == 0
    model = plainsvm.load(tmp_path / "m.json")
    assert read_data(logs, model).labels.values == ("normal",)
    assert read_data(logs, model, labelled=None).labels is None
    assert cli("init", logs, *options, "--range", "*=-9:9", "-o", tmp_path / "p.toml").status == 0
    project = tomllib.loads((tmp_path / "p.toml").read_text())
    wanted = Settings(one_class=True, window=16, false_alarms=0.05, ranges={"*": (-9, 9)})
    assert Settings(**project["train"]) == wanted
    assert project["criteria"] == {"min_recall": {"normal": 0.85}, "limit_losses": True}
    with pytest.raises(InputError, match="read_data"):
        plainsvm.count(model, logs)


def test_init_tunes_unless_a_cost_is_given(tmp_path, cli):
    logs = write(tmp_path / "logs", {"a.csv": take(1), "b.csv": take(2)})
    for name, options, written in (("p.toml", [], {"tune": True}), ("q.toml", ["--cost", 1], {"cost": 1})):
        assert cli("init", logs, "--label-from-file", *options, "-o", tmp_path / name).status == 0
        assert tomllib.loads((tmp_path / name).read_text())["train"] == {"kernel": "rbf", **written}


def write_gates(folder):
    """Two donors, each with a spillover of its own. Returns the true values, in the order in which they are read."""
    true = []
    for gate, centre in (("B", [100, 900]), ("T", [900, 100])):
        (folder / gate).mkdir()
        for donor, spill in (("d1", 0.1), ("d2", 0.4)):
            true.append(RNG.normal(centre, 30, (30, 2)))
            events = np.c_[true[-1] @ [[1, spill], [0.02, 1]], np.arange(30)]
            with open(folder / gate / f"{donor}.fcs", "wb") as file:
                keywords = {"spillover": f"2,FITC,PE,1,{spill},0.02,1"}
                flowio.create_fcs(file, events.ravel().tolist(), ["FITC", "PE", "Time"], metadata_dict=keywords)
    return np.concatenate(true)


def test_each_fcs_file_is_compensated_by_its_own_matrix(tmp_path):
    true = write_gates(tmp_path)
    data = read_data(tmp_path, label_from_file=True, fcs_values="compensated")
    assert (data.feature_names, data.runs.values) == (("FITC", "PE"), ("d1.fcs", "d2.fcs"))
    np.testing.assert_allclose(data.x, true, atol=1e-3)
    np.testing.assert_allclose(read_data(tmp_path, plainsvm.train(data)).x, true, atol=1e-3)
    with pytest.raises(InputError, match="leave out --compensate"):
        plainsvm.train(data, Settings(compensate=tmp_path / "B/d1.fcs"))


def test_a_later_file_is_converted_to_the_spillover_of_training(tmp_path):
    true = write_gates(tmp_path)
    data = read_data({tmp_path / gate / "d1.fcs": gate for gate in "BT"}, label_from_file=True)
    plainsvm.compact(plainsvm.train(data, Settings(gamma=5)), data, vectors=2).save(tmp_path / "model.json")
    model, later = plainsvm.load(tmp_path / "model.json"), tmp_path / "T/d2.fcs"
    np.testing.assert_allclose(read_data(later, model, labelled=False).x, true[90:] @ [[1, 0.1], [0.02, 1]], atol=1e-3)
    as_measured = true[90:] @ [[1, 0.4], [0.02, 1]]
    np.testing.assert_allclose(read_data(later, model, labelled=False, fcs_values="scale").x, as_measured, atol=1e-3)
    np.testing.assert_allclose(
        read_data(later, model.replace(spillover=None), labelled=False).x, as_measured, atol=1e-3
    )


@pytest.mark.parametrize("donor", ["d1", "d2"])
def test_a_model_that_compensates_gets_the_true_values_of_every_file(donor, cli, tmp_path):
    (tmp_path / "gates").mkdir()
    true, matrix = write_gates(tmp_path / "gates"), f"gates/B/{donor}.fcs"
    arguments = ["train", tmp_path / "gates", "--label-from-file", "--compensate", tmp_path / matrix]
    cli(*arguments, "-o", tmp_path / "m.json")
    model = plainsvm.load(tmp_path / "m.json")
    np.testing.assert_allclose(
        model.transform.steps[0].forward(read_data(tmp_path / "gates", model).x), true, atol=1e-3
    )


def test_a_model_that_knows_no_matrix_of_its_files_names_one_that_differs(tmp_path, caplog):
    write_gates(tmp_path)
    data = read_data(tmp_path, label_from_file=True, fcs_values="scale")
    model = plainsvm.train(data, Settings(compensate=tmp_path / "B/d1.fcs"))
    for donor, differs in (("d1", False), ("d2", True)):
        read_data(tmp_path / f"T/{donor}.fcs", model, labelled=False)
        assert ("there is another in" in caplog.text) == differs


TRIGGERED = np.concatenate([3000 * k + np.rint(8.4 * np.arange(20)) for k in range(6)])
"""The milliseconds of six captures."""


def write_clocked(folder, name, cells):
    def log(loudness):
        lines = take(loudness, len(cells)).splitlines()
        return f"{name},x,y\n" + "".join(f"{cell},{line}\n" for cell, line in zip(cells, lines, strict=True))

    return write(folder, {"a.csv": log(1), "b.csv": log(9)})


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("ms", 3000 * (np.arange(120) // 20) + 10 * (np.arange(120) % 20)),
        ("millis", TRIGGERED),
        ("time", TRIGGERED / 1000 + 1.7e9),
        ("time", [f"2024-05-01 09:30:{ms / 1000:06.3f}" for ms in TRIGGERED]),
        ("sample", np.arange(120) % 20),
    ],
)
def test_no_window_crosses_a_gap_in_a_clock(tmp_path, name, cells):
    write_clocked(tmp_path, name, cells)
    with pytest.raises(InputError, match=f"--ignore '{name}'"):
        read_data(tmp_path, label_from_file=True)
    data = read_data(tmp_path, label_from_file=True, ignore=name)
    assert cut(data, 16, 8).spans.firsts.tolist() == list(range(0, 240, 20))
    model = plainsvm.train(data, Settings(window=16))
    assert plainsvm.predict(model, read_data(tmp_path / "b.csv", model, labelled=False)).labels == ["b"] * 6
    assert len(cut(read_data(tmp_path, label_from_file=True, ignore=name, whole_files=True), 16, 8)) == 28


@pytest.mark.parametrize(
    "cells",
    [
        np.arange(120) // 8,
        np.cumsum(np.random.default_rng(0).integers(7, 13, 120)),
        np.cumsum(np.where(np.arange(120) % 4, 0.01, 40)),
        np.random.default_rng(0).normal(size=120),
        np.arange(120) % 7 == 0,
    ],
    ids=["coarse", "jitter", "bursts", "noise", "text"],
)
def test_a_column_without_gaps_ends_no_recording(tmp_path, cells):
    assert len(cut(read_data(write_clocked(tmp_path, "time", cells), label_from_file=True, ignore="time"), 16, 8)) == 28


@pytest.mark.parametrize(("name", "n_runs"), [("donor{}", 3), ("P0{}", 3), ("{}", 6), ("take_{}", 6)])
def test_the_tables_of_one_specimen_are_one_run(tmp_path, name, n_runs):
    write(tmp_path, {f"{gate}/{name.format(k)}.csv": take(1) for gate in "BT" for k in range(3)})
    assert len(read_data(tmp_path, label_from_file=True).runs.values) == n_runs
    assert len(read_data(tmp_path, label_from_file=True, whole_files=True).runs.values) == 6


def test_gates_that_are_runs_of_their_own_are_not_aligned(tmp_path):
    write(tmp_path, {f"{gate}/{k}.csv": take(1) for gate in "BT" for k in range(3)})
    with pytest.raises(InputError, match="each of these holds one"):
        plainsvm.train(read_data(tmp_path, label_from_file=True), Settings(runs={"align": True}))


def test_a_constant_channel_is_no_copy_of_the_only_label(tmp_path):
    write(tmp_path, {"log.csv": "x,y,volts,class\n" + take(1).replace("\n", ",5,normal\n")})
    assert read_data(tmp_path / "log.csv", labelled=None).feature_names == ("x", "y", "volts")
