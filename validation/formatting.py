"""The cells and sentences that state an evaluation, a criterion or a comparison, in the terminal and the report."""

import math
from collections.abc import Sequence

from plainsvm.text import NOTHING, counted, percent
from plainsvm.validation.metrics.comparison import Comparison
from plainsvm.validation.metrics.criteria import Criterion
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.statistics import Bounds, Proportion

PROPORTION_COLUMNS = ("rows", "95% interval")


def interval(bounds: Bounds) -> str:
    """Rounded outwards."""
    return f"{math.floor(1000 * bounds[0]) / 10:.1f} to {math.ceil(1000 * bounds[1]) / 10:.1f}%"


def proportion_cells(proportion: Proportion | None) -> tuple[str, str, str]:
    """The value, and then PROPORTION_COLUMNS."""
    if proportion is None:
        return NOTHING, "0/0", NOTHING
    return percent(proportion.value), f"{proportion.count:,}/{proportion.total:,}", interval(proportion.interval)


def proportion_phrase(proportion: Proportion) -> str:
    return "{} ({} rows; 95% interval {})".format(*proportion_cells(proportion))


def interval_basis(proportion: Proportion) -> str:
    if proportion.runs == 1:
        return "The intervals treat the rows as independent: with no second run, the variation between runs is unknown."
    return f"The intervals allow for the variation between the {proportion.runs:,} runs."


def verdict(reliable: bool | None) -> str:
    return {True: "reliable", False: "UNRELIABLE", None: "no verdict"}[reliable]


def outcome(word: str) -> str:
    return "FAILED" if word == "failed" else word


def limit(criterion: Criterion) -> str:
    amount = f"{100 * criterion.limit:g}%" if criterion.unit == "share" else f"{criterion.limit:,.0f} {criterion.unit}"
    return f"{'interval ' * criterion.on_interval}{criterion.relation} {amount}"


def observed(criterion: Criterion | None) -> str:
    """With as many decimals as it takes not to look equal to a limit that it is not equal to."""
    if criterion is None or criterion.observed is None:
        return "not measured"
    if criterion.unit != "share":
        return f"{criterion.observed:,.0f}"
    decimals = 2
    while 0 < abs(criterion.observed - criterion.limit) < 0.5 * 10 ** -(decimals + 2) and decimals < 8:
        decimals += 1
    return percent(criterion.observed, decimals)


CRITERION_COLUMNS = ("criterion", "limit", "observed", "95% interval", "result")


def criterion_cells(criterion: Criterion) -> tuple[str, ...]:
    bounds = interval(criterion.proportion.interval) if criterion.proportion else NOTHING
    return criterion.name, limit(criterion), observed(criterion), bounds, outcome(criterion.outcome)


CHANGE_COLUMNS = ("criterion", "limit", "before", "result", "after", "result")


def before_and_after(before: Sequence[Criterion], after: Sequence[Criterion]) -> list[tuple[str, ...]]:
    earlier = {criterion.name: criterion for criterion in before}
    rows: list[tuple[str, ...]] = []
    for new in after:
        old = earlier.get(new.name)
        was = outcome(old.outcome if old else "not run")
        rows.append((new.name, limit(new), observed(old), was, observed(new), outcome(new.outcome)))
    return rows


def figures_side_by_side(before: Evaluation, after: Evaluation) -> list[tuple[str, str, str]]:
    recalls = [
        (f"recall of {label}", percent(before.recall.get(label)), percent(after.recall.get(label)))
        for label in {**before.recall, **after.recall}
    ]
    return [("accuracy", percent(before.accuracy), percent(after.accuracy)), *recalls]


def changed_rows(compared: Comparison) -> str:
    still_wrong = len(compared.changed_rows) - compared.mended - compared.broken
    return (
        f"Of {counted(compared.after.n_rows, 'row')}, {len(compared.changed_rows):,} changed class: "
        f"{compared.mended:,} became right, {compared.broken:,} became wrong and {still_wrong:,} stayed wrong."
    )


def moves(compared: Comparison) -> list[tuple[str, str, str]]:
    def named(label: str | None) -> str:
        return "(no class)" if label is None else label

    return [(named(move.before), named(move.after), f"{move.rows:,}") for move in compared.moves]
