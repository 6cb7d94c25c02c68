"""What a build answered to some cases, and where two builds differ."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Ints
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Words
from plainsvm.validation.targets.processes import RunFailed


@dataclass(frozen=True, eq=False)
class Replies:
    cases: Cases
    words: Words

    @classmethod
    def read(cls, cases: Cases, output: bytes) -> Self:
        if len(output) != 4 * cases.reply_lengths.sum():
            raise RunFailed(f"it answered with {len(output):,} bytes in place of {4 * cases.reply_lengths.sum():,}")
        return cls(cases, np.frombuffer(output, dtype="<u4"))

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
        row, ending = module.run_row_reply, module.run_reply
        return [
            (
                np.frombuffer(self.words, row, len(run.rows), at - len(run.rows) * row.itemsize),
                np.frombuffer(self.words, ending, 1, at)[0],
            )
            for run, at in zip(self.cases.runs, ends - ending.itemsize, strict=True)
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
