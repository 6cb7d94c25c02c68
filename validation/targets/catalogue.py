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


HOST = Target("host", "host", ("-mcpu=baseline",), ())
TARGETS = {
    target.name: target
    for target in (
        HOST,
        Target(
            "cortex-m4f",
            "arm",
            ("--target=thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp"),
            ("-mthumb", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
            "thumbv7em-none-eabihf",
        ),
        Target(
            "cortex-m0plus",
            "arm",
            ("--target=thumb-freestanding-eabi", "-mcpu=cortex_m0plus"),
            ("-mthumb", "-mcpu=cortex-m0plus", "-mfloat-abi=soft"),
            "thumbv6m-none-eabi",
        ),
        Target(
            "rv32imac",
            "riscv",
            ("--target=riscv32-freestanding-none", "-mcpu=generic_rv32+m+a+c"),
            ("-march=rv32imac", "-mabi=ilp32"),
            "riscv32-unknown-elf",
        ),
        Target("avr", "avr", (), ("-mmcu=atmega328p",)),
    )
}


def target_named(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(f"there is no target {name!r}; the targets are {', '.join(TARGETS)}")
    return TARGETS[name]
