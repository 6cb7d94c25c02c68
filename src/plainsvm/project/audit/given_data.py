"""Finding the data of a pack by its hashes, and reading it as the build did."""

from functools import cached_property
from pathlib import Path

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import CheckFailed, InputError
from plainsvm.files import read_file, write_files
from plainsvm.project import pack
from plainsvm.project.audit.opened import OpenedPack, Unreadable
from plainsvm.project.splits import Training, read_test, read_training
from plainsvm.text import some_of


class GivenData:
    """The project's data files, as far as the pack or the auditor has them."""

    def __init__(self, opened: OpenedPack, given: list[Path], temporary: Path) -> None:
        self.opened, self.given, self.temporary = opened, given, temporary

    @cached_property
    def paths(self) -> dict[str, Path]:
        """A file's name may name its run, so a file that has been renamed is read from a copy."""
        data, folder, listing = self.opened.evidence.data, self.opened.folder, self.opened.listing
        wanted = {file.path: file.sha256 for file in (*data.training_files, *data.test_files)}
        listed = listing.hashes.items() if listing else wanted.items()
        found = {digest: folder / name for name, digest in listed if pack.is_inner(name) and digest in wanted.values()}
        found = {digest: path for digest, path in found.items() if path.is_file() and pack.file_sha256(path) == digest}
        ways = [Path(name).parts for name in wanted]
        for path in self.given:
            # The folder may be the project's own, or any on the way from there to a file.
            named = dict.fromkeys(path.joinpath(*parts[k:]) for parts in ways for k in range(len(parts)))
            files = [file for file in named if file.is_file()] if path.is_dir() else [path]
            if not files:
                raise Unreadable(f"{path} holds none of {some_of(list(wanted))}")
            for file in files:
                if (digest := pack.file_sha256(file)) not in wanted.values():
                    raise Unreadable(f"{file} is none of the data files that the pack was built from")
                found[digest] = file
        paths = {name: found[digest] for name, digest in wanted.items() if digest in found}
        for number, (name, path) in enumerate(paths.items()):
            if path.name != Path(name).name:
                paths[name] = self.temporary / str(number) / Path(name).name
                write_files({paths[name]: read_file(path)})
        return paths

    def lacking(self, for_training_too: bool) -> list[str]:
        files = self.opened.project.data
        needed = (*files.train, *files.test) if for_training_too else files.test or files.train
        return [name for name in needed if name not in self.paths]

    @cached_property
    def training(self) -> Training | None:
        project, model = self.opened.project, self.opened.model
        if not project.data.train or self.lacking(for_training_too=True):
            return None
        apart = self.opened.evidence.version == 1  # 0.1.0 let identical rows part
        return read_training(project, self.paths, model.feature_names, model, copies_apart=apart)

    @cached_property
    def test(self) -> tuple[Dataset, list[Categories]]:
        held_out = self.training.held_out if self.training else None
        return read_test(self.opened.project, self.paths, self.opened.model, held_out)

    @property
    def test_rows(self) -> Dataset | None:
        """For the checks that can do without them. What is wrong with the data is reported with the figures."""
        try:
            return None if self.lacking(for_training_too=False) else self.test[0]
        except (CheckFailed, InputError):
            return None
