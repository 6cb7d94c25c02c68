"""`audit`: rechecks a pack without training.

A pack may come from anyone, so no command in it is run, and none of its Python. Of a pack of this release, a copy of
the code is generated again and verified. Any other C runs only in the emulator.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from plainsvm.errors import CheckFailed, InputError
from plainsvm.files import PathLike
from plainsvm.model import Value
from plainsvm.project import pack
from plainsvm.project.audit.code_checks import CodeUnderAudit
from plainsvm.project.audit.data_checks import check_figures, check_overlap
from plainsvm.project.audit.derived import check_derived
from plainsvm.project.audit.given_data import GivenData
from plainsvm.project.audit.hashes import check_hashes
from plainsvm.project.audit.opened import RELEASES, OpenedPack, Unreadable
from plainsvm.project.audit.report import check_report
from plainsvm.validation.evidence import Verdict
from plainsvm.validation.verify.result import Check
from plainsvm.version import __version__

CHECKS = ("hashes", "evidence", "report", "code", "verification", "costs", "vectors", "figures", "overlap of data")
ESSENTIAL = CHECKS[:5]


class Audit(Value):
    passed: bool
    """Nothing failed, and the hashes, the evidence, the report and the code were all rechecked. The verdict may still
    be FAIL."""
    verdict: Verdict | None
    """The pack's own. None unless it was rechecked."""
    built_by: str | None
    checks: list[Check]
    not_rechecked: list[str]
    """What is taken on the pack's word."""
    other_files: list[str]
    """In the folder, but no part of the pack."""


def audit(directory: PathLike, data: PathLike | Sequence[PathLike] = ()) -> Audit:
    """Recheck a pack without training: its hashes, its report, its code and, given the data, its figures.

    `data` names the data files, which are known by their hashes, or folders that hold them. A failed check does not
    raise: see `passed`, `verdict` and `not_rechecked`.
    """
    folder = Path(directory)
    if not any((folder / name).exists() for name in (pack.HASHES, pack.EVIDENCE)):
        raise InputError(f"{folder} is no audit pack: it has no {pack.HASHES}; `plainsvm build` writes one")
    given = [Path(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]
    for path in given:
        if not path.exists():
            raise InputError(f"cannot read {path}: there is no such file or folder")
    opened = OpenedPack(folder)
    listing = opened.listing
    checks = [check_hashes(folder, listing)]
    if listing and listing.version not in RELEASES:
        reason = (
            f"not rechecked: plainsvm {listing.version} built this pack, a release that {__version__} does not know; "
            f"install version {listing.version} or later and audit again"
        )
        checks += [Check(name=name, outcome="not run", detail=reason) for name in CHECKS[1:]]
    else:
        with tempfile.TemporaryDirectory(prefix="plainsvm-") as temporary:
            checks += _recheck(opened, given, Path(temporary))
    passed = all(c.outcome == "passed" if c.name in ESSENTIAL else c.outcome != "failed" for c in checks)
    unfinished = [f"the {check.name}" for check in checks if check.outcome in ("not run", "incomplete")]
    inner = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    present = (path.as_posix() for path in inner if path.parts[0] != ".git")
    return Audit(
        passed=passed,
        verdict=opened.evidence.verdict if passed else None,
        built_by=listing.version if listing else None,
        checks=checks,
        not_rechecked=list(dict.fromkeys([*unfinished, *opened.left_out, "the training", "who made the pack"])),
        other_files=[name for name in present if listing and name != pack.HASHES and name not in listing.hashes],
    )


def _recheck(opened: OpenedPack, given: list[Path], temporary: Path) -> Iterable[Check]:
    """Each check runs whatever the others have found."""
    data = GivenData(opened, given, temporary / "data")
    code = CodeUnderAudit(opened, data, temporary / "code")
    steps: list[Callable[[], Check]] = [
        lambda: check_derived(opened),
        lambda: check_report(opened),
        code.check_files,
        code.check_verification,
        code.check_costs,
        code.check_vectors,
        lambda: check_figures(opened, data, code.predict_runs, code.regenerates),
        lambda: check_overlap(opened, data),
    ]
    reported: set[str] = set()
    for name, step in zip(CHECKS[1:], steps, strict=True):
        try:
            yield step()
        except (CheckFailed, InputError) as error:
            again = str(error) in reported and isinstance(error, Unreadable)
            yield Check(name=name, outcome="not run" if again else "failed", detail=str(error))
            reported.add(str(error))
        except (LookupError, ValueError, ArithmeticError, StopIteration) as error:
            # Edited evidence can have valid fields that do not fit together, such as a table that lacks a row.
            yield Check(
                name=name, outcome="failed", detail=f"the parts of the pack do not fit together ({error!r:.200})"
            )
