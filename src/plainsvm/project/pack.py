"""The folder of a pack: its list of hashes, and replacing it without harm to the earlier pack or to other files."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from plainsvm.errors import InputError
from plainsvm.files import PACK_LIST, PACK_LIST_START, check_writable, read_file, write_draft
from plainsvm.project import installing
from plainsvm.project.installing import DRAFT
from plainsvm.version import __version__

HASHES = PACK_LIST
PROJECT = "project.toml"
MODEL = "model.json"
EVIDENCE = "evidence.json"
HTML = "report.html"
PDF = "report.pdf"
SBOM = "sbom.cdx.json"
REPORTS = (EVIDENCE, HTML, PDF, SBOM)
ATTRIBUTES = ".gitattributes"
"""Keeps git from converting line ends. Copying often leaves hidden files behind, so a pack is whole without it."""
VECTORS = "vectors"
"""The folder of the test program and the vectors for real hardware."""
LOCK = ".plainsvm-lock"

# Every version must be able to read this much of every other version's packs. `sha256sum -c` skips the comments.
_HEAD = PACK_LIST_START + "{}\n"
_SEAL = "# SHA-256 of the lines above: {}\n"
_LISTING = re.compile(r"(# plainsvm audit pack, built by version ([\w.+!-]+)\n((?:[0-9a-f]{64}  .+\n)+))# .*: (\w+)\n")


@dataclass(frozen=True)
class HashList:
    version: str
    hashes: dict[str, str]


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def listing_text(hashes: Mapping[str, str], version: str = __version__) -> str:
    lines = _HEAD.format(version) + "".join(f"{hashes[name]}  {name}\n" for name in sorted(hashes))
    return lines + _SEAL.format(sha256(lines.encode()))


def git_attributes(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    """The file that speaks for these files alone; none if the folder has such a file of the user's."""
    listing = read_listing(folder)
    listed = listing.hashes.get(ATTRIBUTES, "") if listing else ""
    if os.path.lexists(folder / ATTRIBUTES) and not is_intact(folder, ATTRIBUTES, listed):
        return {}
    # In a pattern, ? matches whatever would need quoting: one for each byte.
    patterns = (re.sub(rb"[^\w./-]", b"?", name.encode()) for name in sorted({*names, HASHES, ATTRIBUTES}))
    lines = b"".join(b"/%b -text\n" % pattern for pattern in patterns)
    return {ATTRIBUTES: b"# SHA256SUMS holds only if git leaves the line ends of these files alone.\n" + lines}


def is_inner(name: str) -> bool:
    """Whether this relative name stays within the folder, on any system, and fits on a line of the list."""
    path = PurePosixPath(name)
    return str(path) == name and not path.is_absolute() and ".." not in path.parts and not re.search(r"[\\:\r\n]", name)


def read_listing(folder: Path) -> HashList | None:
    """None if the list is missing or is not exactly as plainsvm wrote it."""
    if not (folder / HASHES).is_file():
        return None
    text = read_file(folder / HASHES).decode(errors="replace")
    if not (found := _LISTING.fullmatch(text)):
        return None
    hashes = {line[66:]: line[:64] for line in found[3].split("\n")[:-1]}
    return HashList(found[2], hashes) if text == listing_text(hashes, found[2]) and all(map(is_inner, hashes)) else None


def is_intact(folder: Path, name: str, expected: str) -> bool:
    path = folder / name
    return path.is_file() and not _behind_link(folder, name) and file_sha256(path) == expected


def _behind_link(folder: Path, name: str) -> bool:
    return any((folder / part).is_symlink() for part in (Path(name), *Path(name).parents[:-1]))


def _own_files(folder: Path) -> set[str]:
    """The files of the pack in the folder that are as plainsvm wrote them."""
    if (listing := read_listing(folder)) is None:
        return set()
    return {HASHES, *(name for name, expected in listing.hashes.items() if is_intact(folder, name, expected))}


def check_room(folder: Path, names: Iterable[str], inputs: Collection[Path]) -> None:
    """Refuses to replace an input, or any file that is not as plainsvm wrote it."""
    listing, own = read_listing(folder), _own_files(folder)
    listed = listing.hashes if listing else {}
    for name in (*names, HASHES):
        path = folder / name
        blocked = _behind_link(folder, name) or any((folder / parent).is_file() for parent in Path(name).parents)
        if name not in own and (blocked or path.exists()):
            story = (
                "has been changed since plainsvm wrote it" if name in listed else "was not written by plainsvm build"
            )
            raise InputError(f"{path} {story}, so it is not replaced; move it away, or choose another folder")
    for path in inputs:
        if any(path.exists() and path.samefile(folder / name) for name in own):
            raise InputError(
                f"the new pack would replace its own input {path}; copy that out, or choose another folder"
            )


@contextmanager
def locked(folder: Path) -> Iterator[IO[bytes]]:
    """Makes the folder, keeps other builds out of it, and finishes a move that a stopped machine left half done.

    The system frees the lock when its holder dies, so none is ever stale.
    """
    if any(os.path.lexists(path) and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"cannot write a pack into {folder}: it is no folder")
    check_writable(folder / LOCK)
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / LOCK).open("ab")
    except OSError as error:
        raise InputError(f"cannot write a pack into {folder}: {error.strerror}") from error
    with lock:
        if not _acquire(lock):
            raise InputError(f"another build is writing into {folder}; wait until it ends, or choose another folder")
        try:
            _install(folder, lock)
            yield lock
        finally:
            with suppress(OSError):  # Windows keeps an open file, and a folder that holds something stays
                (folder / LOCK).unlink()
                for path in new_folders:
                    path.rmdir()


def _acquire(lock: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(lock.fileno()), os.stat(lock.name))  # its last holder may have removed it
    except (BlockingIOError, PermissionError, FileNotFoundError):
        return False
    except OSError as error:
        raise InputError(f"cannot lock {lock.name}: {error.strerror}; build on another disk") from error


def write_pack(folder: Path, files: Mapping[str, bytes], inputs: Collection[Path], lock: IO[bytes]) -> None:
    """All that can fail for want of space is done in a draft, before any file of the earlier pack is touched.

    The list of hashes is written last, so a draft that has one is complete.
    """
    check_room(folder, files, inputs)
    contents = {**files, HASHES: listing_text({name: sha256(content) for name, content in files.items()}).encode()}
    draft = folder / DRAFT
    try:
        shutil.rmtree(draft, ignore_errors=True)
        for name, content in contents.items():
            for place in (draft, folder):
                (place / name).parent.mkdir(parents=True, exist_ok=True)
            write_draft(draft / name, content, folder / name)
    except BaseException as error:
        shutil.rmtree(draft, ignore_errors=True)
        if isinstance(error, OSError):
            raise InputError(f"cannot write the pack into {folder}: {error.strerror}") from error
        raise
    _install(folder, lock)


def _install(folder: Path, lock: IO[bytes]) -> None:
    """Moves a complete draft in, if there is one. Its list goes last, so until then the two lists say what is left."""
    new = read_listing(folder / DRAFT)
    if new is None or any(_behind_link(folder, name) or _behind_link(folder, f"{DRAFT}/{name}") for name in new.hashes):
        return
    stale = sorted(_own_files(folder) - {*new.hashes, HASHES})
    names = [*stale, installing.THEN, *new.hashes, HASHES]
    command = [sys.executable, "-I", "-S", installing.__file__, str(folder), *names]
    # The mover has the lock as its input, and so holds it too. Unlike subprocess.run, this never kills it.
    mover = subprocess.Popen(command, stdin=lock, start_new_session=True, stderr=subprocess.PIPE)
    try:
        complaint = mover.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
    finally:
        mover.wait()
    if mover.returncode:
        raise InputError(f"cannot move the new pack from {folder / DRAFT} into {folder}: {complaint}; build again")
