"""plainsvm compact"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from plainsvm.cli.console import print_table
from plainsvm.cli.options import DataFiles, reads_data
from plainsvm.errors import InputError
from plainsvm.outputs import check_output

if TYPE_CHECKING:
    from plainsvm.provenance import Compaction, Size

_MAX_LOSS = "Budget: the points of accuracy that may be lost. Another budget is refused beyond this loss, or else 5."
_TARGET = "For --flash and --instructions: a microcontroller, as in verify. Default: that of --cc, or cortex-m4f."
_COMPILER = "For --flash and --instructions: the compiler. Default: the bundled one."


@reads_data(training=True)
def command(
    model: Annotated[Path, typer.Argument(help="The full model.")],
    data: DataFiles,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where the small model goes.")],
    vectors: Annotated[int | None, typer.Option(metavar="N", help="Budget: the most vectors.")] = None,
    flash: Annotated[
        int | None, typer.Option(metavar="BYTES", help="Budget: the flash of all that gives a class, linked.")
    ] = None,
    instructions: Annotated[
        int | None, typer.Option(metavar="N", help="Budget: the instructions for one row, alone or with --flash.")
    ] = None,
    max_loss: Annotated[float | None, typer.Option(metavar="POINTS", help=_MAX_LOSS)] = None,
    arithmetic: Annotated[
        Literal["float32", "float64", "fixed"], typer.Option(help="For fixed, a model of bytes is learned.")
    ] = "float32",
    target: Annotated[str | None, typer.Option("--target", metavar="TARGET", help=_TARGET)] = None,
    cc: Annotated[str | None, typer.Option(metavar="COMMAND", help=_COMPILER)] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the folds and the learning.")] = 0,
) -> None:
    """Learn a model with few centres that behaves like the full one, within a budget.

    DATA is the training data, or fresh data of the same kind. Each size is judged on rows that neither model saw.
    """
    from plainsvm.api.compact import compact
    from plainsvm.model import load
    from plainsvm.provenance import Compaction

    check_output(output, "model", [model, *data.paths])
    if output.is_dir():
        raise InputError(f"the output {output} is a folder; name a file")
    full = load(model)
    small = compact(
        full,
        data.read(full, labelled=None),
        vectors=vectors,
        flash=flash,
        instructions=instructions,
        max_loss=max_loss,
        arithmetic=arithmetic,
        target=target,
        cc=cc,
        seed=seed,
    )
    small.save(output)
    if small is not full and small.is_one_class:
        _print_one_class(Compaction.model_validate(small.provenance["compaction"]))
    elif small is not full:
        _print_record(Compaction.model_validate(small.provenance["compaction"]))
    print(f"{output}: {small.n_vectors:,} of {full.n_vectors:,} vectors")


def _print_one_class(record: "Compaction") -> None:
    from plainsvm.text import percent

    costs = ("flash", "instructions") if record.chosen and record.chosen.flash else ("numbers",)
    if record.full:
        print_table(
            ("", "vectors", *costs, "false alarms", "synthetic anomalies found", "points lost"),
            (
                (
                    "full" if size is record.full else "chosen" * (size == record.chosen),
                    f"{size.vectors:,}",
                    *("" if (value := getattr(size, name)) is None else f"{value:,}" for name in costs),
                    percent(1 - size.recall["normal"]),
                    percent(size.recall["anomaly"], 1),
                    "" if size is record.full else f"{size.loss:.2f} ± {size.standard_error:.2f}",
                )
                for size in (*record.sizes, record.full)
            ),
        )
        print()
    print(record.change, record.judged, sep="\n")


def _print_record(record: "Compaction") -> None:
    from plainsvm.text import percent

    if record.full and record.chosen:
        full, chosen = record.full, record.chosen

        def remark(size: "Size") -> str:
            return "chosen" if size == chosen else "over the limit" if size.within_limits is False else ""

        costs = ("numbers",) if chosen.flash is None else ("flash", "instructions")

        def figures(size: "Size") -> tuple[str, ...]:
            room = ("" if (value := getattr(size, name)) is None else f"{value:,}" for name in costs)
            loss = "" if size is full else f"{size.loss:.2f} ± {size.standard_error:.2f}"
            return f"{size.vectors:,}", *room, percent(size.accuracy), loss, percent(size.agreement)

        print_table(
            ("", "vectors", *costs, "accuracy", "points lost", "same class"),
            [*((remark(size), *figures(size)) for size in record.sizes), ("full", *figures(full))],
        )
        print()
        print_table(
            ("class", "full recall", "small recall"),
            ((label, percent(share, 1), percent(chosen.recall[label], 1)) for label, share in full.recall.items()),
        )
        print()
    print(record.change, record.judged, sep="\n")
    if record.chosen and record.chosen.instructions:
        print("Instructions are the bound for any row or, where verify finds none, the most on a sample of the rows.")
    if record.chosen and record.chosen.accuracy is not None and (tree := record.tree):
        advice = " A tree takes far less flash and time, so consider one." * (tree.accuracy >= record.chosen.accuracy)
        print(
            f"On the same rows, a decision tree of at most {tree.leaves} leaves has an accuracy of "
            f"{percent(tree.accuracy)}, beside this size's {percent(record.chosen.accuracy)}.{advice}"
        )
