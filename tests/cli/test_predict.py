"""plainsvm predict"""

import csv
import io

import numpy as np
import pytest

from plainsvm import Settings, predict, train
from plainsvm.api.predict import predict_runs
from plainsvm.model import Probabilities
from plainsvm.project.simulation import as_csv, simulate
from support import random_model, random_rows

X = random_rows(0)


@pytest.fixture
def files(tmp_path):
    def write(model, text=None):
        model.save(tmp_path / "model.json")
        (tmp_path / "data.csv").write_text(text or "x3,x1,x2\n" + "".join(f"{c},{a},{b}\n" for a, b, c in X.tolist()))
        return tmp_path / "model.json", tmp_path / "data.csv"

    return write


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("arithmetic", [None, "float32"])
def test_labels_probabilities_and_scores_are_printed_exactly(arithmetic, cli, files):
    model = random_model(0).with_head(probabilities=Probabilities(slopes=[2, 2, 2], offsets=[0, 0, 0]))
    option = ["--arithmetic", arithmetic] if arithmetic else []
    rows, expected = table(cli("predict", *files(model), "--scores", *option).out), predict(model, X, arithmetic)
    assert ",".join(rows[0]) == (
        "prediction,status,probability A,probability B,probability C,score A vs B,score A vs C,score B vs C"
    )
    assert [row["prediction"] for row in rows] == expected.labels
    numbers = [list(map(float, list(row.values())[2:])) for row in rows]
    np.testing.assert_array_equal(numbers, np.hstack([expected.probabilities, expected.scores]))


def test_a_bad_row_keeps_its_place_and_gets_a_status(cli, files):
    model = random_model(0)
    a, b, c = X[0].tolist()
    outcome = cli(
        "predict", *files(model, f"x1,x2,x3,class\n1e30,{b},{c},A\n{a},,{c},A\n{a},{b},{c},\n{a},oops,{c},A\n")
    )
    invalid, valid = ",invalid_input", f"{predict(model, X[:1]).labels[0]},ok"
    assert (outcome.status, outcome.out.split()) == (0, ["prediction,status", invalid, invalid, valid, invalid])
    assert "no class for 3 of 4 rows" in outcome.err and "'x1' is 1e+30, outside" in outcome.err
    assert "line 5" in outcome.err


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "@SUM(A1)", "-2+3", "+ve", "\t=1", " =1")),
        *((text, text) for text in ("-1", "+1.5e3", "-", "CD4+", 'a,"b"\nc', "größe")),
    ],
)
def test_a_label_stays_text_in_a_spreadsheet(label, cell, cli, files):
    model = random_model(0, n_classes=2).replace(classes=sorted([label, "other"]))
    assert {row["prediction"] for row in table(cli("predict", *files(model)).out)} == {cell, "other"}


def test_runs_and_verdicts(cli, files):
    model = train(simulate(12, 400), Settings(cost=10))
    data = simulate(3, 400, seed=5, first_run=20, bad_runs=(21,))
    _, results = predict_runs(model, data)
    assert results[1].reliable is False
    outcome = cli("predict", *files(model, as_csv(data)))
    expected = [(str(results[code].run), results[code].verdict.name.lower()) for code in data.runs.codes]
    assert [(row["run"], row["verdict"]) for row in table(outcome.out)] == expected
    assert "run 21 is unreliable" in outcome.err


def test_the_output_file(cli, files, tmp_path):
    model, data = files(random_model(0))
    out = tmp_path / "out.csv"
    assert cli("predict", model, data, "-o", out).out == ""
    written = out.read_text()
    assert written == cli("predict", model, data).out
    assert cli("predict", model, tmp_path / "none.csv", "-o", out).status == 2
    assert out.read_text() == written
    (tmp_path / "link.csv").symlink_to(data)
    for target in (model, data, tmp_path / "link.csv"):
        before = target.read_bytes()
        assert "would overwrite the input" in cli("predict", model, data, "-o", target).err
        assert target.read_bytes() == before
    assert "writes CSV" in cli("predict", model, data, "-o", tmp_path / "out.xlsx").err
