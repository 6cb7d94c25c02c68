"""plainsvm evaluate"""

from typing import TYPE_CHECKING, Annotated

import typer

from plainsvm.cli.console import print_table
from plainsvm.cli.options import AsGenerated, DataFiles, ModelFile, reads_data
from plainsvm.text import counted, percent

if TYPE_CHECKING:
    from plainsvm.model.steps import Window
    from plainsvm.validation.metrics.evaluation import Evaluation

MOST_PAIRS_SHOWN = 10


@reads_data()
def command(
    model: ModelFile,
    data: DataFiles,
    arithmetic: AsGenerated = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Measure a model on labelled data: overall, by class, by pair of classes and by run.

    A row that gets no class counts as wrong. Intervals allow for the variation between runs.
    """
    from plainsvm.api.predict import evaluate
    from plainsvm.model import load
    from plainsvm.validation.formatting import detection_figures

    loaded = load(model)
    evaluation = evaluate(loaded, data.read(loaded), arithmetic)
    if as_json:
        print(evaluation.model_dump_json(indent=1))
    else:
        for title, text in detection_figures(evaluation) if loaded.is_one_class else ():
            print(title.lower(), text)
        _print_evaluation(evaluation, loaded.window)


def _print_evaluation(evaluation: "Evaluation", window: "Window | None") -> None:
    from plainsvm.validation import formatting
    from plainsvm.validation.formatting import PROPORTION_COLUMNS, proportion_cells, proportion_phrase

    print(f"accuracy {proportion_phrase(evaluation.correct)}")
    print(f"{counted(evaluation.n_vectors, 'vector')}. {formatting.interval_basis(evaluation.correct)}")
    if window:
        print(f"Each row counted here is a window of {window.length:,} samples. Without runs, each recording is one.")
    for status, count in evaluation.unclassified.items():
        print(f"no class ({status.replace('_', ' ')}), counted as wrong: {counted(count, 'row')}")
    print()
    print_table(
        ("class", "recall", *PROPORTION_COLUMNS, "precision", *PROPORTION_COLUMNS),
        ((c.label, *proportion_cells(c.recall), *proportion_cells(c.precision)) for c in evaluation.classes),
    )
    print()
    columns = [*evaluation.model_classes, *(["no class"] if evaluation.unclassified else [])]
    print_table(
        ("true \\ predicted", *columns),
        ((c.label, *row[: len(columns)]) for c, row in zip(evaluation.classes, evaluation.confusion, strict=True)),
    )
    if len(evaluation.pairs) > 1:
        print()
        print_table(
            ("worst pairs", "accuracy", *PROPORTION_COLUMNS),
            ((pair.name, *proportion_cells(pair.accuracy)) for pair in evaluation.worst_pairs[:MOST_PAIRS_SHOWN]),
        )
    if evaluation.runs:
        print()
        print_table(
            ("run", "verdict", "rows", "accuracy"),
            ((r.run, formatting.verdict(r.reliable), f"{r.rows:,}", percent(r.accuracy)) for r in evaluation.runs),
            text_columns=2,
        )
        if flagged := evaluation.correct_in_flagged_runs:
            print()
            print_table(("unreliable run", "reason"), ((r.run, r.reason) for r in evaluation.flagged_runs), 2)
            print(f"\naccuracy in unreliable runs {proportion_phrase(flagged)}")
            if reliable := evaluation.correct_in_reliable_runs:
                print(f"accuracy in reliable runs {proportion_phrase(reliable)}")
