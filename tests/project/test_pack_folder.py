"""Replacing a pack harms neither the earlier pack nor anyone else's files."""

import errno
import os
import subprocess
import sys

import pytest

from plainsvm import InputError
from plainsvm.project import installing, pack
from support import tool

OLD = {"a.c": b"old", "stale/b.h": b"old", "kept/c.h": b"old"}
NEW = {"a.c": b"new", "kept/c.h": b"new", "more/d.h": b"new"}


def contents(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if name != pack.HASHES}


def is_whole(folder, files):
    listing = pack.read_listing(folder)
    expected = {name: pack.sha256(content) for name, content in files.items()}
    return (
        bool(listing) and listing.hashes == expected and all(pack.is_intact(folder, *item) for item in expected.items())
    )


def write_pack(folder, files, inputs):
    with pack.locked(folder) as lock:
        pack.write_pack(folder, files, inputs, lock)


@pytest.fixture
def folder(tmp_path):
    write_pack(tmp_path / "pack", OLD, [])
    return tmp_path / "pack"


def test_only_the_earlier_packs_files_go(folder):
    mine = {"notes.txt": b"mine", "kept/mine.h": b"mine"}
    for name, content in mine.items():
        (folder / name).write_bytes(content)
    write_pack(folder, NEW, [])
    assert contents(folder) == NEW | mine and is_whole(folder, NEW)
    assert not (folder / "stale").exists()


def test_sha256sum_reads_the_list(folder):
    assert subprocess.run([tool("sha256sum"), "--strict", "-c", pack.HASHES], cwd=folder).returncode == 0


@pytest.mark.parametrize("name", ["a.c", "more/d.h", "more", pack.HASHES])
def test_a_file_that_the_user_wrote_or_edited_is_not_overwritten(folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(b"mine")
    before = contents(folder)
    with pytest.raises(InputError, match="not replaced"):
        write_pack(folder, NEW, [])
    assert contents(folder) == before and (folder / name).read_bytes() == b"mine"


def test_an_edited_file_is_not_deleted_either(folder):
    (folder / "stale/b.h").write_bytes(b"mine")
    write_pack(folder, NEW, [])
    assert contents(folder) == NEW | {"stale/b.h": b"mine"}


def test_nothing_is_written_through_a_link(folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (folder / "more").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="not replaced"):
        write_pack(folder, NEW, [])
    assert not any((tmp_path / "elsewhere").iterdir())


def test_a_list_that_points_outside_the_folder_is_no_list(folder, tmp_path):
    (tmp_path / "outside").write_bytes(b"mine")
    (folder / pack.HASHES).write_text(pack.listing_text({"../outside": pack.sha256(b"mine")}))
    with pytest.raises(InputError):
        write_pack(folder, {"z": b""}, [])
    assert (tmp_path / "outside").exists()


def test_an_input_is_not_replaced(folder):
    with pytest.raises(InputError, match="its own input"):
        write_pack(folder, NEW, [folder / "stale/b.h"])
    assert contents(folder) == OLD


@pytest.mark.parametrize("room", range(len(NEW) + 1))
def test_a_full_disk_leaves_the_earlier_pack(folder, monkeypatch, room):
    written = iter(range(room))

    def fsync(_):
        if next(written, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(InputError, match="No space left"):
        write_pack(folder, NEW, [])
    assert contents(folder) == OLD and is_whole(folder, OLD)


KILLED = """
import os, signal, subprocess, sys
from pathlib import Path
from plainsvm.project import pack
def die(*_): os.killpg(0, signal.SIGKILL)
{} = die
with pack.locked(Path(sys.argv[1])) as lock:
    pack.write_pack(Path(sys.argv[1]), {!r}, [], lock)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize(("moment", "expected"), [("os.fsync", OLD), ("subprocess.Popen.communicate", NEW)])
def test_a_killed_build_leaves_one_whole_pack(folder, moment, expected):
    killed = subprocess.run([sys.executable, "-c", KILLED.format(moment, NEW), folder], start_new_session=True)
    assert killed.returncode == -9
    fcntl = pytest.importorskip("fcntl")
    with (folder / pack.LOCK).open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the mover holds it until it is done
    assert is_whole(folder, expected)
    write_pack(folder, {"a.c": b"third"}, [])
    assert contents(folder) == {"a.c": b"third"}


def test_the_next_build_finishes_a_move_that_a_power_cut_stopped(folder, monkeypatch):
    with pack.locked(folder) as lock, monkeypatch.context() as patch:
        patch.setattr(pack, "_install", lambda *_: (folder / installing.DRAFT / "a.c").replace(folder / "a.c"))
        pack.write_pack(folder, NEW, [], lock)
    with pack.locked(folder):
        pass
    assert contents(folder) == NEW and is_whole(folder, NEW)


def test_a_second_build_is_refused_before_it_starts(folder, cli, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    with pack.locked(folder):
        for name in (folder, tmp_path / "link"):
            outcome = cli("build", tmp_path / "never read.toml", "-o", name)
            assert outcome.status == 2 and "another build is writing" in outcome.err
    assert contents(folder) == OLD
    assert cli("build", tmp_path / "missing.toml", "-o", tmp_path / "new/pack").status == 2
    assert not (tmp_path / "new").exists()


def test_a_replaced_file_keeps_its_mode(folder):
    (folder / "a.c").chmod(0o640)
    write_pack(folder, NEW, [])
    assert (folder / "a.c").stat().st_mode & 0o777 == 0o640
