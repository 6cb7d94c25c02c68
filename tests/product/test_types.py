"""A user's type checker sees the real types of the public names."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pydantic

import plainsvm
from support import ROOT

SCRIPT = """
import plainsvm

model = plainsvm.load("model.json")
count: str = model.n_vectors
plainsvm.train("cells.csv")
plainsvm.trian
plainsvm.Settings(cots=10)
plainsvm.Settings(folds="10")
plainsvm.SVC(cost=10)
plainsvm.SVC(kernel="rfb")
plainsvm.SVC(10, gamma="scale", class_weight={1: 2}, align=True)
"""


def test_the_lazy_names_are_those_that_a_type_checker_sees():
    tree = ast.parse((ROOT / "src/plainsvm/__init__.py").read_text())
    (block,) = (node for node in tree.body if isinstance(node, ast.If))
    seen = {name.name: node.module.removeprefix("plainsvm.") for node in block.body for name in node.names}
    assert seen == plainsvm._HOMES and set(plainsvm.__all__) == {"__version__", *seen}


def test_mypy_finds_a_users_mistakes(tmp_path):
    """Only the modules behind these names are read, and of the libraries a few files, which keeps it quick."""
    every_keyword = ", ".join(f"{name}=eval('')" for name in plainsvm.SVC().get_params())
    (tmp_path / "user.py").write_text(f"{SCRIPT}plainsvm.SVC({every_keyword})\n")
    (tmp_path / "pydantic/_internal").mkdir(parents=True)
    for name in ("__init__.py", "main.py", "fields.py", "_internal/__init__.py", "_internal/_model_construction.py"):
        shutil.copy(Path(pydantic.__file__).parent / name, tmp_path / "pydantic" / name)
    modules = ["__init__", "dataset", "model/__init__", "model/arrays", "model/core", "model/kernels"]
    modules += [f"trainer/{name}" for name in ("__init__", "train", "settings", "estimator", "runs/settings")]
    options = ["--follow-imports=skip", "--no-site-packages", "--ignore-missing-imports", f"--cache-dir={os.devnull}"]
    command = [sys.executable, "-m", "mypy", *options, tmp_path, *(f"src/plainsvm/{name}.py" for name in modules)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    faults = re.findall(r"user\.py:(\d+): error: .* \[(.*)\]", result.stdout)
    kinds = ["assignment", "arg-type", "attr-defined", "call-arg", "arg-type", "call-arg", "arg-type"]
    assert faults == [(str(line), kind) for line, kind in enumerate(kinds, 5)], result
