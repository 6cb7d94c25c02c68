"""One table in every ordinary spelling and format gives the same values."""

import bz2
import csv
import gzip
import io
import lzma
import subprocess

import flowio
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from plainsvm import InputError, read_data
from support import random_model, shared, tool

NAMES = ["x1", "size µm", "class"]
ROWS = [(12133, 0.25, "NA"), (805, -1234.5, "01"), (40000, 3.0, "größe 2"), (7, 1e-05, "1.0"), (0, 19.125, "NA")]


def spelled(delimiter=",", number=str, text=str, above="", end="\n", between="", names=NAMES, before=None):
    lines = [[*map(text, names)], *([number(a), number(b), text(label)] for a, b, label in ROWS)]
    if before:
        lines = [[*before(index), *line] for index, line in enumerate(lines)]
    return above + between.join(delimiter.join(line) + end for line in lines)


def quoted(cell):
    return f'"{cell}"'


def comma(number):
    return str(number).replace(".", ",")


def grouped(thousands, mark):
    return lambda number: f"{number:,}".translate({ord(","): thousands, ord("."): mark})


SPELLINGS = {
    "plain": spelled(),
    "no last newline": spelled()[:-1],
    "windows": spelled(end="\r\n"),
    "old mac": spelled(end="\r"),
    "doubled return": spelled(end="\r\r\n"),
    "tabs": spelled("\t"),
    "bars": spelled("|"),
    "semicolons": spelled(";"),
    "semicolons, decimal commas": spelled(";", comma),
    "tabs, decimal commas": spelled("\t", comma),
    "quoted decimal commas": spelled(",", lambda number: quoted(comma(number))),
    "german thousands": spelled(";", grouped(".", ",")),
    "french thousands": spelled(";", grouped("\u202f", ",")),
    "swiss thousands": spelled(";", grouped("'", ".")),
    "english thousands": spelled(",", lambda number: quoted(grouped(",", ".")(number))),
    "scientific": spelled(number="{:+.6E}".format),
    "typographic minus": spelled(number=lambda number: str(number).replace("-1", "−1")),
    "all quoted": spelled(number=quoted, text=quoted),
    "stray spaces": spelled(" , ", end="  \n"),
    "space before quotes": spelled(", ", text=quoted),
    "aligned": spelled("   ", "{:>9}".format, quoted),
    "trailing delimiter": spelled(end=",\n"),
    "leading delimiter": spelled(before=lambda _: [""]),
    "title": spelled(above="Analyser export, 2 March\n\n"),
    "padded title": spelled(";", comma, above="Export;;\nOperator;12;\n;;\n"),
    "title with a quote": spelled(above='Tube 5" long\n'),
    "preamble": spelled(above="".join(f"key {i},{i}\n" for i in range(40))),
    "excel's sep line": spelled(";", above="sep=;\n"),
    "comments": spelled(above="# made by a script, x1\n") + "# the end, at last, really, yes\n",
    "numpy's header": "# " + spelled(),
    "blank lines": spelled(above="\n\n", between="\n") + "\n  \n",
    "empty rows": spelled(between=",,\n") + ",,\n",
    "end-of-file mark": spelled() + "\x1a",
    "upper case": spelled(names=["X1", "SIZE µM", "Class"]),
    "pandas' index": spelled(before=lambda index: [str(index - 1) if index else ""]),
    "r's write.csv": spelled(text=quoted, before=lambda index: [quoted(index or "")]),
    "r's write.table": spelled(" ", text=quoted, before=lambda index: [quoted(index)] if index else []),
}
ENCODED = {
    "utf-8 with a mark": spelled().encode("utf-8-sig"),
    "utf-16": spelled("\t", end="\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + spelled()).encode("utf-16-be"),
    "windows-1252": spelled(";", comma).encode("cp1252"),
    "gzip": gzip.compress(spelled().encode("utf-16")),
    "bzip2": bz2.compress(spelled().encode()),
    "xz": lzma.compress(spelled().encode()),
}


def assert_rows(data):
    assert [name.lower() for name in data.feature_names] == NAMES[:2]
    assert data.x.tolist() == [list(row[:2]) for row in ROWS]
    assert [data.labels.values[code] for code in data.labels.codes] == [row[2] for row in ROWS]


@pytest.mark.parametrize("name", [*SPELLINGS, *ENCODED])
def test_spelling(name, tmp_path):
    (tmp_path / "data").write_bytes(ENCODED.get(name) or SPELLINGS[name].encode())
    assert_rows(read_data(tmp_path / "data"))
    model = random_model(0, n_features=2)
    features = [feature.replace(name=title) for feature, title in zip(model.inputs, NAMES, strict=False)]
    assert_rows(read_data(tmp_path / "data", model.replace(inputs=features)))


cells = st.text(st.sampled_from("ab é,;\"'\n\t|#1µ日"), min_size=1, max_size=6).map(lambda text: f"k{text}z")


@given(
    st.lists(cells, min_size=2, max_size=5, unique=True),
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=10, max_size=10),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, labels, numbers, delimiter, quoting, encoding):
    rows = [(label, *numbers[2 * i : 2 * i + 2]) for i, label in enumerate(labels)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("class", "a", "b"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    data = read_data(path, decimal=".")
    assert [(data.labels.values[code], *x) for code, x in zip(data.labels.codes, data.x.tolist(), strict=True)] == rows


def workbook(path, sheets, top=0, left=0):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(top + index, left, row)
    return path


def test_workbook(tmp_path):
    table = [["Export"], [], NAMES, *ROWS[:2], [], *ROWS[2:]]
    assert_rows(read_data(workbook(tmp_path / "a.xlsx", {"Notes": [["Version", 2]], "Data": table, "Empty": []}, 2, 1)))
    exact = [["a", "class"], [1 / 3, 1], [1.25e-14, 2], [6.02e23, 1], ["2.5", 2]]
    data = read_data(workbook(tmp_path / "b.xlsx", {"Data": exact}))
    assert data.x.ravel().tolist() == [0.3333333333333333, 1.25e-14, 6.02e23, 2.5]
    assert data.labels.values == (1, 2)
    with pytest.raises(InputError, match=r"row 8 \(data row 5\), column 'a': 'low' is not a number"):
        read_data(workbook(tmp_path / "c.xlsx", {"Data": [*exact, ["low", 1]]}, top=2))


def test_several_sheets_are_never_guessed_at(tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"Monday": [NAMES, *ROWS[:2]], "Tuesday": [NAMES, *ROWS]})
    with pytest.raises(InputError, match="several sheets: 'Monday', 'Tuesday'; choose one with --table"):
        read_data(path)
    with pytest.raises(InputError, match="no sheet 'Friday'"):
        read_data(path, table="Friday")
    assert_rows(read_data(path, table="tuesday"))


def test_parquet(tmp_path):
    frame = pl.DataFrame(ROWS, schema=NAMES, orient="row")
    frame.with_columns(pl.col("class").cast(pl.Categorical)).write_parquet(tmp_path / "a")
    assert_rows(read_data(tmp_path / "a"))
    pl.DataFrame({"a": [0.5, 2.0], "b": [True, False], "class": [1.0, -1.0], "c": [[1], [2]]}).write_parquet(
        tmp_path / "b"
    )
    data = read_data(tmp_path / "b", ignore="c")
    assert (data.x.tolist(), data.labels.values) == ([[0.5, 1], [2, 0]], (-1, 1))
    with pytest.raises(InputError, match="column 'c' holds"):
        read_data(tmp_path / "b")


def test_r_files(tmp_path):
    (tmp_path / "a.csv").write_text(spelled(), encoding="utf-8")
    script = """
        d <- read.csv('a.csv', check.names = FALSE, na.strings = '', encoding = 'UTF-8')
        saveRDS(d, 'a.rds'); saveRDS(d, 'b.rds', ascii = TRUE, compress = FALSE)
        d$class <- factor(d$class); n <- 3; save(d, n, file = 'c.rda', compress = 'xz')
        saveRDS(list(train = d, test = d[1:2, ]), 'two.rds')
        saveRDS(cbind(a = c(0.5, 2), class = c(1, 2)), 'matrix.rds')
        d$x1[2] <- NA; d$class[4] <- NA; saveRDS(d, 'gaps.rds')"""
    subprocess.run([tool("Rscript"), "-e", script], cwd=tmp_path, check=True)
    for name in ("a.rds", "b.rds", "c.rda"):
        assert_rows(read_data(tmp_path / name))
    assert_rows(read_data(tmp_path / "two.rds", table="train"))
    with pytest.raises(InputError, match="several tables: 'train', 'test'"):
        read_data(tmp_path / "two.rds")
    assert read_data(tmp_path / "matrix.rds").x.tolist() == [[0.5], [2]]
    assert read_data(tmp_path / "gaps.rds", drop_incomplete=True).x[:, 0].tolist() == [12133, 40000, 0]


def test_the_published_blood_data():
    path = shared("blood/Blood-Cell-data.rda")
    with pytest.raises(InputError, match="several tables: 'Cells1', 'Cells2'"):
        read_data(path, run="expt")
    data, expected = read_data(path, table="Cells1", run="expt"), pd.read_csv(shared("blood/cells1.csv"))
    assert data.feature_names == ("x1", "x2")
    np.testing.assert_array_equal(data.x, expected[["x1", "x2"]])
    assert np.array(data.labels.values)[data.labels.codes].tolist() == expected["class"].tolist()
    assert np.array(data.runs.values)[data.runs.codes].tolist() == expected["run"].tolist()


def test_an_fcs_file_that_is_cut_short(tmp_path):
    with open(tmp_path / "a.fcs", "wb") as file:
        flowio.create_fcs(file, [1.5, 1, 2.5, 2, 0.25, 1], ["FSC-A", "gate"])
    assert read_data(tmp_path / "a.fcs", label="gate").x.ravel().tolist() == [1.5, 2.5, 0.25]
    (tmp_path / "b.fcs").write_bytes((tmp_path / "a.fcs").read_bytes()[:-8])
    with pytest.raises(InputError, match="damaged"):
        read_data(tmp_path / "b.fcs", label="gate")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_format(zero_based, tmp_path):
    x = np.array([[0, 0, 0], [0, 2.5, 0], [1.5, 0, 0], [0, 0, -3]])
    for name, rows in {"a": slice(2), "b": slice(2, 4)}.items():
        dump_svmlight_file(x[rows], [1, -1], str(tmp_path / name), zero_based=zero_based)
    data = read_data([tmp_path / "a", tmp_path / "b"], pool=True)
    first = 0 if zero_based else 1
    assert data.feature_names == tuple(f"x{first + j}" for j in range(3))
    assert (data.x.tolist(), data.labels.values) == (x.tolist(), (-1, 1))
    assert read_data(tmp_path / "b", random_model(0)).x.tolist() == x[2:].tolist()
    picked = random_model(0, n_features=2)
    names = zip(picked.inputs, [f"x{first + 2}", f"x{first}"], strict=True)
    picked = picked.replace(inputs=[feature.replace(name=name) for feature, name in names])
    assert read_data(tmp_path / "b", picked).x.tolist() == x[2:, [2, 0]].tolist()
    with pytest.raises(InputError, match="gives 3 features, but 2 are needed"):
        read_data(tmp_path / "b", random_model(0, n_features=2))


def test_published_files_without_a_header():
    heart = read_data(shared("benchmarks/heart_scale"))
    assert heart.x.shape == (270, 13) and heart.labels.values == (-1, 1)
    path = shared("benchmarks/checker.txt")
    with pytest.raises(InputError, match="no header, so give --label a column number from 1 to 3"):
        read_data(path)
    data = read_data(path, label="1")
    np.testing.assert_array_equal(np.column_stack([data.labels.codes, data.x]), np.loadtxt(path))
