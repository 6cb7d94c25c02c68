"""What the user may say about runs: the table `runs` of the Settings."""

from dataclasses import dataclass
from typing import Annotated

from plainsvm.errors import InputError
from plainsvm.trainer import options
from plainsvm.trainer.options import Group, Option

MAX_MIN_ROWS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    # fmt: off
    align: Annotated[bool, Option(
        Group.RUNS, "Undo each run's gain and offset before classifying.")] = False
    alarm: Annotated[bool, Option(
        Group.RUNS, "Give no verdict on runs, and train sooner.")] = True
    bad_below: Annotated[float | None, Option(
        Group.RUNS, "A run of lower accuracy is bad. Default: 0.1 below the median run.", "SHARE",
        read=options.share)] = None
    bad_runs: Annotated[tuple[str, ...], Option(
        Group.RUNS, "Runs known to be bad. Only the alarm learns from them.", "A,B,...", read=options.names)] = ()
    good_runs: Annotated[tuple[str, ...], Option(
        Group.RUNS, "Runs known to be good.", "A,B,...", read=options.names)] = ()
    min_rows: Annotated[int | None, Option(
        Group.RUNS, "A shorter run is unreliable. Default: a quarter of the median run, from 10 to 200.", "N")] = None
    # fmt: on

    def __post_init__(self) -> None:
        for name in ("bad_runs", "good_runs"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be a list of runs, not one text")
            object.__setattr__(self, name, tuple(map(str, getattr(self, name))))
        if self.bad_below is not None and not 0 < self.bad_below < 1:
            raise InputError(f"the accuracy below which a run is bad must lie between 0 and 1, not {self.bad_below}")
        if self.min_rows is not None and not 1 <= self.min_rows <= MAX_MIN_ROWS:
            raise InputError(f"the least number of rows in a run must be 1 to {MAX_MIN_ROWS:,}, not {self.min_rows}")
        if both := sorted(set(self.bad_runs) & set(self.good_runs)):
            raise InputError(f"run {both[0]!r} is labelled both good and bad")
