"""Finding the data of a pack, and working out its figures again."""

from functools import cached_property
from pathlib import Path

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import CheckFailed, InputError
from plainsvm.files import read_file, write_files
from plainsvm.progress import say
from plainsvm.project import pack
from plainsvm.project.audit.differences import judged
from plainsvm.project.audit.opened import OpenedPack, Unreadable
from plainsvm.project.evidence import describe_model
from plainsvm.project.performance import bin_pictures, count_split, independence, measure_performance
from plainsvm.project.splits import Training, read_test, read_training
from plainsvm.text import counted, some_of
from plainsvm.validation.evidence import INDEPENDENCE
from plainsvm.validation.metrics.leakage import find_leakage, rows_in_model
from plainsvm.validation.metrics.robustness import Predict
from plainsvm.validation.verify.result import Check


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
        for path in self.given:
            named = dict.fromkeys(path / part for name in wanted for part in (name, Path(name).name))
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


def check_figures(opened: OpenedPack, data: GivenData, predict: Predict, regenerated: bool) -> Check:
    """Code that was not regenerated is asked only for its classes, counts and verdicts."""
    if missing := data.lacking(for_training_too=False):
        return Check(name="figures", outcome="not run", detail=f"not rechecked: it needs {some_of(missing)}")
    say("Working out the figures again")
    test, subgroups = data.test
    if not regenerated and opened.evidence.performance.readings:
        opened.left_out.append("each run's stated reason, correction and risk")
    version = opened.evidence.version
    performance, prediction = measure_performance(opened.project, opened.model, test, subgroups, predict, version)
    expected: dict[str, object] = {"performance": performance, "data.test": count_split(test)}
    if opened.is_current:
        pictures = bin_pictures(opened.model, test, prediction, performance.evaluation)
        expected |= dict(zip(("regions", "runs_side_by_side"), pictures, strict=True))
    faults = opened.differences(expected, () if regenerated else ("reason", "readings"))
    return judged("figures", faults, f"the same, from {counted(len(test), 'test row')}")


def check_overlap(opened: OpenedPack, data: GivenData) -> Check:
    """By today's rules, which may find what the release that built the pack did not."""
    name, project, model = "overlap of data", opened.project, opened.model
    missing = data.lacking(for_training_too=True)
    if (test := data.test_rows) is None:
        return Check(name=name, outcome="not run", detail=f"not rechecked: it needs {some_of(missing) or 'the data'}")
    faults, leakage = [], None
    if data.training:
        leakage = find_leakage(data.training.data, test)
        expected: dict[str, object] = {"data.leakage": leakage, "data.training": count_split(data.training.data)}
        if opened.is_current:
            expected["model.training_rows"] = describe_model(model, project.origin, data.training.data).training_rows
        faults += opened.differences(expected)
    found = independence(project, leakage, rows_in_model(model, test))
    if found.outcome == "failed" and not any(
        c.name == INDEPENDENCE and c.outcome == "failed" for c in opened.evidence.checks
    ):
        faults.append(f"the report does not say that {found.detail.rpartition('; ')[0]}")
    if faults or data.training:
        return judged(name, faults, "as the report states it")
    detail = f"not rechecked: it needs {some_of(missing)}" if missing else "the project names no training data"
    return Check(name=name, outcome="not run", detail=detail)
