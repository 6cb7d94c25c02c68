"""The processors that code can be built for and run on."""

from dataclasses import dataclass
from typing import Literal

from plainsvm.errors import InputError


@dataclass(frozen=True)
class Target:
    name: str
    architecture: Literal["host", "arm", "riscv", "avr"]
    bundled: tuple[str, ...]
    """The flags that select it in the bundled compiler, and below in the user's gcc or clang."""
    gcc: tuple[str, ...]
    clang_triple: str | None = None


def _cortex(name: str, triple: str, fpu: str | None = None, bundled_fpu: str = "") -> Target:
    cpu, abi = name.removesuffix("f"), "eabihf" if fpu else "eabi"
    floats = ("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)
    bundled = (f"--target=thumb-freestanding-{abi}", f"-mcpu={cpu.replace('-', '_')}{bundled_fpu}")
    return Target(name, "arm", bundled, ("-mthumb", f"-mcpu={cpu}", *floats), f"{triple}-none-{abi}")


def _riscv(name: str, abi: str) -> Target:
    bundled = ("--target=riscv32-freestanding-none", "-mcpu=generic_rv32+" + "+".join(name.removeprefix("rv32i")))
    return Target(name, "riscv", bundled, (f"-march={name}", f"-mabi={abi}"), "riscv32-unknown-elf")


HOST = Target("host", "host", ("-mcpu=baseline",), ())
TARGETS = {
    target.name: target
    for target in (
        HOST,
        _cortex("cortex-m4f", "thumbv7em", "fpv4-sp-d16", "+vfp4d16sp"),
        _cortex("cortex-m0plus", "thumbv6m"),
        _cortex("cortex-m3", "thumbv7m"),
        _cortex("cortex-m4", "thumbv7em"),
        _cortex("cortex-m7", "thumbv7em", "fpv5-d16", "+fp_armv8d16"),
        _cortex("cortex-m33", "thumbv8m.main", "fpv5-sp-d16", "+fp_armv8d16sp+dsp"),
        _riscv("rv32imac", "ilp32"),
        _riscv("rv32imafc", "ilp32f"),
        _riscv("rv32imafdc", "ilp32d"),
        Target("avr", "avr", (), ("-mmcu=atmega328p",)),
    )
}
DEFAULT_CHIP = TARGETS["cortex-m4f"]


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"there is no target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]
