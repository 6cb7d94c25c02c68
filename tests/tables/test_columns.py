"""Columns, labels, runs, bad cells and limits."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from plainsvm import InputError, read_data
from plainsvm.tables import limits
from support import random_model

MODEL = random_model(0, n_features=2)


@pytest.fixture
def write(tmp_path):
    def to_file(text, name="data.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return to_file


def cells(column):
    return [column.values[code] for code in column.codes]


def numbered(name, values):
    return f"{name},a,class\n" + "".join(f"{value},{i % 7}.5,{'AB'[i % 2]}\n" for i, value in enumerate(values))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "no rows of data"),
        ("a,class\n", "no rows of data"),
        ("a,kind\n1,A\n2,B\n", "no column 'class': its columns are 'a', 'kind'; choose with --label"),
        ("class\nA\nB\n", "no column left for the features"),
        ("a,class\n1,A\n2,A\n", "only one class, 'A'"),
        (
            "Title\n\na,b,class\n1,2,A\n\n3,,B\n",
            r"line 6 \(data row 2\), column 'b': the cell is empty.*--drop-incomplete",
        ),
        ('a,b,class\n1,2,"A\nA"\n3,NA,B\n', r"line 4 \(data row 2\), column 'b': the cell is empty \('NA'\)"),
        ("a,b,class\n1,2,A\n3,4,\n", "line 3.*column 'class': the cell is empty"),
        ("a,b,class\n1,2,A\n3,4\n5,6,B\n", "line 3.*column 'class': the cell is empty"),
        ("a,b,class\n1,low,A\n3,4,B\n", "line 2.*column 'b': 'low' is not a number"),
        ("a,b,class\n1,2,A\n3,1e999,B\n", "line 3.*'1e999' is not finite"),
        ("a,b,class\n1,2,A\n3,4,5,B\n6,7,B\n", "line 3 has more cells than the 3 columns"),
        ("a,b,class\n1,2,A\n3,4,B,,5\n6,7,B\n", "line 3 has more cells than the 3 columns"),
        ("a,class\n1,5,A\n3,4,B\n", "line 2 has more cells"),
        ('a,class\n1,A\n2,"B\n3,A\n4,B\n', "line 3.*quote"),
        ("a,a,class\n1,2,A\n3,4,B\n", "columns 1, 2 are all called 'a'"),
        ("a,,class\n1,2,A\n3,4,B\n", "column 2 has no name"),
        ("a;class\n1,5;A\n2,5;A\n2.25;B\n", "line 4.*'2.25' has another decimal mark"),
        ("a\tclass\n1,500\tA\n20\tB\n", "line 2.*'1,500' may be a fraction or thousands"),
        ("a;class\n1.500;A\n20;B\n", "line 2.*'1.500' may be a fraction or thousands"),
        ("a,class\n1,A\n2,B\n\na,class\n3,A\n4,B\n", "line 5 repeats the header"),
        ("p,q\n1,2\n3,4\n\na,class\n3,A\n4,B\n5,B\n", "another table above"),
        ('{"format": "plainsvm-model"}', "no table of data"),
        ("\0\1\2", "neither in a format"),
        (numbered("note", "xyz"), "'note' holds text"),
        (numbered("Run", [4, 4, 9]), "'Run' looks like a run"),
        (numbered("patientID", [4, 77, 9]), "'patientID' looks like a run"),
        (numbered("tube_id", [4, 77, 9]), "'tube_id' looks like a row number or an identifier"),
        (numbered("k", np.random.default_rng(0).permutation(20)), "'k' looks like a row number"),
        (numbered("Time", np.arange(20) / 8), "'Time' looks like a clock"),
        ("a,class\n" + "".join(f"0.5,{i}\n" for i in range(257)), "257 different labels, and the limit is 256"),
        ("1 1:2 99999999:1\n2 1:1\n", "columns, and the limit is 20,000"),
        (",".join(["a"] * 20_001) + "\n" + ",".join(["1"] * 20_001), "20,001 columns, and the limit is 20,000"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_training_data_names_cause_and_place(text, message, write):
    with pytest.raises(InputError, match=message) as refusal:
        read_data(write(text))
    assert "data.csv" in str(refusal.value)


def test_a_missing_file_or_a_folder(tmp_path):
    for path, reason in ((tmp_path / "none.csv", "cannot read .*No such file"), (tmp_path, "holds no files")):
        with pytest.raises(InputError, match=reason):
            read_data(path)


def test_limits_hold_for_unpacked_size_and_rows(monkeypatch, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"a,class\n" + b"1,A\n2,B\n" * 1000))
    monkeypatch.setattr(limits, "MAX_ROWS", 1999)
    with pytest.raises(InputError, match="rows, and the limit is 1,999"):
        read_data(tmp_path / "a.gz")
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_data(tmp_path / "a.gz")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("10 -1 2", (-1, 2, 10)),
        ("01 1 2", ("01", "1", "2")),
        ("+1 -1", ("-1", "+1")),
        ("1.0 2.0", ("1.0", "2.0")),
        ("NA None nan", ("NA", "None", "nan")),
        ("TRUE FALSE", ("FALSE", "TRUE")),
        ("#1 #2", ("#1", "#2")),
        ("class other", ("class", "other")),
    ],
)
def test_labels_stay_as_typed(typed, values, write):
    data = read_data(write("class,a\n" + "".join(f"{label},0.5\n" for label in typed.split())))
    assert data.labels.values == values
    assert list(map(str, cells(data.labels))) == typed.split()


def test_labels_that_differ_in_case_are_distinct_with_a_notice(write, caplog):
    assert read_data(write("a,class\n1,Mono\n2,mono\n")).labels.values == ("Mono", "mono")
    assert "'Mono', 'mono' differ only in letter case" in caplog.text


def test_labels_are_matched_to_the_classes_of_a_model(write, caplog):
    path = write("x1,x2,class\n1,2,+1\n1,2,2.0\n1,2,-1\n")
    assert cells(read_data(path, MODEL.replace(classes=(-1, 1, 2))).labels) == [1, 2, -1]
    assert cells(read_data(write("x1,x2,class\n1,2,1\n"), MODEL.replace(classes=("01", "1", "x"))).labels) == ["1"]
    assert not caplog.text
    assert read_data(write("x1,x2,class\n1,2,a\n1,2,B\n"), MODEL).labels.values == ("A", "B", "C", "a")
    assert "does not know: 'a'" in caplog.text


def test_options_settle_the_columns(write):
    path = write('id,run,"a, b",c,w,class\n5,7,0.5,1,2,A\n9,8,1.5,3,0.5,B\n')
    data = read_data(path, run="RUN", ignore="id", weights="w")
    assert (data.feature_names, cells(data.runs), data.weights.tolist()) == (("a, b", "c"), [7, 8], [2, 0.5])
    assert read_data(path, features='c,"a, b",1').x.tolist() == [[1, 0.5, 5], [3, 1.5, 9]]
    with pytest.raises(InputError, match="'class' is used twice"):
        read_data(path, features="c,class")
    with pytest.raises(InputError, match="'-1' is negative"):
        read_data(write("a,w,class\n1,-1,A\n2,1,B\n"), weights="w")
    ambiguous = write("a\tclass\n1,500\tA\n20\tB\n")
    assert [read_data(ambiguous, decimal=mark).x[0, 0] for mark in ".,"] == [1500, 1.5]


def test_numbers_as_column_names(write):
    assert read_data(write("0,1,2\n0.5,1.0,7\n2.5,3.5,8\n"), label="2").x.tolist() == [[0.5, 1], [2.5, 3.5]]
    assert read_data(write("0,1,2\n5,1,7\n2,3,8\n"), label="3").x.tolist() == [[0, 1], [5, 1], [2, 3]]
    data = read_data(write("400,410,class\n0.1,0.2,1\n0.3,0.4,2\n"))
    assert (data.feature_names, len(data)) == (("400", "410"), 2)
    model = MODEL.replace(inputs=[f.replace(name=name) for f, name in zip(MODEL.inputs, ("400", "410"), strict=True)])
    assert read_data(write("410,400\n0.1,0.2\n"), model, labelled=False).x.tolist() == [[0.2, 0.1]]


def test_dropping_incomplete_rows(write, caplog):
    data = read_data(write("a,b,class\n1,2,A\n,2,A\n3,?,B\n4,5,\n6,7,B\n"), drop_incomplete=True)
    assert (data.x.tolist(), cells(data.labels)) == ([[1, 2], [6, 7]], ["A", "B"])
    assert "left out 3 of 5 rows" in caplog.text


def test_a_model_finds_its_columns_and_keeps_every_row(write, caplog):
    data = read_data(write("note,X2,x1\nhi,1,\nho,<5,4\nhu,5,6\n"), MODEL, labelled=None)
    np.testing.assert_array_equal(data.x, [[np.nan, 1], [4, np.nan], [6, 5]])
    assert data.labels is None and "line 3" in caplog.text
    np.testing.assert_array_equal(
        read_data(write("x1,x2\n,\n1,2\n,\n"), MODEL, labelled=False).x, [[np.nan] * 2, [1, 2]]
    )
    assert read_data(write("1 2\n3 4\n"), MODEL, labelled=False).x.tolist() == [[1, 2], [3, 4]]
    assert read_data(write("A,1,2\n"), MODEL, label="1").x.tolist() == [[1, 2]]
    assert read_data(write("x2,x1\n1,2\n"), MODEL, features="x2,x1", labelled=False).x.tolist() == [[2, 1]]
    for text in ("x1,other\n1,2\n", "p,q\n1,2\n", "1,2,3\n4,5,6\n"):
        with pytest.raises(InputError, match="has no column 'x"):
            read_data(write(text), MODEL, labelled=False)


def test_runs_of_different_files_never_merge(write):
    first, second = write("run,a,b,class\n1,1,2,A\n2,3,4,B\n", "1.csv"), write("class;B;A;Run\nB;6,5;5;2\n", "2.csv")
    data = read_data([first, second], run="run")
    assert (data.x.tolist(), cells(data.runs)) == ([[1, 2], [3, 4], [5, 6.5]], ["1.csv:1", "1.csv:2", "2.csv:2"])
    assert cells(read_data([first, write("run,a,b,class\n3,1,2,A\n")], run="run").runs) == [1, 2, 3]
    assert cells(read_data([first, second], features="a,b").runs) == ["1.csv", "1.csv", "2.csv"]
    assert read_data([first, second], features="a,b", pool=True).runs is None
    with pytest.raises(InputError, match="given twice"):
        read_data([first, first])


@pytest.mark.parametrize("last", ["7", " 7 ", '"7"', "NA", "", "7x"])
def test_a_column_of_long_fractions_may_end_in_anything(last, write):
    values = np.random.default_rng(0).normal(size=600).tolist()
    path = write("x1,x2,class\n" + "".join(f'{value},"1,000",A\n' for value in values) + f"\n{last},2,B")
    x = read_data(path, MODEL).x
    np.testing.assert_array_equal(x[:, 0], [*values, 7 if last.strip('" ') == "7" else np.nan])
    assert set(x[:, 1]) == {1000, 2}


@pytest.mark.parametrize("library", [pd, pl])
def test_a_data_frame_is_read_as_a_file_is(library):
    frame = library.DataFrame({"run": [1, 1, 2], "x2": [0.5, None, 2.5], "x1": [7, 8, 9], "kind": ["b", "NA", "b"]})
    with pytest.raises(InputError, match="the data frame, row 2, column 'x2': the cell is empty"):
        read_data(frame, label="kind", run="run")
    data = read_data(frame, label=4, run="run", features=[3])
    assert (data.x.tolist(), cells(data.labels), cells(data.runs)) == ([[7], [8], [9]], ["b", "NA", "b"], [1, 1, 2])
    np.testing.assert_array_equal(read_data(frame, MODEL, labelled=False).x, [[7, 0.5], [8, np.nan], [9, 2.5]])


def test_a_small_file_takes_little_memory(tmp_path):
    (tmp_path / "data.gz").write_bytes(gzip.compress(b"a,class\n0.5,x\n1.5,y\n"))
    tracemalloc.start()
    read_data(tmp_path / "data.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_an_array_is_no_file():
    with pytest.raises(InputError, match="several paths or a data frame"):
        read_data(np.ones((3, 2)))
