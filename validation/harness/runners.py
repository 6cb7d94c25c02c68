"""Building a module with its harness, and getting its replies: on the host, in Python and in the emulator."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from plainsvm.parallel import Workers, available_threads
from plainsvm.progress import advance
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.processes import CRASH_STATUS, RunFailed, complaint, execute

PATIENCE = 10
"""Seconds that any process may take, beyond a hundred times what its work should need."""


def in_parts(cases: Cases, part_operations: float, task: str, answer: Callable[[Cases], bytes]) -> Replies:
    """Spread the cases over the cores, in parts of about so many operations."""
    work = np.cumsum(cases.predictions) * cases.module.operations
    n_parts, cores = int(np.ceil(cases.operations / part_operations)), available_threads()
    n_parts = -(-n_parts // cores) * cores if n_parts > 1 else 1
    cuts = np.unique(np.searchsorted(work, np.arange(1, n_parts) * cases.operations / n_parts))
    parts, done = [cases.take(part) for part in np.split(np.arange(len(cases)), cuts)], count(1)

    def answer_part(part: Cases) -> bytes:
        output = answer(part)
        advance(task, next(done), len(parts))
        return output

    with Workers() as workers:
        return Replies.read(cases, b"".join(workers.map(answer_part, parts)))


def time_limit(cases: Cases, seconds_an_operation: float) -> float:
    return PATIENCE + 100 * seconds_an_operation * cases.operations


def output_of(command: Sequence[str | Path], seconds: float, request: bytes, folder: Path) -> bytes:
    # The module allocates nothing, and the leak checker cannot start in many containers.
    finished = execute(command, seconds, request, {"ASAN_OPTIONS": "detect_leaks=0"})
    if finished.returncode:
        raise RunFailed(complaint(finished, folder))
    return finished.stdout


def compile_text(compiler: Compiler, folder: Path, file: str, text: str, flags: Sequence[str] = ()) -> Path:
    """For the harness, which is not the code under test: the user's warnings do not apply to it."""
    (folder / file).write_text(text, encoding="utf-8")
    return compiler.compile(folder / file, [*flags, "-w"])


def link_on_host(module: Module, compiler: Compiler, objects: Sequence[Path], flags: Sequence[str] = ()) -> Path:
    text = module.render("host_io.c", crash_status=CRASH_STATUS)
    return compiler.link([*objects, compile_text(compiler, objects[0].parent, "plainsvm-host-io.c", text)], None, flags)


@dataclass(frozen=True)
class HostProgram:
    path: Path

    @classmethod
    def build(cls, module: Module, compiler: Compiler, folder: Path, flags: Sequence[str] = ()) -> "HostProgram":
        """In a folder that holds the module's C files."""
        code = compiler.compile(folder / f"{module.name}.c", flags)
        harness = compile_text(compiler, folder, "plainsvm-host.c", module.render("host.c"), flags)
        return cls(link_on_host(module, compiler, [code, harness], flags))

    def answer(self, cases: Cases) -> Replies:
        def output(part: Cases) -> bytes:
            return output_of([self.path], time_limit(part, 1e-9), part.request, self.path.parent)

        return in_parts(cases, 5e8, "running the C", output)


def python_command(module: Module, template: str, folder: Path) -> list[str | Path]:
    """Runs that harness on the generated Python, in an interpreter of its own that sees only the standard library."""
    harness, predictor = folder / f"plainsvm-{template}", folder / f"{module.name}.py"
    harness.write_text(module.render(template), encoding="utf-8")
    predictor.write_bytes(module.files[predictor.name])
    return [sys.executable, "-I", "-S", "-B", harness, predictor]


def answer_in_python(cases: Cases, folder: Path) -> Replies:
    command = python_command(cases.module, "harness.py", folder)

    def output(part: Cases) -> bytes:
        return output_of(command, time_limit(part, 4e-8), part.request, folder)

    # Each part compiles the Python anew, which takes a large model as long as a dozen predictions.
    part_operations = min(max(cases.operations / (2 * available_threads()), 2e6), 1e8)
    return in_parts(cases, part_operations, "running the Python", output)


def answer_in_emulator(cases: Cases, compiler: Compiler, code: Path) -> Replies:
    from plainsvm.validation.targets.emulator import Emulator
    from plainsvm.validation.targets.images import read_image

    text = cases.module.render("emulated.c", buffer_rows=cases.buffer_rows.max())
    harness = compile_text(compiler, code.parent, "plainsvm-emulated.c", text)
    image = read_image(compiler.link([code, harness], "harness_entry"))

    def output(part: Cases) -> bytes:
        size = 4 * int(part.reply_lengths.sum())
        emulator = Emulator(compiler.target, image, len(part.request), size)
        call = emulator.call("harness_entry", part.request, size, instruction_limit(part.operations))
        return call.output[: 4 * call.returned]

    return in_parts(cases, max(2e6, min(cases.operations / 16, 1e8)), f"emulating {compiler.target.name}", output)


def instruction_limit(operations: int) -> int:
    """Far more than even a float64 operation takes in software."""
    return 1_000_000 + 2_000 * operations
