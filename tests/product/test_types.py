"""A user's type checker sees the real types of the public names."""

import ast
import os
import re
import subprocess
import sys

import plainsvm
from support import ROOT

SCRIPT = """
import plainsvm

model = plainsvm.load("model.json")
count: str = model.n_vectors
plainsvm.train("cells.csv")
plainsvm.trian
"""


def test_the_lazy_names_are_those_that_a_type_checker_sees():
    tree = ast.parse((ROOT / "src/plainsvm/__init__.py").read_text())
    (block,) = (node for node in tree.body if isinstance(node, ast.If))
    seen = {name.name: node.module.removeprefix("plainsvm.") for node in block.body for name in node.names}
    assert seen == plainsvm._HOMES and set(plainsvm.__all__) == {"__version__", *seen}


def test_mypy_finds_a_users_mistakes(tmp_path):
    """Only the modules behind these names are read, and no library, which keeps it quick."""
    (script := tmp_path / "user.py").write_text(SCRIPT)
    modules = ("__init__", "dataset", "model/__init__", "model/core", "trainer/__init__", "trainer/train")
    options = ["--follow-imports=skip", "--no-site-packages", "--ignore-missing-imports", f"--cache-dir={os.devnull}"]
    command = [sys.executable, "-m", "mypy", *options, script, *(f"src/plainsvm/{name}.py" for name in modules)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    faults = re.findall(r"user\.py:(\d+): error: .* \[(.*)\]", result.stdout)
    assert faults == [("5", "assignment"), ("6", "arg-type"), ("7", "attr-defined")], result
