"""What pip installs is whole, also from a clone that has no symbolic links."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

from plainsvm.project.simulation import as_csv, simulate
from support import ROOT

FOLDERS = ("trainer", "codegen", "templates", "validation")
PROJECT = """
name = "m"
data = { train = "train.csv", test = "test.csv", run = "run" }
code = { targets = "host", prove = false }
"""
SCRIPT = """
import importlib, pkgutil, sys
import plainsvm.cli

assert plainsvm.__file__.startswith(sys.argv[1])
for module in pkgutil.walk_packages(plainsvm.__path__, "plainsvm."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)  # numba looks for a place for its cache on import
plainsvm.cli.main(["build", "p.toml", "-o", "out"])
"""


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [name.name for name in node.names]
            yield from (module.partition(".")[0] for module in modules)


def test_every_imported_package_is_declared_with_a_lower_bound():
    """.ci/lowest tries the bounds."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    every = [*project["dependencies"], *(requirement for extra in extras.values() for requirement in extra)]
    assert [requirement for requirement in every if ">=" not in requirement] == ["plainsvm[dask]"]

    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in (*project["dependencies"], *extras["dask"])}
    paths = (path for folder in ("src", *FOLDERS) for path in (ROOT / folder).rglob("*.py"))
    imported = {name for path in paths for name in imported_packages(path)} - {*sys.stdlib_module_names, "plainsvm"}
    distributions = packages_distributions()
    needed = {distributions[name][0].lower().replace("_", "-") for name in imported}
    assert "numpy" in needed and needed <= declared | {"distributed"}


def test_the_wheel_holds_every_file_and_runs_from_a_read_only_folder(tmp_path):
    clone, site = tmp_path / "clone", tmp_path / "site"
    for folder in ("src", *FOLDERS):
        shutil.copytree(
            ROOT / folder, clone / folder, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info", *FOLDERS)
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    sources = [path.relative_to(clone).as_posix() for path in clone.glob("*/**/*") if path.is_file()]
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, clone]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packaged = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(site)
    assert packaged == {path[4:] if path.startswith("src/") else f"plainsvm/{path}" for path in sources}

    # Permissions do not bind root, but nobody can make a folder where a file stands.
    for folder in {path.parent for path in site.rglob("*.py")}:
        (folder / "__pycache__").touch()
    for seed, name in enumerate(("train.csv", "test.csv")):
        (tmp_path / name).write_text(as_csv(simulate(1, 100, seed=seed, first_run=1 + seed)))
    (tmp_path / "p.toml").write_text(PROJECT)
    environment = os.environ | {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = subprocess.run([sys.executable, "-c", SCRIPT, site], cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert (tmp_path / "out" / "report.html").exists()
