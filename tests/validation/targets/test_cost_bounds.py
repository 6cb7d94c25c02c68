"""The bounds on stack and instructions: against assembly of known length, and against every path of compiled C."""

from dataclasses import replace

import numpy as np
import pytest

from plainsvm.validation.harness.deployed import measure
from plainsvm.validation.targets import measuring
from plainsvm.validation.targets.compilers import chip_compiler
from plainsvm.validation.targets.processes import RunFailed, workspace
from plainsvm.validation.verify.checks.chips import as_cost
from support import tool
from support.kinds import KINDS

BYTES = np.arange(256, dtype=np.uint32)[:, None]
BUILDS = [
    ("cortex-m0plus", None),
    ("cortex-m0plus", "arm-none-eabi-gcc -Os"),
    ("cortex-m4f", None),
    ("cortex-m4f", "arm-none-eabi-gcc -O3 -funroll-loops"),
    ("rv32imac", None),
    ("rv32imac", "riscv64-unknown-elf-gcc -O2"),
]
SHAPES = """
static const unsigned char stops[4] = {2, 3, 7, 11};
__attribute__((noinline)) static int deep(unsigned x) { volatile int room[40]; room[0] = 1; return room[x & 7]; }
__attribute__((noinline)) static int last(unsigned x) { return deep(x + 1); }
int f(const unsigned *x, volatile int *y) {
    for (int group = 0; group < 4; group++)
        for (int i = 0; i < stops[group]; i++)
            if (*x & 64) *y = *y * 3 + i;
    switch (*x & 15) {
        case 0: *y = 5; break;
        case 1: *y += 7; *y ^= 3; break;
        case 2: *y -= 9; /* falls through */
        case 3: *y <<= 2; break;
        case 4: for (int i = 0; i < 30; i++) *y += i; return last(*x);
        case 5: *y |= 17; break;
        case 6: *y &= 33; break;
    }
    return 0;
}"""


def bounded(source, target, cc=None, rows=BYTES):
    if cc:
        tool(cc.split()[0])
    compiler = chip_compiler(target, cc)
    with workspace({"f.c": source}) as folder:
        return measuring.measure_objects(compiler, [compiler.compile(folder / "f.c")], "f", rows, 8, bounded=True)


def test_the_bound_takes_the_way_that_no_row_took():
    assembly = (
        ".syntax unified; ldr r0, [r0]; cmp r0, #77; bne 2f; sub sp, #40; movs r1, #100; 1: subs r1, #1; bne 1b; "
        "add sp, #40; 2: bx lr"
    )
    source = f'__attribute__((naked)) int f(const void *x, void *y) {{ __asm__("{assembly}"); }}'
    cost = as_cost(bounded(source, "cortex-m0plus", rows=BYTES[:3]))
    assert (cost.worst, cost.stack, cost.worst_seen, cost.stack_seen) == (207, 40, 4, 0)


def test_what_a_branch_shows_of_a_register_holds_for_the_word_that_it_was_loaded_from():
    """gcc -Os takes a loop's count from a variable that it has just compared with that count."""
    assembly = (
        ".syntax unified; ldr r0, [r0]; lsrs r0, #30; push {r0}; ldr r1, [sp]; cmp r1, #2; bne 2f; ldr r1, [sp]; "
        "1: subs r1, #1; bne 1b; 2: pop {r0}; bx lr"
    )
    source = f'__attribute__((naked)) int f(const void *x, void *y) {{ __asm__("{assembly}"); }}'
    found = bounded(source, "cortex-m0plus", rows=BYTES << 24)
    assert found.worst == found.bounds.instructions == 13


@pytest.mark.parametrize(("target", "cc"), BUILDS)
def test_jump_tables_tail_calls_and_loops_over_tables_are_bounded_closely(target, cc):
    found = bounded(SHAPES, target, cc)
    assert found.worst <= found.bounds.instructions <= 1.1 * found.worst
    assert found.stack == found.bounds.stack >= 160


@pytest.mark.parametrize(("target", "cc"), [("cortex-m3", "arm-none-eabi-gcc"), *BUILDS[:2], BUILDS[4]])
def test_floating_point_in_software_is_bounded_for_odd_numbers_too(target, cc):
    odd = np.array([0, 1e-45, -3e-42, 1e-38, 1.0, -1.0000001, 3e38, np.inf, np.nan], dtype=np.float32)
    rows = np.stack(np.meshgrid(odd, odd), axis=-1).reshape(-1, 2)
    source = "int f(const float *x, float *y) { y[0] = x[0] * x[1]; y[1] = x[0] + x[1]; return x[0] < x[1]; }"
    found = bounded(source, target, cc, rows)
    assert found.worst <= found.bounds.instructions < 3 * found.worst


@pytest.mark.parametrize(
    ("body", "reason", "has_stack"),
    [
        ("for (unsigned n = *x; n; n--) *y += 1; return 0;", "a loop in f depend on the input", True),
        ("static int (*volatile g)(void); return *x > 999 ? g() + 1 : 0;", "indirect call", False),
        ("y[*x >> 8] = 1; return 0;", "an address that depends on the input", False),
        ('__asm__("dmb"); return 0;', "not modelled", False),
    ],
)
def test_what_cannot_be_bounded_is_not_called_a_bound(body, reason, has_stack):
    cost = as_cost(bounded(f"int f(const unsigned *x, volatile int *y) {{ {body} }}", "cortex-m4f", rows=BYTES[:4]))
    assert cost.worst_seen is None and (cost.stack_seen is not None) == has_stack
    assert reason in cost.no_bound and "only the most seen" in cost.standing


@pytest.mark.parametrize(("figure", "unit"), [("instructions", "instructions"), ("stack", "bytes of stack")])
def test_a_measurement_above_its_bound_fails(monkeypatch, figure, unit):
    def one_less(*arguments, find=measuring.find_bounds):
        bounds = find(*arguments)
        return replace(bounds, **{figure: getattr(bounds, figure) - 1})

    monkeypatch.setattr(measuring, "find_bounds", one_less)
    with pytest.raises(RunFailed, match=f"{unit}, which is above its bound"):
        bounded("int f(const unsigned *x, void *y) { volatile int room[9]; return room[1] = *x; }", "cortex-m4f")


@pytest.mark.parametrize("kind", ["sparse", "mixture"])
@pytest.mark.parametrize(("arithmetic", "target"), [("float32", "cortex-m4f"), ("fixed", "rv32imac")])
def test_generated_code_is_bounded_within_a_tenth(kind, arithmetic, target):
    cost = as_cost(measure(KINDS[kind], arithmetic, target, bounded=True))
    assert cost.worst_seen <= cost.worst <= 1.1 * cost.worst_seen
    assert cost.stack == cost.stack_seen
