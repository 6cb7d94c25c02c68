"""Test cases, and the streams of 32-bit words in which every build gets them.

harness/harness.c and harness/harness.py read the same requests and write the same replies, so that comparing two
builds, on whatever processor, is comparing two arrays.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plainsvm.model import Ints
from plainsvm.prediction.alignment import MAX_ROWS
from plainsvm.text import counted
from plainsvm.validation.harness.module import Encoded, Module, Request, Words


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
    def surveyed_repeats(self) -> Ints:
        """How often each of those rows stands among the `n_surveyed`."""
        whole, rest = divmod(self.n_surveyed, max(len(self.surveyed), 1))
        return np.asarray(whole + (np.arange(len(self.surveyed)) < rest))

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
        return cls(module, program.encode(np.zeros((0, program.model.row_length))), tuple(runs), basics)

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
        """How many predictions' worth of work each case is. Each is a rough count, for budgets and time limits."""
        program, operations = self.module.program, self.module.operations
        assert program.self_test
        table_bits = 8 * sum(table.values.nbytes for table in program.tables)
        # The CRC of the tables takes about 4 operations a bit.
        self_test = len(program.self_test.inputs.values) + 1 + 4 * table_bits // operations
        alignment = program.model.alignment
        survey = len(alignment.steps) * (4 * alignment.anchors.size + 20 * len(alignment.scales)) if alignment else 0
        # The verdict takes two divisions for each class and feature, of about 100 operations each.
        finish = 200 * len(program.model.classes) * program.model.transform.n_features * bool(program.model.alarm)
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
        module = self.module
        row, in_run, ending = (
            kind.itemsize // 4 for kind in (module.row_reply, module.run_row_reply, module.run_reply)
        )
        return self._each(len(module.basics_reply), row, [len(run.rows) * in_run + ending for run in self.runs])

    def __str__(self) -> str:
        return f"{counted(len(self.rows), 'input')} and {counted(len(self.runs), 'run')}"
