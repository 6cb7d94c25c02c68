"""The command line: its commands, which are in `commands/`, and its exit status."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated

import typer

from plainsvm.cli.console import listen
from plainsvm.cli.help import GroupedCommand
from plainsvm.cli.setting_options import CommandWithSettings
from plainsvm.cli.streams import guarded_streams
from plainsvm.errors import PlainsvmError
from plainsvm.version import __version__

COMMANDS = {
    "demo": "demo",
    "init": "init",
    "build": "build",
    "train": "train",
    "import": "import_model",
    "predict": "predict",
    "count": "count",
    "evaluate": "evaluate",
    "compare": "compare",
    "plot": "plot",
    "compact": "compact",
    "generate": "generate",
    "verify": "verify",
    "misra": "misra",
    "audit": "audit",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"plainsvm {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Train a kernel SVM, turn it into dependency-free C and Python, and show that the code does what the model does.

    Exit status: 0 success, 1 a check or criterion failed, 2 bad input or usage.
    """


def application() -> typer.Typer:
    app = typer.Typer(
        callback=_overview,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name, module in COMMANDS.items():
        kind = CommandWithSettings if name in ("train", "init") else GroupedCommand
        app.command(name, cls=kind)(import_module(f"plainsvm.cli.commands.{module}").command)
    return app


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # collecting the libraries' objects at the exit would take a quarter of a short command
    with guarded_streams():
        try:
            with listen():
                application()(arguments, prog_name="plainsvm")
        except PlainsvmError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(error.exit_status)
        except OSError as error:  # of the machine, such as a full disk under a library's temporary files
            print(f"error: {error}", file=sys.stderr)
            sys.exit(PlainsvmError.exit_status)
