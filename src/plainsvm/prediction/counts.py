"""The result of a specimen: each class's count and percentage, with the error that counting alone gives it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plainsvm.model import Floats, Ints, Label
from plainsvm.prediction.runs import RunResult
from plainsvm.text import NOTHING

COUNTING_ERROR = (
    "Percentages are of the rows that got a class. The counting error after ± is one standard deviation, "
    "100 √(p (1 - p) / n) points; it leaves out wrong classes and the alignment."
)


def percentages_of(counts: Ints) -> Floats:
    """The classes are the last axis."""
    with np.errstate(invalid="ignore"):
        return np.asarray(100 * counts / counts.sum(axis=-1, keepdims=True))


def counting_errors(counts: Ints) -> Floats:
    percentages = percentages_of(counts)
    return np.asarray(np.sqrt(percentages * (100 - percentages) / counts.sum(axis=-1, keepdims=True)))


@dataclass(frozen=True, eq=False)
class Counts:
    """Each array is (runs, classes). A run in which no row got a class has NaN for its percentages."""

    classes: tuple[Label, ...]
    runs: Sequence[RunResult]

    @property
    def counts(self) -> Ints:
        return np.array([run.counts for run in self.runs], dtype=np.int64).reshape(-1, len(self.classes))

    @property
    def percentages(self) -> Floats:
        """Of the rows that got a class."""
        return percentages_of(self.counts)

    @property
    def errors(self) -> Floats:
        """The binomial standard deviation of each percentage, in points."""
        return counting_errors(self.counts)

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and a row of text for each run, as `plainsvm count` prints them. Three columns hold words."""
        header = ["run", "verdict", "reason", "rows", "no class"]
        header += [title for label in self.classes for title in (str(label), f"{label} %")]
        rows = []
        for run, percentages, errors in zip(self.runs, self.percentages, self.errors, strict=True):
            row = ["all" if run.run is None else str(run.run), run.verdict.name.lower(), run.reason]
            row += [f"{len(run.rows):,}", f"{run.rejected:,}"]
            for count, percentage, error in zip(run.counts.tolist(), percentages, errors, strict=True):
                row += [f"{count:,}", NOTHING if np.isnan(percentage) else f"{percentage:.2f} ± {error:.2f}"]
            rows.append(row)
        return header, rows
