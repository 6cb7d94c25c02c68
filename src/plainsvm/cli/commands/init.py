"""plainsvm init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from plainsvm.cli.options import DataFiles, reads_data
from plainsvm.progress import say


@reads_data(training=True)
def command(
    context: typer.Context,
    data: DataFiles,
    test: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Test data. Default: a quarter of DATA is held out.")
    ] = None,
    name: Annotated[str, typer.Option(help="The prefix of the generated files and symbols.")] = "classifier",
    output: Annotated[Path, typer.Option("--output", "-o", help="The project file to write.")] = Path("project.toml"),
) -> None:
    """Write a commented project file for this data, ready for `plainsvm build`.

    It takes the options of `plainsvm train`, and writes them into the file.
    """
    from plainsvm.project.init import init
    from plainsvm.text import counted, some_of
    from plainsvm.trainer.settings import settings_from

    dataset = init(output, data.paths, test or (), name, data.options, settings_from(context.obj))
    classes = f"; classes {some_of(dataset.labels.values)}" if dataset.labels else ""
    say(f"{counted(len(dataset), 'row')}; features {some_of(dataset.feature_names)}{classes}")
    say(f"Wrote {output}. Set its criteria, then run: plainsvm build {shlex.quote(str(output))} -o pack")
