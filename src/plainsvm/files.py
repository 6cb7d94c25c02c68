"""Writing output so that a failed or interrupted command leaves the earlier files whole."""

import os
import re
import secrets
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from plainsvm.errors import InputError

PathLike = str | os.PathLike[str]

PACK_LIST = "SHA256SUMS"
PACK_LIST_START = "# plainsvm audit pack, built by version "


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place first, and rename them only when all are complete."""
    staged: dict[Path, Path] = {}
    path = Path()
    try:
        for path in contents:
            check_writable(path)
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            if is_stream(path):
                path.write_bytes(data)
                continue
            place = real_path(path)
            place.parent.mkdir(parents=True, exist_ok=True)
            staged[place] = place.with_name(f".plainsvm-{secrets.token_hex(6)}.tmp")
            write_draft(staged[place], data, place)
        for path, draft in staged.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in staged.values():
            with suppress(OSError):
                draft.unlink()


def write_draft(draft: Path, data: bytes, place: Path) -> None:
    """A new file, complete on the disk, with the mode and the owner of any file at the `place` that it will take."""
    earlier = place.stat() if place.is_file() else None
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if earlier else 0o666)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if earlier:
        with suppress(OSError, AttributeError):  # only some users may, and not on Windows
            os.chown(draft, -1, earlier.st_gid)
            os.chown(draft, earlier.st_uid, -1)
        draft.chmod(stat.S_IMODE(earlier.st_mode))


def real_path(path: PathLike) -> Path:
    """Where a write goes: through links, and through `missing/..`, which the system itself would not follow."""
    return Path(os.path.realpath(path))


def is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to and never replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def check_writable(path: Path) -> None:
    if is_stream(path):
        return
    place = real_path(path)
    folder = next(parent for parent in (*place.parents, place) if os.path.lexists(parent))
    if os.path.isdir(place):
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {path}: {folder} is no folder")
    for existing in filter(os.path.exists, (place, folder)):
        if not os.access(existing, os.W_OK):
            raise InputError(f"cannot write {path}: {existing} is read-only")
    for parent in place.parents:
        if _belongs_to_pack(parent, place.relative_to(parent).as_posix()):
            raise InputError(f"{path} is a file of the audit pack {parent}, which only build changes; write elsewhere")


def _belongs_to_pack(folder: Path, name: str) -> bool:
    if not os.path.isfile(folder / PACK_LIST) or not os.access(folder / PACK_LIST, os.R_OK):
        return False
    text = read_file(folder / PACK_LIST).decode(errors="replace")
    listed = name == PACK_LIST or re.search(rf"^\w{{64}}  {re.escape(name)}\r?$", text, re.MULTILINE)
    return text.startswith(PACK_LIST_START) and bool(listed)


def write_file(path: PathLike, content: str | bytes) -> None:
    write_files({Path(path): content})


def read_file(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
