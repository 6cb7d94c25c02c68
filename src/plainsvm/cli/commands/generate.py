"""plainsvm generate"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from plainsvm.cli.options import ModelFile
from plainsvm.errors import CheckFailed
from plainsvm.progress import say


def command(
    model: ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")],
    name: Annotated[str, typer.Option(help="Names the files, and starts every C identifier.")] = "model",
    arithmetic: Annotated[
        str | None,
        typer.Option(
            metavar="float32|float64|fixed",
            help="fixed uses integers only, for chips without an FPU. Default: what the model was compacted for, or "
            "else float32.",
        ),
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="runs", help="Leave out the run functions and their tables.")
    ] = None,
    shortcut: Annotated[
        int | None,
        typer.Option(
            metavar="BYTES",
            help="For up to 4 inputs: add NAME_classify, which first looks the class up in a table of this size. Its "
            "time depends on the input.",
        ),
    ] = None,
    new_interface: Annotated[
        bool, typer.Option("--new-interface", help="Replace a module that has other inputs, steps or classes.")
    ] = False,
    firmware: Annotated[
        bool,
        typer.Option(
            "--firmware", help="Also write NAME_firmware: Arduino, PlatformIO and Zephyr libraries, and build examples."
        ),
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit with 1 if a file is stale.")] = False,
) -> None:
    """Turn a model into a C module and a Python predictor."""
    from plainsvm.codegen.backends.comments import rounded_up
    from plainsvm.codegen.backends.firmware import firmware_folder
    from plainsvm.codegen.build import build
    from plainsvm.codegen.generate import default_arithmetic, generate, stale_files
    from plainsvm.model import load

    loaded, without = load(model), without or []
    arithmetic = arithmetic or default_arithmetic(loaded)
    if check:
        if stale := stale_files(build(loaded, arithmetic, without, shortcut), output, name, firmware):
            raise CheckFailed(
                f"stale or missing in {output}, for {arithmetic}: {', '.join(stale)}; generate them again"
            )
        say(f"The files of {name} in {output} are up to date.")
        return
    program = generate(
        loaded, output, name, arithmetic, firmware, without=without, shortcut=shortcut, new_interface=new_interface
    )
    for suffix in ("h", "c", "py"):
        print(output / f"{name}.{suffix}")
    if firmware:
        print(output / firmware_folder(name))
    next_step = shlex.join(["plainsvm", "verify", str(output), "--name", name])
    say(
        f"{arithmetic}: {sum(table.values.nbytes for table in program.tables):,} bytes of tables; no score can err by "
        f"more than {rounded_up(program.bound.max())}. Check it with: {next_step}"
    )
    if program.shortcut:
        say(f"{name}_classify: {program.shortcut}; elsewhere it calls {name}_predict.")
    if program.usual_bound.max() >= 1:
        say("That bound is above the margin of 1, so it is no evidence, and few rows will be certain.")
