"""Tables that are packed in the Python, and that the instrumented and the sanitized build read from a file."""

import ast

import pytest

import plainsvm
from plainsvm.codegen.backends import python_printer
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.nodes import ConstTable
from plainsvm.project.audit.stored_code import table_sizes
from plainsvm.validation.harness.large_tables import LargeTables
from plainsvm.validation.harness.module import Module
from plainsvm.validation.verify.checks import mutation
from support import random_model
from support.verifying import checks


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    monkeypatch.setattr(ConstTable, "is_large", True)


@pytest.mark.parametrize("arithmetic", ["float32", "float64", "fixed"])
def test_the_python_unpacks_each_table_exactly(arithmetic, monkeypatch):
    monkeypatch.setattr(python_printer, "MOST_DECIMALS", 0)
    module, names = Module.generated(build(random_model(0), arithmetic), "m"), {}
    exec(module.files["m.py"], names)
    assert b"= _unpacked(" in module.files["m.py"]
    for table in module.program.tables:
        assert names[f"_{table.name.upper()}"] == table.values.tolist()
    assert names["self_test"]() == names["OK"]


@pytest.mark.parametrize("most_decimals", [0, 1000])
def test_an_audit_reads_each_form_of_table(most_decimals, monkeypatch):
    monkeypatch.setattr(python_printer, "MOST_DECIMALS", most_decimals)
    for table in build(random_model(0)).tables:
        (statement,) = ast.parse(python_printer.PythonPrinter().table(table)).body
        assert table_sizes(statement.value).tolist() == [abs(value) for value in table.values.ravel().tolist()]


def test_the_lines_of_the_c_keep_their_places():
    module = Module.generated(build(random_model(0)), "m")
    whole, hollow = module.files["m.c"].splitlines(), module.large_tables.source.splitlines()
    assert len(module.large_tables.tables) == len(module.program.tables) and len(hollow) == len(whole)
    assert [n for n, line in enumerate(hollow) if b"return" in line] == [
        n for n, line in enumerate(whole) if b"return" in line
    ]


def test_every_build_gets_the_tables(tmp_path, monkeypatch):
    self_tests = []

    def without_mutants(_, __, trace):
        self_tests.append(trace.replies.basics[0])
        return mutation.branch_witnesses(trace)

    monkeypatch.setattr(mutation, "check_mutants", without_mutants)
    plainsvm.generate(random_model(0), tmp_path)
    result = plainsvm.verify(tmp_path, targets=["host"])
    assert result.passed and self_tests == [0]
    assert {"undefined behaviour", "address sanitizer", "operations"} <= checks(result, "passed").keys()

    monkeypatch.setattr(LargeTables, "reader", lambda *_: "")
    assert "address sanitizer" in checks(plainsvm.verify(tmp_path, targets=["host"]), "failed") and self_tests[1:] != [
        0
    ]
