"""plainsvm count"""

from typing import Annotated

import typer

from plainsvm.cli.commands.predict import check_csv_output, write_csv
from plainsvm.cli.console import print_table
from plainsvm.cli.options import AsGenerated, CsvFile, DataFiles, ModelFile, reads_data


@reads_data()
def command(
    model: ModelFile,
    data: DataFiles,
    arithmetic: AsGenerated = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV instead of a table.")] = False,
    output: CsvFile = None,
) -> None:
    """Count the classes of each run: its verdict and reason, and each class's count, percentage and counting error.

    No labels are needed. Data without runs is one run.
    """
    from plainsvm.api.predict import count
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
