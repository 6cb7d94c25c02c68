"""What goes wrong with the machine is never blamed on the code, and forked processes leave each other's files alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import plainsvm
from plainsvm.validation.targets import processes
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import compiler_for
from support import random_model, tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, ulimit and /dev/full")


@pytest.mark.parametrize("blocks", [8, 70])
def test_verify_under_a_limit_on_files_gives_the_cause(blocks, tmp_path):
    plainsvm.generate(random_model(0), tmp_path)
    verify = [sys.executable, "-B", "-m", "plainsvm", "verify", tmp_path]  # the limit would cut .pyc files short
    command = ["sh", "-c", f'ulimit -f {blocks}; exec "$@"', "sh", *verify]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 2 and "File too large" in finished.stderr and "Traceback" not in finished.stderr


@pytest.mark.parametrize("command", [None, "gcc"])
def test_a_compiler_on_a_full_disk_has_not_refused_the_code(command):
    compiler = compiler_for(HOST, command and tool(command))
    with processes.workspace({"a.c": "int a;\n"}) as folder, pytest.raises(plainsvm.InputError, match="No space left"):
        (folder / "full").symlink_to("/dev/full")
        compiler.invoke(folder, "-c", folder / "a.c", "-o", folder / "full")


def test_the_bundled_compiler_needs_no_home(monkeypatch):
    compiler = compiler_for(HOST)
    monkeypatch.setenv("HOME", os.devnull)
    for name in ("XDG_CACHE_HOME", "ZIG_GLOBAL_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(processes, "_cache_of_libraries", processes._cache_of_libraries.__wrapped__)
    with processes.workspace({"a.c": "int a;\n"}) as folder:
        assert compiler.compile(folder / "a.c").exists()


FORKS = """
import os, sys
import plainsvm
from support import random_model, random_rows
from plainsvm.validation.harness import deployed
model, x = random_model(0), random_rows(0)
expected = plainsvm.predict(model, x, "float32").labels
path = deployed._compiled(model, "float32").program.path
if not os.fork():
    sys.exit()
os.wait()
assert path.exists()
reader, writer = os.pipe()
if not os.fork():
    os.read(reader, 1)
    sys.exit(plainsvm.predict(model, x, "float32").labels != expected)
deployed._latest = None
assert not path.exists()
os.write(writer, b"!")
sys.exit(os.wait()[1] != 0)
"""


def test_a_compiled_predictor_outlives_a_forked_worker_and_the_reverse():
    assert subprocess.run([sys.executable, "-c", FORKS], cwd=Path(__file__).parents[1], timeout=300).returncode == 0
