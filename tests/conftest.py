import os
from dataclasses import dataclass

import locket
import pytest
from hypothesis import settings

import plainsvm
from plainsvm.cli import main

IN_WORKER = "PYTEST_XDIST_WORKER" in os.environ
if IN_WORKER:  # each core has a worker already, and BLAS's idle threads spin
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run a command in this process: `cli("predict", model, data).out`."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def quick_verification():
    """For a test that is about neither the mutants nor the sanitizers."""
    from support.verifying import without_mutants

    with without_mutants():
        yield


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's pack. Copy it before changing it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if IN_WORKER else base) / "demo-pack"  # the workers share it
    with locket.lock_file(folder.with_suffix(".lock")):
        if not (folder / "SHA256SUMS").exists():
            plainsvm.demo(folder)
    return folder
