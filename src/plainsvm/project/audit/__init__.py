"""`audit`: rechecks a pack without training.

A pack may come from anyone. No command in it is run, and no file in it is compiled or imported: the code is generated
again from the model, and only that copy runs, once it has proved identical.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from plainsvm.codegen.build import build
from plainsvm.codegen.generate import render_files
from plainsvm.errors import InputError
from plainsvm.files import PathLike, read_file
from plainsvm.model import Model, Value, load
from plainsvm.project import pack
from plainsvm.project.audit.code import check_by_running
from plainsvm.project.audit.differences import first_difference, judged
from plainsvm.project.audit.figures import check_figures, find_data
from plainsvm.project.audit.hashes import check_hashes
from plainsvm.project.audit.report import check_report
from plainsvm.project.definition import Project
from plainsvm.project.evidence import describe_code
from plainsvm.project.parsing import parse_project
from plainsvm.project.splits import with_folders_opened
from plainsvm.validation.evidence import Evidence, Verdict
from plainsvm.validation.verify.result import Check
from plainsvm.version import __version__

CHECKS = ("hashes", "report", "code", "verification", "vectors", "figures", "overlap of data")
ESSENTIAL = CHECKS[:4]


class Audit(Value):
    passed: bool
    """Nothing failed, and the hashes, the report and the code were all rechecked. The verdict may still be FAIL."""
    verdict: Verdict | None
    """The pack's own. None unless it was rechecked."""
    built_by: str | None
    checks: list[Check]
    other_files: list[str]
    """In the folder, but no part of the pack."""


def audit(directory: PathLike, data: PathLike | Sequence[PathLike] = ()) -> Audit:
    """Recheck a pack without training: its hashes, its report, its code and, given the data, its figures.

    `data` names the data files, which are known by their hashes, or folders that hold them. A failed check does not
    raise: see `passed` and `verdict`.
    """
    folder = Path(directory)
    if not any((folder / name).exists() for name in (pack.HASHES, pack.EVIDENCE)):
        raise InputError(f"{folder} is no audit pack: it has no {pack.HASHES}; `plainsvm build` writes one")
    given = [Path(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]
    for path in given:
        if not path.exists():
            raise InputError(f"cannot read {path}: there is no such file or folder")
    listing, verdict = pack.read_listing(folder), None
    checks = [check_hashes(folder, listing)]
    reason = "not rechecked, because an earlier check failed"
    if listing and listing.version != __version__:
        reason = (
            f"not rechecked: plainsvm {listing.version} built this pack, and this is {__version__}; "
            f"install version {listing.version} and audit again"
        )
    elif listing and checks[0].outcome == "passed":
        try:
            evidence, project, model = _open(folder, listing)
        except InputError as error:
            checks.append(Check(name="report", outcome="failed", detail=str(error)))
        else:
            checks += _recheck(folder, listing, evidence, project, model, given)
            verdict = evidence.verdict
    done = {check.name: check for check in checks}
    checks = [done.get(name, Check(name=name, outcome="not run", detail=reason)) for name in CHECKS]
    passed = all(c.outcome == "passed" if c.name in ESSENTIAL else c.outcome != "failed" for c in checks)
    inner = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    present = (path.as_posix() for path in inner if path.parts[0] != ".git")
    return Audit(
        passed=passed,
        verdict=verdict if passed else None,
        built_by=listing.version if listing else None,
        checks=checks,
        other_files=[name for name in present if listing and name != pack.HASHES and name not in listing.hashes],
    )


def _open(folder: Path, listing: pack.Listing) -> tuple[Evidence, Project, Model]:
    for name in (pack.PROJECT, pack.MODEL, *pack.REPORTS):
        if name not in listing.hashes:
            raise InputError(f"{pack.HASHES} does not list {name}")
    try:
        evidence = Evidence.model_validate_json(read_file(folder / pack.EVIDENCE))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{pack.EVIDENCE} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    project = parse_project(read_file(folder / pack.PROJECT), pack.PROJECT)
    data_files = [file.path for file in (*evidence.data.training_files, *evidence.data.test_files)]
    return evidence, with_folders_opened(project, data_files), load(folder / pack.MODEL)


def _recheck(
    folder: Path, listing: pack.Listing, evidence: Evidence, project: Project, model: Model, given: list[Path]
) -> Iterator[Check]:
    yield check_report(folder, listing, evidence, project, model)
    program = build(model, project.code.arithmetic)
    files = render_files(program, project.name, firmware=True)
    faults = [
        f"{name} is not what {pack.MODEL} generates"
        for name, text in files.items()
        if listing.hashes.get(name) != pack.sha256(text.encode())
    ]
    described = describe_code(program, project.name, np.empty((0, len(model.inputs))))
    if not faults and (
        place := first_difference(described.replace(example=evidence.code.example), evidence.code, "code")
    ):
        faults.append(f"{pack.EVIDENCE}: {place}")
    yield judged("code", faults, f"{pack.MODEL} generates the same {len(files)} files, byte for byte")
    if not faults:
        yield from check_by_running(files, listing, evidence, project)
        yield from check_figures(find_data(folder, listing, evidence, given), evidence, project, model)
