"""How the deployed code did on single rows."""

from functools import partial

from plainsvm.validation import formatting
from plainsvm.validation.evidence import Evidence
from plainsvm.validation.formatting import PROPORTION_COLUMNS, proportion_cells
from plainsvm.validation.metrics.statistics import LEAST_CORRELATION
from plainsvm.validation.plots.confusion import confusion_figure
from plainsvm.validation.plots.regions import regions_figure
from plainsvm.validation.report.blocks import Blocks, Figure, Heading, Note, Strong, Text, table
from plainsvm.validation.report.terms import TERMS

MOST_CLASSES_IN_A_TABLE = 8
LONGEST_COLUMN_NAME = 12


def per_row(evidence: Evidence) -> Blocks:
    evaluation = evidence.performance.evaluation
    yield Text(
        f"Every figure here comes from running the generated C on the host, in {evidence.arithmetic} arithmetic, on "
        f"the test data. The accuracy is {formatting.proportion_phrase(evaluation.correct)}. Rows without a class "
        f"count as wrong{', and runs that the alarm flagged are counted too' * evidence.model.has_alarm}."
    )
    method = f"They are Clopper–Pearson intervals{' for an effective number of rows' * bool(evaluation.copies)}."
    if evaluation.correct.runs > 1:
        method = (
            "They are Korn and Graubard's: Clopper–Pearson intervals for an effective number of rows, which comes from "
            f"a jackknife over the runs and takes the rows of a run to be correlated by at least {LEAST_CORRELATION}. "
            "For a class that occurs in one run only, the variation between runs is unknown."
        )
    yield Note(f"{formatting.interval_basis(evaluation.correct)} {method}")
    yield Heading("Confusion counts")
    if len(evaluation.classes) <= MOST_CLASSES_IN_A_TABLE:
        # Long names would not fit over the columns, which then carry the numbers of the rows.
        numbered = max(map(len, evaluation.model_classes)) > LONGEST_COLUMN_NAME
        columns = [f"({k + 1})" if numbered else name for k, name in enumerate(evaluation.model_classes)]
        rows = [
            (
                f"({k + 1}) " * numbered + result.label,
                *(Strong(f"{n:,}") if j == k < len(row) - 1 else n for j, n in enumerate(row)),
            )
            for k, (result, row) in enumerate(zip(evaluation.classes, evaluation.confusion, strict=True))
        ]
        yield from table(("true \\ given", *columns, "no class"), rows, "lr")
    else:
        caption = "Rows by true class and by the class that they were given."
        yield Figure(partial(confusion_figure, evaluation.model_classes, evaluation.confusion), caption)
    reasons = "; ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in evaluation.unclassified.items())
    yield Text(f"{reasons or 'none'}.", "Rows given no class:")
    yield Heading("Recall and precision")
    yield from table(
        ("class", "recall", *PROPORTION_COLUMNS, "precision", *PROPORTION_COLUMNS),
        ((c.label, *proportion_cells(c.recall), *proportion_cells(c.precision)) for c in evaluation.classes),
        "lr",
    )
    yield Note(f"Recall is {TERMS['recall']}. Precision is {TERMS['precision']}.")
    yield Heading("Pairs of classes")
    yield Text(
        "Of the rows of two classes that were given one of the two, those given the right one. Worst first. "
        "A common class outweighs a rare one here, so see the recalls too."
    )
    rows_of_pairs = ((pair.name, *proportion_cells(pair.accuracy)) for pair in evaluation.worst_pairs)
    yield from table(("pair", "accuracy", *PROPORTION_COLUMNS), rows_of_pairs, "lr")
    if evidence.regions:
        caption = (
            "Decision regions of the model, with the test rows and the code's errors counted in bins. The outermost "
            "rows may lie beyond the axes."
            + " The rows are shown as the alignment corrects them (section 7), not as measured."
            * evidence.model.aligns
        )
        yield Figure(partial(regions_figure, evidence.regions), caption)
