"""The folder of generated files: writing it, finding its modules again, and telling when it is stale."""

import os
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel, ValidationError

from plainsvm.codegen.backends.firmware import firmware_folder, render_build_files, render_firmware
from plainsvm.codegen.backends.names import check_name
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.build import build
from plainsvm.codegen.program import Program
from plainsvm.errors import InputError
from plainsvm.files import PathLike, read_file, write_files
from plainsvm.model import Model, load
from plainsvm.version import __version__

MANIFEST_SUFFIX = ".plainsvm.json"


class Manifest(BaseModel, frozen=True):
    """NAME.plainsvm.json: how the module NAME was generated, and which files plainsvm wrote for it."""

    name: str
    arithmetic: str
    generator: str
    files: tuple[str, ...]
    firmware: dict[str, str] = {}
    """The SHA-256 of each file in NAME_firmware. Examples invite edits, and an edited one must not be lost."""

    def model(self, directory: PathLike) -> Model:
        return load(Path(directory, f"{self.name}.model.json"))


def render_files(program: Program, name: str, firmware: bool = False) -> dict[str, str]:
    """Every file that `generate` writes, by its path within the folder."""
    sources = render_sources(program, name)
    extras = render_firmware(program, name, sources) if firmware else {}
    files = sources | render_build_files(program, name) | {f"{name}.model.json": program.model.to_json()} | extras
    manifest = Manifest(
        name=name,
        arithmetic=program.arithmetic.name,
        generator=__version__,
        files=tuple(files),
        firmware={path: sha256(text.encode()).hexdigest() for path, text in extras.items()},
    )
    return files | {name + MANIFEST_SUFFIX: manifest.model_dump_json(indent=1, exclude_defaults=True) + "\n"}


def _read_manifest(path: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(read_file(path))
    except ValidationError as error:
        raise InputError(f"{path} is damaged ({error.errors()[0]['msg']}); remove it and generate again") from error
    check_name(manifest.name)
    return manifest


def _manifests(directory: PathLike) -> dict[str, Path]:
    paths = sorted(Path(directory).glob(f"*{MANIFEST_SUFFIX}"))
    return {path.name.removesuffix(MANIFEST_SUFFIX): path for path in paths}


def find_module(directory: PathLike, name: str | None = None) -> Manifest:
    """The module of that name in the folder, or its only one."""
    found = _manifests(directory)
    if not found:
        raise InputError(
            f"{directory} holds no generated code: there is no NAME{MANIFEST_SUFFIX}; run `plainsvm generate`"
        )
    if name is None and len(found) == 1:
        (name,) = found
    if name not in found:
        raise InputError(f"{directory} holds the modules {', '.join(found)}; choose one with --name")
    return _read_manifest(found[name])


def _earlier(directory: Path, name: str) -> Manifest | None:
    check_name(name)
    found = _manifests(directory)
    for other in found.keys() - {name}:
        if other.upper() == name.upper():
            raise InputError(
                f"{directory} holds the module {other}, whose macros {name} would share; choose another name"
            )
    return _read_manifest(found[name]) if name in found else None


def _content(file: Path) -> bytes:
    """A checkout with Windows line ends is neither stale nor edited."""
    return read_file(file).replace(b"\r\n", b"\n")


def _changes(program: Program, directory: Path, name: str, firmware: bool, earlier: Manifest | None) -> dict[str, str]:
    # NAME_firmware holds copies of the sources, so while it is there it must never fall behind them.
    firmware |= bool(earlier and earlier.firmware) and (directory / firmware_folder(name)).is_dir()
    return {
        path: text
        for path, text in render_files(program, name, firmware).items()
        if not (directory / path).is_file() or _content(directory / path) != text.encode()
    }


def stale_files(
    model: Model, directory: PathLike, name: str = "model", arithmetic: str = "float32", firmware: bool = False
) -> list[str]:
    """The files that `generate` would create or change."""
    earlier = _earlier(Path(directory), name)
    return list(_changes(build(model, arithmetic), Path(directory), name, firmware, earlier))


def generate(
    model: Model, directory: PathLike, name: str = "model", arithmetic: str = "float32", firmware: bool = False
) -> Program:
    """Write NAME.h, NAME.c, NAME.py, NAME.cmake, NAME.mk, a copy of the model and a manifest.

    `firmware` adds the folder NAME_firmware: libraries for Arduino, PlatformIO and Zephyr, and examples. Later calls
    keep it up to date for as long as it exists. Only plainsvm's own files are replaced, and only those that change.
    """
    directory = Path(directory)
    earlier, program = _earlier(directory, name), build(model, arithmetic)
    changes = _changes(program, directory, name, firmware, earlier)
    for path in changes:
        file = directory / path
        if not os.path.lexists(file):
            continue
        if not earlier or path not in (*earlier.files, name + MANIFEST_SUFFIX):
            raise InputError(f"{file} exists and was not generated; move it, or choose another folder or name")
        if path in earlier.firmware and sha256(_content(file)).hexdigest() != earlier.firmware[path]:
            raise InputError(f"{file} was edited since it was generated; move it elsewhere, or remove it")
    # The manifest goes first, so that whatever an interrupted run has written is known as plainsvm's own.
    write_files({directory / path: text for path, text in reversed(changes.items())})
    return program
