"""What is proven, by what, and what is only tested. The report's first page and docs/proof.md both show this table."""

from dataclasses import dataclass

from plainsvm.validation.verify.result import Verification

COLUMNS = ("claim", "standing", "by what")
NOT_SHOWN = "not shown"
BOUNDED = "bounded"
"""No check of its own: it counts as passed if every microcontroller has both bounds."""


@dataclass(frozen=True)
class Claim:
    text: str
    standing: str
    by: str
    checks: tuple[str, ...] = ()
    """Those of `verify` that bear it out."""
    otherwise: tuple[str, str] | None = None
    """Its standing, and by what, if those have not all passed. Without this, a check that is incomplete will do."""


CLAIMS = (
    Claim(
        "For any row in range, after any alignment, scores are within the bound and a certain class is the model's.",
        "proven",
        "plainsvm's own error analysis, which no other tool has checked",
        ("scores against the oracle", "classes against the oracle", "is_certain"),
    ),
    Claim(
        "No input causes an integer overflow, a wrap, a bad index or other undefined behaviour.",
        "proven",
        "Frama-C on the C, with a 32-bit int; a run's sums and one intended wrap by stated arguments",
        ("proof",),
        ("tested only", "sanitizers; the proof by Frama-C was not run or is open"),
    ),
    Claim(
        "The compiled C gives the Python's bits, and a run's counts and verdict are the model's.",
        "tested only",
        "verify, on many inputs",
        ("C against Python", "runs"),
    ),
    Claim(
        "Stack and instructions stay within the stated figures, interrupts apart.",
        "proven",
        "plainsvm's own analysis of the machine code",
        (BOUNDED,),
        ("measured", "the most seen, where a target has no bound"),
    ),
    Claim("The model, compacted or not, classifies well.", "measured", "the test data"),
)


def claims_of(verification: Verification) -> list[tuple[str, str, str]]:
    """The table, as it stands after this verification."""
    outcomes = {check.name: check.outcome for check in verification.checks}
    costs = [build.cost for build in verification.builds if build.target != "host"]
    if costs and all(cost and None not in (cost.worst_seen, cost.stack_seen) for cost in costs):
        outcomes[BOUNDED] = "passed"
    rows = []
    for claim in CLAIMS:
        found = {outcomes.get(name) for name in claim.checks}
        if claim.otherwise and found != {"passed"}:
            standing, by = claim.otherwise if verification.passed else (NOT_SHOWN, "the code is not verified")
        elif found & {"failed", "not run"}:
            standing, by = NOT_SHOWN, "a check failed or was not run"
        else:
            standing, by = claim.standing, claim.by
        rows.append((claim.text, standing, by))
    if swept := verification.exhaustive:
        text = f"The first claim holds on each of the {swept.inputs:,} inputs that the check 'every input' names."
        rows.insert(1, (text, "proven", "running them all through the C on the host, against the oracle"))
    return rows
