"""Change control: the model or the pack that a project replaces, and how the new one differs from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from plainsvm.errors import InputError
from plainsvm.files import read_file
from plainsvm.model import Model, load
from plainsvm.project import pack
from plainsvm.project.acceptance import footprints, judge_other
from plainsvm.project.definition import Project
from plainsvm.project.parsing import parse_project
from plainsvm.text import counted, some_of
from plainsvm.validation import formatting
from plainsvm.validation.evidence import Changes, DataEvidence, Evidence, LimitChange, PreviousPack, read_evidence
from plainsvm.validation.metrics.comparison import Comparison
from plainsvm.validation.metrics.criteria import Criterion
from plainsvm.validation.verify.result import Cost


@dataclass(frozen=True)
class Previous:
    model: Model
    pack: tuple[Project, Evidence] | None


def identifying_file(path: Path) -> Path:
    """A pack is known by its list of hashes."""
    return path / pack.HASHES if path.is_dir() else path


def read_previous(path: Path) -> Previous:
    """`path` is a model file or the list of hashes of a pack."""
    if path.name != pack.HASHES:
        return Previous(load(path), None)
    folder = path.parent
    listing = pack.read_listing(folder)
    for name in (pack.PROJECT, pack.MODEL, pack.EVIDENCE):
        if not (listing and pack.is_intact(folder, name, listing.hashes.get(name, ""))):
            raise InputError(f"previous: {folder / name} is not as its pack lists it; run `plainsvm audit {folder}`")
    try:
        evidence = read_evidence(read_file(folder / pack.EVIDENCE))
    except InputError as error:
        raise InputError(f"previous: cannot read {folder / pack.EVIDENCE}: {error}") from error
    project = parse_project(read_file(folder / pack.PROJECT), str(folder / pack.PROJECT))
    return Previous(load(folder / pack.MODEL), (project, evidence))


def describe_changes(
    previous: Previous,
    project: Project,
    comparison: Comparison,
    criteria: list[Criterion],
    data: DataEvidence,
    costs: Mapping[str, Cost | None],
) -> Changes:
    classes = comparison.after.model_classes
    before = judge_other(project.criteria, classes, comparison.before, footprints(previous.model, project))
    if previous.pack is None:
        return Changes(comparison=comparison, criteria_before=before)
    old_project, old = previous.pack
    old_limits, old_classes = old_project.criteria, previous.model.classes
    # Judged again, so that they are worded as today's, and a class that has been dropped is still among them.
    as_they_were = judge_other(
        old_limits,
        old_classes,
        comparison.before,
        dict.fromkeys(old_project.code.microcontrollers),
        comparison.paired if old.changes else None,
    )
    on_this_model = judge_other(old_limits, old_classes, comparison.after, costs, comparison.paired)
    earlier = PreviousPack(
        date=old.date,
        generator=old.generator,
        arithmetic=old.arithmetic,
        verdict=old.verdict,
        accuracy=old.performance.evaluation.correct,
        limits=list(_limit_changes(as_they_were, criteria, on_this_model)),
        data_changes=list(_data_changes(old_project, old.data, project, data)),
    )
    return Changes(comparison=comparison, criteria_before=before, pack=earlier)


def _limit_changes(old: list[Criterion], new: list[Criterion], old_on_new: list[Criterion]) -> Iterator[LimitChange]:
    before, after, outcomes = ({criterion.name: criterion for criterion in each} for each in (old, new, old_on_new))
    for name in before | after:
        was, now = before.get(name), after.get(name)
        worded = [formatting.limit(criterion) if criterion else "none" for criterion in (was, now)]
        if worded[0] != worded[1]:
            yield LimitChange(
                name=name,
                before=worded[0],
                after=worded[1],
                loosened=was is not None and (now is None or now.is_looser_than(was)),
                meets_earlier=None if was is None else name in outcomes and outcomes[name].outcome == "passed",
            )


def _data_changes(old_project: Project, old: DataEvidence, project: Project, new: DataEvidence) -> Iterator[str]:
    """Of the test data. Files are known by their content, so a new name is no change."""
    was, now = ({file.sha256: file.path for file in data.test_files or data.training_files} for data in (old, new))
    for files, others, change in ((was, now, "no longer used"), (now, was, "new or changed")):
        if paths := [path for digest, path in files.items() if digest not in others]:
            yield f"{change}: {some_of(paths)}"
    shares = [each.data.test_share and (round(1 / each.data.test_share), each.seed) for each in (old_project, project)]
    if shares[0] != shares[1]:
        yield "other rows are held out"
    if old.test != new.test:
        sizes = [counted(data.test.rows, "row") + f" in {counted(data.test.runs or 1, 'run')}" for data in (old, new)]
        yield f"{sizes[1]}, in place of {sizes[0]}" if sizes[0] != sizes[1] else "the classes have other counts"
