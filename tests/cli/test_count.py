"""plainsvm count"""

import csv
import io

import numpy as np
import pytest

import plainsvm
from support import random_model, random_rows

X = random_rows(0)


@pytest.fixture
def files(tmp_path):
    """Run `=a` has every second row and one that is invalid, `b` the others, and `c` only an invalid one."""
    random_model(0).replace(classes=("+cells", "B", "C"), run_column="run").save(tmp_path / "model.json")
    lines = [f"{'b' if n % 2 else '=a'},{a},{b},{c}\n" for n, (a, b, c) in enumerate(X.tolist())]
    (tmp_path / "data.csv").write_text("run,x1,x2,x3\n" + "".join(lines) + "=a,1e30,0,0\nc,1e30,0,0\n")
    return tmp_path / "model.json", tmp_path / "data.csv"


@pytest.mark.parametrize("option", [[], ["--arithmetic", "float32"]])
def test_the_csv_has_each_runs_counts_percentages_and_errors(option, cli, files):
    first, second, empty = csv.DictReader(io.StringIO(cli("count", *files, "--csv", *option).out))
    assert [row["run"] for row in (first, second, empty)] == ["'=a", "b", "c"]
    assert (first["verdict"], first["reason"]) == ("no_verdict", "the model has no alarm")
    predicted = plainsvm.predict(random_model(0), X).class_index
    for row, classes, rejected in ((first, predicted[::2], 1), (second, predicted[1::2], 0)):
        assert (int(row["rows"]), int(row["no class"])) == (len(classes) + rejected, rejected)
        for k, label in enumerate(("+cells", "B", "C")):
            assert int(row[f"count {label}"]) == np.sum(classes == k)
            assert float(row[f"percent {label}"]) == pytest.approx(100 * np.mean(classes == k))
            assert float(row[f"error {label}"]) == pytest.approx(100 * np.std(classes == k) / len(classes) ** 0.5)
    assert (empty["count B"], empty["percent B"], empty["error B"]) == ("0", "", "")


def test_the_table_and_the_file_show_what_python_gives(cli, files, tmp_path):
    model = plainsvm.load(files[0])
    counts = plainsvm.count(model, X[1::2])
    line = next(line for line in cli("count", *files).out.splitlines() if line.startswith("b "))
    assert f"{counts.percentages[0, 1]:.2f} ± {counts.errors[0, 1]:.2f}" in line
    assert not cli("count", *files, "-o", tmp_path / "counts.csv").out
    assert (tmp_path / "counts.csv").read_text() == cli("count", *files, "--csv").out
    assert cli("count", *files, "-o", files[1]).status == cli("count", *files, "-o", tmp_path / "c.xlsx").status == 2
