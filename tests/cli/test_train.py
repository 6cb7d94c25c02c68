import csv
import subprocess
import sys

import pytest

import plainsvm
from plainsvm.project.simulation import as_csv, simulate

PLAIN = ("--features", "x1,x2")


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "cells.csv"
    path.write_text(as_csv(simulate(3, 150)))
    return path


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("", {}),
        ("--cost 10 --gamma 2 --scale minmax", {"cost": 10, "gamma": 2, "scale": "minmax"}),
        ("--kernel poly --degree 2 --coef0 3", {"kernel": "poly", "degree": 2, "coef0": 3}),
        ("--kernel linear --feature-map squares", {"kernel": "linear", "feature_map": "squares"}),
        ("--kernel linear --solver cvxpy", {"kernel": "linear", "solver": "cvxpy"}),
        ("--kernel linear --budget 60", {"kernel": "linear", "budget": 60}),
        ("--class-weight D=3 --class-weight A=2", {"class_weights": {"D": 3, "A": 2}}),
        ("--class-weight balanced --tolerance 1e-5", {"class_weights": "balanced", "tolerance": 1e-5}),
        ("--range x1=0:65535", {"ranges": {"x1": (0, 65535)}}),
        ("--objective logistic", {"objective": "logistic"}),
        ("--costs 1,10 --gammas 1 --seed 3", {"costs": (1, 10), "gammas": (1,), "seed": 3}),
    ],
)
def test_the_command_gives_the_functions_model(cli, table, options, settings):
    output = table.with_name("model.json")
    outcome = cli("train", table, *PLAIN, *options.split(), "-o", output)
    assert outcome.status == 0 and "x1, x2" in outcome.out
    expected = plainsvm.train(plainsvm.read_data(table, features="x1,x2"), plainsvm.Settings(**settings))
    assert output.read_text() == expected.to_json()


def test_the_options_for_runs_arrive(cli, table):
    output, options = table.with_name("model.json"), "--align --no-alarm --bad-runs 2 --good-runs 1,3 --min-rows 30"
    assert cli("train", table, "--run", "run", *options.split(), "--bad-below", 0.8, "-o", output).status == 0
    model = plainsvm.load(output)
    expected = {"alarm": False, "bad_below": 0.8, "bad_runs": ["2"], "good_runs": ["1", "3"], "min_rows": 30}
    assert model.alignment and model.provenance["settings"]["runs"] == {"align": True, **expected}


def test_the_hard_margin_and_its_rows(cli, tmp_path):
    table, margins = tmp_path / "line.csv", tmp_path / "margins.csv"
    table.write_text("x,class\n9.5,a\n3.5,a\n1.5,b\n-4.5,b\n")
    options = ["--kernel", "linear", "--scale", "none", "--hard-margin", "--margins", margins]
    assert cli("train", table, *options, "-o", tmp_path / "model.json").status == 0
    rows = list(csv.DictReader(margins.read_text().splitlines()))
    assert [(row["row"], row["place"]) for row in rows] == [("2", "on margin"), ("3", "on margin")]
    assert [float(row["dual"]) for row in rows] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cost -1", "cost cannot be -1"),
        ("--cost 1 --budget 3", "replace --cost"),
        ("--kernel linear --hard-margin", "infeasible"),
        ("--kernel linear --budget 0.01", "need a budget above"),
        ("--kernel poly --scale none", "scale the features"),
        ("--range x3=0:1", "none of the features"),
        ("--class-weight Q=2", "none of the classes"),
        ("--objective logistic --margins m.csv", "only the hinge loss"),
    ],
)
def test_a_refusal_leaves_the_earlier_model(cli, table, options, message):
    output = table.with_name("model.json")
    output.write_text('{"format": "plainsvm-model"}')
    outcome = cli("train", table, *PLAIN, *options.split(), "-o", output)
    assert (outcome.status, outcome.out, output.read_text()) == (2, "", '{"format": "plainsvm-model"}')
    assert message in outcome.err


def test_the_data_is_never_overwritten(cli, table):
    before = table.read_text()
    assert cli("train", table, *PLAIN, "-o", table).status == 2
    assert cli("train", table, *PLAIN, "-o", table.with_name("model.json"), "--margins", table).status == 2
    assert table.read_text() == before


def test_the_default_path_loads_no_heavy_library(table):
    line = [sys.executable, "-X", "importtime", "-m", "plainsvm", "train", table, *PLAIN, "-o", table.with_name("m")]
    report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    loaded = {entry.split("|")[-1].strip() for entry in report.splitlines()}
    assert "numba" in loaded and not loaded & {"sklearn", "cvxpy", "matplotlib", "pandas"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--degree 4", "--degree has no effect without --kernel poly"),
        ("--kernel linear --gamma 2", "--gamma has no effect"),
        ("--folds 3", "--folds has no effect without --tune"),
        ("--range x1=0:1", "450 training rows lie outside the range of 'x1'"),
    ],
)
def test_a_likely_mistake_is_pointed_out(cli, table, options, message):
    outcome = cli("train", table, *PLAIN, *options.split(), "-o", table.with_name("model.json"))
    assert outcome.status == 0 and message in outcome.err


def test_a_measurement_as_the_label_is_pointed_out(cli, table):
    table.write_text("\n".join(table.read_text().splitlines()[:31]))
    outcome = cli("train", table, "--label", "x1", "--features", "x2", "-o", table.with_name("model.json"))
    assert "is 'x1' a measurement?" in outcome.err


def test_a_file_for_each_class_can_be_tuned(cli, table):
    header, *lines = table.read_text().splitlines()
    files = [table.with_name(f"{label}.csv") for label in "AC"]
    for file in files:
        file.write_text("\n".join([header, *(line for line in lines if line.endswith(file.stem))]))
    outcome = cli("train", *files, *PLAIN, "--tune", "-o", table.with_name("model.json"))
    assert outcome.status == 0 and "holds out rows and not runs" in outcome.err
