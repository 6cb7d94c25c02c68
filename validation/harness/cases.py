"""Test cases, and the streams of 32-bit words in which every build gets them and answers.

harness/harness.c and harness/harness.py read the same requests and write the same replies, so that comparing two
builds, on whatever processor, is comparing two arrays.
"""

import zlib
from collections.abc import Iterable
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
from plainsvm.model import Ints
from plainsvm.prediction.runs import MAX_ROWS
from plainsvm.templates import render
from plainsvm.text import counted
from plainsvm.validation.targets.processes import RunFailed

Words = NDArray[np.uint32]
Encoded = NDArray[Any]
"""(rows, features), in the type that the generated code takes."""

_RUN_SUMS = ("rows", "rejected", "counts", "inside", "above", "below")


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

    @property
    def c_files(self) -> dict[str, bytes]:
        return {path: self.files[path] for path in (f"{self.name}.h", f"{self.name}.c")}

    @cached_property
    def operations(self) -> int:
        """Of one prediction. Budgets are stated in these and not in seconds, so that a verification is repeatable."""
        return 50 + sum(count_operations(self.program.entry_points[0]).values())

    @cached_property
    def row_reply(self) -> np.dtype[np.void]:
        return np.dtype([("status", "<i4"), ("certain", "<i4"), *wire_fields(self.program.records[0])])

    @cached_property
    def run_reply(self) -> np.dtype[np.void]:
        """It follows a `row_reply` for each row of the run."""
        return np.dtype([("verdict", "<i4"), *wire_fields(self.program.records[1])])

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
            input_code=program.arithmetic.real.dtype.newbyteorder("<").str,
            fields=wire_fields,
            Request=Request,
            max_rows=MAX_ROWS,
            sums=[field for field in wire_fields(program.records[1]) if field[0] in _RUN_SUMS],
            **values,
        )


@dataclass(frozen=True, eq=False)
class Run:
    """A long run can be had cheaply, by having rows count several times."""

    rows: Encoded
    surveyed: Encoded
    """An aligning model begins with these rows, repeated to a length of `n_surveyed`. Otherwise there are none."""
    n_surveyed: int
    n_weighted: int = 0
    weight: int = 1
    """After the first `n_weighted` rows, the run's sums are multiplied by this power of two."""

    @classmethod
    def of(cls, module: Module, rows: Encoded) -> Self:
        """As a caller would make it."""
        surveyed = rows if module.program.model.alignment else rows[:0]
        return cls(rows, surveyed, len(surveyed))

    @property
    def buffer_rows(self) -> int:
        """The code must not read a buffer that is too long for it, so such a one is only claimed."""
        return self.n_surveyed if self.n_surveyed <= MAX_ROWS else len(self.surveyed)

    @property
    def weights(self) -> Ints:
        return np.where(np.arange(len(self.rows)) < self.n_weighted, self.weight, 1)

    @cached_property
    def request(self) -> Words:
        counts = [Request.RUN, len(self.rows), self.n_weighted, self.weight, len(self.surveyed), self.n_surveyed]
        return np.concatenate([np.array(counts, "<u4"), _words(self.surveyed).ravel(), _words(self.rows).ravel()])


def _words(rows: Encoded) -> Words:
    return np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).view("<u4")


@dataclass(frozen=True, eq=False)
class Cases:
    """In this order: the basics, if asked for, the rows and the runs."""

    module: Module
    rows: Encoded
    runs: tuple[Run, ...] = ()
    basics: bool = False

    @classmethod
    def without_rows(cls, module: Module, runs: Iterable[Run] = (), basics: bool = False) -> Self:
        program = module.program
        return cls(module, program.encode(np.zeros((0, len(program.model.inputs)))), tuple(runs), basics)

    def __len__(self) -> int:
        return self.first_run + len(self.runs)

    @property
    def first_run(self) -> int:
        return self.basics + len(self.rows)

    def take(self, chosen: Ints) -> "Cases":
        """The cases with these rising indexes."""
        basics, rows, runs = np.split(chosen, np.searchsorted(chosen, [self.basics, self.first_run]))
        kept = tuple(self.runs[index] for index in runs - self.first_run)
        return Cases(self.module, self.rows[rows - self.basics], kept, len(basics) > 0)

    def _each(self, basics: int, row: int, runs: list[int]) -> Ints:
        return np.concatenate([np.repeat([basics, row], [self.basics, len(self.rows)]), np.array(runs, dtype=np.int64)])

    @cached_property
    def predictions(self) -> Ints:
        """How many predictions' worth of work each case is. The self test reads the tables bit by bit."""
        program, operations = self.module.program, self.module.operations
        assert program.known_answers
        table_bits = 8 * sum(table.values.nbytes for table in program.tables)
        self_test = len(program.known_answers.inputs.values) + 1 + 4 * table_bits // operations
        alignment = program.model.alignment
        survey = len(alignment.steps) * (4 * alignment.anchors.size + 20 * len(alignment.scales)) if alignment else 0
        finish = 200 * len(program.model.classes) * len(program.model.inputs) * bool(program.model.alarm)
        runs = [len(run.rows) + 1 + (finish + survey * (run.buffer_rows + 20)) // operations for run in self.runs]
        return self._each(self_test, 1, runs)

    @property
    def operations(self) -> int:
        return int(self.predictions.sum()) * self.module.operations

    @property
    def buffer_rows(self) -> Ints:
        return self._each(0, 0, [run.buffer_rows for run in self.runs])

    @cached_property
    def request(self) -> bytes:
        tagged = np.column_stack([np.full(len(self.rows), Request.ROW, dtype="<u4"), _words(self.rows)])
        parts = [[Request.BASICS] * self.basics, tagged.ravel(), *(run.request for run in self.runs), [Request.END]]
        return b"".join(np.asarray(part, dtype="<u4").tobytes() for part in parts)

    @property
    def request_lengths(self) -> Ints:
        return self._each(1, 1 + _words(self.rows[:0]).shape[1], [len(run.request) for run in self.runs])

    @cached_property
    def reply_lengths(self) -> Ints:
        row, ending = self.module.row_reply.itemsize // 4, self.module.run_reply.itemsize // 4
        return self._each(len(self.module.basics_reply), row, [len(run.rows) * row + ending for run in self.runs])

    def __str__(self) -> str:
        return f"{counted(len(self.rows), 'input')} and {counted(len(self.runs), 'run')}"

    def replies(self, output: bytes) -> "Replies":
        if len(output) != 4 * self.reply_lengths.sum():
            raise RunFailed(f"it answered with {len(output):,} bytes in place of {4 * self.reply_lengths.sum():,}")
        return Replies(self, np.frombuffer(output, dtype="<u4"))


@dataclass(frozen=True, eq=False)
class Replies:
    cases: Cases
    words: Words

    @property
    def basics(self) -> Words:
        return self.words[: self.cases.basics * len(self.cases.module.basics_reply)]

    @property
    def rows(self) -> NDArray[np.void]:
        return np.frombuffer(self.words, self.cases.module.row_reply, len(self.cases.rows), self.basics.nbytes)

    @property
    def runs(self) -> list[tuple[NDArray[np.void], np.void]]:
        """For each run, the replies to its rows and its ending."""
        module, ends = self.cases.module, 4 * np.cumsum(self.cases.reply_lengths)[self.cases.first_run :]
        endings = ends - module.run_reply.itemsize
        return [
            (
                np.frombuffer(
                    self.words, module.row_reply, len(run.rows), at - len(run.rows) * module.row_reply.itemsize
                ),
                np.frombuffer(self.words, module.run_reply, 1, at)[0],
            )
            for run, at in zip(self.cases.runs, endings, strict=True)
        ]

    def take(self, chosen: Ints) -> "Replies":
        wanted = np.zeros(len(self.cases), dtype=bool)
        wanted[chosen] = True
        return Replies(self.cases.take(chosen), self.words[np.repeat(wanted, self.cases.reply_lengths)])

    def differences(self, other: "Replies") -> Ints:
        """The cases in which any bit differs."""
        ends = np.cumsum(self.cases.reply_lengths)
        return np.unique(np.searchsorted(ends, np.flatnonzero(self.words != other.words), side="right"))

    def contrast(self, other: "Replies", case: int, other_name: str) -> str:
        """The case, and the first field in which the two replies to it differ."""
        mine, theirs = self.take(np.array([case])), other.take(np.array([case]))
        if mine.cases.basics:
            return "the self test" if mine.words[0] != theirs.words[0] else "the class names"
        if not mine.cases.runs:
            return f"{mine.cases.rows[0].tolist()}: {_first_difference(mine.rows, theirs.rows)} in {other_name}"
        (rows, ending), (their_rows, their_ending) = mine.runs[0], theirs.runs[0]
        found = _first_difference(rows, their_rows) or _first_difference(np.array([ending]), np.array([their_ending]))
        return f"a run: {found} in {other_name}"


def _first_difference(mine: NDArray[np.void], theirs: NDArray[np.void]) -> str | None:
    for one, other in zip(mine, theirs, strict=True):
        for field in mine.dtype.names or ():
            for position, (a, b) in enumerate(zip(one[field].flat, other[field].flat, strict=True)):
                if a.tobytes() != b.tobytes():
                    return f"{field}{f'[{position}]' * (one[field].ndim > 0)} is {a!s}, and {b!s}"
    return None
