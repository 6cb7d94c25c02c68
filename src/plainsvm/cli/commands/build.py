"""plainsvm build"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plainsvm.cli.console import print_table
from plainsvm.errors import CheckFailed
from plainsvm.text import some_of

if TYPE_CHECKING:
    from plainsvm.validation.evidence import Evidence


def command(
    project: Annotated[Path, typer.Argument(help="The project file. `plainsvm init` writes one.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the pack.")],
    allow_pickle: Annotated[
        bool, typer.Option("--allow-pickle", help="Let the project import a pickle, which runs whatever code it holds.")
    ] = False,
) -> None:
    """Run a whole project, from the data to the model, the verified code and the audit report.

    The exit status is 1 if a criterion or a check fails; the pack is written all the same.
    """
    from plainsvm.project.build import build

    print_outcome(build(project, output, allow_pickle=allow_pickle), output)


def print_outcome(evidence: "Evidence", folder: Path) -> None:
    """Raises CheckFailed if the verdict is FAIL."""
    from plainsvm.project.pack import HTML, PDF
    from plainsvm.validation import formatting
    from plainsvm.validation.report.verdict import reasons

    print()
    print_table(("check", "result"), ((check.name, formatting.outcome(check.outcome)) for check in evidence.checks), 2)
    for check in evidence.checks:
        if check.outcome != "passed":
            print(f"  {check.name}: {check.detail}")
    if evidence.criteria:
        print()
        print_table(formatting.CRITERION_COLUMNS, map(formatting.criterion_cells, evidence.criteria), 2)
        if any(criterion.is_in_doubt for criterion in evidence.criteria):
            print(formatting.IN_DOUBT_NOTE)
    evaluation, simulated = evidence.performance.evaluation, ", on simulated data" if evidence.data.simulated else ""
    print(f"\nAccuracy {formatting.proportion_phrase(evaluation.correct)}{simulated}")
    if evaluation.flagged_runs:
        names = [run.run for run in evaluation.flagged_runs]
        print(f"Flagged as unreliable: {'run' if len(names) == 1 else 'runs'} {some_of(names)}")
    print(f"{evidence.verdict}. {' '.join(reasons(evidence))}")
    print(f"The report is {folder / HTML}, and {folder / PDF}")
    if evidence.verdict == "FAIL":
        raise CheckFailed("the verdict is FAIL")
