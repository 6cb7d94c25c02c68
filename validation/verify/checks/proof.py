"""The proof by Frama-C, which runs beside the other checks."""

from plainsvm.errors import InputError
from plainsvm.validation.proof import eva
from plainsvm.validation.verify.checklist import Checklist

NAME = "proof"
UNASKED_OPERATIONS = 50_000
"""A proof that nobody asked for is made only if a prediction has at most so many operations."""


def require_frama_c() -> None:
    if not eva.is_installed():
        raise InputError("the proof needs Frama-C, and frama-c is not on the path; on Debian, install frama-c-base")


def check_proof(checklist: Checklist, required: bool) -> eva.Proof | None:
    """What stays open never passes. It fails the verification if the proof is `required`."""
    if not required and not eva.is_installed():
        checklist.record(NAME, "not run", "Frama-C is not installed")
        return None
    if not required and checklist.module.operations > UNASKED_OPERATIONS:
        checklist.record(NAME, "not run", "it may take minutes for so large a model, and was not asked for")
        return None
    proof = eva.prove(checklist.module)
    checklist.record(NAME, "passed" if not proof.open else "failed" if required else "incomplete", str(proof))
    return proof
