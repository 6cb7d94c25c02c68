"""Finding the data of a pack, and working out its figures again."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from plainsvm.files import read_file, write_files
from plainsvm.model import Model
from plainsvm.progress import say
from plainsvm.project import pack
from plainsvm.project.audit.differences import first_difference, judged
from plainsvm.project.definition import Project
from plainsvm.project.figures import count_split, measure_performance
from plainsvm.project.splits import read_test, read_training
from plainsvm.text import counted, some_of
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.metrics.leakage import find_leakage
from plainsvm.validation.verify.result import Check


def find_data(folder: Path, listing: pack.Listing, evidence: Evidence, given: list[Path]) -> dict[str, Path] | str:
    """Where the project's data files lie, or why what was given is not that data."""
    wanted = {file.path: file.sha256 for file in (*evidence.data.training_files, *evidence.data.test_files)}
    found = {digest: folder / name for name, digest in listing.hashes.items()}
    for path in given:
        named = dict.fromkeys(path / part for name in wanted for part in (name, Path(name).name))
        files = [file for file in named if file.is_file()] if path.is_dir() else [path]
        if not files:
            return f"{path} holds none of {some_of(list(wanted))}"
        for file in files:
            if (digest := pack.file_sha256(file)) not in wanted.values():
                return f"{file} is none of the data files that the pack was built from"
            found[digest] = file
    return {name: found[digest] for name, digest in wanted.items() if digest in found}


def check_figures(paths: dict[str, Path] | str, evidence: Evidence, project: Project, model: Model) -> Iterator[Check]:
    if isinstance(paths, str):
        yield judged("figures", [paths], "")
        return
    files, recorded = project.data, evidence.data
    lacking = {
        "figures": [name for name in files.test or files.train if name not in paths],
        "overlap of data": [name for name in (*files.train, *files.test) if name not in paths],
    }
    for name, missing in lacking.items():
        if missing:
            yield Check(name=name, outcome="not run", detail=f"not rechecked: it needs {some_of(missing)}")
    if lacking["figures"]:
        return
    say("Working out the figures again")
    with tempfile.TemporaryDirectory(prefix="plainsvm-") as temporary:
        paths = _under_their_names(paths, Path(temporary))
        readable = files.train and not lacking["overlap of data"]
        training = read_training(project, paths, model.feature_names, model) if readable else None
        test, subgroups = read_test(project, paths, model, training.held_out if training else None)
    performance = measure_performance(project, model, test, subgroups)[0]
    places = [
        first_difference(performance, evidence.performance, "performance"),
        first_difference(count_split(test), recorded.test, "data.test"),
    ]
    yield judged(
        "figures", [f"{pack.EVIDENCE}: {p}" for p in places if p], f"the same, from {counted(len(test), 'test row')}"
    )
    if training:
        places = [
            first_difference(find_leakage(training.data, test), recorded.leakage, "data.leakage"),
            first_difference(count_split(training.data), recorded.training, "data.training"),
        ]
        yield judged("overlap of data", [f"{pack.EVIDENCE}: {p}" for p in places if p], "as the report states it")
    elif not files.train:
        yield Check(name="overlap of data", outcome="not run", detail="the project names no training data")


def _under_their_names(paths: dict[str, Path], folder: Path) -> dict[str, Path]:
    """A file's name may name its run, so a file that has been renamed is read from a copy."""
    placed = dict(paths)
    for number, (name, path) in enumerate(paths.items()):
        if path.name != Path(name).name:
            placed[name] = folder / str(number) / Path(name).name
            write_files({placed[name]: read_file(path)})
    return placed
