"""The folder of generated files: writing it, finding its modules again, and telling when it is stale."""

import os
from collections.abc import Sequence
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
from plainsvm.model import Model, check_model, load
from plainsvm.model.interface import Interface
from plainsvm.provenance import read_provenance
from plainsvm.text import some_of
from plainsvm.version import __version__

MANIFEST_SUFFIX = ".plainsvm.json"


class Manifest(BaseModel, frozen=True):
    """NAME.plainsvm.json: how the module NAME was generated, and which files plainsvm wrote for it."""

    name: str
    arithmetic: str
    generator: str
    interface: str | None = None
    """The identifier of its Interface. Release 0.1.0 recorded none."""
    without: tuple[str, ...] = ()
    shortcut: int | None = None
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
        interface=program.interface.identifier,
        without=program.without,
        shortcut=program.shortcut.budget if program.shortcut else None,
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


def stale_files(program: Program, directory: Path, name: str, firmware: bool = False) -> dict[str, str]:
    """The files that `generate` would create or change, with their new text."""
    earlier = _earlier(directory, name)
    # NAME_firmware holds copies of the sources, so while it is there it must never fall behind them.
    firmware |= bool(earlier and earlier.firmware) and (directory / firmware_folder(name)).is_dir()
    return {
        path: text
        for path, text in render_files(program, name, firmware).items()
        if not (directory / path).is_file() or _content(directory / path) != text.encode()
    }


def default_arithmetic(model: Model) -> str:
    """The one that the model was compacted for, or else float32."""
    check_model(model)
    compaction = read_provenance(model.provenance).compaction
    return str((compaction and compaction.budget.get("arithmetic")) or "float32")


def interface_changes(program: Program, directory: PathLike, name: str) -> list[str]:
    """How the program's interface differs from that of the module which the folder holds under this name."""
    earlier, later = _earlier(Path(directory), name), program.interface
    if not earlier or earlier.interface == later.identifier:
        return []
    try:
        model = earlier.model(directory)
    except InputError:
        return ["the earlier model cannot be read, so any input or class may differ"]
    interface, header = Interface.of(model, earlier.arithmetic), Path(directory, f"{name}.h")
    if earlier.interface:
        is_its_model = earlier.interface == interface.identifier
    else:
        is_its_model = not header.is_file() or model.identifier.encode() in read_file(header)
    if not is_its_model:
        return [f"{name}.model.json has been replaced, so any input or class may differ"]
    return interface.changes_to(later)


def refuse_other_interface(program: Program, directory: PathLike, name: str, permit: str) -> None:
    """`permit` is how the user allows another one."""
    if changes := interface_changes(program, directory, name):
        keeping = ". To keep an input's step, give it to training with --step" * any(
            change.startswith("one count") for change in changes
        )
        raise InputError(
            f"{directory} holds the module {name} with another interface, so firmware that was written for it could "
            f"get wrong classes: {some_of(changes, 4)}{keeping}. Once the firmware suits the new interface, "
            f"{program.interface.identifier}, allow it with {permit}"
        )


def generate(
    model: Model,
    directory: PathLike,
    name: str = "model",
    arithmetic: str | None = None,
    firmware: bool = False,
    *,
    without: Sequence[str] = (),
    shortcut: int | None = None,
    new_interface: bool = False,
) -> Program:
    """Write NAME.h, NAME.c, NAME.py, NAME.cmake, NAME.mk, a copy of the model and a manifest.

    The arithmetic is by default the one that the model was compacted for, or else float32. `without=["runs"]` leaves
    out the run functions. A module with other inputs, steps or classes is replaced only with `new_interface`.
    `shortcut` adds NAME_classify, which first looks the class up in a table of at most so many bytes.

    `firmware` adds the folder NAME_firmware: libraries for Arduino, PlatformIO and Zephyr, and examples. Later calls
    keep it up to date for as long as it exists. Only plainsvm's own files are replaced, and only those that change.
    """
    directory = Path(directory)
    earlier = _earlier(directory, name)
    program = build(model, arithmetic or default_arithmetic(model), without, shortcut)
    if not new_interface:
        refuse_other_interface(program, directory, name, "--new-interface (in CMake, by that INTERFACE_ID)")
    changes = stale_files(program, directory, name, firmware)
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
