"""Test cases, and the streams of 32-bit words in which every build gets them and answers.

harness/harness.c and harness/harness.py read the same requests and write the same replies, so that comparing two
builds, on whatever processor, is comparing two arrays.
"""

import zlib
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.counting import count_operations
from plainsvm.codegen.nodes import Record
from plainsvm.codegen.program import Program
from plainsvm.model import Ints
from plainsvm.templates import render
from plainsvm.validation.targets.processes import RunFailed

Words = NDArray[np.uint32]
Encoded = NDArray[Any]
"""(rows, features), in the type that the generated code takes."""


class Request(IntEnum):
    END = 0
    BASICS = 1
    """The self test, and the name of each class."""
    ROW = 2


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
            **values,
        )


@dataclass(frozen=True, eq=False)
class Cases:
    """In this order: the basics, if asked for, and the rows."""

    module: Module
    rows: Encoded
    basics: bool = False

    @classmethod
    def only_basics(cls, module: Module) -> Self:
        return cls(module, module.program.encode(np.zeros((0, len(module.program.model.features)))), basics=True)

    def __len__(self) -> int:
        return self.basics + len(self.rows)

    def take(self, chosen: Ints) -> "Cases":
        """The cases with these rising indexes."""
        rows = chosen[chosen >= self.basics] - self.basics
        return Cases(self.module, self.rows[rows], len(rows) < len(chosen))

    @property
    def predictions(self) -> Ints:
        """How many predictions' worth of work each case is. The self test reads the tables bit by bit."""
        known = self.module.program.known_answers
        assert known
        table_bits = 8 * sum(table.values.nbytes for table in self.module.program.tables)
        self_test = len(known.inputs.values) + 1 + 4 * table_bits // self.module.operations
        return np.concatenate([[self_test] * self.basics, np.ones(len(self.rows))]).astype(np.int64)

    @property
    def operations(self) -> int:
        return int(self.predictions.sum()) * self.module.operations

    @cached_property
    def request(self) -> bytes:
        rows = np.ascontiguousarray(self.rows, self.rows.dtype.newbyteorder("<")).view("<u4")
        tagged = np.column_stack([np.full(len(rows), Request.ROW, dtype="<u4"), rows])
        parts = [[Request.BASICS] * self.basics, tagged.ravel(), [Request.END]]
        return b"".join(np.asarray(part, dtype="<u4").tobytes() for part in parts)

    @property
    def request_lengths(self) -> Ints:
        return np.repeat([1, 1 + self.rows.shape[1] * self.rows.itemsize // 4], [self.basics, len(self.rows)])

    @cached_property
    def reply_lengths(self) -> Ints:
        lengths = [len(self.module.basics_reply), self.module.row_reply.itemsize // 4]
        return np.repeat(lengths, [self.basics, len(self.rows)])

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
        for field in mine.rows.dtype.names or ():
            for position, (a, b) in enumerate(zip(mine.rows[field].flat, theirs.rows[field].flat, strict=True)):
                if a.tobytes() != b.tobytes():
                    place = f"{field}[{position}]" if mine.rows[field].ndim > 1 else field
                    return f"{mine.cases.rows[0].tolist()}: {place} is {a!s}, and {b!s} in {other_name}"
        raise AssertionError("the replies do not differ")
