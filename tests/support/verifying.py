"""Verifications that spend little time on what a test does not look at."""

import pytest

import plainsvm
from plainsvm.validation.synthetic import search
from plainsvm.validation.verify.checks import mutation, sanitizer
from plainsvm.validation.verify.test_plan import Plan


def checks(result, outcome):
    return {check.name: check.detail for check in result.checks if check.outcome == outcome}


def verify_quickly(folder, *rows, **options):
    """On the host, with a short search, no mutants, no address sanitizer, and only the self test in the Python."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mutation, "check_mutants", lambda _, __, trace: mutation.branch_witnesses(trace))
        patch.setattr(sanitizer, "build_sanitized", lambda *_: None)
        patch.setattr(Plan, "for_python", lambda plan: plan.synthetic[:1])
        patch.setattr(search, "SEARCH_OPERATIONS", 0)
        return plainsvm.verify(folder, *rows, targets=["host"], **options)
