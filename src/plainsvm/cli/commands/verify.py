"""plainsvm verify"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plainsvm.cli.console import print_table
from plainsvm.cli.options import DataFiles, reads_data
from plainsvm.errors import CheckFailed
from plainsvm.progress import say

if TYPE_CHECKING:
    from plainsvm.validation.verify.result import Verification

_TARGETS = (
    "host, cortex-m0plus, cortex-m3, cortex-m4, cortex-m4f, cortex-m7, cortex-m33, rv32imac, rv32imafc, rv32imafdc or "
    "avr; repeat it for several. Default: host, and what --cc builds for or else cortex-m4f."
)
_COMPILER = 'Your gcc or clang with its flags, as in "arm-none-eabi-gcc -O2"; one a target. Default: the bundled one.'


@reads_data()
def command(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `generate` wrote.")],
    data: DataFiles | None = None,
    target: Annotated[list[str] | None, typer.Option("--target", metavar="TARGET", help=_TARGETS)] = None,
    cc: Annotated[list[str] | None, typer.Option("--cc", metavar="COMMAND", help=_COMPILER)] = None,
    all_rows: Annotated[
        bool, typer.Option("--all", help="Give every row to the Python and the emulators too.")
    ] = False,
    prove: Annotated[
        bool, typer.Option("--prove", help="Have Frama-C prove that no input leads to undefined behaviour or a wrap.")
    ] = False,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Run every possible input against the exact model; at most 2^32.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The module, where the folder holds several.")] = None,
    board_test: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a test program for real hardware there.")
    ] = None,
    board_output: Annotated[Path | None, typer.Option(metavar="FILE", help="Check what that program printed.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything that was found, as JSON.")] = False,
) -> None:
    """Compile and run generated code, and check it against the model.

    The C must give the bits of the Python on every target, and both must lie within the proven bound of the exact
    model: on the rows of DATA, and on inputs made at decision boundaries, ties, range ends, NaN and infinity.
    """
    from plainsvm.codegen.generate import find_module
    from plainsvm.validation.verify.verify import verify

    rows = data.read(find_module(directory, name).model(directory), labelled=False) if data else None
    result = verify(
        directory,
        rows,
        name=name,
        targets=target or (),
        cc=cc,
        all_rows=all_rows,
        prove=prove,
        exhaustive=exhaustive,
        board_test=board_test,
        board_output=board_output,
    )
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        print_verification(result)
    if not result.passed:
        failed = [check.name for check in result.checks if check.outcome == "failed"]
        raise CheckFailed(f"{result.name} is not verified; these checks failed: {', '.join(failed)}")
    if board_test:
        say(f"wrote {result.name}_board_test.c and {result.name}_vectors.h to {board_test}")


def print_verification(result: "Verification") -> None:
    from plainsvm.codegen.counts import BETWEEN_COUNTS

    outcomes = [(c.name, "FAILED" if c.outcome == "failed" else c.outcome, c.detail) for c in result.checks]
    print_table(("check", "result", "detail"), outcomes, text_columns=3)
    for missed in result.coverage.missed if result.coverage else ():
        print(f"  not covered: {missed}")
    for fault in result.faults.open if result.faults else ():
        print(f"  open fault: {fault.place}: {fault.change}")
    for alarm in result.proof.open if result.proof else ():
        print(f"  not proven: {alarm}")
    _print_costs(result)
    inputs, fidelity = result.inputs, result.fidelity
    if fidelity and inputs.rows:
        print(f"\nThe C got {inputs.made:,} synthetic inputs and all {inputs.rows:,} of your rows.", end=" ")
        print(f"The Python got {inputs.rows_in_python:,} of your rows.")
        print(f"Of your rows {fidelity.rows_certain:,} are certain, and", end=" ")
        print(f"{fidelity.rows_relabelled:,} differ in class from the exact model.")
        if fidelity.rows_between_counts:
            print(f"Of those, {fidelity.rows_between_counts:,} get no class because {BETWEEN_COUNTS}.")
    unproven = any(c.name == "scores against the oracle" and c.outcome == "incomplete" for c in result.checks)
    verdict = "verified" + " on the inputs that were tried only: its proven bound is above the margin" * unproven
    print(f"\n{result.name} in {result.arithmetic}: {verdict if result.passed else 'NOT VERIFIED'}")


def _print_costs(result: "Verification") -> None:
    costs = [(build, build.cost) for build in result.builds if build.cost]
    if not costs:
        return
    print("\nAll that is needed to get a class:")
    print_table(
        ("target", "compiler", "counted in", "mean", "worst", "flash bytes", "stack bytes", "RAM bytes"),
        [
            (b.target, b.compiler, c.unit, f"{c.mean:,.0f}", f"{c.worst:,}", f"{c.flash:,}", c.stack, f"{c.ram:,}")
            for b, c in costs
        ],
        text_columns=3,
    )
    for build, cost in costs:
        print(f"{build.target}: {build.command}")
        print(f"  The mean is over {cost.mean_over}.\n  {cost.standing}")
        if run := cost.run:
            print(
                f"  These are run_begin and run_add on the shortest run, {run.rows:,} rows; run_begin takes "
                f"{run.begin:,} {cost.unit}, which the rows share.\n  The RAM is the run's {run.state_bytes:,} bytes "
                f"and your buffer, which grows by {run.row_bytes:,} bytes with each further row."
            )
        if quick := cost.shortcut:
            print(
                f"  Through classify instead: a mean of {quick.mean:,.0f}, in {quick.flash:,} bytes of flash with "
                f"predict; the most seen were {quick.worst:,} {cost.unit} and {quick.stack:,} bytes of stack."
            )
        if added := [f"{size:,} bytes for the {part}" for part, size in cost.further_flash.items()]:
            print(f"  Further flash, if you call them: {', '.join(added)}.")
