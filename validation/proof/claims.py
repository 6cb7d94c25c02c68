"""What is proven, by what, and what is only tested. The report's first page and docs/proof.md both show this table."""

from dataclasses import dataclass

from plainsvm.validation.verify.result import Verification

COLUMNS = ("claim", "standing", "by what")
NOT_SHOWN = "not shown"
VERIFIED, BOUNDED = "verified", "bounded"
"""No checks of their own: that the verification passed, and that every microcontroller has both bounds."""


@dataclass(frozen=True)
class Claim:
    text: str
    standing: str
    by: str
    rests_on: str | None = None
    """A check of `verify`, or one of those two. Whichever it is, no claim on code stands if any check has failed."""
    otherwise: tuple[str, str] | None = None
    """Its standing, and by what, if that check has not passed."""


CLAIMS = (
    Claim(
        "For any row in range, after any alignment, scores are within the bound and a certain class is the model's.",
        "proven",
        "plainsvm's own error analysis, which no other tool has checked",
        VERIFIED,
    ),
    Claim(
        "No input causes an integer overflow, a wrap, a bad index or other undefined behaviour.",
        "proven",
        "Frama-C on the C, with a 32-bit int; a run's sums and one intended wrap by stated arguments",
        "proof",
        ("tested only", "sanitizers; the proof by Frama-C was not run or is open"),
    ),
    Claim(
        "The compiled C gives the Python's bits, and a run's counts and verdict are the model's.",
        "tested only",
        "verify, on many inputs",
        VERIFIED,
    ),
    Claim(
        "Stack and instructions stay within the stated figures, interrupts apart.",
        "proven",
        "plainsvm's own analysis of the machine code",
        BOUNDED,
        ("measured", "the most seen, where a target has no bound"),
    ),
    Claim("The model, compacted or not, classifies well.", "measured", "the test data"),
)


def claims_of(verification: Verification) -> list[tuple[str, str, str]]:
    """The table, as it stands after this verification."""
    passed = {check.name for check in verification.checks if check.outcome == "passed"}
    costs = [build.cost for build in verification.builds if build.target != "host"]
    if costs and all(cost and None not in (cost.worst_seen, cost.stack_seen) for cost in costs):
        passed.add(BOUNDED)
    rows = []
    for claim in CLAIMS:
        if claim.rests_on and not verification.passed:
            standing, by = NOT_SHOWN, "the code is not verified"
        elif claim.rests_on == BOUNDED and not any(costs):
            standing, by = "not measured", "no microcontroller was measured"
        elif claim.otherwise and claim.rests_on not in passed:
            standing, by = claim.otherwise
        else:
            standing, by = claim.standing, claim.by
        rows.append((claim.text, standing, by))
    if swept := verification.exhaustive:
        text = f"The first claim holds on each of the {swept.inputs:,} inputs that the check 'every input' names."
        rows.insert(1, (text, "proven", "running them all through the C on the host, against the oracle"))
    return rows
