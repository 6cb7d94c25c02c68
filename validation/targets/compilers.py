"""Compiling and linking C for a target, with the bundled compiler or the user's own."""

import ctypes
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from plainsvm.errors import InputError
from plainsvm.validation.targets.catalogue import DEFAULT_CHIP, HOST, TARGETS, Target, target_named
from plainsvm.validation.targets.detection import (
    BUILD_SECONDS,
    BUNDLED,
    Words,
    predefined_macros,
    runnable,
    selected_target,
)
from plainsvm.validation.targets.processes import BuildFailed, complaint, execute, zig_caches

FREESTANDING = "-ffreestanding"
"""For a compiler that comes without a C library, as every clang does for microcontrollers."""
SECTIONS = ("-ffunction-sections", "-fdata-sections")


@dataclass(frozen=True)
class Compiler:
    target: Target
    family: Literal["bundled", "gcc", "clang"]
    words: tuple[str, ...]
    """The command, with the flags that select the target."""
    version: str

    @property
    def command(self) -> str:
        return shlex.join(self.words)

    def invoke(self, folder: Path, *arguments: str | Path) -> None:
        """Runs in the caller's folder, where the user's flags may name files."""
        words = runnable(self.words)
        finished = execute([*words, *arguments], BUILD_SECONDS, environment=zig_caches(folder))
        if finished.returncode:
            raise BuildFailed(f"{self.words[0]} refused the code: {complaint(finished, folder)}")

    def compile(self, source: Path, flags: Sequence[str] = ()) -> Path:
        bare_metal = () if self.target == HOST else SECTIONS
        frames = ("-fstack-usage",) if self.target.architecture == "avr" else ()
        output = source.with_name(source.name + ".o")
        self.invoke(source.parent, *bare_metal, *frames, *flags, "-c", source, "-o", output)
        return output

    def link(self, objects: Sequence[Path], entry: str | None = None, flags: Sequence[str] = ()) -> Path:
        """A program with `main`, or an image of nothing but the function `entry` and what it needs."""
        linker = self
        arguments = [*flags]
        if self.target != HOST:
            arguments += ["-Wl,--gc-sections"]
            linker = self._with_routines() if self.family == "clang" else self
        if entry:
            arguments += [f"-Wl,-e,{entry}", f"-Wl,-u,{entry}"] if linker.family == "gcc" else [f"-Wl,-e,{entry}"]
            if linker.family == "gcc":
                arguments += ["-nostdlib", "-lgcc"] if FREESTANDING in self.words else ["-nostartfiles"]
        output = objects[0].with_name(f"{entry or 'program'}.{'exe' if self.target == HOST else 'elf'}")
        linker.invoke(output.parent, *objects, *arguments, "-o", output)
        return output

    def _with_routines(self) -> "Compiler":
        """clang comes without arithmetic routines, so it gets the bundled ones of its calling convention."""
        macros, target = predefined_macros(self.words), self.target
        if "-mfloat-abi=hard" in target.gcc and "__ARM_PCS_VFP" not in macros:
            target = TARGETS["cortex-m4"]
        elif "__riscv_float_abi_soft" in macros:
            target = TARGETS["rv32imac"]
        elif "__riscv_float_abi_single" in macros:
            target = TARGETS["rv32imafc"]
        return compiler_for(target)


@cache
def compiler_for(target: Target, command: str | None = None) -> Compiler:
    """The user's flags stand. -O2 is added if they name no level, and the target's flags if they name no processor."""
    given = _split(command or ("avr-gcc -Os" if target.architecture == "avr" else BUNDLED))
    reached = reachable_targets(shlex.join(given))
    if target not in reached:
        raise _other_target(given, target, reached[0] if len(reached) == 1 else None)
    if given[0] == BUNDLED:
        # As gcc has it at -O2; unrolling alone would double the flash of a small model.
        lean = (
            () if target == HOST else (FREESTANDING, "-fomit-frame-pointer", "-fno-unwind-tables", "-fno-unroll-loops")
        )
        words = _completed(given, ("-O2", "-g0", *lean, *target.bundled))
        compiler = Compiler(target, "bundled", words, f"zig cc {version('ziglang')}")
    else:
        macros = predefined_macros(given)
        processor = target.gcc if len(reached) > 1 or target.architecture == "avr" else ()
        if "__clang__" in macros:
            triple = (f"--target={target.clang_triple}",) if processor else ()
            words = _completed(given, ("-O2", *triple, *[FREESTANDING] * (target != HOST), *processor))
            compiler = Compiler(target, "clang", words, "clang " + macros["__clang_version__"].strip('" '))
        else:
            words = _completed(given, ("-O2", *processor))
            if target != HOST and _lacks_library(words):
                words = _completed(words, (FREESTANDING,))
            compiler = Compiler(target, "gcc", words, "gcc " + macros["__VERSION__"].strip('"'))
    may_contradict = any(word.startswith(("-m", "-target", "--target", "@")) for word in given)
    if may_contradict and (selected := selected_target(words)) != target:
        raise _other_target(given, target, selected)
    return compiler


def load_library(source: Path, flags: Sequence[str] = ()) -> ctypes.CDLL:
    """Compiles C that needs no runtime, and loads it into this process."""
    bare = ("-nostdlib",) if sys.platform == "linux" else ()  # saves building that runtime
    library = source.with_suffix(".dll")
    compiler_for(HOST).invoke(source.parent, "-shared", *bare, *flags, source, "-o", library)
    return ctypes.CDLL(str(library))


def chip_compiler(target: str | None, command: str | None = None) -> Compiler:
    """For the named target; without a name, for the command's own microcontroller, or else the default one."""
    if target:
        return compiler_for(target_named(target), command)
    chips = [reached for reached in reachable_targets(command or BUNDLED) if reached != HOST]
    return compiler_for(chips[0] if chips else DEFAULT_CHIP, command)


def reachable_targets(command: str) -> list[Target]:
    """The targets that a command can compile for; first the one that it means when none is named."""
    words = _split(command)
    portable = [target for target in TARGETS.values() if target.architecture != "avr"]
    if words[0] == BUNDLED:
        return portable
    macros = predefined_macros(words)
    if "__clang__" in macros and macros.keys() & {"__unix__", "__APPLE__", "_WIN32"}:
        return portable
    # A cross compiler whose flags name no processor has a default, such as an ARM7 or RV64, that nobody means.
    if not any(word.startswith(("-mcpu=", "-march=", "@")) for word in words) and "__unix__" not in macros:
        if "__arm__" in macros and "__ARM_ARCH_PROFILE" not in macros:
            arm = [target for target in portable if target.architecture == "arm"]
            return [target for target in arm if "-mfloat-abi=soft" not in words or target.name != "cortex-m4f"]
        if "__riscv" in macros:
            return [target for target in portable if target.architecture == "riscv"]
    return [selected_target(words)]


def _other_target(words: Words, wanted: Target, selected: Target | None) -> InputError:
    message = f"`{shlex.join(words)}` does not compile for {wanted.name}"
    if selected and selected.architecture == wanted.architecture:
        message += f" but for {selected.name}; name that target, or give the flags {shlex.join(wanted.gcc)}"
    return InputError(message)


def _lacks_library(words: Words) -> bool:
    return execute([*words, "-print-file-name=libc.a"], BUILD_SECONDS).stdout.strip() == b"libc.a"


def _split(command: str) -> tuple[str, ...]:
    try:
        words = shlex.split(command.replace("\\", "/") if os.name == "nt" else command)
    except ValueError as error:
        raise InputError(f"cannot read the compiler command {command!r}: {error}") from error
    if not words:
        raise InputError("the compiler command is empty")
    return tuple(words)


def _completed(words: tuple[str, ...], defaults: Sequence[str]) -> tuple[str, ...]:
    def option(flag: str) -> str:
        return flag[:2] if flag.startswith(("-O", "-g")) else flag.partition("=")[0].replace("--target", "-target")

    given = set(map(option, words))
    given |= {"-mcpu"} if "-march" in given else set()
    return (*words, *(flag for flag in defaults if option(flag) not in given))
