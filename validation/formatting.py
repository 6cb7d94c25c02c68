"""The cells and sentences that state an evaluation, a criterion or a comparison, in the terminal and the report."""

import math
from collections.abc import Sequence

from plainsvm.text import NOTHING, counted, percent, points
from plainsvm.validation.metrics.comparison import Comparison
from plainsvm.validation.metrics.criteria import Criterion, Unit
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.paired import PairedFigure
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


def detection_shares(evaluation: Evaluation) -> tuple[Proportion | None, Proportion | None]:
    """The anomalies detected and the false alarms. A row without a class is a false alarm, or else a fault missed."""
    found, passed = (result.recall for result in evaluation.classes[:2])
    alarms = passed and passed.replace(
        count=passed.total - passed.count,
        value=1 - passed.value,
        interval=(1 - passed.interval[1], 1 - passed.interval[0]),
    )
    return found, alarms


def detection_figures(evaluation: Evaluation) -> list[tuple[str, str]]:
    """Of a one-class model, each with its title."""
    found, alarms = detection_shares(evaluation)
    return [
        ("Anomalies detected", proportion_phrase(found) if found else "not measured: no row is an anomaly"),
        ("False alarms", proportion_phrase(alarms) if alarms else "not measured: no row is normal"),
    ]


def interval_basis(proportion: Proportion) -> str:
    rows, copies = "rows", ""
    if proportion.copies > 1:
        rows, copies = "distinct rows", f"The data has copies: a row stands {proportion.copies:.3g} times on average. "
    if proportion.runs == 1:
        return (
            f"{copies}The intervals treat the {rows} as independent: with no second run, the variation between runs "
            "is unknown."
        )
    also = "that, and for " * bool(copies)
    return f"{copies}The intervals allow for {also}the variation between the {proportion.runs:,} runs."


def verdict(reliable: bool | None) -> str:
    return {True: "reliable", False: "UNRELIABLE", None: "no verdict"}[reliable]


def outcome(word: str) -> str:
    return "FAILED" if word == "failed" else word


def signed_interval(bounds: Bounds | None, unit: Unit = "points", with_sign: bool = False) -> str:
    """Of points or of a slope, rounded outwards."""
    if bounds is None:
        return NOTHING
    factor, form = 100 if unit == "slope" else 10_000, "+.2f" if with_sign or unit != "slope" else ".2f"
    low, high = math.floor(factor * bounds[0] + 1e-9) / 100, math.ceil(factor * bounds[1] - 1e-9) / 100
    return f"{low:{form}} to {high:{form}}"


def limit(criterion: Criterion) -> str:
    size, relation = criterion.limit, criterion.relation
    match criterion.unit:
        case "share":
            amount = f"{100 * size:g}%"
        case "points":
            amount = f"±{100 * size:g} points" if relation == "within" else f"{100 * size:+g} points"
        case "slope":
            amount = f"1 ± {size:g}"
        case _:
            amount = f"{size:,.0f} {criterion.unit}"
    if criterion.allowable:
        absolute, relative = criterion.allowable
        errors = [f"±{100 * absolute:g} points"] * bool(absolute or not relative)
        amount += f" right to {' or '.join(errors + [f'±{100 * relative:g}% of it'] * bool(relative))}"
    return f"{'interval ' * criterion.on_interval}{relation} {amount}"


def observed(criterion: Criterion | None) -> str:
    """With as many decimals as it takes not to look as if it were on the other side of its limit."""
    if criterion is None or criterion.observed is None:
        return "not measured"
    value, factor, decimals = criterion.observed, 1 if criterion.unit == "slope" else 100, 2
    if criterion.unit not in ("share", "points", "slope"):
        return f"{value:,.0f}"
    size = abs(value - (criterion.unit == "slope")) if criterion.relation == "within" else value
    while 1e-12 < abs(size - criterion.limit) < 0.5 * 10**-decimals / factor and decimals < 8:
        decimals += 1
    if criterion.unit == "share":
        return percent(value, decimals)
    return f"{value:.{decimals}f}" if criterion.unit == "slope" else f"{100 * value:+.{decimals}f}"


CRITERION_COLUMNS = ("criterion", "limit", "observed", "95% interval", "result")
IN_DOUBT = "†"
IN_DOUBT_NOTE = f"{IN_DOUBT} The interval crosses the limit, so the true value may lie on either side of it."


def criterion_cells(criterion: Criterion) -> tuple[str, ...]:
    share = criterion.proportion
    bounds = interval(share.interval) if share else signed_interval(criterion.bounds, criterion.unit)
    bounds += f" {IN_DOUBT}" * criterion.is_in_doubt
    return criterion.name, limit(criterion), observed(criterion), bounds, outcome(criterion.outcome)


CHANGE_COLUMNS = ("criterion", "limit", "before", "result", "after", "result")


def before_and_after(before: Sequence[Criterion], after: Sequence[Criterion]) -> list[tuple[str, ...]]:
    earlier = {criterion.name: criterion for criterion in before}
    rows: list[tuple[str, ...]] = []
    for new in after:
        old = earlier.get(new.name)
        was = (observed(old), outcome(old.outcome)) if old else (NOTHING, NOTHING)
        rows.append((new.name, limit(new), *was, observed(new), outcome(new.outcome)))
    return rows


PAIRED_COLUMNS = ("figure", "before", "after", "change", "95% interval")
PAIRED_NOTE = "Biases, and changes in all but slopes, are in percentage points. The intervals are paired."


def paired_cells(figure: PairedFigure) -> tuple[str, ...]:
    if figure.kind == "slope":
        values = f"{figure.before:.2f}", f"{figure.after:.2f}", f"{figure.change:+.2f}"
        return figure.name, *values, signed_interval(figure.interval, "slope", with_sign=True)
    spell = points if figure.kind == "bias" else percent
    return (
        figure.name,
        spell(figure.before),
        spell(figure.after),
        points(figure.change),
        signed_interval(figure.interval),
    )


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
