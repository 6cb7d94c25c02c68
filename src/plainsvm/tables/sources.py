"""The files that a user means, and the class of each where the files are named after their classes."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from plainsvm.errors import InputError
from plainsvm.files import PathLike
from plainsvm.model import Model, OneClass
from plainsvm.model.names import number_in
from plainsvm.progress import notice
from plainsvm.text import listing

_NO_DATA = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|(?:readme|licen[cs]e)(?:\..*)?", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=.)(?:\.[A-Za-z][A-Za-z0-9]{0,7})?(?:\.(?:gz|bz2|xz))?$", re.IGNORECASE)
_TAKE = re.compile(r"(?<=[^\d\s._(-])[\s._-]*(?:\d+|\(\d+\))$")
"""The end of punch2, punch_02 or punch (2)."""
_UNTITLED = re.compile(r"[\W\d_]*(?:take|trial|try|rep|rec(?:ording)?|capture|log|data|file|part)?[\W\d_]*", re.I)
"""A name that only counts the files of a class, as 01 or take_2 does."""

Paths = PathLike | Sequence[PathLike] | Mapping[Path, str | None]
"""A mapping gives a file its class."""


def find_files(paths: Paths, with_subfolders: bool = True) -> dict[Path, str | None]:
    """Each file with the class that a mapping, or its subfolder in a folder of folders, gives it."""
    if isinstance(paths, Mapping) and paths and all(isinstance(path, Path) for path in paths):
        return dict(paths)
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("no file of data is given; expected a path, several paths or a data frame")
    found: list[tuple[Path, str | None]] = []
    for path in map(Path, given):
        found += _in_folder(path, with_subfolders) if path.is_dir() else [(path, None)]
    if len({os.path.realpath(file) for file, _ in found}) < len(found):
        raise InputError(f"a file is given twice among {listing(str(file) for file, _ in found)}")
    return dict(found)


def _in_folder(folder: Path, with_subfolders: bool) -> list[tuple[Path, str | None]]:
    found: list[tuple[Path, str | None]] = []
    for entry in _entries(folder):
        if entry.is_dir() and not with_subfolders:
            raise InputError(
                f"{folder} holds the folder {entry.name!r}; if each subfolder is a class, add --label-from-file, "
                "and otherwise name the files or the subfolders"
            )
        found += [(file, as_label(entry.name) if entry.is_dir() else None) for file in _files(entry)]
    if not found:
        raise InputError(f"the folder {folder} holds no files")
    return found


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not _NO_DATA.fullmatch(entry.name))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error


def _files(path: Path) -> list[Path]:
    return [file for entry in _entries(path) for file in _files(entry)] if path.is_dir() else [path]


def as_label(name: str) -> str:
    """macOS stores the accents of a name as separate characters."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def file_classes(files: Mapping[Path, str | None], model: Model | None, whole_names: bool) -> dict[Path, str]:
    """A file that has no class yet gets its name, without the extension and without the number of a take.

    With a model, a number is that of a take if only the name without it is a class. In training it is if at least two
    names occur with several numbers, so gesture1 and gesture2 stay two classes.
    """
    names = {file: as_label(_EXTENSION.sub("", file.name)) for file, label in files.items() if label is None}
    stems = {name: _TAKE.sub("", name) for name in names.values() if not whole_names}
    if model:
        stems = {name: stem for name, stem in stems.items() if _is_class(model, stem) and not _is_class(model, name)}
    elif sum(count > 1 for count in Counter(stems.values()).values()) > 1:
        name = next(name for name, stem in stems.items() if name != stem)
        notice(f"numbered files are takes of one class, as {name!r} is of {stems[name]!r}; if not, add --whole-files")
    else:
        stems = {}
    return {file: stems.get(names[file], names[file]) if label is None else label for file, label in files.items()}


def are_named_after_specimens(files: Collection[Path]) -> bool:
    """Whether files of one name, in the folders of several classes, come from one donor or wearer."""
    shared = [name for name, count in Counter(file.name for file in files).items() if count > 1]
    return any(not _UNTITLED.fullmatch(_EXTENSION.sub("", name)) for name in shared)


def are_named_after_classes(names: Collection[str], model: Model) -> bool:
    """Whether files of these names need no --label-from-file. A file that is called 1.csv may just be the first."""
    known = [_is_class(model, name) and number_in(name) is None for name in names]
    return any(known) if model.is_one_class else all(known)


def _is_class(model: Model, name: str) -> bool:
    return model.head.is_normal(name) if isinstance(model.head, OneClass) else name in map(str, model.classes)
