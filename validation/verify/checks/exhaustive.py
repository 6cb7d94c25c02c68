"""Every possible input, through the C and the oracle."""

from collections.abc import Sequence
from dataclasses import asdict

from plainsvm.text import counted
from plainsvm.validation.exhaustive.inputs import Axis, described
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.result import Exhaustive

EVERY_INPUT = "every input"


def check_every_input(checklist: Checklist, axes: Sequence[Axis]) -> Exhaustive | None:
    """The C is run in this process, so only once it has passed all other checks."""
    from plainsvm.validation.exhaustive.sweep import sweep

    if any(check.outcome == "failed" for check in checklist.recorded.values()):
        checklist.record(EVERY_INPUT, "not run", "another check failed")
        return None
    program, domain = checklist.module.program, described(axes)
    if program.model.alignment:
        domain += "; as corrected rows, which leaves out the alignment and the values between these that it gives"
    elif not program.arithmetic.fixed and not all(axis.floats for axis in axes):
        domain += "; not the values between these"
    with checklist.attempt(EVERY_INPUT):
        found = Exhaustive(domain=domain, **asdict(sweep(checklist.module, axes, checklist.folder())))
        checklist.record(
            EVERY_INPUT,
            "passed",
            f"{counted(found.inputs, 'input')} on the host, with the bundled compiler ({domain}): largest error "
            f"{found.largest_error:.3g}, at most {found.largest_share_of_bound:.2g} of the bound; "
            f"{found.relabelled:,} change class, and none of those is certain",
        )
        return found
    return None
