"""Acceptance criteria, and how each is judged."""

from collections.abc import Sequence
from typing import Literal

from plainsvm.model import Value
from plainsvm.validation.metrics.statistics import Proportion

Unit = Literal["share", "bytes", "instructions", "cycles"]
Relation = Literal["at least", "at most"]


class Criterion(Value):
    name: str
    relation: Relation
    limit: float
    unit: Unit
    observed: float | None
    """None if the data or the targets could not show it."""
    proportion: Proportion | None
    on_interval: bool
    """The whole interval had to meet the limit, and not the observed value alone."""
    outcome: Literal["passed", "failed", "not run"]


def judged(
    name: str,
    relation: Relation,
    limit: float,
    found: Proportion | float | None,
    unit: Unit = "share",
    on_interval: bool = False,
) -> Criterion:
    share = found if isinstance(found, Proportion) else None
    observed = found.value if isinstance(found, Proportion) else found
    outcome: Literal["passed", "failed", "not run"] = "not run"
    if observed is not None:
        low, high = share.interval if share and on_interval else (observed, observed)
        outcome = "passed" if (low >= limit if relation == "at least" else high <= limit) else "failed"
    return Criterion(
        name=name,
        relation=relation,
        limit=limit,
        unit=unit,
        observed=observed,
        proportion=share,
        on_interval=on_interval and share is not None,
        outcome=outcome,
    )


def all_met(criteria: Sequence[Criterion]) -> bool:
    return all(criterion.outcome == "passed" for criterion in criteria)
