"""plainsvm init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from plainsvm.cli.options import DataFiles, reads_data
from plainsvm.progress import say


@reads_data(training=True)
def command(
    data: DataFiles,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Test data. Default: a quarter of DATA is held out.")
    ] = None,
    name: Annotated[str, typer.Option(help="The prefix of the generated files and symbols.")] = "classifier",
    output: Annotated[Path, typer.Option("--output", "-o", help="The project file to write.")] = Path("project.toml"),
) -> None:
    """Write a commented project file for this data, ready for `plainsvm build`."""
    from plainsvm.project.init import init
    from plainsvm.text import counted, some_of

    dataset = init(output, data.paths, test or (), name, data.options)
    features, classes = some_of(dataset.feature_names), some_of(dataset.truth.values)
    say(f"{counted(len(dataset), 'row')}; features {features}; classes {classes}")
    say(f"Wrote {output}. Set its criteria, then run: plainsvm build {shlex.quote(str(output))} -o pack")
