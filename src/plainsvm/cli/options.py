"""The arguments and options that several commands share, above all those for reading data."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from plainsvm.dataset import Dataset
    from plainsvm.model import Model

Command = Callable[..., None]

ArithmeticName = Literal["float32", "float64", "fixed"]
AsGenerated = Annotated[
    ArithmeticName | None, typer.Option(help="Give exactly what the generated code gives in this arithmetic.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file, from train, import or compact.")]
CsvFile = Annotated[Path | None, typer.Option("--output", "-o", help="Write the CSV to this file.")]


def _text(flag: str, metavar: str, help: str) -> Any:
    return Annotated[str | None, typer.Option(flag, metavar=metavar, help=help)], None


def _switch(flag: str, help: str) -> Any:
    return Annotated[bool, typer.Option(flag, help=help)], False


_OPTIONS = {
    "label": _text("--label", "COLUMN", "The column of classes, by name or number. Default: the model's, or class."),
    "label_from_file": _switch(
        "--label-from-file", "Each file, or each file of a folder, holds the class that it is named after."
    ),
    "features": _text("--features", "A,B,...", "The columns of measurements. Default: the model's, or all others."),
    "ignore": _text("--ignore", "A,B,...", "Columns that are no features."),
    "run": _text("--run", "COLUMN", "The column that names each row's run or specimen."),
    "recording": _text("--recording", "COLUMN", "For windows: the column that names each unbroken stretch of samples."),
    "weights": _text("--weights", "COLUMN", "The column of row weights."),
    "table": _text("--table", "NAME", "The sheet or data frame, where a file holds several."),
    "delimiter": _text("--delimiter", "C", "The character between cells, or tab or space."),
    "skip_rows": (
        Annotated[int | None, typer.Option("--skip-rows", metavar="N", help="The table starts after N lines.")],
        None,
    ),
    "skip_bad_lines": _switch(
        "--skip-bad-lines", "Leave out and list the lines that do not fit or have text for a number."
    ),
    "decimal": _text("--decimal", "MARK", "The decimal mark, . or , where a file leaves it open."),
    "fcs_values": _text(
        "--fcs-values",
        "scale|stored|compensated",
        "What to take from FCS files; compensated undoes each file's own spillover. Default: the model's, or scale.",
    ),
    "pool": _switch("--pool", "Join several files without making each a run."),
    "whole_files": _switch(
        "--whole-files",
        "Each file is one recording despite blank lines, its own run, and its whole name's class.",
    ),
    "drop_incomplete": _switch("--drop-incomplete", "Leave out the rows that have an empty cell."),
}
READING_OPTIONS = frozenset(_OPTIONS)
_HELP = "Files or folders: CSV, TSV, xlsx, Parquet, LIBSVM, .npy, .npz, .rda, .rds or FCS, gzipped or not."


@dataclass(frozen=True)
class DataFiles:
    """The files that the user named, and the options that say how to read them."""

    paths: Sequence[Path]
    options: dict[str, Any]

    def read(self, model: "Model | None" = None, labelled: bool | None = True, **more: Any) -> "Dataset":
        from plainsvm.tables import read_data

        return read_data(self.paths, model, labelled=labelled, **self.options, **more)


def reads_data(training: bool = False, flag: str | None = None, always: bool = False) -> Callable[[Command], Command]:
    """Shows a command's parameter `data: DataFiles` as DATA... (or as the option `flag`) and the options above.

    Where the parameter has a default, the files are optional. Without any it is None, unless `always`.
    """
    options = {name: option for name, option in _OPTIONS.items() if training or name != "weights"}

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_data(data: list[Path] | None, **arguments: Any) -> None:
            chosen = {name: arguments.pop(name) for name in options}
            command(data=DataFiles(data or (), chosen) if data or always else None, **arguments)

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = {name: p.replace(kind=keyword) for name, p in inspect.signature(command).parameters.items()}
        files = typer.Option(flag, metavar="FILE", help=_HELP) if flag else typer.Argument(help=_HELP)
        parameters["data"] = parameters["data"].replace(annotation=Annotated[list[Path] | None, files])
        if always:
            parameters["data"] = parameters["data"].replace(default=None)
        for name, (annotation, default) in options.items():
            parameters[name] = inspect.Parameter(name, keyword, default=default, annotation=annotation)
        with_data.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
        with_data.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
        return with_data

    return decorate
