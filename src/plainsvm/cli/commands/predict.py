"""plainsvm predict"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from plainsvm.cli.options import AsGenerated, CsvFile, DataFiles, ModelFile, reads_data
from plainsvm.errors import InputError
from plainsvm.files import write_file
from plainsvm.outputs import Kind, check_output
from plainsvm.progress import notice


@reads_data()
def command(
    model: ModelFile,
    data: DataFiles,
    scores: Annotated[bool, typer.Option("--scores", help="Add a column for each decision value.")] = False,
    arithmetic: AsGenerated = None,
    output: CsvFile = None,
) -> None:
    """Classify rows and print CSV, with a row for each row of the data.

    The columns are prediction and status; then run and verdict where there are runs, and any probabilities.
    A model with a window gives a row for each window, with the first and the last row of the data that it covers.
    """
    from plainsvm.api.predict import predict_runs
    from plainsvm.model import load
    from plainsvm.prediction.rows import in_model_order
    from plainsvm.tables.results import prediction_csv, unclassified

    check_csv_output("table of predictions", output, model, *data.paths)
    loaded = load(model)
    dataset = in_model_order(loaded, data.read(loaded, labelled=False))
    prediction, runs = predict_runs(loaded, dataset, arithmetic)
    write_csv(prediction_csv(loaded, prediction, runs, scores), output)
    for message in unclassified(loaded, dataset.x, prediction):
        notice(message)
    for run in runs:
        if run.reliable is False:
            notice(f"{'the run' if run.run is None else f'run {run.run!r}'} is unreliable: {run.reason}")


def check_csv_output(kind: Kind, output: Path | None, *inputs: Path) -> None:
    check_output(output, kind, inputs)
    if output and output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz", ".json"):
        raise InputError(f"this command writes CSV, so {output} would not open; end its name in .csv")


def write_csv(content: bytes, output: Path | None) -> None:
    if output:
        write_file(output, content)
    else:
        sys.stdout.buffer.write(content)
