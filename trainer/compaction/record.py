"""What a compacted Model's provenance says of how it was made, under the key "compaction"."""

from pydantic import JsonValue

from plainsvm.model import Value


class Size(Value):
    """How the models of one size did on the held-out rows. Shares run from 0 to 1, and losses are in points."""

    vectors: int
    numbers: int
    """Stored for centres, coefficients and projection."""
    flash: int | None = None
    accuracy: float | None
    """None without labels. The full model's answers then stand in for them in the other figures."""
    loss: float
    standard_error: float
    """Of the loss, from the rows on which just one of the two models is right."""
    agreement: float
    recall: dict[str, float]
    within_limits: bool | None = None
    """Whether the size met a limit on the loss, in accuracy and in every recall."""


class Compaction(Value):
    parent: str
    """The full model's identifier."""
    parent_vectors: int
    budget: dict[str, JsonValue]
    seed: int
    change: str
    """A sentence on what replaced the support vectors."""
    judged: str
    """A sentence on the rows and models behind the figures."""
    rows: int = 0
    full: Size | None = None
    chosen: Size | None = None
    sizes: tuple[Size, ...] = ()
    """Every size that was tried, smallest first. A collapse is exact, and has none."""
