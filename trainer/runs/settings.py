"""What the user may say about runs."""

from dataclasses import dataclass

from plainsvm.errors import InputError

MAX_MIN_ROWS = 1_000_000


@dataclass(frozen=True)
class RunSettings:
    align: bool = False
    """Learn to estimate and undo each run's gain and offset."""
    alarm: bool = True
    """Calibrate the alarm. A refit that only measures accuracy turns this off."""
    bad_below: float | None = None
    """A run of lower accuracy, from 0 to 1, is bad. None means ten points below the median held-out run."""
    bad_runs: tuple[str, ...] = ()
    """Runs that are bad whatever their accuracy. They calibrate the alarm, and the classifier does not learn them."""
    good_runs: tuple[str, ...] = ()
    """Runs that are good whatever their accuracy."""
    min_rows: int | None = None
    """A run of fewer rows is unreliable. None means a quarter of the median training run, from 10 to 200."""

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
