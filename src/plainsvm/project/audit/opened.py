"""A pack under audit: its parts, read when a check needs them, and what the checks have had to leave out."""

from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from plainsvm.errors import CheckFailed, InputError
from plainsvm.files import read_file
from plainsvm.model import Model, load
from plainsvm.project import pack
from plainsvm.project.audit.differences import first_difference
from plainsvm.project.definition import Project
from plainsvm.project.evidence import this_platform
from plainsvm.project.parsing import parse_project
from plainsvm.project.splits import with_folders_opened
from plainsvm.validation.evidence import FORMAT_VERSION, Evidence, read_evidence
from plainsvm.version import __version__

RELEASES = {"0.1.0": 1, "0.2.0": 2} | {__version__: FORMAT_VERSION}
"""The format of the evidence that each release wrote. A pack that names any other release is not believed."""


class Unreadable(CheckFailed):
    """A file that several checks need is missing or damaged."""


class OpenedPack:
    """Checks read the files as they lie, whatever SHA256SUMS says of them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.listing = folder, pack.read_listing(folder)
        self.left_out: list[str] = []

    def path(self, name: str) -> Path:
        if not pack.is_inner(name) or not (self.folder / name).is_file():
            raise Unreadable(f"{name} is missing")
        if self.listing and name not in self.listing.hashes:
            raise Unreadable(f"{pack.HASHES} does not list {name}")
        return self.folder / name

    def read(self, name: str) -> bytes:
        return read_file(self.path(name))

    def holds(self, name: str, content: bytes) -> bool:
        try:
            return self.read(name) == content
        except Unreadable:
            return False

    @cached_property
    def evidence(self) -> Evidence:
        try:
            return read_evidence(self.read(pack.EVIDENCE))
        except InputError as error:
            raise Unreadable(f"{pack.EVIDENCE} is damaged: {error}") from error

    @cached_property
    def project(self) -> Project:
        data = self.evidence.data
        try:
            project = parse_project(self.read(pack.PROJECT), pack.PROJECT)
            if self.evidence.generator in ("0.1.0", "0.2.0"):
                project = project.model_copy(update={"data": project.data.replace(whole_files=True)})
            return with_folders_opened(project, [file.path for file in (*data.training_files, *data.test_files)])
        except InputError as error:
            raise Unreadable(str(error)) from error

    @cached_property
    def model(self) -> Model:
        try:
            return load(self.path(pack.MODEL))
        except InputError as error:
            raise Unreadable(str(error)) from error

    @property
    def release(self) -> str:
        return self.listing.version if self.listing else self.evidence.generator

    @property
    def is_current(self) -> bool:
        """This release built it, and so can make each of its files again."""
        return self.release == __version__

    def built_alike(self, *libraries: str) -> bool:
        """On this kind of machine, with the versions of these libraries that are installed here."""
        recorded = {tool.name: tool.version for tool in self.evidence.tools}
        return self.evidence.platform == this_platform() and all(recorded.get(n) == version(n) for n in libraries)

    def differences(self, expected: dict[str, object], ignored: tuple[str, ...] = ()) -> list[str]:
        """Where the evidence differs from these values, which are given by their dotted keys."""
        faults = []
        for key, found in expected.items():
            recorded: object = self.evidence
            for part in key.split("."):
                recorded = getattr(recorded, part)
            if place := first_difference(found, recorded, key, ignored, only_recorded=not self.is_current):
                faults.append(f"{pack.EVIDENCE}: {place}")
        return faults
