"""A generated module under test, and the layout of the records in which it answers."""

import zlib
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.backends.sources import render_sources
from plainsvm.codegen.ir.nodes import Record
from plainsvm.codegen.program import Program
from plainsvm.prediction.alignment import MAX_ROWS
from plainsvm.templates import render
from plainsvm.validation.harness.large_tables import LargeTables

Words = NDArray[np.uint32]


Encoded = NDArray[Any]
"""(rows, features), in the type that the generated code takes."""


_RUN_SUMS = ("rows", "rejected", "counts", "inside", "above", "below", "bins")
_LAST_ROWS = ("aligned_row", "corrected_row")


class Request(IntEnum):
    END = 0
    BASICS = 1
    """The self test, and the name of each class."""
    ROW = 2
    RUN = 3


def wire_fields(record: Record) -> list[tuple[str, str, tuple[int, ...]]]:
    """Floats keep their bits, 64-bit integers take two words, and all else one."""
    codes = {"F32": "<f4", "F64": "<f8", "I64": "<i8", "U64": "<u8", "U32": "<u4"}
    return [(member.name, codes.get(member.type.name, "<i4"), member.lengths) for member in record.members]


@dataclass(frozen=True, eq=False)
class Module:
    """A generated module: the text of its files, and the Program that they claim to be."""

    program: Program
    name: str
    files: dict[str, bytes]

    @classmethod
    def generated(cls, program: Program, name: str) -> Self:
        return cls(program, name, {path: text.encode() for path, text in render_sources(program, name).items()})

    @cached_property
    def generated_files(self) -> dict[str, bytes]:
        """What the generator writes from the Program, which `files` should be."""
        return self.generated(self.program, self.name).files

    @property
    def c_files(self) -> dict[str, bytes]:
        return {path: self.files[path] for path in (f"{self.name}.h", f"{self.name}.c")}

    @cached_property
    def large_tables(self) -> LargeTables:
        return LargeTables.of(self.program, self.name, self.files[f"{self.name}.c"])

    def least_count(self, usual: int, least: int, operations: float) -> int:
        """The `usual` least number of predictions for a check or, of a huge model, as many as `operations` pay for."""
        return int(np.clip(operations / self.operations, least, usual))

    @cached_property
    def operations(self) -> int:
        """Of one prediction. Budgets are stated in these and not in seconds, so that a verification is repeatable."""
        once, window = sum(count_operations(self.program.entry_points[0]).values()), self.program.model.window
        if window:  # the harness also streams each window, after up to two others
            return 50 + 4 * once + 20 * window.n_channels * (window.length + 2 * window.hop)
        return 50 + once * (2 if self.program.shortcut else 1)

    @cached_property
    def row_reply(self) -> np.dtype[np.void]:
        stream = [("stream", "<i4")] * bool(self.program.model.window)
        further = stream + [("classified", "<i4")] * bool(self.program.shortcut)
        return np.dtype([("status", "<i4"), ("certain", "<i4"), *further, *wire_fields(self.program.records[0])])

    @cached_property
    def run_row_reply(self) -> np.dtype[np.void]:
        """For a row of a run. A model that aligns adds the row as `run_correct` gives it, and as `run_add` left it."""
        shape = (len(self.program.model.inputs),)
        corrected = [(name, self.input_code, shape) for name in ("corrected", *_LAST_ROWS)]
        return np.dtype(self.row_reply.descr + corrected) if self.program.model.alignment else self.row_reply

    @property
    def input_code(self) -> str:
        return self.program.arithmetic.real.dtype.newbyteorder("<").str

    @cached_property
    def run_reply(self) -> np.dtype[np.void]:
        """It follows a `run_row_reply` for each row of the run."""
        return np.dtype([("verdict", "<i4"), *self._run_fields])

    @property
    def _run_fields(self) -> list[tuple[str, str, tuple[int, ...]]]:
        return wire_fields(self.program.records[1]) if self.program.has_runs else []

    @property
    def classifier(self) -> str:
        """The C function that classifies one row."""
        return f"{self.name}_{self.program.entry_points[0].name}"

    @property
    def result_bytes(self) -> int:
        """Enough for its result, however that is padded."""
        return self.row_reply.itemsize + 8

    @property
    def basics_reply(self) -> Words:
        """What it must be: OK, and a CRC of each class name, between those of the two empty names beyond the ends."""
        names = ["", *map(str, self.program.model.classes), ""]
        return np.array([0, *(zlib.crc32(name.encode(errors="backslashreplace")) for name in names)], dtype=np.uint32)

    def render(self, template: str, **values: object) -> str:
        program = self.program
        return render(
            f"harness/{template}.j2",
            name=self.name,
            NAME=self.name.upper(),
            program=program,
            model=program.model,
            classify=program.entry_points[0].name,
            input_code=self.input_code,
            invalid_input="(-2147483647L - 1)" if program.arithmetic.fixed else '__builtin_nanf("")',
            fields=wire_fields,
            Request=Request,
            max_rows=MAX_ROWS,
            last_rows=[field for field in self._run_fields if field[0] in _LAST_ROWS],
            sums=[field for field in self._run_fields if field[0] in _RUN_SUMS],
            **values,
        )
