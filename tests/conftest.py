from dataclasses import dataclass

import pytest
from hypothesis import settings

import plainsvm
from plainsvm.cli import main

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


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's pack. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("demo") / "pack"
    plainsvm.demo(folder)
    return folder
