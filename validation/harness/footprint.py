"""What it costs a microcontroller to get a class from a generated module: flash, RAM, stack and time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plainsvm.errors import InputError
from plainsvm.validation.harness.module import Encoded, Module
from plainsvm.validation.harness.runners import compile_text, instruction_limit
from plainsvm.validation.targets.bounds.search import Bounds
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.images import Image, read_image
from plainsvm.validation.targets.measuring import Measurement, RunNeeds, measure_objects

MOST_BOUNDED_OPERATIONS = 3_000_000
"""The search for bounds would take ten seconds, and mostly give up. The tables of such a model take megabytes."""


def needed_functions(module: Module) -> list[str]:
    """The C functions without which there is no class."""
    if module.program.model.alignment:
        return [f"{module.name}_run_begin", f"{module.name}_run_add"]
    return [module.classifier]


@dataclass(frozen=True)
class Compiled:
    """A module's object file, in a folder that holds its header."""

    module: Module
    compiler: Compiler
    code: Path

    @classmethod
    def build(cls, module: Module, compiler: Compiler, folder: Path) -> "Compiled":
        return cls(module, compiler, compiler.compile(folder / f"{module.name}.c"))

    def linked(self, functions: Sequence[str]) -> Image:
        """These functions alone, with their tables and the library routines that they call."""
        if len(functions) == 1:
            return read_image(self.compiler.link([self.code], functions[0]))
        # A linker keeps what its entry refers to, so the entry is a table of the functions, which is not counted.
        text = self.module.render("cost/roots.c", functions=functions)
        roots = compile_text(self.compiler, self.code.parent, "plainsvm-roots.c", text, ["-fno-lto"])
        image, table = read_image(self.compiler.link([self.code, roots], "plainsvm_roots")), read_image(roots)
        on_avr = self.compiler.target.architecture == "avr"  # where such a table also takes RAM
        return replace(image, flash=image.flash - table.flash, ram=max(image.ram - table.flash * on_avr, 0))

    def flash(self, *further: str) -> int:
        """Of all that is needed to get a class, and of the `further` functions, named without the module's prefix."""
        names = [*needed_functions(self.module), *(f"{self.module.name}_{name}" for name in further)]
        return self.linked(list(dict.fromkeys(names))).flash

    def measure(self, rows: Encoded, run: Encoded | None = None, bounded: bool = False) -> Measurement:
        """A class for each of the rows.

        A model that aligns first begins its shortest run, made of the rows of `run` or else of these. Each row is
        charged an equal share of that, and the RAM includes the run's state and its buffer of rows.
        """
        module, limit = self.module, instruction_limit(self.module.operations)
        if bounded and module.operations > MOST_BOUNDED_OPERATIONS:
            reason = f"code of over {MOST_BOUNDED_OPERATIONS:,} operations a row is not followed to its end"
            return replace(self.measure(rows, run), bounds=Bounds(None, None, reason))
        if not (alignment := module.program.model.alignment):
            return measure_objects(
                self.compiler, [self.code], module.classifier, rows, module.result_bytes, limit=limit, bounded=bounded
            )
        run, (least, most) = rows if run is None else run, module.program.input_limits
        valid = run[((least <= run) & (run <= most)).all(axis=1)]
        if not len(valid):
            raise InputError("there is no row within the model's range to measure on")
        buffer = np.resize(valid, (alignment.min_rows, valid.shape[1]))
        room = module.run_reply.itemsize + 4 * len(module.run_reply.descr)  # for the run, however it is padded
        begun = self._call("begin", buffer.reshape(1, -1), room, bounded, n_rows=len(buffer))
        state = begun.outputs[0, : begun.returned[0]]
        added = self._call("add", rows, module.result_bytes, bounded, state=state.tolist())
        image = self.linked(needed_functions(module))
        return replace(
            added,
            flash=image.flash,
            ram=image.ram + len(state) + buffer.nbytes,
            stack=max(begun.stack, added.stack),
            instructions=added.instructions + -(-begun.worst // len(buffer)),
            run=RunNeeds(rows=len(buffer), row_bytes=buffer[0].nbytes, state_bytes=len(state), begin=begun.worst),
            bounds=begun.bounds and added.bounds and _for_a_row(begun.bounds, added.bounds, len(buffer)),
        )

    def measure_shortcut(self, rows: Encoded) -> Measurement:
        """`classify` returns each row's class."""
        function, limit = f"{self.module.name}_classify", instruction_limit(self.module.operations)
        return measure_objects(self.compiler, [self.code], function, rows, 4, limit=limit)

    def _call(self, which: str, rows: Encoded, output_bytes: int, bounded: bool, **values: object) -> Measurement:
        text = self.module.render("cost/run.c", which=which, **values)
        caller = compile_text(self.compiler, self.code.parent, "plainsvm-run-cost.c", text)
        return measure_objects(
            self.compiler, [self.code, caller], f"plainsvm_{which}", rows, output_bytes, bounded=bounded
        )


def _for_a_row(begin: Bounds, add: Bounds, n_rows: int) -> Bounds:
    return Bounds(
        begin.instructions and add.instructions and add.instructions + -(-begin.instructions // n_rows),
        None if begin.stack is None or add.stack is None else max(begin.stack, add.stack),
        begin.reason or add.reason,
    )
