"""plainsvm audit"""

from pathlib import Path
from typing import Annotated

import typer

from plainsvm.cli.console import print_table
from plainsvm.errors import CheckFailed
from plainsvm.progress import notice


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `build` wrote.")],
    data: Annotated[
        list[Path] | None, typer.Argument(help="The data files, or a folder of them, to recheck the figures too.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what was found as JSON.")] = False,
) -> None:
    """Recheck a pack without training: its hashes, its report, its code and, given the data, its figures.

    Hashes show that the files belong together, not who made them. C that cannot be generated again, such as an earlier
    release's, runs only in an emulator. The last line says what was not rechecked. The exit status is 0 only if the
    code was rechecked and the verdict is not FAIL.
    """
    from plainsvm.project.audit import audit
    from plainsvm.text import some_of
    from plainsvm.validation.formatting import outcome

    result = audit(directory, data or [])
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        print_table(("check", "result", "detail"), ((c.name, outcome(c.outcome), c.detail) for c in result.checks), 3)
        finding = f"The pack is consistent. Its verdict is {result.verdict}." if result.passed else "The audit FAILED."
        print(f"\n{finding} Not rechecked: {'; '.join(result.not_rechecked)}.")
    if result.other_files:
        notice(f"these files are no part of the pack, and were not checked: {some_of(result.other_files)}")
    if not result.passed:
        faults = [check.detail for check in result.checks if check.outcome == "failed"]
        raise CheckFailed(
            "; ".join(dict.fromkeys(faults))
            or f"the code is {next(c.detail for c in result.checks if c.name == 'code')}"
        )
    if result.verdict == "FAIL":
        raise CheckFailed("the pack's verdict is FAIL")
