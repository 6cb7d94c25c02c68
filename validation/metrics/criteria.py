"""Acceptance criteria, and how each is judged."""

from collections.abc import Sequence
from typing import Literal

from plainsvm.model import Value
from plainsvm.validation.metrics.statistics import Bounds, Proportion

Unit = Literal["share", "points", "slope", "bytes", "instructions", "cycles"]
"""points: a difference of two shares, which is stored as a share."""
Relation = Literal["at least", "at most", "within"]
"""within: no further than the limit from what is ideal, which is 1 for a slope and otherwise 0."""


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
    bounds: Bounds | None = None
    """The 95% interval of a figure that is no proportion."""
    allowable: tuple[float, float] | None = None
    """Where runs within an allowable error are counted: that error as a share of all rows, and of the true value."""

    @property
    def interval(self) -> Bounds | None:
        return self.proportion.interval if self.proportion else self.bounds

    def is_met_by(self, value: float) -> bool:
        if self.relation == "within":
            return abs(value - (self.unit == "slope")) <= self.limit + 1e-12  # 1.1 - 1 is not quite 0.1
        return value >= self.limit if self.relation == "at least" else value <= self.limit

    @property
    def is_in_doubt(self) -> bool:
        """Its interval crosses the limit."""
        if self.observed is None or self.interval is None:
            return False
        ideal = min(max(self.unit == "slope", self.interval[0]), self.interval[1])
        return len(set(map(self.is_met_by, (*self.interval, ideal)))) > 1

    def is_looser_than(self, other: "Criterion") -> bool:
        """Whether it lets anything pass that the other, on the same figure, does not."""
        lower = self.limit < other.limit if self.relation == "at least" else self.limit > other.limit
        wider = any(mine > theirs for mine, theirs in zip(self.allowable or (), other.allowable or (), strict=False))
        return lower or wider or (other.on_interval and not self.on_interval)


def judged(
    name: str,
    relation: Relation,
    limit: float,
    found: Proportion | float | None,
    unit: Unit = "share",
    on_interval: bool = False,
    bounds: Bounds | None = None,
) -> Criterion:
    """With `on_interval`, a figure that has no interval could not be measured."""
    criterion = Criterion(
        name=name,
        relation=relation,
        limit=limit,
        unit=unit,
        observed=found.value if isinstance(found, Proportion) else found,
        proportion=found if isinstance(found, Proportion) else None,
        on_interval=on_interval and found is not None,
        outcome="not run",
        bounds=bounds,
    )
    if criterion.observed is None or (on_interval and not criterion.interval):
        return criterion
    values = criterion.interval if on_interval and criterion.interval else [criterion.observed]
    return criterion.replace(outcome="passed" if all(map(criterion.is_met_by, values)) else "failed")


def all_met(criteria: Sequence[Criterion]) -> bool:
    return all(criterion.outcome == "passed" for criterion in criteria)
