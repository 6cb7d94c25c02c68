"""The folder that `generate` writes: what is in it, what is replaced, and when it is stale."""

import shutil
from pathlib import Path

import pytest

import plainsvm
from plainsvm.codegen.build import build
from plainsvm.codegen.generate import find_module, stale_files
from support import random_model

FIRST, SECOND = random_model(1), random_model(2)
PLAIN = {f"m.{suffix}" for suffix in ("h", "c", "py", "cmake", "mk", "model.json", "plainsvm.json")}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_plain_folder_is_flat_and_the_firmware_lies_below_it(tmp_path):
    plainsvm.generate(FIRST, tmp_path, "m")
    assert set(contents(tmp_path)) == PLAIN
    plainsvm.generate(FIRST, tmp_path, "m", firmware=True)
    assert {path.name for path in tmp_path.iterdir()} == PLAIN | {"m_firmware"}
    assert {*find_module(tmp_path).files, "m.plainsvm.json"} == set(contents(tmp_path))
    assert not any(str(tmp_path).encode() in data for data in contents(tmp_path).values())


def test_check_fails_for_each_way_of_being_stale_and_writes_nothing(cli, tmp_path):
    model, out = tmp_path / "model.json", tmp_path / "out"
    FIRST.save(model)
    command = ("generate", model, "-o", out, "--name", "m")
    assert cli(*command, "--check").status == 1
    assert not out.exists()
    assert cli(*command).status == 0
    assert cli(*command, "--check").status == 0
    assert cli(*command, "--check", "--arithmetic", "fixed").status == 1
    assert cli(*command, "--check", "--firmware").status == 1

    assert cli(*command, "--firmware").status == 0
    for path in ("m.c", "m.mk", "m_firmware/arduino/m/src/m.c"):
        whole = (out / path).read_bytes()
        (out / path).write_bytes(whole + b"\n")
        edited = cli(*command, "--check")
        assert (edited.status, f": {path};" in edited.err) == (1, True)
        (out / path).write_bytes(whole)

    before = contents(out)
    SECOND.save(model)
    assert cli(*command, "--check").status == 1
    assert contents(out) == before


def test_generating_again_touches_only_what_changes(tmp_path):
    plainsvm.generate(FIRST, tmp_path, "m")
    whole = contents(tmp_path)
    (tmp_path / "m.c").write_text("damaged")
    header = (tmp_path / "m.h").stat()
    plainsvm.generate(FIRST, tmp_path, "m")
    after = (tmp_path / "m.h").stat()
    assert contents(tmp_path) == whole
    assert (after.st_ino, after.st_mtime_ns) == (header.st_ino, header.st_mtime_ns)


def test_the_copies_in_the_firmware_folder_follow_the_model_until_it_is_removed(tmp_path):
    plainsvm.generate(FIRST, tmp_path, "m", firmware=True)
    plainsvm.generate(SECOND, tmp_path, "m")
    copies = [path.read_text() for path in tmp_path.rglob("m.c")]
    assert len(copies) == 3
    assert all(SECOND.identifier in text for text in copies)

    shutil.rmtree(tmp_path / "m_firmware")
    plainsvm.generate(SECOND, tmp_path, "m")
    assert set(contents(tmp_path)) == PLAIN
    assert not stale_files(build(SECOND), tmp_path, "m")


@pytest.mark.parametrize("path", ["m.c", "m.cmake", "m.mk", "m.model.json", "m_firmware/make/Makefile"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, path):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text("mine")
    with pytest.raises(plainsvm.InputError, match="exists and was not generated"):
        plainsvm.generate(FIRST, tmp_path, "m", firmware=True)
    assert contents(tmp_path) == {path: b"mine"}


def test_a_checkout_with_windows_line_ends_is_neither_stale_nor_edited(tmp_path):
    plainsvm.generate(FIRST, tmp_path, "m", firmware=True)
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert not stale_files(build(FIRST), tmp_path, "m")
    plainsvm.generate(SECOND, tmp_path, "m")
    assert not stale_files(build(SECOND), tmp_path, "m")


def test_an_edited_example_is_never_replaced(tmp_path):
    plainsvm.generate(FIRST, tmp_path, "m", firmware=True)
    (tmp_path / "m_firmware/cmake/main.c").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(plainsvm.InputError, match=r"main\.c was edited"):
        plainsvm.generate(SECOND, tmp_path, "m")
    assert contents(tmp_path) == before


def test_two_modules_share_a_folder_unless_their_macros_would_collide(tmp_path):
    plainsvm.generate(FIRST, tmp_path, "m", firmware=True)
    plainsvm.generate(SECOND, tmp_path, "n", "fixed", firmware=True)
    assert stale_files(build(FIRST), tmp_path, "m") == stale_files(build(SECOND, "fixed"), tmp_path, "n") == {}
    assert find_module(tmp_path, "n").model(tmp_path) == SECOND
    with pytest.raises(plainsvm.InputError, match="choose one with --name"):
        find_module(tmp_path)
    with pytest.raises(plainsvm.InputError, match="whose macros M would share"):
        plainsvm.generate(SECOND, tmp_path, "M")
