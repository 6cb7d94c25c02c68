"""The generated Python under the real MicroPython, and under a simulation of its ports with single precision."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import plainsvm
import support
from plainsvm.codegen.backends.python_printer import exact
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.validation.synthetic.inputs import ordinary_rows
from support import random_model, tool
from support.kinds import FLOATING_ONLY, KINDS

DRIVER = Path(support.__file__).with_name("predictor_driver.py")
IN_FLOAT32 = ("rbf", "sparse", "coupled", "cytometry", "window and alarm", "one class", "mixture")
IN_FLOAT64 = ("sigmoid", "loss and novelty", "sigmoids of votes", "log", "one class window", "mixture")
CASES = [
    *((kind, "fixed") for kind in KINDS if kind not in FLOATING_ONLY),
    *((kind, "float32") for kind in IN_FLOAT32),
    *((kind, "float64") for kind in IN_FLOAT64),
]


def output(folder, *command):
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stdout[-1000:] + finished.stderr
    return finished.stdout


def source(program):
    return render_sources(program, "m")["m.py"]


def rows_on_the_grid(program, n_rows):
    rows = ordinary_rows(program.model, n_rows, np.random.default_rng(0))
    if not program.counts:
        return rows
    return np.where(program.counts.is_count, program.nearest_input(rows) * program.counts.steps, rows)


def assert_same_bits(program, folder, n_rows=40):
    low, high = program.model.ranges
    inside = rows_on_the_grid(program, n_rows)
    odd = [low, high, np.nextafter(high, np.inf), inside[0] + 0.25, 1e300 + high, np.nan * low]
    (folder / "rows.bin").write_bytes(np.vstack([inside, *odd]).astype("<f8").tobytes())
    (folder / "m.py").write_text(source(program), encoding="utf-8")
    expected = output(folder, sys.executable, "-I", "-S", "-B", DRIVER)
    assert "self test True" in expected and expected.count("result") >= n_rows
    assert output(folder, tool("micropython"), DRIVER).splitlines() == expected.splitlines()


@pytest.mark.parametrize(("kind", "arithmetic"), CASES)
def test_micropython_gives_the_bits_of_cpython(kind, arithmetic, tmp_path):
    assert_same_bits(build(KINDS[kind], arithmetic), tmp_path)


def test_a_shortcut_gives_the_same_classes(tmp_path):
    assert_same_bits(build(random_model(1, n_features=2, n_classes=4), "fixed", (), 2000), tmp_path)


@pytest.mark.parametrize("arithmetic", ["fixed", "float32"])
def test_large_tables_fit_into_the_default_heap(arithmetic, tmp_path):
    """Its 72,000 numbers would take more than the heap's 2 MB as floats in lists."""
    (tmp_path / "m.py").write_text(source(build(random_model(0, n_features=45, n_centres=1500), arithmetic)))
    assert output(tmp_path, tool("micropython"), "-c", "import m; print(m.self_test() == m.OK)") == "True\n"


def test_micropython_reads_each_printed_number_exactly(tmp_path):
    rng = np.random.default_rng(0)
    values = [*rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300), *rng.integers(-9999, 9999, 300) / 1024]
    values = [*map(float, values), 0.0, 0.1, 5e-324, sys.float_info.max, 2.0**53 + 2, 1e22]
    script = (
        f"import struct\nfor x in [{', '.join(map(exact, values))}]: print(struct.unpack('q', struct.pack('d', x))[0])"
    )
    for python in (tool("micropython"), sys.executable):
        assert list(map(int, output(tmp_path, python, "-c", script).split())) == np.array(values).view("i8").tolist()


def single(value):
    with np.errstate(over="ignore"):
        return float(np.float32(value)) if isinstance(value, float) else value


class InSinglePrecision(ast.NodeTransformer):
    """Rounds each literal and the result of each operation and call."""

    def visit(self, node):
        node = self.generic_visit(node)
        is_float = isinstance(node, ast.Constant) and isinstance(node.value, float)
        if is_float or isinstance(node, ast.BinOp | ast.Call):
            return ast.Call(ast.Name("single", ast.Load()), [node], [])
        return node


def loaded(program, in_single_precision=False):
    tree, names = ast.parse(source(program)), {"single": single}
    if in_single_precision:
        tree = ast.fix_missing_locations(InSinglePrecision().visit(tree))
    exec(compile(tree, "m.py", "exec"), names)
    return names


@pytest.mark.parametrize("arithmetic", ["float32", "float64"])
def test_floating_point_code_refuses_single_precision(arithmetic):
    with pytest.raises(ImportError, match="use --arithmetic fixed"):
        loaded(build(KINDS["rbf"], arithmetic), in_single_precision=True)


def test_single_precision_takes_counts_and_refuses_other_fractions():
    program = build(KINDS["cytometry"], "fixed")
    double, short = loaded(program), loaded(program, in_single_precision=True)
    assert short["self_test"]() == short["OK"]
    for x in rows_on_the_grid(program, 10).tolist():
        for module in (short, double):
            assert vars(module["predict"](module["Counts"](double["encode"](x)))) == vars(double["predict"](x))
    with pytest.raises(TypeError, match="give Counts"):
        short["predict"](x)
    for counts, words in (
        ([1.5, 0, 0], "whole"),
        ([2**31, 0, 0], "32 bits"),
        ([1], "3 counts"),
        ([2**30] * 3, "range"),
    ):
        with pytest.raises(ValueError, match=words):
            short["predict"](short["Counts"](counts))


@pytest.mark.parametrize("one_class", [False, True])
def test_single_precision_takes_whole_measurements_beyond_its_digits(one_class):
    x = np.random.default_rng(0).integers(2**25, 2**25 + 1000, (200, 1))
    labels = None if one_class else plainsvm.dataset.Categories.of("class", x[:, 0] > 2**25 + 500)
    settings = plainsvm.Settings(one_class=one_class, ranges={"x": (2**25 - 1, 2**25 + 1001)})
    program = build(plainsvm.train(plainsvm.Dataset(("x",), x.astype(float), labels), settings), "fixed")
    double, short = loaded(program), loaded(program, in_single_precision=True)
    for value in (*range(2**25 - 3, 2**25 + 3), *range(2**25 + 999, 2**25 + 1004), -(2**40)):
        assert short["encode"]([value]) == double["encode"]([value]) == program.encode([[value]])[0].tolist()
    with pytest.raises(TypeError, match="of type int, or Counts"):
        short["encode"]([0.5])
