"""plainsvm compare"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plainsvm.cli.console import print_table
from plainsvm.cli.options import AsGenerated, DataFiles, reads_data
from plainsvm.errors import CheckFailed
from plainsvm.progress import notice
from plainsvm.text import some_of

if TYPE_CHECKING:
    from plainsvm.validation.metrics.comparison import Comparison

MOST_SHOWN = 20


@reads_data()
def command(
    before: Annotated[Path, typer.Argument(help="The earlier model.")],
    after: Annotated[Path, typer.Argument(help="The later model.")],
    data: DataFiles,
    project: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Judge both by this project's criteria, in its arithmetic.")
    ] = None,
    arithmetic: AsGenerated = None,
    cc: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="The compiler for the project's limits on cost. Its own is never run."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON, with every changed row.")] = False,
) -> None:
    """Compare two models on labelled data: what changed, which rows changed class, and each criterion.

    With --project, the exit status is 1 if the later model does not meet a criterion, or holds rows of the data.
    """
    from plainsvm.api.predict import compare
    from plainsvm.files import read_file
    from plainsvm.model import load
    from plainsvm.project.acceptance import footprints, judge, judge_other
    from plainsvm.project.parsing import parse_project
    from plainsvm.validation import formatting
    from plainsvm.validation.metrics.criteria import all_met

    old, new = load(before), load(after)
    definition = parse_project(read_file(project), str(project)) if project else None
    if definition:
        arithmetic = arithmetic or definition.code.arithmetic
        if definition.code.cc and definition.criteria.on_cost and not cc:
            notice(
                f"the costs are those of the default compilers: {project} names {definition.code.cc!r}, "
                "which is run only if you give it with --cc"
            )
        definition = definition.model_copy(update={"code": definition.code.replace(arithmetic=arithmetic, cc=cc)})
    alike = (old.feature_names, old.classes) == (new.feature_names, new.classes)
    compared = compare(old, new, data.read(new), arithmetic, data_before=None if alike else data.read(old))
    earlier = (
        judge_other(definition.criteria, new.classes, compared.before, footprints(old, definition))
        if definition
        else []
    )
    later = (
        judge(definition.criteria, compared.after, footprints(new, definition), compared.paired) if definition else []
    )
    if as_json:
        criteria = {"criteria_before": earlier, "criteria_after": later}
        stored = {key: [criterion.model_dump() for criterion in found] for key, found in criteria.items()}
        print(json.dumps(compared.model_dump() | stored, indent=1))
    else:
        _print_comparison(compared)
        if later:
            print()
            print_table(formatting.CHANGE_COLUMNS, formatting.before_and_after(earlier, later), 2)
    if definition and compared.after.rows_in_model and not definition.data.accept_overlap:
        raise CheckFailed(f"{after} was trained on these rows, so they cannot show that it meets the criteria")
    if not all_met(later):
        raise CheckFailed(f"{after} does not meet: {some_of([c.name for c in later if c.outcome != 'passed'])}")


def _print_comparison(compared: "Comparison") -> None:
    from plainsvm.validation import formatting

    if compared.changes:
        print_table(("changed", "before", "after"), ((c.what, c.before, c.after) for c in compared.changes), 3)
    else:
        print("The two models are the same.")
    if compared.interface_changes:
        where = "" if compared.after.arithmetic else ", in fixed arithmetic at least,"
        print(
            f"\nThe interface changes{where} so firmware must too: {some_of(compared.interface_changes, MOST_SHOWN)}."
        )
    print()
    print_table(formatting.PAIRED_COLUMNS, map(formatting.paired_cells, compared.paired))
    print(formatting.PAIRED_NOTE)
    print(f"\n{formatting.changed_rows(compared)}")
    if compared.changed_rows:
        print(f"Counted from 1, they are {some_of(compared.changed_rows, MOST_SHOWN)}.\n")
        print_table(("before", "after", "rows"), formatting.moves(compared)[:MOST_SHOWN], 2)
