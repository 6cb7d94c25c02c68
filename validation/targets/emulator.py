"""Calling a function of a linked image on an emulated Cortex-M or RISC-V core."""

import ctypes
from dataclasses import dataclass
from functools import cache

import unicorn
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from plainsvm.templates import render
from plainsvm.validation.targets.catalogue import Target
from plainsvm.validation.targets.compilers import load_library
from plainsvm.validation.targets.images import Image
from plainsvm.validation.targets.processes import RunFailed, workspace

PAGE = 0x1000
RETURN_ADDRESS = 0x1F00_0000
STACK_TOP, STACK_BYTES = 0x2010_0000, 0x10_0000
INPUT, OUTPUT = 0x2100_0000, 0x3000_0000
PAINT = b"\xa5"


@dataclass(frozen=True)
class _Core:
    architecture: int
    mode: int
    model: int
    arguments: tuple[int, int]
    stack: int
    link: int
    counter: int


# UC_MODE_MCLASS is left out, since with it every model runs the instructions of a Cortex-M33.
_ARM = (arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1), arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR, arm.UC_ARM_REG_PC
_RISCV = (riscv.UC_RISCV_REG_A0, riscv.UC_RISCV_REG_A1), riscv.UC_RISCV_REG_SP, riscv.UC_RISCV_REG_RA
_ARM_MODELS = {
    "cortex-m0plus": arm.UC_CPU_ARM_CORTEX_M0,
    "cortex-m3": arm.UC_CPU_ARM_CORTEX_M3,
    "cortex-m4": arm.UC_CPU_ARM_CORTEX_M4,
    "cortex-m4f": arm.UC_CPU_ARM_CORTEX_M4,
    "cortex-m7": arm.UC_CPU_ARM_CORTEX_M7,
    "cortex-m33": arm.UC_CPU_ARM_CORTEX_M33,
}
_RISCV_MODELS = {
    "rv32imac": riscv.UC_CPU_RISCV32_SIFIVE_E31,
    "rv32imafc": riscv.UC_CPU_RISCV32_SIFIVE_U34,
    "rv32imafdc": riscv.UC_CPU_RISCV32_SIFIVE_U34,
}
_CORES = {
    name: _Core(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB, model, *_ARM) for name, model in _ARM_MODELS.items()
} | {
    name: _Core(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32, model, *_RISCV, riscv.UC_RISCV_REG_PC)
    for name, model in _RISCV_MODELS.items()
}
_FPU_ON = 1 << 13
"""In RISC-V's mstatus, as start-up code sets it."""


class _Meter(ctypes.Structure):
    """`meter_t` of harness/cost/meter.c."""

    _fields_ = (
        ("instructions", ctypes.c_uint64),
        ("limit", ctypes.c_uint64),
        ("lowest_stack", ctypes.c_uint32),
        ("stack_register", ctypes.c_int32),
        ("code_start", ctypes.c_uint32),
        ("code_size", ctypes.c_uint32),
        ("code", ctypes.c_char_p),
        ("thumb", ctypes.c_int32),
        ("read_register", ctypes.c_void_p),
        ("stop", ctypes.c_void_p),
    )


@cache
def _meter_library() -> ctypes.CDLL:
    with workspace({"meter.c": render("harness/cost/meter.c.j2")}) as folder:
        return load_library(folder / "meter.c")


@dataclass(frozen=True)
class Call:
    returned: int
    output: bytes
    instructions: int


class Emulator:
    """Runs functions of the form `int32_t f(const void *input, void *output)`."""

    def __init__(self, target: Target, image: Image, input_bytes: int, output_bytes: int) -> None:
        self.core, self.image = _CORES[target.name], image
        self.thumb = int(target.architecture == "arm")
        self.engine = Uc(self.core.architecture, self.core.mode)
        self.engine.ctl_set_cpu_model(self.core.model)
        readable, writable = unicorn.UC_PROT_READ, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        self.engine.mem_map(RETURN_ADDRESS, PAGE, readable | unicorn.UC_PROT_EXEC)
        self.engine.mem_map(STACK_TOP - STACK_BYTES, STACK_BYTES, writable)
        self.engine.mem_map(INPUT, _whole_pages(input_bytes + 1), writable)
        self.engine.mem_map(OUTPUT, _whole_pages(output_bytes + 1), writable)
        self.engine.mem_write(STACK_TOP - STACK_BYTES, PAINT * STACK_BYTES)
        if self.core.model == riscv.UC_CPU_RISCV32_SIFIVE_U34 and not self.thumb:
            self.engine.reg_write(riscv.UC_RISCV_REG_MSTATUS, _FPU_ON)
        if global_pointer := image.addresses.get("__global_pointer$"):
            self.engine.reg_write(riscv.UC_RISCV_REG_GP, global_pointer)
        self.meter = self._attach_meter(*self._load())

    def _load(self) -> tuple[int, bytes]:
        start = min(segment.address for segment in self.image.segments) // PAGE * PAGE
        size = _whole_pages(max(segment.address + len(segment.content) for segment in self.image.segments) - start)
        self.engine.mem_map(start, size, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        for segment in self.image.segments:
            self.engine.mem_write(segment.address, segment.content)
            if segment.writable and segment.content:
                first = segment.address // PAGE * PAGE
                self.engine.mem_protect(first, _whole_pages(segment.address + len(segment.content) - first))
        return start, bytes(self.engine.mem_read(start, size))

    def _attach_meter(self, start: int, code: bytes) -> _Meter:
        def address(function: object) -> ctypes.c_void_p:
            return ctypes.cast(function, ctypes.c_void_p)  # type: ignore[arg-type]

        services = address(uclib.uc_reg_read), address(uclib.uc_emu_stop)
        meter = _Meter(0, 0, STACK_TOP, self.core.stack, start, len(code), code, self.thumb, *services)
        # The Python binding takes Python callbacks only, so this is its C function uc_hook_add.
        hook, handle = address(_meter_library().meter_block), ctypes.c_size_t()
        span = ctypes.c_uint64(1), ctypes.c_uint64(0)  # every address
        status = uclib.uc_hook_add(
            self.engine._uch, ctypes.byref(handle), unicorn.UC_HOOK_BLOCK, hook, ctypes.byref(meter), *span
        )
        if status:
            raise UcError(status)
        return meter

    def call(self, function: str, given: bytes, output_bytes: int, limit: int) -> Call:
        """Fails after `limit` instructions."""
        core, engine = self.core, self.engine
        if function not in self.image.addresses:
            raise RunFailed(f"the code has no function {function}")
        engine.mem_write(INPUT, given)
        engine.reg_write(core.arguments[0], INPUT)
        engine.reg_write(core.arguments[1], OUTPUT)
        engine.reg_write(core.stack, STACK_TOP)
        engine.reg_write(core.link, RETURN_ADDRESS | self.thumb)
        self.meter.instructions, self.meter.limit = 0, limit
        try:
            engine.emu_start(self.image.addresses[function] | self.thumb, RETURN_ADDRESS)
        except UcError as error:
            raise RunFailed(f"it crashed: {error}") from error
        if self.meter.instructions > limit:
            raise RunFailed(f"it did not end within {limit:,} instructions")
        if engine.reg_read(core.counter) != RETURN_ADDRESS:
            raise RunFailed("it stopped without returning")
        returned = ctypes.c_int32(engine.reg_read(core.arguments[0])).value
        return Call(returned, bytes(engine.mem_read(OUTPUT, output_bytes)), self.meter.instructions)

    @property
    def stack(self) -> int:
        """The most bytes that any call so far has written to the stack or reserved on it."""
        written = len(self.engine.mem_read(STACK_TOP - STACK_BYTES, STACK_BYTES).lstrip(PAINT))
        return max(-(-written // 4) * 4, STACK_TOP - int(self.meter.lowest_stack))


def _whole_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE
