"""plainsvm import"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plainsvm.cli.options import DataFiles, reads_data
from plainsvm.errors import InputError
from plainsvm.outputs import check_output
from plainsvm.progress import say
from plainsvm.trainer.options import named_ranges, named_values

if TYPE_CHECKING:
    from plainsvm.dataset import Dataset


@reads_data(flag="--data", always=True)
def command(
    file: Annotated[Path, typer.Argument(help="A skops, pickle, LIBSVM, e1071 (.rds, .rda), ONNX or OpenCV model.")],
    data: DataFiles,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="NAME=LOW:HIGH", help="The values that a feature may take. Repeatable."),
    ] = None,
    steps: Annotated[
        list[str] | None,
        typer.Option("--step", metavar="NAME=VALUE", help="What one count of a fixed input is worth. Repeatable."),
    ] = None,
    scale_file: Annotated[
        Path | None,
        typer.Option(help="A fitted scikit-learn scaler, the range file of svm-scale, or the scale file of write.svm."),
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="A,B,...|FILE", help="Names for numbered classes, lowest first, or a saved LabelEncoder."),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--object", metavar="NAME", help="The model, where the file holds several.")
    ] = None,
    allow_pickle: Annotated[
        bool, typer.Option("--allow-pickle", help="Load a pickle, which runs whatever code it holds.")
    ] = False,
    probabilities: Annotated[
        bool, typer.Option(help="Keep the source's probabilities. Without them the code is smaller.")
    ] = True,
) -> None:
    """Convert another tool's trained model into one that predicts the same.

    --data gives raw rows like the training rows, from which the input range and any missing names are taken.
    The import stops if they do not suit the model. Without --data, --features and --label name its columns.
    """
    from plainsvm.tables.columns import split_names
    from plainsvm.text import listing
    from plainsvm.trainer.importers.importing import finish
    from plainsvm.trainer.importers.reading import read_source

    check_output(output, "model", [file, scale_file, classes, *data.paths])
    declared, options = named_ranges(ranges or ()), data.options
    source = read_source(file, scale_file, name, allow_pickle, classes)
    names = split_names(options["features"]) if options["features"] else None
    dataset = None
    if data.paths:
        options.update(features=names or source.feature_names, drop_incomplete=True, pool=True, screened=False)
        dataset = _read_rows(data)
        names = names and list(dataset.feature_names)
    model = finish(str(file), source, dataset, declared, names, named_values(steps or ()))
    if not data.paths:
        model = model.replace(label_column=options["label"] or model.label_column, run_column=options["run"])
    if model.head.probabilities and not probabilities:
        if model.head.probabilities.decides:
            raise InputError(f"{file} chooses the class by its probabilities, so they cannot be left out")
        model = model.with_head(probabilities=None)
    model.save(output)
    say(f"features: {listing(model.feature_names)}")
    say(f"classes: {listing(model.classes)}")
    kernel, has = model.expansions[0].kernel.kind, "with" if model.head.probabilities else "without"
    say(f"wrote {output}: {kernel} kernel, {model.n_vectors:,} vectors, {has} probabilities")


def _read_rows(data: DataFiles) -> "Dataset":
    """Labels sharpen the test of the import, but it does without those that could not be trained on."""
    if data.options["label"] or data.options["label_from_file"]:
        return data.read()
    try:
        return data.read(labelled=None)
    except InputError:
        return data.read(labelled=False)
