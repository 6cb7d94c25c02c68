"""What one C function costs on a microcontroller: flash, stack and time. Any C sources will do."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.errors import InputError
from plainsvm.templates import render
from plainsvm.validation.targets import avr
from plainsvm.validation.targets.bounds.search import Bounds, find_bounds
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import Compiler, chip_compiler
from plainsvm.validation.targets.emulator import Call, Emulator
from plainsvm.validation.targets.images import read_image
from plainsvm.validation.targets.processes import Files, RunFailed, workspace

INSTRUCTION_LIMIT = 2_000_000_000


@dataclass(frozen=True)
class RunNeeds:
    """What a model that aligns needs before it gives any class."""

    rows: int
    """The shortest run that it aligns. The caller holds the whole run in a buffer."""
    row_bytes: int
    state_bytes: int
    begin: int
    """The instructions, or cycles, of run_begin on that run."""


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
    run: RunNeeds | None = None
    bounds: Bounds | None = None
    """For any input. None unless they were asked for."""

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
    target: str | None = None,
    cc: str | None = None,
    flags: Sequence[str] = (),
) -> Measurement:
    """Call `int function(const T *row, void *output)` on each row, where T is the rows' type.

    The files named *.c or *.cpp are compiled; `flags` go to both the compiler and the linker, as in `-I`, `-D`, `-lm`.
    """
    compiler = chip_compiler(target, cc)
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
    bounded: bool = False,
) -> Measurement:
    """`bounded` also derives bounds for any input, and fails if a row exceeds one."""
    if compiler.target == HOST:
        raise InputError("flash, stack and instructions are measured on a microcontroller target, not on the host")
    if not len(rows):
        raise InputError("there is no row to measure on")
    image = read_image(compiler.link(objects, function, flags))
    if compiler.target.architecture == "avr":
        calls, stack = _time_on_avr(compiler, objects, function, rows, output_bytes, flags)
    else:
        emulator = Emulator(compiler.target, image, rows[:1].nbytes, output_bytes)
        calls = [emulator.call(function, row.tobytes(), output_bytes, limit) for row in rows]
        stack = emulator.stack
    measured = Measurement(
        compiler,
        image.flash,
        image.ram,
        stack,
        np.array([call.instructions for call in calls], dtype=np.int64),
        np.array([call.returned for call in calls], dtype=np.int64),
        np.frombuffer(b"".join(call.output for call in calls), dtype=np.uint8).reshape(len(calls), output_bytes),
        bounds=find_bounds(compiler, image, function) if bounded else None,
    )
    if bounds := measured.bounds:
        for seen, bound, unit in (
            (measured.worst, bounds.instructions, "instructions"),
            (stack, bounds.stack, "bytes of stack"),
        ):
            if bound is not None and seen > bound:
                raise RunFailed(f"{function} took {seen:,} {unit}, which is above its bound of {bound:,}")
    return measured


def _time_on_avr(
    compiler: Compiler,
    objects: Sequence[Path],
    function: str,
    rows: NDArray[Any],
    output_bytes: int,
    flags: Sequence[str],
) -> tuple[list[Call], int]:
    def program(batch: NDArray[Any]) -> Path:
        listed = [list(row.tobytes()) for row in batch]
        source = render("harness/avr/measure.c.j2", function=function, rows=listed, output_bytes=output_bytes)
        return avr.link_program(compiler, objects, source, flags)

    step = 1 + avr.spare_flash(compiler, program(rows[:1])) // rows[0].nbytes
    printed = "".join(avr.simulate(compiler, program(rows[i : i + step])) for i in range(0, len(rows), step))
    answers = bytes.fromhex("".join(re.findall(r"^=([0-9a-f]+)$", printed, re.MULTILINE)))
    line = struct.Struct(f"<iII{output_bytes}s")
    if len(answers) != line.size * len(rows):
        raise RunFailed("it stopped before it had answered for every row")
    returned, cycles, stack, outputs = zip(*line.iter_unpack(answers), strict=True)
    return list(map(Call, returned, outputs, cycles)), max(stack)
