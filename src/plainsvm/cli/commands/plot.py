"""plainsvm plot"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from plainsvm.cli.options import DataFiles, ModelFile, reads_data
from plainsvm.errors import InputError
from plainsvm.outputs import check_output
from plainsvm.trainer.options import names

Kind = Literal["regions", "confusion", "tuning", "losses", "runs"]


@reads_data()
def command(
    model_file: ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")],
    data: DataFiles | None = None,
    kind: Annotated[Kind, typer.Option(help="What to draw.")] = "regions",
    axes: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="The two features to draw. Default: those that best part the classes."),
    ] = None,
) -> None:
    """Draw a model's regions, confusion matrix, tuning surface or runs.

    \b
    regions    decision regions, margins and support vectors; with DATA, its rows and errors
    confusion  the confusion matrix on DATA
    tuning     cross-validated accuracy over the grid, for a model that was tuned
    losses     the hinge and the logistic loss; with DATA, a model trained under each
    runs       the runs of DATA side by side, with the unreliable ones framed
    """
    from plainsvm.api.plot import plot
    from plainsvm.files import write_file
    from plainsvm.model import load
    from plainsvm.progress import say
    from plainsvm.validation.plots.style import FORMATS, render

    file_format = output.suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        raise InputError(f"the output {output} must end in .png, .svg or .pdf")
    check_output(output, "plot", [model_file, *(data.paths if data else ())])
    model = load(model_file)
    rows = data.read(model, labelled=True if kind in ("confusion", "losses") else None) if data else None
    write_file(output, render(plot(model, rows, kind, names(axes or "") or None), file_format))
    say(f"Wrote {output}")
