"""plainsvm demo"""

from pathlib import Path
from typing import Annotated

import typer

from plainsvm.cli.commands.build import print_outcome
from plainsvm.progress import say


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")] = Path("plainsvm-demo"),
    accelerometer: Annotated[
        bool, typer.Option("--accelerometer", help="Instead, only write simulated logs of four gestures.")
    ] = False,
) -> None:
    """Do the whole job on a simulated blood analyser: train, compact, generate, verify and report.

    The folder also gets the data, train.csv and test.csv, on which to try the other commands.
    """
    if accelerometer:
        from plainsvm.project.simulated_logs import write_logs

        write_logs(directory)
        say(f"Wrote simulated logs to {directory / 'train'} and {directory / 'test'}")
        return
    from plainsvm.project.demo import demo

    print_outcome(demo(directory), directory)
