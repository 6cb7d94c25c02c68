"""Steps that training fits: --scale auto, --transform and --compensate."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import svm

import plainsvm
from plainsvm import InputError, Settings, train
from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Status
from plainsvm.prediction.rows import predict_rows
from plainsvm.prediction.scores import scores_of
from plainsvm.provenance import read_provenance
from plainsvm.trainer.fit.transform import fit_transform
from plainsvm.validation.plots.binning import bin_regions
from support import shared

SPILLOVER = np.array([[1, 0.3, 0.02], [0.1, 1, 0.2], [0, 0.05, 1]])


def labelled(x, y):
    return Dataset(tuple("abcdefgh"[: x.shape[1]]), x, Categories.of("class", y))


def two_classes(seed, n=300):
    """The first feature tells the class."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    return rng.normal(size=(n, 3)) + np.outer(y, [5, 0, 0]), y


def cells(seed, n=240):
    """Three kinds of cell, each bright in one dye: what they truly hold, and their kinds."""
    rng, kinds = np.random.default_rng(seed), np.arange(n) % 3
    return rng.normal(0, 60, (n, 3)) + np.eye(3)[kinds] * rng.lognormal(8, 0.6, (n, 1)), kinds


def warped(x, weights=None):
    steps = fit_transform(Settings(), "abcdefgh"[: x.shape[1]], x, weights).steps
    return [j for step in steps for j in step.columns]


def test_auto_warps_long_tails_and_leaves_other_shapes_alone():
    rng, n = np.random.default_rng(0), 6000
    normal, rare = rng.normal(size=n), rng.random(n) < 0.05
    left_alone = [normal, rng.random(n), 1.0 * rare, np.full(n, 7.0), normal + 6 * (rng.random(n) < 0.3)]
    assert warped(np.column_stack(left_alone)) == []
    sparse, coded = rare * rng.lognormal(size=n), np.where(rng.random(n) < 0.2, 9999, normal)
    one_outlier = np.where(np.arange(n) == 1, 9999, normal)
    assert warped(np.column_stack([rng.lognormal(size=n), sparse, -sparse, coded, one_outlier])) == [0, 1, 2, 3, 4]


def test_auto_takes_rounding_noise_for_zero_but_not_the_bulk_beside_a_fill_value():
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=2000)
    noisy, filled = np.where(rng.random(2000) < 0.05, values, values * 1e-16), np.r_[1e30, 1e30, values[2:]]
    (step,) = fit_transform(Settings(), "ab", np.column_stack([noisy, filled])).steps
    assert step.columns == (0, 1) and ((step.cofactors > 0.01) & (step.cofactors < 2)).all()


@pytest.mark.usefixtures("quick_verification")
def test_a_project_finds_its_spillover_beside_it_and_reports_the_steps(tmp_path):
    (tmp_path / "spillover.csv").write_text("a,b,c\n" + "\n".join(",".join(map(str, row)) for row in SPILLOVER))
    for seed, name in enumerate(("train.csv", "test.csv")):
        true, kinds = cells(seed, 90)
        rows = np.column_stack([true @ SPILLOVER, kinds])
        np.savetxt(tmp_path / name, rows, "%g", ",", header="a,b,c,class", comments="")
    (tmp_path / "cells.toml").write_text(
        'name = "cells"\ndata = {train = "train.csv", test = "test.csv"}\ncode = {targets = "host"}\n'
        '[train]\nkernel = "linear"\ncompensate = "spillover.csv"\ntransforms = {"*" = "asinh:150"}\n'
    )
    plainsvm.build(tmp_path / "cells.toml", tmp_path / "pack")
    report = (tmp_path / "pack" / "report.html").read_text()
    assert report.count("asinh(b / 150)") == 2 and "spillover.csv" in report
    example = json.loads((tmp_path / "pack" / "evidence.json").read_text())["code"]["example"]
    by_hand = np.arcsinh(np.linalg.solve(SPILLOVER.T, example["x"]) / 150)
    assert list(example["stepped"][-1].values()) == pytest.approx(by_hand)
    assert plainsvm.audit(tmp_path / "pack")


def test_the_spillover_of_an_fcs_file_serves_features_under_either_name():
    path = shared("fcs/accuri_3.1.fcs")
    spillover = Settings(compensate=path).spillover
    true = np.random.default_rng(0).normal(size=(20, len(spillover.channels)))
    for names in (spillover.channels, spillover.aliases):
        transform = fit_transform(Settings(compensate=path, scale="none"), names[::-1], true)
        assert transform.features((true @ spillover.matrix)[:, ::-1]) == pytest.approx(true[:, ::-1])


def test_a_model_that_aligns_runs_and_warps_gives_the_same_classes_in_its_code():
    true, kinds = cells(0, 1800)
    runs = np.arange(1800) // 600
    data = replace(labelled(true * (1 + runs[:, None] / 10), kinds), runs=Categories.of("run", runs))
    model = train(data, Settings(runs={"align": True, "alarm": False}))
    assert model.transform.steps and model.alignment
    for arithmetic in ("float32", "fixed"):
        assert (plainsvm.predict(model, data.take(runs == 0), arithmetic).class_index == kinds[:600]).mean() > 0.98


def test_compare_names_a_step_that_has_changed():
    data = labelled(*cells(0))
    before, after = (train(data, Settings(transforms={"*": "asinh:150", "b": b})) for b in ("asinh:150", "asinh:5"))
    changes = {change.what: change.after for change in plainsvm.compare(before, after, data).changes}
    assert changes["asinh of b"] == "asinh(b / 5)" and "asinh of a" not in changes


def test_plots_show_the_features_after_the_steps():
    true, kinds = cells(0)
    data = labelled(true, kinds)
    binned = bin_regions(train(data, Settings(transforms={"*": "asinh:150"})), data, features=("a", "b"), side=56)
    assert binned["titles"] == ["asinh(a / 150)", "asinh(b / 150)"]
    assert np.abs(binned["limits"]).max() < 7


def test_auto_counts_a_weight_as_so_many_rows():
    x = np.random.default_rng(0).lognormal(size=(500, 1))
    assert warped(x) == [0]
    assert warped(x, np.where(x[:, 0] < 2, 1, 1e-9)) == []


def test_one_wild_cell_no_longer_ruins_a_model():
    (x, y), (fresh, truth) = two_classes(0), two_classes(1)
    x[7, 0] = 9999

    def accuracy(settings):
        return (predict_rows(train(labelled(x, y), settings), fresh).class_index == truth).mean()

    assert accuracy(Settings(scale="standard")) < 0.7
    assert accuracy(Settings(transforms={"a": "none"})) < 0.7
    assert accuracy(Settings()) >= 0.98


def test_auto_leaves_the_blood_model_as_it_was():
    data = plainsvm.read_data(shared("blood/cells_train.csv"), features=["x1", "x2"])
    auto, standard = (
        train(data, Settings(cost=10, scale=scale, runs={"alarm": False})) for scale in ("auto", "standard")
    )
    assert auto.identifier == standard.identifier


def test_declared_warps_give_the_model_of_rows_that_were_warped_by_hand():
    x, y = two_classes(0)
    x[:, 1] = np.exp(x[:, 1])
    model = train(labelled(x, y), Settings(transforms={"*": "asinh:2", "b": "log", "c": "clip:-1:0.5"}, tolerance=1e-8))
    by_hand = np.column_stack([np.arcsinh(x[:, 0] / 2), np.log(x[:, 1]), np.clip(x[:, 2], -1, 0.5)])
    z = (by_hand - by_hand.mean(axis=0)) / by_hand.std(axis=0)
    theirs = svm.SVC(gamma="auto", tol=1e-8).fit(z, y)
    assert -scores_of(model, x)[:, 0] == pytest.approx(theirs.decision_function(z), abs=1e-4)
    assert predict_rows(model, np.array([[0.0, 0, 0], [0, -1, 0]])).status.tolist() == [Status.INVALID_INPUT] * 2


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ({"a": "log"}, "'a' has no logarithm"),
        ({"z": "log"}, "none of the features"),
        ({"a": "sqrt"}, "asinh.*, and not 'sqrt'"),
        ({"a": "clip:1"}, "clip:LOW:HIGH"),
        ({"a": "clip:2:1"}, "the lower first"),
        ({"a": "asinh:0"}, "positive"),
        ({"a": "asinh:nan"}, "and not"),
    ],
)
def test_a_wrong_transform_is_named(transforms, message):
    with pytest.raises(InputError, match=message):
        train(labelled(*two_classes(0)), Settings(transforms=transforms))


@pytest.mark.parametrize(
    "table",
    [
        "a,b,c\n1,0.3,0.02\n0.1,1,0.2\n0,0.05,1\n",
        ",c,A,b\nb,0.2,0.1,1\nc,1,0,0.05\nA,0.02,1,0.3\n",
        "dye;FL1 :: a;FL2 :: b;FL3 :: c\nFL1;100;30,0;2\nFL2;10;100;20\nFL3;0;5;100\n",
    ],
)
def test_compensation_gives_back_the_true_values_and_needs_its_file_only_once(table, tmp_path):
    (true, kinds), path = cells(0), tmp_path / "spillover.csv"
    path.write_text(table)
    data = labelled(true @ SPILLOVER, kinds)
    model = train(data, Settings(compensate=path, transforms={"*": "asinh:150"}))
    assert model.transform.features(data.x) == pytest.approx(np.arcsinh(true / 150))
    path.unlink()
    stored = json.loads(model.to_json())["provenance"]["settings"]
    assert train(data, Settings(**stored)).identifier == model.identifier


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,b,z\n1,0,0\n0,1,0\n0.1,0,1\n", "the features lack z"),
        ("x,y\n1,0\n0,1\n", "none of the spillover's channels"),
        ("a,b\n1.03,-0.3\n-0.1,1.03\n", "not its inverse"),
        ("a,b\n1,1\n1,1\n", "no inverse"),
        ("a,b\n1,0\n0,1\n0,0\n", "a row for each"),
        ("a,b\n1,\n0,1\n", "line 2.*'b' holds no number"),
        ("1,0\n0,1\n", "no header"),
    ],
)
def test_a_wrong_spillover_is_named(table, message, tmp_path):
    (tmp_path / "spillover.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        train(labelled(*cells(0)), Settings(compensate=tmp_path / "spillover.csv"))


def test_tuning_tries_both_scalings_and_keeps_the_better():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    grid = {"costs": (10,), "gammas": (1,)}
    wild, _ = two_classes(0)
    wild[::20, 0] = 9999
    # Here the classes differ only far out in a tail, which asinh squeezes together.
    far = np.where(np.arange(300) < 60, 1000 + 200 * y + rng.normal(0, 20, 300), rng.normal(size=300))[:, None]
    for x, labels, scale in ((wild, y, "auto"), (far, np.where(np.arange(300) < 60, y, 2), "standard")):
        model = train(labelled(x, labels), Settings(**grid))
        tried = read_provenance(model.provenance).tuning.scales
        assert next(iter(tried)) == model.provenance["settings"]["scale"] == scale
        assert len(tried) == 2 and tried[scale] == max(tried.values())
        assert bool(model.transform.steps) == (scale == "auto")


def test_specialists_and_novelty_see_the_features_after_the_steps():
    true, kinds = cells(0)
    extras = {"specialists": [{"classes": ("0", "1"), "features": ("a", "b")}], "reject_novel": True, "costs": (1, 10)}
    spillover = {"channels": ("a", "b", "c"), "matrix": SPILLOVER.tolist()}
    model = train(
        labelled(true @ SPILLOVER, kinds), Settings(compensate=spillover, transforms={"*": "asinh:150"}, **extras)
    )
    by_hand = train(labelled(np.arcsinh(true / 150), kinds), Settings(scale="standard", **extras))
    assert scores_of(model, true @ SPILLOVER) == pytest.approx(scores_of(by_hand, np.arcsinh(true / 150)), abs=0.02)
    assert predict_rows(model, np.array([[3000.0, 3000, 3000]]) @ SPILLOVER).status[0] == Status.NOVEL


def test_the_command_says_what_auto_chose(cli, tmp_path):
    x, y = two_classes(0)
    x[7, 0] = 9999
    np.savetxt(tmp_path / "rows.csv", np.column_stack([x, y]), "%g", ",", header="a,b,c,class", comments="")
    outcome = cli("train", tmp_path / "rows.csv", "--transform", "b=asinh:5", "-o", tmp_path / "model.json")
    assert "asinh(b / 5)" in outcome.out and "--scale auto drew in the long tail of a with" in outcome.out
