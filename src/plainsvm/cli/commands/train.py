"""plainsvm train"""

import csv
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plainsvm.cli.options import DataFiles, reads_data
from plainsvm.errors import InputError
from plainsvm.files import real_path, write_files
from plainsvm.outputs import check_output
from plainsvm.progress import notice, say
from plainsvm.trainer.options import Group

if TYPE_CHECKING:
    from plainsvm.dataset import Dataset
    from plainsvm.trainer.settings import Settings


def _option(group: Group, help: str, metavar: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel=group)


@reads_data(training=True)
def command(
    context: typer.Context,
    data: DataFiles,
    output: Annotated[Path, _option(Group.MAIN, "Where to write the model.", "FILE", "--output", "-o")],
    margins: Annotated[
        Path | None, _option(Group.KERNEL, "Write each support vector's row, dual value and slack as CSV.", "FILE")
    ] = None,
    held_out: Annotated[
        bool,
        typer.Option(
            help="End with the accuracy on held-out rows, from a few small fits.", rich_help_panel=Group.TUNING
        ),
    ] = True,
    jobs: Annotated[
        int | None, _option(Group.TUNING, "Fits of cross-validation that run at once. Default: one a core.", "N")
    ] = None,
    dask: Annotated[
        str | None, _option(Group.TUNING, "Cross-validate on this Dask scheduler, which is sent the rows.", "ADDRESS")
    ] = None,
) -> None:
    """Train a model on labelled rows or, with --one-class, on normal rows alone.

    Each pair of classes gets a boundary, and they vote. The scaling is part of the model.
    """
    from plainsvm.cli.train_summary import print_held_out, print_model, print_search
    from plainsvm.trainer.margins import require_margins
    from plainsvm.trainer.settings import Settings, settings_from
    from plainsvm.trainer.train import train

    if "cost" in context.obj and context.obj.keys() & {"hard_margin", "budget"}:
        raise InputError("--hard-margin and --budget replace --cost; give only one of them")
    if margins and real_path(margins) == real_path(output):
        raise InputError("--margins and --output name the same file")
    settings = settings_from(context.obj)
    read = [*data.paths, *([Path(settings.compensate)] if isinstance(settings.compensate, str) else [])]
    check_output(output, "model", read)
    check_output(margins, "table of margins", read)
    if margins and settings.one_class:
        raise InputError("--margins is for pairs of classes, and a one-class model has none")
    if margins:
        require_margins(settings)
    _warn_of_idle_options(settings)
    with _cross_validation_on(dask, jobs):
        dataset = data.read(labelled=None if settings.one_class else True, spillover=settings.spillover)
        if dataset.recording_column and not settings.window:
            notice("--recording has no effect without --window")
        say(f"Training on {len(dataset):,} rows")
        model = train(dataset, settings)
    used = Settings.model_validate(model.provenance["settings"])
    files = {output: model.to_json()}
    if margins:
        files[margins] = _margins_table(dataset, used)
    write_files(files)
    print_model(model)
    say(f"Wrote {' and '.join(map(str, files))}")
    try:
        print_search(model, used)
    finally:
        if held_out:
            print_held_out(model, dataset)


@contextmanager
def _cross_validation_on(dask: str | None, jobs: int | None) -> Iterator[None]:
    with ExitStack() as stack:
        if dask:
            from plainsvm.trainer.tuning.jobs import dask_cluster

            stack.enter_context(dask_cluster(dask))
        if jobs is not None:
            from joblib import parallel_config

            if jobs < 1:
                raise InputError("--jobs must be at least 1")
            stack.enter_context(parallel_config(n_jobs=jobs))
        yield


def _warn_of_idle_options(settings: "Settings") -> None:
    """An option that changes nothing usually means that another one was forgotten."""
    given, folded = settings.model_dump(exclude_defaults=True), settings.wants_tuning or settings.wants_probabilities
    for names, is_used, needed in (
        (["degree"], settings.kernel_takes("degree"), "--kernel poly"),
        (["coef0"], settings.kernel_takes("coef0"), "--kernel poly"),
        (["gamma"], settings.kernel_takes("gamma"), "--kernel rbf or poly"),
        (["folds", "split"], folded or settings.specialists or settings.one_class, "--tune or --probabilities"),
        (["novelty_balls"], settings.reject_novel, "--reject-novel"),
    ):
        for name in names:
            if name in given and not is_used:
                notice(f"--{name.replace('_', '-')} has no effect without {needed}")


def _margins_table(data: "Dataset", settings: "Settings") -> str:
    """Rows and classes are given by number, so that a spreadsheet finds no text of the user's to evaluate."""
    from plainsvm.trainer.margins import pair_margins

    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["pair", "row", "dual", "slack", "place"])
    for number, pair in enumerate(pair_margins(data, settings), start=1):
        rows, duals, slacks = pair.rows + 1, pair.solution.duals, pair.solution.slacks
        violators = set(pair.solution.violators.tolist())
        for i in pair.solution.support.tolist():
            place = "wrong side" if slacks[i] >= 1 else "inside margin" if i in violators else "on margin"
            table.writerow([number, rows[i], duals[i], slacks[i], place])
    return text.getvalue()
