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


@reads_data(training=True)
def command(
    model: Annotated[Path, typer.Argument(help="The full model.")],
    data: DataFiles,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where the small model goes.")],
    vectors: Annotated[int | None, typer.Option(metavar="N", help="Budget: the most vectors.")] = None,
    flash: Annotated[int | None, typer.Option(metavar="BYTES", help="Budget: the flash of predict, linked.")] = None,
    max_loss: Annotated[
        float | None, typer.Option(metavar="POINTS", help="Budget: the points of accuracy that may be lost.")
    ] = None,
    arithmetic: Annotated[
        Literal["float32", "float64", "fixed"], typer.Option(help="For --flash: the arithmetic.")
    ] = "float32",
    target: Annotated[
        Literal["cortex-m4f", "cortex-m0plus", "rv32imac", "avr"], typer.Option(help="For --flash: the processor.")
    ] = "cortex-m4f",
    cc: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="For --flash: the compiler. Default: the bundled one.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the folds and the learning.")] = 0,
) -> None:
    """Learn a model with few centres that behaves like the full one, within one budget.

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
        max_loss=max_loss,
        arithmetic=arithmetic,
        target=target,
        cc=cc,
        seed=seed,
    )
    small.save(output)
    if small is not full:
        _print_record(Compaction.model_validate(small.provenance["compaction"]))
    print(f"{output}: {small.n_vectors:,} of {full.n_vectors:,} vectors")


def _print_record(record: "Compaction") -> None:
    from plainsvm.text import percent

    if record.full and record.chosen:
        full, chosen = record.full, record.chosen

        def remark(size: "Size") -> str:
            return "chosen" if size == chosen else "over the limit" if size.within_limits is False else ""

        def figures(size: "Size") -> tuple[str, ...]:
            room = f"{size.numbers:,}" if chosen.flash is None else f"{size.flash:,}" if size.flash else ""
            loss = "" if size is full else f"{size.loss:.2f} ± {size.standard_error:.2f}"
            return f"{size.vectors:,}", room, percent(size.accuracy), loss, percent(size.agreement)

        print_table(
            ("", "vectors", "numbers" if chosen.flash is None else "flash", "accuracy", "points lost", "same class"),
            [*((remark(size), *figures(size)) for size in record.sizes), ("full", *figures(full))],
        )
        print()
        print_table(
            ("class", "full recall", "small recall"),
            ((label, percent(share, 1), percent(chosen.recall[label], 1)) for label, share in full.recall.items()),
        )
        print()
    print(record.change, record.judged, sep="\n")
