"""Verifications that spend little time on what a test does not look at."""

from contextlib import contextmanager

import pytest

import plainsvm
from plainsvm.validation.mutation import instrumented_build
from plainsvm.validation.synthetic import search
from plainsvm.validation.verify.checks import mutation, sanitizer
from plainsvm.validation.verify.test_plan import Plan


def checks(result, outcome):
    return {check.name: check.detail for check in result.checks if check.outcome == outcome}


@contextmanager
def without_mutants():
    """Also with a short search, and no address sanitizer."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mutation, "check_mutants", lambda _, __, trace: mutation.branch_witnesses(trace))
        patch.setattr(sanitizer, "build_sanitized", lambda *_: None)
        patch.setattr(search, "SEARCH_OPERATIONS", 0)
        patch.setattr(instrumented_build, "OPTIMISATION", "-O0")  # compiling takes longer than such a search
        yield patch


def verify_quickly(folder, *rows, **options):
    """On the host, without mutants, and with only the self test in the Python."""
    with without_mutants() as patch:
        patch.setattr(Plan, "for_python", lambda plan: plan.synthetic[:1])
        return plainsvm.verify(folder, *rows, targets=["host"], **options)
