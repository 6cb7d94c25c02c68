"""The files that a user means, and the class of each where the files are named after their classes."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.text import listing

_NO_DATA = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|(?:readme|licen[cs]e)(?:\..*)?", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=.)(?:\.[A-Za-z][A-Za-z0-9]{0,7})?(?:\.(?:gz|bz2|xz))?$", re.IGNORECASE)

Paths = PathLike | Sequence[PathLike] | Mapping[Path, str]
"""A mapping gives each file its class."""


def find_files(paths: Paths, label_from_file: bool) -> dict[Path, str]:
    """Each file with its class: its own name or, in a folder of folders, the name of its subfolder."""
    if isinstance(paths, Mapping) and paths and all(isinstance(path, Path) for path in paths):
        return dict(paths)
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("no file of data is given; expected a path, several paths or a data frame")
    found: list[tuple[Path, str]] = []
    for path in map(Path, given):
        if not path.is_dir():
            found.append((path, class_of(path.name)))
        elif not label_from_file:
            raise InputError(f"cannot read {path}: it is a folder; name its files, or add --label-from-file")
        elif in_folder := [(file, class_of(e.name, e.is_dir())) for e in _entries(path) for file in _files(e)]:
            found += in_folder
        else:
            raise InputError(f"the folder {path} holds no files")
    if len({os.path.realpath(file) for file, _ in found}) < len(found):
        raise InputError(f"a file is given twice among {listing(str(file) for file, _ in found)}")
    return dict(found)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not _NO_DATA.fullmatch(entry.name))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error


def _files(path: Path) -> list[Path]:
    return [file for entry in _entries(path) for file in _files(entry)] if path.is_dir() else [path]


def class_of(name: str, is_folder: bool = False) -> str:
    """macOS stores the accents of a name as separate characters."""
    name = os.fsencode(name if is_folder else _EXTENSION.sub("", name)).decode(errors="replace")
    return unicodedata.normalize("NFC", name)
