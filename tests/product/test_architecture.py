"""Imports run one way, and the light commands stay light."""

import ast
import subprocess
import sys

import pytest

from support import ROOT

# What each layer may import besides itself and the base: the Model and the plain modules beside it.
ALLOWED = {
    "base": set(),
    "templates": set(),
    "tables": set(),
    "trainer": {"tables"},
    "codegen": {"templates"},
    "validation": {"codegen", "templates"},
    "api": {"tables", "trainer", "codegen", "validation"},
    "project": {"api", "tables", "trainer", "codegen", "validation", "templates"},
    "cli": {"project", "api", "tables", "trainer", "codegen", "validation"},
}
LAYERS = {"__main__": "cli"}


def layer(module):
    part = [*module.split("."), "__init__"][1]
    return part if part in ALLOWED else LAYERS.get(part, "base")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    for folder in ("src/plainsvm", "trainer", "codegen", "templates", "validation"):
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT / "src/plainsvm" if folder.startswith("src") else ROOT).with_suffix("").parts
            yield ".".join(("plainsvm", *parts)), [name for name in imports(path) if name.startswith("plainsvm.")]


def test_imports_run_one_way():
    """The package's own __init__ names the public API, and imports it only when it is used."""
    found = [(module, name) for module, names in modules() for name in names if module != "plainsvm.__init__"]
    assert len(found) > 500
    assert [(m, name) for m, name in found if layer(name) not in {"base", layer(m), *ALLOWED[layer(m)]}] == []


def test_the_oracle_reads_only_the_model():
    oracle = "plainsvm.validation.oracle"
    used = {name for module, names in modules() if module.startswith(oracle) for name in names}
    assert {name.split(".")[1] for name in used if not name.startswith(oracle)} == {"model"}


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import plainsvm.cli; plainsvm.cli.application()", {"numpy", "pydantic", "polars", "jinja2"}),
        ("from plainsvm import generate, predict, read_data", {"sklearn", "cvxpy", "matplotlib", "pandas"}),
        ("import plainsvm.cli as c; c.application()(['--help'], standalone_mode=False)", {"numpy", "pydantic"}),
        ("import plainsvm.cli as c; c.application()(['train', '-h'], standalone_mode=False)", {"scipy", "polars"}),
        ("from plainsvm import train", {"sklearn", "cvxpy", "matplotlib", "pandas"}),
    ],
)
def test_heavy_libraries_are_loaded_only_where_needed(statement, unwanted):
    command = [sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"]
    assert not unwanted & set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
