"""What one C function costs on a microcontroller: flash, stack and time. Any C sources will do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.validation.targets.catalogue import HOST, target_named
from plainsvm.validation.targets.compilers import Compiler, compiler_for
from plainsvm.validation.targets.emulator import Emulator
from plainsvm.validation.targets.images import read_image
from plainsvm.validation.targets.processes import Files, workspace

INSTRUCTION_LIMIT = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Measurement:
    compiler: Compiler
    flash: int
    """Bytes that linking the function alone takes, with its tables and the library routines that it calls."""
    ram: int
    """Bytes of static variables."""
    stack: int
    """The most bytes of stack on any of the rows."""
    instructions: NDArray[np.int64]
    """For each row. On AVR these are clock cycles."""
    returned: NDArray[np.int64]
    outputs: NDArray[np.uint8]
    """(rows, output bytes)"""

    @property
    def mean(self) -> float:
        return float(self.instructions.mean())

    @property
    def worst(self) -> int:
        return int(self.instructions.max())


def measure_sources(
    sources: Files,
    function: str,
    rows: NDArray[Any],
    output_bytes: int,
    target: str = "cortex-m4f",
    cc: str | None = None,
    flags: Sequence[str] = (),
) -> Measurement:
    """Call `int function(const T *row, void *output)` on each row, where T is the rows' type.

    The files named *.c or *.cpp are compiled; `flags` go to both the compiler and the linker, as in `-I`, `-D`, `-lm`.
    """
    compiler = compiler_for(target_named(target), cc)
    with workspace(sources) as folder:
        including = [f"-I{folder}", *(flag for flag in flags if not flag.startswith("-l"))]
        objects = [compiler.compile(folder / name, including) for name in sources if name.endswith((".c", ".cpp"))]
        return measure_objects(compiler, objects, function, rows, output_bytes, flags)


def measure_objects(
    compiler: Compiler,
    objects: Sequence[Path],
    function: str,
    rows: NDArray[Any],
    output_bytes: int,
    flags: Sequence[str] = (),
    limit: int = INSTRUCTION_LIMIT,
) -> Measurement:
    if compiler.target == HOST:
        raise InputError("flash, stack and instructions are measured on a microcontroller target, not on the host")
    image = read_image(compiler.link(objects, function, flags))
    emulator = Emulator(compiler.target, image, rows[:1].nbytes, output_bytes)
    calls = [emulator.call(function, row.tobytes(), output_bytes, limit) for row in rows]
    return Measurement(
        compiler,
        image.flash,
        image.ram,
        emulator.stack,
        np.array([call.instructions for call in calls], dtype=np.int64),
        np.array([call.returned for call in calls], dtype=np.int64),
        np.frombuffer(b"".join(call.output for call in calls), dtype=np.uint8).reshape(len(calls), output_bytes),
    )
