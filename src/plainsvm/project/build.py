"""`build`: from a project file to a pack."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from plainsvm import progress
from plainsvm.api.predict import compare, predict_runs
from plainsvm.codegen.generate import generate, refuse_other_interface
from plainsvm.codegen.program import Program
from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.files import PathLike, read_file
from plainsvm.model import Model
from plainsvm.progress import say
from plainsvm.project import pack
from plainsvm.project.acceptance import costs_of, judge
from plainsvm.project.checks import all_checks
from plainsvm.project.definition import Project
from plainsvm.project.evidence import describe_code, describe_model, describe_tools, this_platform
from plainsvm.project.model_source import compacted, full_model
from plainsvm.project.parsing import parse_project
from plainsvm.project.performance import bin_pictures, count_split, measure_performance
from plainsvm.project.previous import describe_changes, identifying_file, read_previous
from plainsvm.project.splits import Paths, files_in_folders, read_test, with_folders_opened
from plainsvm.text import counted
from plainsvm.validation.evidence import DataEvidence, Evidence, File, overall_verdict
from plainsvm.validation.harness.module import Module
from plainsvm.validation.metrics.divergence import map_divergence
from plainsvm.validation.metrics.leakage import find_leakage
from plainsvm.validation.proof.harness import proof_files
from plainsvm.validation.verify.misra import check_misra
from plainsvm.validation.verify.result import Verification
from plainsvm.validation.verify.verify import choose_compilers, verify
from plainsvm.version import __version__


def build(project: PathLike, directory: PathLike, *, allow_pickle: bool = False) -> Evidence:
    """Run the job that a project file describes, and write the pack into `directory`.

    A failed criterion or check does not raise: the pack is written, and the evidence's verdict is FAIL.
    `allow_pickle` lets the project import a pickle, which runs whatever code it holds.
    """
    with pack.locked(Path(directory)) as lock:
        return _build(Path(project), Path(directory), allow_pickle, lock)


def _build(source: Path, folder: Path, allow_pickle: bool, lock: IO[bytes]) -> Evidence:
    text = read_file(source)
    definition = parse_project(text, str(source))
    definition = with_folders_opened(definition, files_in_folders(definition, source.parent))
    paths = {name: source.parent / name for name in definition.files}
    if definition.previous:
        paths[definition.previous] = identifying_file(paths[definition.previous])
    elif definition.criteria.max_accuracy_loss is not None or definition.criteria.max_recall_loss:
        raise InputError(f"{source}: a limit on a loss needs `previous`, the model or the pack that this one replaces")
    hashes = {name: pack.file_sha256(path) for name, path in paths.items()}
    copies = _data_copies(definition)
    inputs = [source, *paths.values()]
    # What can be refused is refused before the long work.
    pack.check_room(folder, [pack.PROJECT, pack.MODEL, *pack.REPORTS, *definition.sources, *copies], inputs)
    _date()
    choose_compilers(("host", *definition.code.targets), definition.code.cc)

    with _notices(source.parent) as notes:
        evidence, files = _gather(definition, paths, hashes, {pack.PROJECT: text}, allow_pickle, folder)
    stored = evidence.replace(notes=list(dict.fromkeys(notes))).model_dump_json(indent=1) + "\n"
    evidence = Evidence.model_validate_json(stored)  # the report sees nothing that the file does not hold

    say("Writing the report")
    from plainsvm.validation.report.rendering import render_report
    from plainsvm.validation.report.sbom import bill_of_materials

    html, pdf = render_report(evidence)
    files |= dict(zip(pack.REPORTS, (stored.encode(), html, pdf, bill_of_materials(evidence)), strict=True))
    for name in sorted(copies.keys() & files.keys()):
        raise InputError(f"data.include: the pack has a file {name} of its own; rename the data file")
    files |= {name: read_file(paths[given]) for name, given in copies.items()}
    pack.write_pack(folder, files | pack.git_attributes(folder, files), inputs, lock)
    return evidence


def _date() -> str:
    """Today, or the day that a reproducible build sets."""
    seconds = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        return (datetime.fromtimestamp(int(seconds), UTC) if seconds else datetime.now(UTC)).date().isoformat()
    except (ValueError, OverflowError, OSError) as error:
        raise InputError(f"SOURCE_DATE_EPOCH is {seconds!r}, which is no number of seconds since 1970") from error


def _data_copies(project: Project) -> dict[str, str]:
    """Data files by their place in the pack: where the project's copy looks for them, if that is inside."""
    names = dict.fromkeys((*project.data.train, *project.data.test)) if project.data.include else {}
    return {name if pack.is_inner(name) else f"data/{n}/{Path(name).name}": name for n, name in enumerate(names, 1)}


@contextmanager
def _notices(folder: Path) -> Iterator[list[str]]:
    """What the build tells the user belongs in the report too, with paths as the project file has them."""
    notes: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        notes.append(record.getMessage().replace(f"{folder}{os.sep}", "") if folder.parts else record.getMessage())
        return notes.count(notes[-1]) == 1

    progress.log.addFilter(keep)
    try:
        yield notes
    finally:
        progress.log.removeFilter(keep)


@dataclass(frozen=True, eq=False)
class _Code:
    program: Program
    files: dict[str, bytes]
    verification: Verification


def _verified_code(project: Project, model: Model, test: Dataset, replaced: Path) -> _Code:
    code = project.code
    targets = ["host", *code.microcontrollers]
    say(f"Generating {code.arithmetic} code, and verifying it on {', '.join(targets)}")
    with tempfile.TemporaryDirectory(prefix="plainsvm-") as temporary:
        folder = Path(temporary)
        program = generate(
            model, folder, project.name, code.arithmetic, firmware=True, without=code.without, shortcut=code.shortcut
        )
        if not code.new_interface:
            refuse_other_interface(program, replaced, project.name, "new_interface = true under [code]")
        verification = verify(
            folder,
            test,
            targets=targets,
            cc=code.cc,
            prove=code.prove,
            exhaustive=code.exhaustive,
            board_test=folder / pack.VECTORS,
        )
        written = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in written}
    files |= {name: text.encode() for name, text in proof_files(Module(program, project.name, files)).items()}
    return _Code(program, files, _without_rows(verification))


def _without_rows(verification: Verification) -> Verification:
    """A failed check quotes its input as a list of numbers. That may be a test row, which the pack must not hold."""
    quoted, instead = re.compile(r"(?<!\w)\[[-+.,\d einfa]+\]"), "(an input that 'plainsvm verify' shows)"
    checks = tuple(check.replace(detail=quoted.sub(instead, check.detail)) for check in verification.checks)
    return verification.replace(checks=checks)


def _gather(
    project: Project, paths: Paths, hashes: dict[str, str], files: dict[str, bytes], allow_pickle: bool, replaced: Path
) -> tuple[Evidence, dict[str, bytes]]:
    """The evidence, and `files` with the model and the code. `replaced` is the folder of any earlier pack."""
    previous = read_previous(paths[project.previous]) if project.previous else None
    full, given = full_model(project, paths, allow_pickle)
    training, held_out = (given.data, given.held_out) if given else (None, None)
    test, subgroups = read_test(project, paths, full, held_out)
    model = compacted(project, full, training)
    code = _verified_code(project, model, test, replaced)
    files = files | {pack.MODEL: model.to_json().encode()} | code.files
    misra = check_misra({name: files[name].decode() for name in project.sources})

    say(f"Measuring on {counted(len(test), 'test row')}")
    run_code = partial(predict_runs, model, arithmetic=project.code.arithmetic)
    performance, prediction = measure_performance(project, model, test, subgroups, run_code)
    costs, comparison = costs_of(code.verification), None
    if previous:
        same_rows = read_test(project, paths, previous.model, held_out)[0]
        comparison = compare(previous.model, model, test, project.code.arithmetic, data_before=same_rows)
    criteria = judge(project.criteria, performance.evaluation, costs, comparison.paired if comparison else None)
    leakage = None if training is None else find_leakage(training, test)
    checks = all_checks(project, leakage, performance.evaluation, code.verification, misra)
    vectors = [name for name in files if name.startswith(f"{pack.VECTORS}/")]
    identified = [pack.PROJECT, pack.MODEL, *project.sources, *vectors]
    given_models = [name for name in project.files if name not in (*project.data.train, *project.data.test)]
    suffixes = {project.previous: f"/{pack.HASHES}"} if previous and previous.pack else {}
    known_rows = test.x if training is None else np.concatenate([training.x, test.x])
    regions, side_by_side = bin_pictures(model, test, prediction, performance.evaluation)
    evidence = Evidence(
        generator=__version__,
        name=project.name,
        arithmetic=project.code.arithmetic,
        date=_date(),
        platform=this_platform(),
        seeds={"split, training and noise": project.seed}
        | ({"compaction": project.compact.seed} if project.compact else {}),
        verdict=overall_verdict(criteria, checks, code.verification),
        criteria=criteria,
        checks=checks,
        statements=project.statements,
        files=[File(path=name, sha256=pack.sha256(files[name])) for name in identified],
        given_models=[File(path=name + suffixes.get(name, ""), sha256=hashes[name]) for name in given_models],
        notes=[],
        data=DataEvidence(
            training_files=[File(path=name, sha256=hashes[name]) for name in project.data.train],
            test_files=[File(path=name, sha256=hashes[name]) for name in project.data.test],
            training=None if training is None else count_split(training),
            test=count_split(test),
            leakage=leakage,
            simulated=project.data.simulated,
            included=project.data.include,
        ),
        model=describe_model(model, project.origin, training),
        performance=performance,
        regions=regions,
        runs_side_by_side=side_by_side,
        compaction=None if model is full else compare(full, model, test),
        divergence=None if model is full else map_divergence(full, model),
        code=describe_code(code.program, project.name, known_rows),
        verification=code.verification,
        misra=misra,
        tools=describe_tools(code.verification, misra),
        changes=None,
    )
    if previous and comparison:
        evidence = evidence.replace(
            changes=describe_changes(previous, project, comparison, criteria, evidence.data, costs)
        )
    return evidence, files
