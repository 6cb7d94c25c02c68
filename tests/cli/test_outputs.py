"""An output replaces only its own kind, and a result that cannot be written whole is an error."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import plainsvm
from plainsvm.project import pack
from support.importing import soil

COMMANDS = {
    "train": ("train", "day2.csv", "-o"),
    "margins": ("train", "day2.csv", "-o", "other.json", "--margins"),
    "predict": ("predict", "model.json", "day2.csv", "--scores", "-o"),
    "count": ("count", "model.json", "day2.csv", "-o"),
}


@pytest.fixture(scope="module")
def sources():
    x, y = soil()
    frame = pd.DataFrame(x, columns=["red", "green", "gap"]).assign(**{"class": y}).replace("wet", 'α, "größe"')
    return frame, plainsvm.train(plainsvm.read_data(frame))


@pytest.fixture(autouse=True)
def folder(sources, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("day1.csv", "day2.csv"):
        sources[0].to_csv(name, index=False)
    sources[1].save("model.json")


@pytest.mark.parametrize("name", COMMANDS)
def test_only_an_empty_file_or_an_earlier_output_is_replaced(name, cli):
    before = Path("day1.csv").read_bytes()
    Path("link").symlink_to("day1.csv")
    for output in ("day1.csv", "link", "nodir/../day1.csv", "day2.csv", "nodir/../day2.csv", ".", "day1.csv/x"):
        outcome = cli(*COMMANDS[name], output)
        assert outcome.status == 2 and "Training" not in outcome.err
    assert Path("day1.csv").read_bytes() == Path("day2.csv").read_bytes() == before and not Path("nodir").exists()
    Path("out").touch(0o640)
    for _ in range(2):
        assert cli(*COMMANDS[name], "out").status == 0
        assert Path("out").stat().st_mode & 0o777 == 0o640 and Path("out").stat().st_size
    for other in COMMANDS.keys() - {name}:
        assert "is not replaced" in cli(*COMMANDS[other], "out").err


def test_every_other_command_checks_its_output_first(cli, sources):
    for command in (("compact", "model.json", "none.csv", "--vectors", 2), ("import", "none.pkl")):
        assert "is not replaced" in cli(*command, "-o", "day1.csv").err
    with pytest.raises(plainsvm.InputError, match="is not replaced"):
        sources[1].save("day1.csv")
    Path("checked.csv").write_text("prediction,status,checked by\ndry,ok,me\n")
    assert "is not replaced" in cli(*COMMANDS["predict"], "checked.csv").err


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_a_plot_replaces_a_plot_but_no_other_picture(name, start, cli):
    command = "plot", "model.json", "--kind", "losses", "-o", name
    assert cli(*command).status == cli(*command).status == 0
    Path(name).write_bytes(start + b" of the user's")
    assert "is not replaced" in cli(*command).err


def test_no_file_of_a_pack_is_replaced(cli, sources):
    plainsvm.generate(sources[1], "code")
    files = {path.name: path.read_bytes() for path in Path("code").iterdir()}
    files |= {"model.json": Path("model.json").read_bytes(), "inner/empty": b""}
    with pack.locked(Path("pack")) as lock:
        pack.write_pack(Path("pack"), files, [], lock)
    for command in (
        (*COMMANDS["train"], "pack/model.json"),
        (*COMMANDS["predict"], "pack/inner/empty"),
        ("generate", "model.json", "--arithmetic", "float64", "-o", "pack"),
    ):
        assert "file of the audit pack" in cli(*command).err
    with pytest.raises(plainsvm.InputError, match="file of the audit pack"):
        sources[1].save("pack/model.json")
    assert all(Path("pack", name).read_bytes() == content for name, content in files.items())
    assert cli(*COMMANDS["train"], "pack/mine.json").status == 0


def shell(line, **variables):
    line = line.replace("plainsvm", f"'{sys.executable}' -B -m plainsvm")  # a limit would cut .pyc files short
    return subprocess.run(["sh", "-c", line], capture_output=True, env=os.environ | variables, timeout=120)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("plainsvm --help > /dev/full", "No space left"),
        ("plainsvm --version >&-", "it is closed"),
        ("ulimit -f 1; plainsvm predict model.json day1.csv --scores > out.csv", "File too large"),
        ("ulimit -f 1; plainsvm predict model.json day1.csv --scores -o out.csv", "File too large"),
    ],
)
def test_a_failed_write_is_status_2_with_its_cause(line, cause):
    finished = shell(line, PYTHONUNBUFFERED="1")
    assert finished.returncode == 2 and cause in finished.stderr.decode() and b"Traceback" not in finished.stderr
    assert not list(Path().glob(".plainsvm-*"))


def test_a_closed_pipe_is_status_2():
    reader, writer = os.pipe()
    os.close(reader)
    finished = subprocess.run([sys.executable, "-m", "plainsvm", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (2, b"error: cannot write to standard output: Broken pipe\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_redirected_result_is_utf8_and_outlives_its_messages():
    finished = shell("plainsvm evaluate model.json day1.csv --json 2> /dev/full", PYTHONIOENCODING="cp1252")
    labels = [each["label"] for each in json.loads(finished.stdout.decode())["classes"]]
    assert finished.returncode == 0 and 'α, "größe"' in labels
