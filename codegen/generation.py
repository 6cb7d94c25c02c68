"""The folder of generated files: writing it, finding its modules again, and telling when it is stale."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from plainsvm.codegen.building import build
from plainsvm.codegen.names import check_name
from plainsvm.codegen.program import Program
from plainsvm.codegen.sources import render_sources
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

    def model(self, directory: PathLike) -> Model:
        return load(Path(directory, f"{self.name}.model.json"))


def render_files(program: Program, name: str) -> dict[str, str]:
    """Every file that `generate` writes, by its path within the folder."""
    files = render_sources(program, name) | {f"{name}.model.json": program.model.to_json()}
    manifest = Manifest(name=name, arithmetic=program.arithmetic.name, generator=__version__, files=tuple(files))
    return files | {name + MANIFEST_SUFFIX: manifest.model_dump_json(indent=1) + "\n"}


def _read_manifest(path: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(read_file(path))
    except ValidationError as error:
        raise InputError(f"{path} is damaged ({error.errors()[0]['msg']}); remove it and generate again") from error
    check_name(manifest.name)
    return manifest


def find_module(directory: PathLike, name: str | None = None) -> Manifest:
    """The module of that name in the folder, or its only one."""
    found = {
        path.name.removesuffix(MANIFEST_SUFFIX): path for path in sorted(Path(directory).glob(f"*{MANIFEST_SUFFIX}"))
    }
    if not found:
        raise InputError(
            f"{directory} holds no generated code: there is no NAME{MANIFEST_SUFFIX}; run `plainsvm generate`"
        )
    if name is None and len(found) == 1:
        (name,) = found
    if name not in found:
        raise InputError(f"{directory} holds the modules {', '.join(found)}; choose one with --name")
    return _read_manifest(found[name])


def _differing(directory: Path, files: dict[str, str]) -> list[str]:
    return [
        path
        for path, text in files.items()
        if not (directory / path).is_file() or read_file(directory / path) != text.encode()
    ]


def stale_files(model: Model, directory: PathLike, name: str = "model", arithmetic: str = "float32") -> list[str]:
    """The files that `generate` would create or change."""
    check_name(name)
    return _differing(Path(directory), render_files(build(model, arithmetic), name))


def generate(model: Model, directory: PathLike, name: str = "model", arithmetic: str = "float32") -> Program:
    """Write NAME.h, NAME.c, NAME.py, a copy of the model and a manifest. Only plainsvm's own files are replaced."""
    check_name(name)
    directory, program = Path(directory), build(model, arithmetic)
    files, manifest = render_files(program, name), directory / (name + MANIFEST_SUFFIX)
    own = {manifest.name, *_read_manifest(manifest).files} if manifest.exists() else set()
    changed = _differing(directory, files)
    for path in changed:
        if path not in own and (directory / path).exists():
            raise InputError(
                f"{directory / path} exists and was not generated; move it, or choose another folder or name"
            )
    write_files({directory / path: files[path] for path in reversed(changed)})
    return program
