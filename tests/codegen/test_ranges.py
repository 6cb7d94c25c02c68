"""The range analysis can fail: each kind of fault that is put into a sound integer Program is found."""

import numpy as np
import pytest

from plainsvm.codegen.analysis.ranges import Analysis, Overflow
from plainsvm.codegen.build import build
from plainsvm.codegen.ir.builder import Body, table
from plainsvm.codegen.ir.nodes import Function, Type, Variable, select
from plainsvm.codegen.numerics import distance
from plainsvm.codegen.stages.expansions import kernel_sums
from plainsvm.codegen.stages.runs import sums
from plainsvm.errors import InputError
from support import random_model
from support.random_models import with_runs

A = Variable("a", Type.I32)
N = Variable("n", Type.U32)


def analyse(write, *arguments, parameters=(A,)):
    body = Body()
    result = write(body)
    return Analysis(coarse=False).run(Function("f", "", "", parameters, body.statements, result), *arguments)


def test_a_product_is_safe_exactly_up_to_its_limit():
    assert analyse(lambda _: A * A, (-46340, 46340))[1] == 46340**2
    with pytest.raises(Overflow, match="int32_t"):
        analyse(lambda _: A * A, (-46341, 46340))


def test_a_comparison_narrows_its_variable():
    assert analyse(lambda _: select(A < 0, 0 - A, A), (-7, 3)) == (0, 7)
    with pytest.raises(Overflow, match="uint32_t"):
        analyse(lambda _: A.to(Type.U32), (-1, 3))


def test_an_index_must_stay_in_its_table():
    entries = table("t", "", np.array([5, 9, 7]))
    assert analyse(lambda _: entries[A], (1, 2)) == (7, 9)
    with pytest.raises(Overflow, match="index"):
        analyse(lambda _: entries[A], (1, 3))


def test_both_sides_of_a_branch_count():
    def write(body):
        value = body.variable("value", Type.I32, 1)
        with body.when(A > 0):
            body.set(value, A * 3)
        with body.otherwise():
            body.add(value, A)
        return value

    assert analyse(write, (-4, 5)) == (-3, 15)


@pytest.mark.parametrize(("rows", "doubles", "safe"), [(1000, False, True), (2**22, False, False), (9, True, False)])
def test_a_loop_over_the_callers_rows_is_bounded_by_their_number(rows, doubles, safe):
    def write(body):
        total = body.variable("total", Type.I32, 1)
        with body.loop("row", N):
            body.add(total, total if doubles else A)
        return total

    if safe:
        assert analyse(write, (0, 1000), (0, rows), parameters=(A, N)) == (1, 1_000_001)
    else:
        with pytest.raises(Overflow):
            analyse(write, (0, 1000), (0, rows), parameters=(A, N))


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (distance, "_GAP_LIMIT", 1 << 17),
        (kernel_sums, "_coefficient_format", lambda *_: (17, Type.I64)),
        (sums.Numbers, "of_count", lambda _, count: count.to(Type.I64) * 2**45),
    ],
)
def test_a_generator_that_chose_too_fine_a_scale_would_be_stopped(monkeypatch, module, name, fault):
    model = with_runs(random_model(0), 0, align=False)
    build(model, "fixed")
    monkeypatch.setattr(module, name, fault)
    with pytest.raises(InputError, match="overflow cannot be ruled out"):
        build(model, "fixed")
