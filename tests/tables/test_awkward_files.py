"""Simulated files in which a guess would change a number or lose a row, and one file for each class."""

import gzip
import multiprocessing
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from plainsvm import InputError, read_data
from support import random_model, tool

MODEL = random_model(0)
RNG = np.random.default_rng(0)
X = np.rint(RNG.normal([1200, 1800, 90], [40, 40, 10], (20, 3))).astype(int)
CLASSES = ["dry"] * 10 + ["wet"] * 10
LINES = [f"{a},{b},{c},{label}" for (a, b, c), label in zip(X, CLASSES, strict=True)]
HEADER = "red,green,gap,class"


@pytest.fixture
def write(tmp_path):
    def to_file(lines, name="data.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return to_file


def assert_soil(data):
    assert data.x.tolist() == X.tolist()
    assert [data.labels.values[code] for code in data.labels.codes] == CLASSES


@pytest.mark.parametrize(
    ("cells", "delimiter", "named"),
    [
        (["5.050", "6.947", "6,9", "5.256"], "\t", "line 4.*'6,9'"),
        (["5.050", "6.947", "6,9", "5.256"], ";", "line 4.*'6,9'"),
        (["5,050", "6,947", "6.9", "5,256"], ";", "line 4.*'6.9'"),
        (["5.05", "6.94", "6,912", "5.25"], "\t", "line 4.*'6,912'"),
        (["5.05", "6.94", '"6,912"', "5.25"], ",", "line 4.*'6,912'"),
    ],
)
def test_one_cell_never_changes_the_others(cells, delimiter, named, write):
    path = write([f"x1{delimiter}class", *(f"{cell}{delimiter}{'AB'[i % 2]}" for i, cell in enumerate(cells))])
    for model in (None, random_model(0, n_features=1)):
        with pytest.raises(InputError, match=f"^[^:]*{named} has another decimal mark.*--decimal"):
            read_data(path, model)


def workbook(path, rows, finish=lambda book, sheet: None):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
        finish(book, sheet)
    return path


def test_a_stored_number_is_never_parsed_as_text(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["a", "b", "class"], [1.125, "2,5", "A"], [1.375, 4.125, "B"]])
    assert read_data(path).x.tolist() == [[1.125, 2.5], [1.375, 4.125]]
    path = workbook(path, [["a", "class"], ["1.125", "A"], ["1.375,5", "B"], [1.625, "B"]])
    assert read_data(path).x.ravel().tolist() == [1125, 1375.5, 1.625]


@pytest.mark.parametrize(
    "lines",
    [
        ["NA,NA,NA", "1,2,3", "4,5,6"],
        [",,", "1,2,3", "4,5,6"],
        ["NaN,,", "1,2,3", "4,5,6"],
        ["ERR", "1,2,3", "4,5,6"],
        ["95,86", "1,2,3", "4,5,6"],
        ["x1,x2,x3", "ERR,ERR,ERR", "1,2,3", "4,5,6"],
        ["id,x1,x2,x3", "#2,,,", "#1,1,2,3", "#3,4,5,6"],
        ["id,x1,x2,x3", "#b,,,", "#a,1,2,3", "#c,4,5,6"],
        ["x1,x2,x3", "#DIV/0!,,", "1,2,3", "4,5,6"],
        ["x1 x2 x3 age", "13  25 44", "1 2 3 31", "4 5 6 50"],
    ],
    ids=str,
)
def test_a_first_row_without_numbers_keeps_its_place(lines, write):
    x = read_data(write(lines), MODEL, labelled=False).x
    assert np.isnan(x[0]).all() and x[1:].tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_blank_cell_between_spaces_stops_training(write):
    with pytest.raises(InputError, match=r"line 3 has fewer cells.*--skip-bad-lines"):
        read_data(write(["a b class age", "1 2 0 31", "13  1 44", "4 5 1 50"]))


@pytest.mark.parametrize(
    ("lines", "skipped"),
    [
        ([HEADER, "counts,counts,mm,", *LINES], [2]),
        ([HEADER, *LINES[:5], "Battery low", *LINES[5:9], HEADER, "12,11162,1775,80,dry,9", *LINES[9:]], [7, 12, 13]),
        ([HEADER, *LINES[:5], '12,"17', *LINES[5:], "1204,1795,86"], [7, 23]),
    ],
)
def test_bad_lines_stop_or_are_listed(lines, skipped, write, caplog):
    with pytest.raises(InputError, match=rf"line {skipped[0]}\b.*--skip-bad-lines"):
        read_data(write(lines))
    assert_soil(read_data(write(lines), skip_bad_lines=True))
    assert f"skipped {len(skipped)} of" in caplog.text and all(f"  line {line}" in caplog.text for line in skipped)


@pytest.mark.parametrize("stamp", ["09:30:{:02}.250 -> ", "09:30:{:02}.250 > ", "[2024-03-01 09:30:{:02}.250] "])
def test_the_stamps_of_a_serial_monitor(stamp, write):
    assert_soil(read_data(write([stamp.format(second) + line for second, line in enumerate([HEADER, *LINES])])))


def test_rows_above_the_header_are_left_out_only_on_request(write):
    path = write([LINES[3], HEADER, *LINES])
    with pytest.raises(InputError, match=r"row 1 looks like data.*--skip-rows 1"):
        read_data(path)
    assert_soil(read_data(path, skip_rows=1))
    assert_soil(read_data(write(["rate,100", *LINES]), label=4, skip_rows=1))
    assert_soil(read_data(write(["sep=,", "Starting the sensor", "Results", "", *LINES]), label=4))
    with pytest.raises(InputError, match=r"line 1 has fewer cells.*--skip-rows"):
        read_data(write(["rate,100", *LINES]), label=4)


def test_a_stated_delimiter(write):
    assert_soil(read_data(write(line.replace(",", ":") for line in [HEADER, *LINES]), delimiter=":"))
    assert read_data(write(["1,5", "2,5"]), delimiter="tab", labelled=False).x.tolist() == [[1.5], [2.5]]
    with pytest.raises(InputError, match="one character"):
        read_data(write(LINES), delimiter=",,")


def save_rows(path, x):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(",".join(map(str, row)) + "\n" for row in x)
    savers = {
        ".csv": lambda: path.write_text(text),
        ".txt": lambda: path.write_text("red,green,gap\n" + text),
        ".gz": lambda: path.write_bytes(gzip.compress(text.encode())),
        ".npy": lambda: np.save(path, x),
        ".npz": lambda: np.savez_compressed(path, x),
        ".xlsx": lambda: workbook(path, x.tolist()),
        ".parquet": lambda: pl.DataFrame(x, schema=["red", "green", "gap"]).write_parquet(path),
    }
    savers[path.suffix]()


@pytest.mark.parametrize("kind", ["csv", "txt", "csv.gz", "npy", "npz", "xlsx", "parquet"])
def test_one_file_for_each_class(kind, tmp_path):
    files = [tmp_path / "dry.csv", tmp_path / f"wet.{kind}"]
    save_rows(files[0], X[:10])
    save_rows(files[1], X[10:])
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    for paths in (tmp_path, files):
        data = read_data(paths, label_from_file=True)
        assert_soil(data)
        assert data.runs is None
    assert data.feature_names[0] == ("red" if kind in ("txt", "parquet") else "column1")
    with pytest.raises(InputError, match="--label-from-file"):
        read_data(files)


def test_a_folder_for_each_class(tmp_path, cli):
    for index, name in enumerate(["dry/1.csv", "dry/2.csv", "wet/1.csv", "wet/2.csv"]):
        save_rows(tmp_path / "data" / name, X[5 * index : 5 * index + 5])
    data = read_data(tmp_path / "data", label_from_file=True)
    assert_soil(data)
    assert len(data.runs.values) == 4
    assert cli("train", tmp_path / "data", "--label-from-file", "-o", tmp_path / "m.json").status == 0
    assert cli("evaluate", tmp_path / "m.json", tmp_path / "data", "--label-from-file").status == 0


def test_numpy_files(tmp_path):
    y = np.array(CLASSES)
    np.savez(tmp_path / "a.npz", X=X, y=y, feature_names=np.array(["r", "g", "b"]))
    np.savez(tmp_path / "b.npz", X_train=X, y_train=y.astype("S"), X_test=X + 1, y_test=y[::-1])
    np.save(tmp_path / "c.npy", np.rec.fromarrays([*X.T.astype(">f4"), y], names=HEADER))
    np.savez(tmp_path / "d.npz", red=X[:, 0], green=X[:, 1], gap=X[:, 2], **{"class": y})
    for name, options in {"a.npz": {}, "b.npz": {"table": "X_train"}, "c.npy": {}, "d.npz": {}}.items():
        assert_soil(read_data(tmp_path / name, **options))
    assert read_data(tmp_path / "a.npz").feature_names == ("r", "g", "b")
    assert read_data(tmp_path / "b.npz", MODEL, table="X_train", labelled=False).x.tolist() == X.tolist()
    with pytest.raises(InputError, match="several arrays: 'X_train', 'X_test'"):
        read_data(tmp_path / "b.npz")
    np.save(tmp_path / "e.npy", X.astype(object))
    with pytest.raises(InputError, match="holds Python objects"):
        read_data(tmp_path / "e.npy")


def test_whatever_svm_train_reads(write, tmp_path):
    path = write([*["-1"] * 60, " +1\t1:.5  3: -2e0 ", "1.0 2:0x1.8p1\r", "1 +1:+4", "-1e0 3:1"])
    subprocess.run([tool("svm-train"), "-q", path, tmp_path / "model"], check=True)
    data = read_data(path)
    assert data.x[59:].tolist() == [[0, 0, 0], [0.5, 0, -2], [0, 3, 0], [4, 0, 0], [0, 0, 1]]
    assert data.labels.values == (-1, 1)
    for line, problem in {"1 3:1 2:1": "does not rise", "1 2:x": "not a number", "1 2": "out of place"}.items():
        with pytest.raises(InputError, match=f"line 2.*{problem}"):
            read_data(write(["1 1:1", line]))


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_memory_follows_the_values_that_are_there(tmp_path, write):
    rows = [HEADER.split(","), *([*row, label] for row, label in zip(X.tolist(), CLASSES, strict=True))]
    workbook(tmp_path / "stray", rows, lambda book, sheet: sheet.write(1_048_575, 199, "note"))
    workbook(tmp_path / "formatted", rows, lambda book, sheet: sheet.write(20_000, 16_383, None, book.add_format()))
    write((f"{i % 2} 1:{i % 7} 19999:{i % 5}" for i in range(12_000)), "far")
    write((f"{i % 2} {i + 1}:1" for i in range(12_000)), "thin")
    program = """if True:
        import resource, plainsvm
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        for name in ("stray", "formatted", "far", "thin"):
            try:
                print(plainsvm.read_data(name).x.shape)
            except plainsvm.InputError as error:
                print(error)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    stray, formatted, far, thin, kilobytes = done.stdout.splitlines()
    assert "GR1048576" in stray and (formatted, far) == ("(20, 3)", "(12000, 2)") and "12,000 values" in thin
    assert int(kilobytes) < 500_000


def test_a_stray_cell_in_an_open_document(tmp_path):
    value = '<t:table-cell o:value-type="float" o:value="1"/>'
    gap = '<t:table-row t:number-rows-repeated="20000"><t:table-cell/></t:table-row>'
    far = f'<t:table-row><t:table-cell t:number-columns-repeated="199"/>{value}</t:table-row>'
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("content.xml", f'<o:body xmlns:o="o" xmlns:t="t"><t:table>{gap}{far}</t:table></o:body>')
    with pytest.raises(InputError, match="reach out to row 20,001 and column 200"):
        read_data(tmp_path / "a.ods")


def read_in_worker(path):
    frames = [pd.read_csv(path), FRAME]
    with pytest.raises(InputError, match="no column 'kind'"):
        read_data(path, label="kind")
    return [read_data(source) for source in (path, *frames)]


FRAME = pl.read_csv("\n".join([HEADER, *LINES]).encode())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_reads(write):
    path = write([HEADER, *LINES])
    read_data(path)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    worker = context.Process(target=lambda: results.put(read_in_worker(path)), daemon=True)
    worker.start()
    try:
        for data in results.get(timeout=60):
            assert_soil(data)
    finally:
        worker.kill()
