"""Asking a compiler which processor its flags select."""

import re
import shlex
from functools import cache
from importlib.resources import files
from pathlib import Path

from plainsvm.errors import InputError
from plainsvm.validation.targets.catalogue import HOST, TARGETS, Target
from plainsvm.validation.targets.processes import complaint, execute, workspace, zig_caches

BUNDLED = "bundled"
"""Stands for the compiler of the ziglang package in a command, as in `bundled -Os`."""
BUILD_SECONDS = 600

Words = tuple[str, ...]

_RISCV_EXTENSIONS = {*"iemafdc", "zicsr", "zifencei", "zmmul", "zaamo", "zalrsc", "zca", "zcf", "zcd"}
"""What the emulator runs. Those with a z are parts of the others, which newer compilers name too."""
_ARMV8_1_M = re.compile(r"\.arch\s+armv8\.1-m|\.eabi_attribute\s+6,\s*21\b")
"""gcc predefines the same macros for it as for Armv8-M, so only its assembly tells."""


def runnable(words: Words) -> Words:
    return (str(files("ziglang") / "zig"), "cc", *words[1:]) if words[0] == BUNDLED else words


def _output_for_empty_file(words: Words, *flags: str) -> str:
    with workspace({"probe.c": "typedef int nothing;\n"}) as folder:
        command: list[str | Path] = [*runnable(words), "-w", *flags, folder / "probe.c", "-o", folder / "output"]
        finished = execute(command, BUILD_SECONDS, environment=zig_caches(folder))
        if finished.returncode:
            raise InputError(f"cannot use `{shlex.join(words)}` as a C compiler: {complaint(finished, folder)}")
        return (folder / "output").read_text(errors="replace") if (folder / "output").exists() else ""


@cache
def predefined_macros(words: Words) -> dict[str, str]:
    macros = dict(re.findall(r"^#define (\w+) (.*)$", _output_for_empty_file(words, "-dM", "-E"), re.MULTILINE))
    if not macros.keys() & {"__GNUC__", "__clang__"}:
        raise InputError(f"cannot use `{shlex.join(words)}` as a C compiler: it is neither gcc nor clang")
    return macros


@cache
def selected_target(words: Words) -> Target:
    """What the command builds for as it stands. Raises InputError for a processor that cannot be emulated."""
    macros = predefined_macros(words)
    if macros.keys() & {"__unix__", "__APPLE__", "_WIN32"}:
        return HOST
    name = "an unknown processor"
    if macros.get("__BYTE_ORDER__") == "__ORDER_BIG_ENDIAN__":
        name = "a big-endian processor"
    elif "__AVR__" in macros:
        name = "AVR with clang" if "__clang__" in macros else "avr"
    elif "__riscv" in macros:
        name = _riscv_core(macros)
    elif "__arm__" in macros:
        name = _arm_core(macros, _output_for_empty_file(words, "-S", "-fno-lto"))
    if name not in TARGETS:
        raise InputError(
            f"`{shlex.join(words)}` compiles for {name}, which plainsvm cannot emulate. It runs {', '.join(TARGETS)}; "
            "check the code on your own hardware with `verify --board-test`"
        )
    return TARGETS[name]


def _arm_core(macros: dict[str, str], assembly: str) -> str:
    named = re.search(r"\.cpu\s+(cortex\S+)", assembly) or re.search(r"\.(?:arch|cpu)\s+(\S+)", assembly)
    cpu = named[1] if named else f"Armv{macros.get('__ARM_ARCH', '')}"
    precisions = int(macros.get("__ARM_FP", "0"), 0)
    has_fpu, has_doubles = precisions > 0, precisions & 8 > 0
    if "__ARM_ARCH_6M__" in macros and not has_fpu:
        return "cortex-m0plus"
    if "__ARM_ARCH_7M__" in macros and not has_fpu:
        return "cortex-m3"
    if "__ARM_ARCH_7EM__" in macros:  # the M4 and the M7 share their macros
        if cpu == "cortex-m7" or has_doubles or re.search(r"\.fpu\s+fpv5", assembly):
            return "cortex-m7"
        return "cortex-m4f" if has_fpu else "cortex-m4"
    if "__ARM_ARCH_8M_MAIN__" in macros and not has_doubles and not _ARMV8_1_M.search(assembly):
        return "cortex-m33"
    return f"{cpu} with that FPU" if cpu in TARGETS else cpu


def _riscv_core(macros: dict[str, str]) -> str:
    if macros.get("__riscv_xlen") != "32":
        return "64-bit RISC-V"
    # An extension's macro holds its version, as 1,000,000 times the major number plus 1,000 times the minor.
    versioned = (name for name, value in macros.items() if name.startswith("__riscv_") and re.match(r"\d+000$", value))
    if others := sorted({name.removeprefix("__riscv_") for name in versioned} - _RISCV_EXTENSIONS):
        return f"RISC-V with {', '.join(others)}"
    return {"32": "rv32imafc", "64": "rv32imafdc"}.get(macros.get("__riscv_flen", ""), "rv32imac")
