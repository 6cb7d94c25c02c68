"""Writes reference.md from the commands' help and the API's docstrings: python docs/write_reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import plainsvm
from plainsvm.cli import application

INTRODUCTION = """# Command line and Python reference

Results go to standard output, and messages to standard error. The exit status is 0 for success, 1 if a check or a
criterion failed, and 2 for bad input or usage. In Python, bad input raises `plainsvm.InputError`, a `ValueError`.

`docs/write_reference.py` writes this page from the commands' help and the docstrings.
"""


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def options(command: Any) -> Iterator[str]:
    context = typer.Context(command)
    for parameter in command.get_params(context):
        if parameter.name != "help" and (record := parameter.get_help_record(context)):
            usage = re.sub(r" <(path|str|list\[Path\])>", "", record[0])
            yield f"| `{cell(usage)}` | {cell(record[1])} |"


def description(command: Any) -> str:
    """What follows a backspace in a command's help is laid out by hand."""
    text, _, listing = inspect.cleandoc(command.help).partition("\b\n")
    return f"{text}```text\n{listing}\n```" if listing else text


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(application())
    listed = {name: list(options(command)) for name, command in group.commands.items()}
    shared = [row for row in listed["train"] if sum(row in rows for rows in listed.values()) >= 4]
    yield from ("## Options for reading data", "", "| Option | Meaning |", "| --- | --- |", *shared, "")
    for name, command in group.commands.items():
        own = [row for row in listed[name] if row not in (listed["train"] if name == "init" else shared)]
        yield from (f"## plainsvm {name}", "", description(command), "")
        yield from ("| Argument or option | Meaning |", "| --- | --- |", *own, "")
        if len(own) < len(listed[name]):
            yield from ("It also takes [options for reading data](#options-for-reading-data).", "")


def api() -> Iterator[str]:
    yield from ("## Python", "", "| `plainsvm.` | |", "| --- | --- |")
    for name in plainsvm._HOMES:
        value = getattr(plainsvm, name)
        if inspect.isfunction(value):
            signature = inspect.signature(value)
            bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
            name += str(signature.replace(parameters=bare, return_annotation=signature.empty))
        yield f"| `{cell(name)}` | {cell((value.__doc__ or '').split(2 * chr(10))[0])} |"


def reference() -> str:
    return "\n".join([INTRODUCTION, *commands(), *api()]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
