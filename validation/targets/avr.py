"""8-bit AVR under simavr, which counts true clock cycles."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from plainsvm.errors import InputError
from plainsvm.templates import render
from plainsvm.validation.targets.avr_stack import deepest_stack
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.detection import predefined_macros
from plainsvm.validation.targets.images import read_image
from plainsvm.validation.targets.processes import BuildFailed, RunFailed, complaint, execute, workspace

NEAR_FLASH = 1 << 16
"""Tables are read through 16-bit addresses."""
LARGEST_ARRAY = (1 << 15) - 1
SIMULATION_SECONDS = 300

_LIMITS = """#include <avr/io.h>
void limits(void) { __asm__(".set flash, %0\\n.set ram, %1" :: "n"(FLASHEND + 1L), "n"(RAMEND - RAMSTART + 1L)); }
"""


@dataclass(frozen=True)
class Device:
    name: str
    flash: int
    ram: int


@cache
def device_of(compiler: Compiler) -> Device:
    if not shutil.which("simavr"):
        raise InputError("the avr target needs simavr on the PATH, and avr-gcc with avr-libc")
    with workspace({"limits.c": _LIMITS}) as folder:
        limits = read_image(compiler.compile(folder / "limits.c", ["-fno-lto"])).addresses
    return Device(predefined_macros(compiler.words)["__AVR_DEVICE_NAME__"], limits["flash"], limits["ram"])


def link_program(compiler: Compiler, objects: Sequence[Path], source: str, flags: Sequence[str] = ()) -> Path:
    """Link the objects with a `main`, and refuse a program that the device cannot hold."""
    folder, device = objects[0].parent, device_of(compiler)
    (folder / "avr_support.h").write_text(render("harness/avr/support.h.j2"))
    (folder / "avr_main.c").write_text(source)
    larger = 'or name a larger device, as in --cc "avr-gcc -Os -mmcu=atmega2560"'
    remedies = {"flash": "compact the model", "RAM": "take fewer inputs or a shorter window"}
    try:
        program = compiler.link([*objects, compiler.compile(folder / "avr_main.c")], flags=flags)
    except BuildFailed as error:
        if re.search("will not fit|overflowed|not within region", str(error)):
            kind = "flash" if re.search(r"region [`']text", str(error)) else "RAM"
            raise InputError(
                f"the code does not fit the {kind} of the {device.name}; {remedies[kind]}, {larger}"
            ) from error
        raise
    image = read_image(program)
    ram = image.ram + deepest_stack(image, folder.glob("*.su"))
    for kind, needed, present in (("flash", image.flash, min(device.flash, NEAR_FLASH)), ("RAM", ram, device.ram)):
        if needed > present:
            raise InputError(
                f"with its test the code needs {needed:,} bytes of {kind}, and the {device.name} offers {present:,}; "
                + f"{remedies[kind]}, {larger}"
            )
    return program


def spare_flash(compiler: Compiler, program: Path) -> int:
    """How many more bytes of test inputs the program could hold."""
    spare = min(device_of(compiler).flash, NEAR_FLASH) - read_image(program).flash
    return max(0, min(spare - 256, LARGEST_ARRAY // 2))  # longer loops need a little more code


def simulate(compiler: Compiler, program: Path, seconds: float = SIMULATION_SECONDS) -> str:
    """What the program printed on its serial line."""
    finished = execute(["simavr", "-m", device_of(compiler).name, "-f", "16000000", program], seconds)
    if finished.returncode:
        raise RunFailed(f"simavr failed: {complaint(finished, program.parent)}")
    # simavr colours each line, and shows its line end as dots.
    return re.sub(r"\x1b\[\d+m|\.+$", "", finished.stderr.decode(errors="replace"), flags=re.MULTILINE)
