"""plainsvm misra"""

from itertools import groupby
from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer

from plainsvm.errors import CheckFailed, InputError


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `generate` wrote.")],
    name: Annotated[str | None, typer.Option(help="The module, if the folder holds several.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the record as JSON.")] = False,
) -> None:
    """Check the C against MISRA C:2012 with cppcheck, and print the deviation record."""
    from plainsvm.codegen.generate import find_module
    from plainsvm.files import read_file
    from plainsvm.validation.verify.misra import check_misra

    module = find_module(directory, name).name
    files = (f"{module}.h", f"{module}.c")
    result = check_misra({file: read_file(directory / file).decode(errors="replace") for file in files})
    if result.outcome == "not run":
        raise InputError(f"the MISRA check was not run: {result.detail}")
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        print(fill(result.detail, 120))
        for kind, findings in (("VIOLATION", result.violations), ("Deviation", result.deviations)):
            for (rule, category, reason), group in groupby(findings, lambda f: (f.rule, f.category, f.reason)):
                print(f"\n{kind}: {rule} ({category})\n{fill(reason, 120)}")
                for finding in group:
                    print(f"    {finding.place}: {finding.code}")
    if result.violations:
        raise CheckFailed(f"{module} does not pass the MISRA check, first at {result.violations[0].place}")
