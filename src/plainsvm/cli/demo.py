"""plainsvm demo"""

from pathlib import Path
from typing import Annotated

import typer

from plainsvm.cli.build import print_outcome


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")] = Path("plainsvm-demo"),
) -> None:
    """Do the whole job on a simulated blood analyser: train, compact, generate, verify and report.

    The folder also gets the data, train.csv and test.csv, on which to try the other commands.
    """
    from plainsvm.project.demo import demo

    print_outcome(demo(directory), directory)
