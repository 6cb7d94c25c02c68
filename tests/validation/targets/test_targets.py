"""The layer that builds and runs any C, against code whose size and time are known from its assembly."""

import numpy as np
import pytest

import plainsvm
from plainsvm.errors import InputError
from plainsvm.validation.targets.catalogue import TARGETS
from plainsvm.validation.targets.compilers import compiler_for, reachable_targets
from plainsvm.validation.targets.measuring import measure_objects, measure_sources
from plainsvm.validation.targets.processes import BuildFailed, RunFailed, workspace
from support import tool
from support.window_models import random_windows, window_model

EMULATED = ["cortex-m4f", "cortex-m0plus", "rv32imac"]
COUNTS = np.array([[1], [10], [1000]], dtype=np.int32)
THUMB_LOOP = ".syntax unified; sub sp, #40; ldr r0, [r0]; 1: subs r0, #1; dmb; bne 1b; add sp, #40; bx lr"
RISCV_LOOP = "addi sp, sp, -48; lw a0, 0(a0); 1: addi a0, a0, -1; fence; bnez a0, 1b; addi sp, sp, 48; ret"
PRODUCT = "int f(const float *x, float *y) { y[0] = x[0] * x[1] + 0.5f * x[0]; return x[0] < x[1]; }"


def naked(assembly):
    return {"f.c": f'__attribute__((naked)) int f(const void *x, void *y) {{ __asm__("{assembly}"); }}'}


@pytest.mark.parametrize("target", EMULATED)
def test_instructions_flash_and_stack_are_those_of_the_assembly(target):
    assembly, stack = (RISCV_LOOP, 48) if target == "rv32imac" else (THUMB_LOOP, 40)
    measured = measure_sources(naked(assembly), "f", COUNTS, 0, target)
    assert measured.instructions.tolist() == [7, 34, 3004]
    assert (measured.worst, measured.mean) == (3004, 1015)
    assert (measured.stack, measured.ram) == (stack, 0)
    assert measured.flash in (16, 16 + 16)  # on Arm the linker adds an index for unwinding


def test_flash_leaves_out_what_is_unused_and_counts_library_routines():
    cc = tool("arm-none-eabi-gcc")
    assert measure_sources(naked(THUMB_LOOP), "f", COUNTS, 0, cc=cc).flash == 16
    rows = np.ones((1, 2), dtype=np.float32)
    unused = {"f.c": PRODUCT + "const char table[5000] = {1};"}
    assert measure_sources(unused, "f", rows, 4, "cortex-m4f", cc).flash < 60
    assert 1000 < measure_sources(unused, "f", rows, 4, "cortex-m0plus", cc).flash < 4000


@pytest.mark.parametrize(
    ("target", "cc"),
    [
        *((target, cc) for target in EMULATED for cc in (None, "clang")),
        ("cortex-m0plus", "arm-none-eabi-gcc"),
        ("rv32imac", "riscv64-unknown-elf-gcc"),
        ("avr", "avr-gcc"),
    ],
)
def test_results_come_back(target, cc):
    rows = np.random.default_rng(0).integers(-100, 100, (20, 2)).astype(np.float32)
    if target == "avr":
        tool("simavr")
    measured = measure_sources({"f.c": PRODUCT}, "f", rows, 4, target, cc and tool(cc))
    assert measured.outputs.view(np.float32)[:, 0].tolist() == (rows[:, 0] * rows[:, 1] + rows[:, 0] / 2).tolist()
    assert measured.returned.tolist() == (rows[:, 0] < rows[:, 1]).tolist()


@pytest.mark.parametrize("cycles", [1, 65_530, 1_000_000])
def test_avr_cycles_are_exact(cycles):
    tool("avr-gcc"), tool("simavr")
    source = f"int f(const void *x, void *y) {{ __builtin_avr_delay_cycles({cycles}); return 0; }}"
    measured = measure_sources({"f.c": source}, "f", COUNTS, 0, "avr")
    assert measured.instructions.tolist() == [cycles + 2 + 4] * 3  # two loads and the return
    assert measured.stack == 2


@pytest.mark.parametrize(
    ("declaration", "lacking"),
    [("const __flash char t[32700] = {1};", "fit|flash"), ("char t[2040];", "fit|RAM")],
)
def test_avr_refuses_what_it_cannot_hold(declaration, lacking):
    tool("avr-gcc"), tool("simavr")
    with pytest.raises(InputError, match=lacking):
        measure_sources({"f.c": declaration + "int f(const int *x, void *y) { return t[*x]; }"}, "f", COUNTS, 0, "avr")


def test_the_m0plus_has_no_instructions_of_the_m4():
    with pytest.raises(RunFailed, match="crashed"):
        measure_sources(naked(".inst.w 0xfb90f0f1; bx lr"), "f", COUNTS, 0, "cortex-m0plus")  # sdiv r0, r0, r1


@pytest.mark.parametrize("target", EMULATED)
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("for (;;) { *(volatile int *)y = 1; }", "did not end"),
        ("return *(volatile int *)0x70000000;", "crashed"),
        ("static const int t[1] = {1}; *(volatile int *)t = 2; return 0;", "crashed"),
    ],
)
def test_broken_code_fails_with_a_message(target, body, message):
    compiler = compiler_for(TARGETS[target])
    with workspace({"f.c": f"int f(const int *x, void *y) {{ {body} }}"}) as folder:
        objects = [compiler.compile(folder / "f.c")]
        with pytest.raises(RunFailed, match=message):
            measure_objects(compiler, objects, "f", COUNTS, 4, limit=10_000)


@pytest.mark.parametrize(
    ("command", "target", "has_fpu"),
    [
        ("arm-none-eabi-gcc -mcpu=cortex-m3", "cortex-m3", False),
        ("arm-none-eabi-gcc -mcpu=cortex-m4", "cortex-m4", False),
        ("arm-none-eabi-gcc -mfloat-abi=soft -mcpu=cortex-m7", "cortex-m7", False),
        ("arm-none-eabi-gcc -mcpu=cortex-m7 -mfloat-abi=hard", "cortex-m7", True),
        ("arm-none-eabi-gcc -march=armv7e-m+fp -mfloat-abi=softfp", "cortex-m4f", True),
        ("arm-none-eabi-gcc -mcpu=cortex-m33 -mfloat-abi=hard", "cortex-m33", True),
        ("clang --target=arm-none-eabi -mcpu=cortex-m33 -mfloat-abi=soft", "cortex-m33", False),
        ("clang --target=riscv32 -march=rv32imafc -mabi=ilp32f", "rv32imafc", True),
        ("riscv64-unknown-elf-gcc -march=rv32imafc -mabi=ilp32f", "rv32imafc", True),
        ("riscv64-unknown-elf-gcc -march=rv32imafdc -mabi=ilp32d", "rv32imafdc", True),
    ],
)
def test_flags_that_name_a_core_get_that_core_and_no_fpu_of_ours(command, target, has_fpu):
    tool(command.split()[0])
    measured = measure_sources({"f.c": PRODUCT}, "f", np.array([[3, 5]], dtype=np.float32), 4, cc=command)
    assert measured.compiler.target.name == target
    assert set(measured.compiler.words) - set(command.split()) <= {"-O2", "-ffreestanding"}
    assert measured.outputs.view(np.float32)[0, 0] == 16.5
    assert (measured.worst < 30) == has_fpu


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m7", "rv32imafc"])
def test_a_named_core_has_its_own_fpu(target):
    rows = np.array([[3, 5]], dtype=np.float64)
    source = "int f(const double *x, double *y) { y[0] = x[0] * x[1]; return 0; }"
    double = measure_sources({"f.c": source}, "f", rows, 8, target)
    single = measure_sources({"f.c": PRODUCT}, "f", rows.astype(np.float32), 4, target)
    assert (double.outputs.view(np.float64)[0, 0], single.outputs.view(np.float32)[0, 0]) == (15, 16.5)
    assert (single.worst < 30) == (target != "cortex-m4")
    assert (double.worst < 30) == (target == "cortex-m7")


@pytest.mark.parametrize(
    "command",
    [
        *(f"arm-none-eabi-gcc -mcpu={cpu}" for cpu in ("cortex-m55", "cortex-m23", "cortex-a9", "arm7tdmi")),
        "arm-none-eabi-gcc -mcpu=cortex-m4 -mbig-endian",
        "clang --target=arm-none-eabi -mcpu=cortex-m55",
        "riscv64-unknown-elf-gcc -march=rv64gc -mabi=lp64d",
        "riscv64-unknown-elf-gcc -march=rv32imac_zbb -mabi=ilp32",
    ],
)
def test_a_core_that_cannot_be_emulated_is_refused_as_such(command):
    tool(command.split()[0])
    with pytest.raises(InputError, match="cannot emulate"):
        reachable_targets(command)


@pytest.mark.parametrize("command", ["arm-none-eabi-gcc -mcpu=cortex-m4", "bundled -mcpu=cortex_m3"])
def test_flags_that_contradict_the_target_are_refused(command):
    tool("arm-none-eabi-gcc")
    with pytest.raises(InputError, match="compile"):
        compiler_for(TARGETS["cortex-m4f"], command)


def test_a_compiler_error_names_the_line():
    with pytest.raises(BuildFailed, match=r": f\.c:2:\d+: error"):
        measure_sources({"f.c": "\nint f(void) { return y; }"}, "f", COUNTS, 0)


def test_the_users_flags_stand():
    cc = tool("arm-none-eabi-gcc")
    words = compiler_for(TARGETS["cortex-m4f"], f"{cc} -Os -mfloat-abi=softfp").words
    assert words == (cc, "-Os", "-mfloat-abi=softfp", "-mthumb", "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16")
    assert reachable_targets(f"{cc} -mcpu=cortex-m0 -mthumb") == [TARGETS["cortex-m0plus"]]
    with pytest.raises(InputError, match="does not compile for rv32imac"):
        compiler_for(TARGETS["rv32imac"], cc)


@pytest.mark.parametrize("command", ["no-such-compiler", " ", "'unclosed"])
def test_a_bad_compiler_command_is_bad_input(command):
    with pytest.raises(InputError):
        compiler_for(TARGETS["host"], command)


def test_a_chain_of_calls_counts_on_an_avr_and_calls_side_by_side_do_not():
    tool("avr-gcc"), tool("simavr")
    frame = "__attribute__((noinline)) int {}(void) {{ volatile char a[1200]; a[0] = 1; return {} + a[0]; }}"
    entry = "int f(const void *x, void *y) { return g() + h(); }"
    side_by_side = frame.format("h", "0") + frame.format("g", "0") + entry
    assert 1200 < measure_sources({"f.c": side_by_side}, "f", COUNTS, 0, "avr").stack < 1300
    with pytest.raises(InputError, match=r"2,\d\d\d bytes of RAM"):
        measure_sources({"f.c": frame.format("h", "0") + frame.format("g", "h()") + entry}, "f", COUNTS, 0, "avr")


def test_compact_refuses_what_verify_could_not_test_on_an_avr():
    tool("avr-gcc"), tool("simavr")
    samples = random_windows(12, 64, 3).reshape(-1, 3)
    with pytest.raises(InputError, match=r"could not be verified: .* RAM"):
        plainsvm.compact(window_model(64, 64, 3), samples, vectors=6, arithmetic="fixed", target="avr")
