"""How the model, its criteria and its test data differ from the previous ones."""

from plainsvm.text import sentence, some_of
from plainsvm.validation import formatting
from plainsvm.validation.evidence import Evidence, LimitChange, PreviousPack
from plainsvm.validation.report.blocks import Alert, Blocks, Heading, Note, Strong, Text, marked, statement, table

MOST_CHANGED_ROWS = 60


def changes(evidence: Evidence) -> Blocks:
    if evidence.changes is None:
        yield statement("Previous model", "")
        return
    compared = evidence.changes.comparison
    yield Text(f"{compared.identifiers[0]}, here run on the same test data in the same arithmetic.", "Previous model:")
    yield statement("Reason for the change", evidence.statements.changes)
    yield from _against_pack(evidence.changes.pack)
    yield Heading("What changed in the model")
    if compared.interface_changes:
        yield Text(sentence(some_of(compared.interface_changes, 30)), "The interface changes, so firmware must too.")
    if not compared.changes:
        yield Text("Nothing.")
    yield from table(("part", "before", "after"), ((c.what, c.before, c.after) for c in compared.changes))
    yield Heading("Figures")
    rows = []
    for figure in compared.paired:
        *cells, bounds = formatting.paired_cells(figure)
        is_clear = figure.interval and figure.interval[0] * figure.interval[1] > 0
        rows.append((*cells, Strong(bounds) if is_clear else bounds))
    yield from table(formatting.PAIRED_COLUMNS, rows, "lr")
    yield Note(
        f"{formatting.PAIRED_NOTE} They allow for the variation between runs, if there are several, and are bold where "
        "they exclude 0. Bias and slope are over all runs, flagged or not."
    )
    if evidence.criteria:
        yield Heading("Criteria")
        outcomes = formatting.before_and_after(evidence.changes.criteria_before, evidence.criteria)
        yield from table(formatting.CHANGE_COLUMNS, map(marked, outcomes), "llr")
    yield Heading("Rows that changed class")
    yield Text(formatting.changed_rows(compared))
    yield from table(("before", "after", "rows"), formatting.moves(compared), "llr")
    if compared.changed_rows:
        yield Note(f"Their places among the test rows, from 1: {some_of(compared.changed_rows, MOST_CHANGED_ROWS)}.")


def _against_pack(pack: PreviousPack | None) -> Blocks:
    yield Heading("The previous criteria and test data")
    if pack is None:
        yield Text("Not compared: the project names the previous model, and not its pack.")
        return
    yield Text(
        f"The previous pack was built on {pack.date} by plainsvm {pack.generator}, in {pack.arithmetic} arithmetic, "
        f"with the verdict {pack.verdict}. Its accuracy was {formatting.proportion_phrase(pack.accuracy)}."
    )
    yield Text(f"{'; '.join(pack.data_changes) or 'the same'}.", "Test data:")
    if not pack.limits:
        yield Text("the same.", "Criteria:")
    header = ("criterion", "limit before", "limit now", "change", "the limit before is")
    yield from table(header, (_limit_cells(limit) for limit in pack.limits if limit.meets_earlier is not None))
    if added := [limit.name for limit in pack.limits if limit.meets_earlier is None]:
        yield Text(f"{some_of(added, 40)}.", "Criteria added:")


def _limit_cells(change: LimitChange) -> tuple[str, ...]:
    kind = Alert("DROPPED" if change.after == "none" else "LOOSENED") if change.loosened else "tightened"
    return change.name, change.before, change.after, kind, "met" if change.meets_earlier else Alert("not met")
