"""plainsvm compact"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plainsvm.cli.console import print_table
from plainsvm.cli.options import ArithmeticName, DataFiles, reads_data
from plainsvm.outputs import check_output
from plainsvm.text import percent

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
    arithmetic: Annotated[ArithmeticName, typer.Option(help="For fixed, a model of bytes is learned.")] = "float32",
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
    if small is not full:
        _print_record(Compaction.model_validate(small.provenance["compaction"]), small.is_one_class)
    print(f"{output}: {small.n_vectors:,} of {full.n_vectors:,} vectors")


def _print_sizes(sizes: Sequence["Size"], full: "Size", chosen: "Size", one_class: bool) -> None:
    def cells(size: "Size") -> dict[str, str]:
        remark = "chosen" if size == chosen else "over the limit" if size.within_limits is False else ""
        row = {"": "full" if size is full else remark}
        for name in ("vectors", "numbers") if chosen.flash is None else ("vectors", "flash", "instructions"):
            row[name] = "" if (value := getattr(size, name)) is None else f"{value:,}"
        lost = {"points lost": "" if size is full else f"{size.loss:.2f} ± {size.standard_error:.2f}"}
        if one_class:
            alarms, found = percent(1 - size.recall["normal"]), percent(size.recall["anomaly"], 1)
            return row | {"false alarms": alarms, "synthetic anomalies found": found} | lost
        return row | {"accuracy": percent(size.accuracy)} | lost | {"same class": percent(size.agreement)}

    print_table(list(cells(full)), (list(cells(size).values()) for size in (*sizes, full)))
    print()


def _print_record(record: "Compaction", one_class: bool) -> None:
    if (full := record.full) and (chosen := record.chosen):
        _print_sizes(record.sizes, full, chosen, one_class)
        if not one_class:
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
