"""The generated C under real compilers: the Python's bits everywhere, no warning, no library, and no division."""

import platform
import re
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from plainsvm.codegen.build import build
from plainsvm.validation.harness.cases import Cases, Run
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import HostProgram, answer_in_python
from plainsvm.validation.synthetic.inputs import scattered_rows, starting_cases
from plainsvm.validation.targets.catalogue import HOST, TARGETS
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.images import read_image
from plainsvm.validation.targets.processes import BuildFailed, workspace
from plainsvm.validation.verify.checks.chips import Chip
from support import tool
from support.kinds import FLOATING_ONLY, KINDS

ARITHMETICS = ["float32", "float64", "fixed"]
EVERY_CODE = [(kind, a) for kind in KINDS for a in ARITHMETICS if not (a == "fixed" and kind in FLOATING_ONLY)]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Werror"]
X86 = platform.machine().lower() in ("x86_64", "amd64")


@cache
def module_of(kind, arithmetic):
    return Module.generated(build(KINDS[kind], arithmetic), "m")


@cache
def in_python(kind, arithmetic):
    module = module_of(kind, arithmetic)
    scattered = module.program.encode(scattered_rows(KINDS[kind], 60, np.random.default_rng(0)))
    rows = np.concatenate([starting_cases(module).rows, scattered])
    with workspace({}) as folder:
        return answer_in_python(
            Cases(module, rows, (Run.of(module, rows[:24]), Run.of(module, rows[20:40])), True), folder
        )


def in_c(kind, arithmetic, target, cc):
    cases, compiler = in_python(kind, arithmetic).cases, compiler_for(TARGETS[target], cc)
    with workspace(cases.module.c_files) as folder:
        runner = HostProgram if compiler.target == HOST else Chip
        return runner.build(cases.module, compiler, folder).answer(cases)


def assert_same_bits(kind, arithmetic, target, cc=None):
    expected = in_python(kind, arithmetic)
    assert expected.basics.tolist() == expected.cases.module.basics_reply.tolist()
    assert in_c(kind, arithmetic, target, cc).differences(expected).tolist() == []


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O3 -march=native"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_same_bits_at_every_optimisation_level(compiler, flags, arithmetic):
    assert_same_bits("alignment", arithmetic, "host", f"{tool(compiler)} {flags}")


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize("target", TARGETS)
def test_the_same_bits_on_five_targets(target, arithmetic):
    if target == "avr":
        tool("avr-gcc"), tool("simavr")
        kind = "loss and novelty" if arithmetic == "float64" else "alignment"
        assert_same_bits(kind, arithmetic.replace("64", "32"), target, "avr-gcc -Os -mmcu=atmega2560")
    else:
        assert_same_bits("alignment", arithmetic, target)


@pytest.mark.parametrize(("kind", "arithmetic"), [code for code in EVERY_CODE if code[1] != "float64"])
def test_arm_gcc_gives_the_same_bits_with_no_library_and_no_division(kind, arithmetic):
    """GCC would fuse multiplications and additions on the Cortex-M4F, were it not told otherwise."""
    cases = in_python(kind, arithmetic).cases
    compiler = compiler_for(TARGETS["cortex-m4f"], " ".join([tool("arm-none-eabi-gcc"), "-O2", *WARNINGS]))
    with workspace(cases.module.c_files) as folder:
        chip = Chip.build(cases.module, compiler, folder)
        assert chip.answer(cases).differences(in_python(kind, arithmetic)).tolist() == []
        image = read_image(chip.code)
        listing = subprocess.run(
            [tool("arm-none-eabi-objdump"), "-d", chip.code], capture_output=True, text=True
        ).stdout
    instructions = set(re.findall(r"(?m)^ +\w+:\t[\w ]+\t([a-z]+)", listing))
    assert (image.undefined, image.ram) == ((), 0)
    assert all(symbol.startswith("m_") for symbol in image.exported)
    assert "cmp" in instructions
    assert not [name for name in instructions if re.match("[suv]div|vsqrt|vfn?m[as]", name)]


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize(
    "command", ["gcc -std=c99", "clang -std=c99", "g++ -std=c++11 -x c++", "clang++ -std=c++20 -x c++"]
)
def test_no_warning(command, arithmetic):
    compiler, *flags = command.split()
    kinds = [kind for kind, each in EVERY_CODE if each == arithmetic]
    files = {f"{kind}/{name}": text for kind in kinds for name, text in module_of(kind, arithmetic).c_files.items()}
    with workspace(files) as folder:
        sources = [f"{kind}/m.c" for kind in kinds]
        finished = subprocess.run(
            [tool(compiler), *flags, *WARNINGS, "-fsyntax-only", *sources], cwd=folder, capture_output=True, text=True
        )
    assert (finished.returncode, finished.stderr) == (0, "")


HAZARDS = [
    ("host", "gcc -ffast-math"),
    ("host", "gcc -Ofast"),
    ("host", "gcc -funsafe-math-optimizations"),
    ("host", "gcc -O3 -march=native -ffp-contract=fast"),
    ("host", "gcc -O3 -march=native -flto"),
    ("host", "gcc -mfpmath=387"),
    ("host", "gcc -mfpmath=387 -fexcess-precision=fast -U__FLT_EVAL_METHOD__ -D__FLT_EVAL_METHOD__=0"),
    ("host", "clang -ffast-math"),
    ("host", "clang -O3 -funsafe-math-optimizations"),
    ("host", "clang -O3 -fno-honor-nans"),
    ("host", "clang -O3 -march=native -ffp-contract=fast"),
    ("cortex-m4f", "arm-none-eabi-gcc -O3 -flto -ffp-contract=fast"),
    ("cortex-m4f", "bundled -O3 -ffp-contract=fast"),
    ("cortex-m4f", "bundled -O3 -flto"),
]


@pytest.mark.parametrize(
    ("kind", "arithmetic"), [("smallest", "float32"), ("linear", "float64"), ("alignment", "float32")]
)
@pytest.mark.parametrize(("target", "cc"), HAZARDS)
def test_hazardous_flags_never_change_a_bit_silently(target, cc, kind, arithmetic):
    if not cc.startswith("bundled"):
        tool(cc.split()[0])
    if "387" in cc and not X86:
        pytest.skip("x87 arithmetic needs an x86")
    try:
        replies = in_c(kind, arithmetic, target, cc)
    except BuildFailed as refusal:
        assert "m.c must" in str(refusal)
        return
    self_test_fails = replies.basics[0] != 0
    assert self_test_fails or replies.differences(in_python(kind, arithmetic)).tolist() == []


def test_fusing_does_change_bits_so_the_test_above_can_fail():
    if "fma" not in (Path("/proc/cpuinfo").read_text().split() if Path("/proc/cpuinfo").exists() else ()):
        pytest.skip("needs a processor that fuses")
    replies = in_c("rbf", "float32", "host", f"{tool('clang')} -O2 -mfma -ffp-contract=fast")
    assert replies.basics[0] != 0
    assert len(replies.differences(in_python("rbf", "float32"))) > 10
