"""Writing output so that a failed or interrupted command leaves the earlier files whole."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from plainsvm.errors import InputError

PathLike = str | os.PathLike[str]


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file beside its place first, and rename them only when all are complete."""
    staged: dict[Path, Path] = {}
    path = Path()
    try:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
                path.write_bytes(data)
                continue
            path = path.resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".plainsvm-{secrets.token_hex(6)}.tmp")
            staged[path].write_bytes(data)
        for path, draft in staged.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)


def write_file(path: PathLike, content: str | bytes) -> None:
    write_files({Path(path): content})


def read_file(path: PathLike) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
