"""The parts of a verification, each on inputs whose answer is known: source rules, mutants, search and fidelity."""

import numpy as np
import pytest

from plainsvm.codegen.build import build
from plainsvm.model import Expansion, Input, Kernel, Model, Status
from plainsvm.validation import oracle
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.syntax import parse_module
from plainsvm.validation.mutation.equivalence import Equivalences
from plainsvm.validation.mutation.instrumentation import instrument
from plainsvm.validation.mutation.instrumented_build import InstrumentedBuild
from plainsvm.validation.mutation.mutants import run_mutants
from plainsvm.validation.synthetic.search import search
from plainsvm.validation.targets.processes import workspace
from plainsvm.validation.verify.checks.fidelity import compare_with_oracle
from plainsvm.validation.verify.checks.source import source_rules
from support import random_model, unscaled
from support.kinds import KINDS
from support.window_models import window_model

SAMPLE = """#include <stdint.h>
#define TWICE(a) (2 * (a))
static const int table[2 + 1] = {1, -2, 3};
int f(int a, int b, int flag)
{
    int cells[1 + 1] = {0};
    if (a < b && !flag) { cells[0] += TWICE(a) - table[1]; }
    return (int16_t)(cells[0] >> 1);
}
"""


def syntax_of(source):
    return parse_module({"m.c": source}, "m.c")


def test_operations_are_counted_after_macros_are_expanded():
    counts = source_rules.count_operations(syntax_of(SAMPLE))
    assert list(counts.values()) == [3, 1, 1, 0, 1, 2, 0, 1]
    assert source_rules.source_findings(syntax_of(SAMPLE), integers_only=True) == []


@pytest.mark.parametrize(
    ("source", "finding"),
    [
        ("int f(int a) {\n a %= 3; return a; }", "m.c:2 divides"),
        ("#include <stdlib.h>\nint f(int a) { return abs(a); }", "m.c:2 calls abs, which is outside the module"),
        ("static int g(int); int f(int a) { return g(a); } static int g(int a) { return f(a); }", "is recursive"),
        ("static int calls;", "m.c:1 keeps the variable calls between calls"),
        ("static const char *name;", "keeps the variable name"),
        ("int f(void) { static int calls; return calls; }", "keeps the variable calls"),
        ("int f(int a) { return (int)(a * 0.5); }", "uses floating point"),
        ("void f(void) { again: goto again; }", "uses goto"),
    ],
)
def test_the_source_rules_find(source, finding):
    (found,) = source_rules.source_findings(syntax_of(source), integers_only=True)
    assert finding in found


def test_every_condition_operator_and_table_is_seeded_and_no_constant():
    code = instrument(syntax_of(SAMPLE))
    assert [(condition.place, condition.text) for condition in code.conditions] == [
        ("m.c:7", "a < b"),
        ("m.c:7", "flag"),
    ]
    assert code.tables == ["table"]
    assert sorted(fault.change.split(" in ")[0] for fault in code.mutants) == sorted(
        ["< made <=", "< made >=", "flag negated", "&& made ||", "+= made -=", "* made +", "- made +", ">> made <<"]
    )


@pytest.fixture(scope="module")
def tying():
    """Scores x1, x2 and 4 - x1 - x2 of small whole numbers: they can be exactly 0, and the votes can tie."""
    features = tuple(Input(name=name, low=-20, high=20, usual=(-9, 9), whole=True) for name in ("x1", "x2"))
    weights = Expansion(kernel=Kernel(kind="linear"), centres=np.eye(2), coefficients=[[1, 0, -1], [0, -1, -1]])
    model = Model(
        inputs=features, classes=("A", "B", "C"), transform=unscaled(2), intercepts=[0, 0, 4], expansions=(weights,)
    )
    module = Module.generated(build(model, "fixed"), "m")
    with workspace({}) as folder:
        instrumented = InstrumentedBuild.build(module, parse_module(module.c_files, "m.c"), folder)
        yield instrumented, search(instrumented)


def test_the_search_finds_boundaries_ties_and_range_ends(tying):
    trace = tying[1].trace
    rows, replies = trace.cases.rows, trace.replies.rows
    one, other = (tying[1].boundaries - 1).T
    assert np.abs(rows[one] - rows[other]).max() == 1
    assert (replies["class_index"][one] != replies["class_index"][other]).all()
    scores = replies["scores"][replies["status"] == Status.OK]
    assert (scores == 0).any(axis=0).all()
    assert ((scores > 0) == [True, False, True]).all(axis=1).any()
    assert {-21, -20, 20, 21} <= set(rows[:, 0]) & set(rows[:, 1])


def test_a_fault_is_called_silent_only_if_it_changes_no_result_for_any_input(tying):
    instrumented, pool = tying
    mutation = run_mutants(instrumented, pool.trace)
    every_row = np.stack(np.mgrid[-21:22, -21:22], axis=-1).reshape(-1, 2).astype(np.int32)
    sound = instrumented.trace(Cases(instrumented.module, every_row))
    silent = {(fault.place, fault.change) for fault in mutation.faults.silent}
    numbers = [n for n, fault in enumerate(instrumented.code.mutants, 1) if (fault.place, fault.change) in silent]
    assert 0 < len(numbers) < len(instrumented.code.mutants) / 5
    for number in numbers:
        assert not len(instrumented.trace(sound.cases, sound.fuel, number).replies.differences(sound.replies))


@pytest.mark.parametrize(("kind", "arithmetic"), [("alignment", "float32"), ("alarm", "fixed"), ("coupled", "float64")])
def test_no_case_refutes_a_reason_for_equivalence(kind, arithmetic):
    """The self test's reasons are left out: they explain only those of its faults that leave it passing."""
    module = Module.generated(build(KINDS[kind], arithmetic), "m")
    with workspace({}) as folder:
        instrumented = InstrumentedBuild.build(module, parse_module(module.c_files, "m.c"), folder)
        pool = search(instrumented).trace
        sound = pool.take(np.flatnonzero((np.arange(len(pool.cases)) % 8 == 0) | (pool.cases.predictions > 1)))
        equivalences = Equivalences(module)
        explained = [
            number
            for number, fault in enumerate(instrumented.code.mutants, 1)
            if equivalences.reason(fault, tried=1) and fault.function not in ("m_byte_at", "m_check_fp_mode")
        ]
        assert len(explained) >= 4
        for number in explained:
            assert not len(instrumented.trace(sound.cases, sound.fuel, number).replies.differences(sound.replies))


def test_no_mutant_of_a_windows_range_test_survives():
    module = Module.generated(build(window_model(24, 12, 2)), "m")
    with workspace({}) as folder:
        instrumented = InstrumentedBuild.build(module, parse_module(module.c_files, "m.c"), folder)
        survivors = run_mutants(instrumented, search(instrumented).trace).faults.open
    places = {mutant.place for mutant in instrumented.code.mutants if mutant.function == "m_in_range"}
    assert places and [mutant.change for mutant in survivors if mutant.place in places] == []


def explained_changes(module):
    equivalences, mutants = Equivalences(module), instrument(parse_module(module.c_files, "m.c")).mutants
    return {(m.function.removeprefix("m_"), m.change) for m in mutants if equivalences.reason(m, tried=1)}


def test_a_reason_reaches_the_mutant_of_its_own_node_and_no_other():
    explained = explained_changes(Module.generated(build(KINDS["alarm"]), "m"))
    by_function = {name: [change for f, change in explained if f == name] for name in ("min", "count_row", "choose")}
    assert by_function["min"] == ["< made <= in a < b"] and by_function["choose"] == []
    assert sorted(by_function["count_row"]) == [f"< made <= in gap_{j} < 0.0f" for j in range(3)]


def test_the_lift_of_a_rounding_is_immaterial_only_where_every_caller_drops_its_bits():
    explained = explained_changes(Module.generated(build(KINDS["alarm"], "fixed"), "m"))
    lifts = {function for function, change in explained if "shifted -" in change}
    assert "round_shift_5" in lifts and "round_shift_24" not in lifts  # a quotient keeps 64 bits


def test_an_edited_function_loses_its_reasons():
    module = Module.generated(build(KINDS["alarm"]), "m")
    module.files["m.c"] = module.files["m.c"].replace(b"(a < b) ? a : b", b"(a < b) ? a : 0.0f")
    assert "min" not in {function for function, _ in explained_changes(module)}


def test_exact_ties_go_as_the_oracle_says(tying):
    instrumented, _ = tying
    x = np.stack(np.mgrid[-20:21, -20:21], axis=-1).reshape(-1, 2).astype(np.float64)
    program = instrumented.module.program
    replies = instrumented.trace(Cases(instrumented.module, program.encode(x))).replies.rows
    exact = oracle.answer(program.model, x, oracle.scores(program.model, x))
    assert replies["class_index"].tolist() == exact.class_index.tolist()


def test_every_flipped_table_bit_fails_the_self_test():
    module = Module.generated(build(random_model(1, n_features=1, n_classes=2, n_centres=2), "fixed"), "m")
    sizes = {f"m_{table.name}": table.values.nbytes for table in module.program.tables}
    with workspace({}) as folder:
        instrumented = InstrumentedBuild.build(module, parse_module(module.c_files, "m.c"), folder)
        basics = Cases.without_rows(module, basics=True)
        assert instrumented.trace(basics).replies.basics[0] == 0
        flips = [(instrumented.code.tables.index(name), bit) for name, size in sizes.items() for bit in range(8 * size)]
        assert len(flips) > 300
        assert all(instrumented.trace(basics, flip=flip).replies.basics[0] != 0 for flip in flips)


@pytest.mark.parametrize(
    ("row", "change", "score_fault", "label_fault"),
    [
        ([5, -3], {}, False, False),
        ([5, -3], {"scores": 12345}, True, False),
        ([5, -3], {"class_index": 1, "certain": 0}, False, True),
        ([0, -3], {"class_index": 0, "certain": 0}, False, False),
        ([0, -3], {"class_index": 0, "certain": 1}, False, True),
        ([5, -3], {"status": Status.INVALID_INPUT, "class_index": -1, "certain": 0}, False, True),
        ([21, 0], {"status": Status.OK}, False, True),
    ],
)
def test_a_wrong_class_is_a_fault_unless_it_is_both_doubtful_and_admitted(tying, row, change, score_fault, label_fault):
    module, x = tying[0].module, np.array([[1, 1], row], dtype=np.float64)
    replies = tying[0].trace(Cases(module, module.program.encode(x))).replies.rows.copy()
    for field, value in change.items():
        replies[field][1] = value
    found = compare_with_oracle(module, x, replies, n_synthetic=0)
    assert (bool(found.score_fault), bool(found.label_fault)) == (score_fault, label_fault)
