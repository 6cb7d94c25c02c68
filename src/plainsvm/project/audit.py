"""`audit`: rechecks a pack without training.

A pack may come from anyone. No command in it is run, and no file in it is compiled or imported: the code is generated
again from the model, and only that copy runs, once it has proved identical.
"""

import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from plainsvm.codegen.build import build
from plainsvm.codegen.generate import render_files
from plainsvm.errors import InputError
from plainsvm.files import PathLike, read_file, write_files
from plainsvm.model import Model, Value, load
from plainsvm.progress import say
from plainsvm.project import pack
from plainsvm.project.acceptance import costs_of, judge
from plainsvm.project.definition import Project
from plainsvm.project.evidence import describe_code, describe_model, this_platform
from plainsvm.project.figures import all_checks, count_split, measure_performance
from plainsvm.project.parsing import parse_project
from plainsvm.project.splits import read_test, read_training
from plainsvm.text import counted, some_of
from plainsvm.validation.evidence import Evidence, Verdict, overall_verdict
from plainsvm.validation.metrics.leakage import find_leakage
from plainsvm.validation.verify.findings import Check
from plainsvm.validation.verify.verify import verify
from plainsvm.version import __version__

CHECKS = ("hashes", "report", "code", "verification", "vectors", "figures", "overlap of data")
ESSENTIAL = CHECKS[:4]
TOLERANCE = 1e-9
"""Counts must be equal. Figures that are derived from them may differ by rounding from one machine to another."""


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
    checks = [_check_hashes(folder, listing)]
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


def _judged(name: str, faults: Sequence[str], otherwise: str) -> Check:
    return Check(name=name, outcome="failed" if faults else "passed", detail="; ".join(faults) or otherwise)


def _check_hashes(folder: Path, listing: pack.Listing | None) -> Check:
    if listing is None:
        converted = (folder / pack.HASHES).is_file() and b"\r\n" in read_file(folder / pack.HASHES)
        why = ": its line ends were converted, as by git or a transfer in text mode; get an exact copy" * converted
        return _judged("hashes", [f"{pack.HASHES} is missing or has been changed{why}"], "")
    hashes = {
        name: expected
        for name, expected in listing.hashes.items()
        if name != pack.ATTRIBUTES or os.path.lexists(folder / name)
    }
    faults = [
        f"{name} {'has been changed' if (folder / name).exists() else 'is missing'}"
        for name, expected in hashes.items()
        if not pack.is_intact(folder, name, expected)
    ]
    absent = f"; {pack.ATTRIBUTES}, which only git needs, is absent" * (len(hashes) < len(listing.hashes))
    return _judged("hashes", faults, f"all {len(hashes)} files are as {pack.HASHES} lists them{absent}")


def _open(folder: Path, listing: pack.Listing) -> tuple[Evidence, Project, Model]:
    for name in (pack.PROJECT, pack.MODEL, *pack.REPORTS):
        if name not in listing.hashes:
            raise InputError(f"{pack.HASHES} does not list {name}")
    try:
        evidence = Evidence.model_validate_json(read_file(folder / pack.EVIDENCE))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{pack.EVIDENCE} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    return evidence, parse_project(read_file(folder / pack.PROJECT), pack.PROJECT), load(folder / pack.MODEL)


def _recheck(
    folder: Path, listing: pack.Listing, evidence: Evidence, project: Project, model: Model, given: list[Path]
) -> Iterator[Check]:
    yield _check_report(folder, listing, evidence, project, model)
    program = build(model, project.code.arithmetic)
    files = render_files(program, project.name, firmware=True)
    faults = [
        f"{name} is not what {pack.MODEL} generates"
        for name, text in files.items()
        if listing.hashes.get(name) != pack.sha256(text.encode())
    ]
    described = describe_code(program, project.name, np.empty((0, len(model.inputs))))
    if not faults and (place := _difference(described.replace(example=evidence.code.example), evidence.code, "code")):
        faults.append(f"{pack.EVIDENCE}: {place}")
    yield _judged("code", faults, f"{pack.MODEL} generates the same {len(files)} files, byte for byte")
    if not faults:
        yield from _check_by_running(files, listing, evidence, project)
        yield from _check_figures(_find_data(folder, listing, evidence, given), evidence, project, model)


def _check_report(folder: Path, listing: pack.Listing, evidence: Evidence, project: Project, model: Model) -> Check:
    from plainsvm.validation.report.rendering import follows_from
    from plainsvm.validation.report.sbom import bill_of_materials

    faults = [
        f"{file.path} is not the file that {pack.EVIDENCE} records"
        for file in evidence.files
        if listing.hashes.get(file.path) != file.sha256
    ]
    criteria = judge(project.criteria, evidence.performance.evaluation, costs_of(evidence.verification))
    expected = {
        "criteria": criteria,
        "checks": all_checks(project, evidence.data.leakage, evidence.verification, evidence.misra),
        "verdict": overall_verdict(criteria, evidence.checks, evidence.verification),
        "statements": project.statements,
        "model": describe_model(model, project.origin, None).replace(training_rows=evidence.model.training_rows),
    }
    places = (_difference(value, getattr(evidence, key), key) for key, value in expected.items())
    faults += [f"{pack.EVIDENCE}: {place}" for place in places if place]
    if not faults:
        if not follows_from(read_file(folder / pack.HTML).decode(errors="replace"), evidence):
            faults.append(f"{pack.HTML} does not say what {pack.EVIDENCE} says")
        if read_file(folder / pack.SBOM) != bill_of_materials(evidence):
            faults.append(f"{pack.SBOM} does not say what {pack.EVIDENCE} says")
    fine = (
        f"the verdict and the text of {pack.HTML} follow from the evidence; pictures and PDF are checked by hash only"
    )
    return _judged("report", faults, fine)


def _check_by_running(
    files: dict[str, str], listing: pack.Listing, evidence: Evidence, project: Project
) -> Iterator[Check]:
    """With the default compilers: the project's own command could be any program."""
    wanted = project.code.microcontrollers
    skipped = [t for t in wanted if t == "avr" and not (shutil.which("avr-gcc") and shutil.which("simavr"))]
    targets = ["host", *(target for target in wanted if target not in skipped)]
    say(f"Verifying the regenerated code on {', '.join(targets)}")
    with tempfile.TemporaryDirectory(prefix="plainsvm-") as temporary:
        copy = Path(temporary)
        write_files({copy / name: text for name, text in files.items()})
        try:
            result = verify(copy, targets=targets, board_test=copy / pack.VECTORS)
        except InputError:  # the model may need the larger AVR that only the project's command selects
            if "avr" not in targets:
                raise
            skipped, targets = ["avr"], [target for target in targets if target != "avr"]
            result = verify(copy, targets=targets, board_test=copy / pack.VECTORS)
        vectors = {
            f"{pack.VECTORS}/{path.name}": pack.file_sha256(path) for path in sorted(copy.glob(f"{pack.VECTORS}/*"))
        }
    faults = [f"{check.name}: {check.detail}" for check in result.checks if check.outcome == "failed"]
    recorded = {(b.target, b.compiler, b.command): b.cost for b in evidence.verification.builds}
    for found in result.builds:
        cost = recorded.get((found.target, found.compiler, found.command))
        if cost and found.cost and cost.flash != found.cost.flash:
            faults.append(f"{pack.EVIDENCE}: flash on {found.target} is {cost.flash}, and should be {found.cost.flash}")
    fine = f"verified again on {result.inputs.made:,} made inputs, with the default compilers, on {', '.join(targets)}"
    yield _judged("verification", faults, fine + "".join(f"; not on {target}" for target in skipped))
    if result.passed:
        faults = [
            f"{name} is not what is made here" for name, found in vectors.items() if listing.hashes.get(name) != found
        ]
        check = _judged("vectors", faults, "the same test program and vectors are made here")
        alike = evidence.platform == this_platform() and any(
            (tool.name, tool.version) == ("numpy", version("numpy")) for tool in evidence.tools
        )
        # The vectors come from a seeded search, which another numpy or processor may steer elsewhere.
        excuse = f"{check.detail}, where the platform or numpy is not the build's"
        yield check if alike or not faults else check.replace(outcome="incomplete", detail=excuse)


def _find_data(folder: Path, listing: pack.Listing, evidence: Evidence, given: list[Path]) -> dict[str, Path] | str:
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


def _check_figures(paths: dict[str, Path] | str, evidence: Evidence, project: Project, model: Model) -> Iterator[Check]:
    if isinstance(paths, str):
        yield _judged("figures", [paths], "")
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
        training = read_training(project, paths, model.feature_names) if readable else None
        test, subgroups = read_test(project, paths, model, training.held_out if training else None)
    performance = measure_performance(project, model, test, subgroups)[0]
    places = [
        _difference(performance, evidence.performance, "performance"),
        _difference(count_split(test), recorded.test, "data.test"),
    ]
    yield _judged(
        "figures", [f"{pack.EVIDENCE}: {p}" for p in places if p], f"the same, from {counted(len(test), 'test row')}"
    )
    if training:
        places = [
            _difference(find_leakage(training.data, test), recorded.leakage, "data.leakage"),
            _difference(count_split(training.data), recorded.training, "data.training"),
        ]
        yield _judged("overlap of data", [f"{pack.EVIDENCE}: {p}" for p in places if p], "as the report states it")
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


def _difference(found: Any, recorded: Any, place: str) -> str | None:
    """The first place at which what was worked out here is not what the evidence records."""
    if isinstance(found, Value) and isinstance(recorded, Value):
        found, recorded = dict(found), dict(recorded)
    if isinstance(found, dict) and isinstance(recorded, dict) and found.keys() == recorded.keys():
        inner = (_difference(found[key], recorded[key], f"{place}.{key}") for key in found)
    elif isinstance(found, list | tuple) and isinstance(recorded, list | tuple) and len(found) == len(recorded):
        inner = (
            _difference(*pair, f"{place}[{index}]") for index, pair in enumerate(zip(found, recorded, strict=True))
        )
    elif isinstance(found, float) and isinstance(recorded, float):
        close = math.isclose(found, recorded, rel_tol=TOLERANCE, abs_tol=TOLERANCE**2)
        return None if close else f"{place} is {recorded!r}, and should be {found!r}"
    else:
        return None if found == recorded else f"{place} is {recorded!r:.60}, and should be {found!r:.60}"
    return next(filter(None, inner), None)
