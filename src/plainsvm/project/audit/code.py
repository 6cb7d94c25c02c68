"""Verifying the code of a pack again, and making its test vectors again."""

import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from plainsvm.errors import InputError
from plainsvm.files import write_files
from plainsvm.progress import say
from plainsvm.project import pack
from plainsvm.project.audit.differences import judged
from plainsvm.project.definition import Project
from plainsvm.project.evidence import this_platform
from plainsvm.text import counted
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.verify.result import Check
from plainsvm.validation.verify.verify import verify


def check_by_running(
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
    inputs = counted(result.inputs.made, "synthetic input")
    fine = f"verified again on {inputs}, with the default compilers, on {', '.join(targets)}"
    yield judged("verification", faults, fine + "".join(f"; not on {target}" for target in skipped))
    if result.passed:
        faults = [
            f"{name} is not what is made here" for name, found in vectors.items() if listing.hashes.get(name) != found
        ]
        check = judged("vectors", faults, "the same test program and vectors are made here")
        alike = evidence.platform == this_platform() and any(
            (tool.name, tool.version) == ("numpy", version("numpy")) for tool in evidence.tools
        )
        # The vectors come from a seeded search, which another numpy or processor may steer elsewhere.
        excuse = f"{check.detail}, where the platform or numpy is not the build's"
        yield check if alike or not faults else check.replace(outcome="incomplete", detail=excuse)
