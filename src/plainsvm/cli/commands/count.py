"""plainsvm count"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from plainsvm.cli.commands.predict import check_csv_output, write_csv
from plainsvm.cli.console import print_table
from plainsvm.cli.options import DataFiles, reads_data


@reads_data()
def command(
    model: Annotated[Path, typer.Argument(help="The model file.")],
    data: DataFiles,
    arithmetic: Annotated[
        Literal["float32", "float64", "fixed"] | None,
        typer.Option(help="Give exactly what the generated code gives in this arithmetic."),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV instead of a table.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the CSV to this file.")] = None,
) -> None:
    """Count the classes of each run: its verdict and reason, and each class's count, percentage and counting error.

    No labels are needed. Data without runs is one run.
    """
    from plainsvm.api.count import count
    from plainsvm.model import load
    from plainsvm.prediction.counts import COUNTING_ERROR
    from plainsvm.tables.results import counts_csv

    check_csv_output("table of counts", output, model, *data.paths)
    loaded = load(model)
    counts = count(loaded, data.read(loaded, labelled=False), arithmetic)
    if as_csv or output:
        write_csv(counts_csv(counts), output)
    else:
        print_table(*counts.table(), text_columns=3)
        print(f"\n{COUNTING_ERROR}")
