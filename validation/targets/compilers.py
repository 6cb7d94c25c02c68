"""Compiling and linking C for a target, with the bundled compiler or the user's own."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Literal

from plainsvm.errors import InputError
from plainsvm.validation.targets.catalogue import HOST, TARGETS, Target
from plainsvm.validation.targets.processes import BuildFailed, complaint, execute, workspace

BUNDLED = "bundled"
"""Stands for the compiler of the ziglang package in a command, as in `bundled -Os`."""
BUILD_SECONDS = 600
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
        words = (str(files("ziglang") / "zig"), "cc", *self.words[1:]) if self.family == "bundled" else self.words
        # Zig would otherwise keep every object that it ever made in the user's cache.
        finished = execute([*words, *arguments], BUILD_SECONDS, environment={"ZIG_LOCAL_CACHE_DIR": str(folder)})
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
            linker = compiler_for(self.target) if self.family == "clang" else self  # for its arithmetic routines
        if entry:
            arguments += [f"-Wl,-e,{entry}", f"-Wl,-u,{entry}"] if linker.family == "gcc" else [f"-Wl,-e,{entry}"]
            if linker.family == "gcc":
                arguments += ["-nostdlib", "-lgcc"] if FREESTANDING in self.words else ["-nostartfiles"]
        output = objects[0].with_name(f"{entry or 'program'}.{'exe' if self.target == HOST else 'elf'}")
        linker.invoke(output.parent, *objects, *arguments, "-o", output)
        return output


@cache
def compiler_for(target: Target, command: str | None = None) -> Compiler:
    """The user's flags stand; the target's flags and -O2 fill in what they leave open."""
    words = _split(command or ("avr-gcc -Os" if target.architecture == "avr" else BUNDLED))
    if target not in reachable_targets(shlex.join(words)):
        raise InputError(f"`{shlex.join(words)}` does not compile for {target.name}")
    if words[0] == BUNDLED:
        # As gcc has it at -O2; unrolling alone would double the flash of a small model.
        lean = (
            () if target == HOST else (FREESTANDING, "-fomit-frame-pointer", "-fno-unwind-tables", "-fno-unroll-loops")
        )
        completed = _completed(words, ("-O2", "-g0", *lean, *target.bundled))
        return Compiler(target, "bundled", completed, f"zig cc {version('ziglang')}")
    macros = predefined_macros(words)
    if "__clang__" in macros:
        triple = (f"--target={target.clang_triple}", FREESTANDING) if target.clang_triple else ()
        completed = _completed(words, ("-O2", *triple, *target.gcc))
        return Compiler(target, "clang", completed, "clang " + macros["__clang_version__"].strip('" '))
    completed = _completed(words, ("-O2", *target.gcc))
    if target != HOST and execute([*completed, "-print-file-name=libc.a"], BUILD_SECONDS).stdout.strip() == b"libc.a":
        completed = _completed(completed, (FREESTANDING,))
    return Compiler(target, "gcc", completed, "gcc " + macros["__VERSION__"].strip('"'))


def reachable_targets(command: str) -> list[Target]:
    """The targets that a command can compile for; first the one that it means when none is named."""
    words = _split(command)
    portable = [target for target in TARGETS.values() if target.architecture != "avr"]
    if words[0] == BUNDLED:
        return portable
    macros = predefined_macros(words)
    if macros.keys() & {"__unix__", "__APPLE__", "_WIN32"}:
        return portable if "__clang__" in macros else [HOST]
    if "__AVR__" in macros and "__clang__" not in macros:
        return [TARGETS["avr"]]
    if "__riscv" in macros:
        return [TARGETS["rv32imac"]]
    if "__arm__" in macros:
        if any(word.startswith(("-mcpu=", "-march=")) for word in words):
            return [TARGETS["cortex-m0plus" if "__ARM_ARCH_6M__" in macros else "cortex-m4f"]]
        return [TARGETS["cortex-m4f"], TARGETS["cortex-m0plus"]]
    raise InputError(f"`{command}` compiles for none of the targets ({', '.join(TARGETS)}); use the board test")


@cache
def predefined_macros(words: tuple[str, ...]) -> dict[str, str]:
    with workspace({"probe.c": ""}) as folder:
        finished = execute([*words, "-dM", "-E", folder / "probe.c"], BUILD_SECONDS)
        macros = dict(re.findall(r"^#define (\w+) (.*?)\r?$", finished.stdout.decode(errors="replace"), re.MULTILINE))
        if not macros.keys() & {"__GNUC__", "__clang__"}:
            reason = complaint(finished, folder) if finished.returncode else "it is neither gcc nor clang"
            raise InputError(f"cannot use `{shlex.join(words)}` as a C compiler: {reason}")
    return macros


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
