"""Columns and rows that would let a model learn something other than the classes. Training stops at them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from plainsvm.dataset import Categories, Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats
from plainsvm.progress import notice

FEWEST_ROWS = 10
"""Fewer rows show no behaviour."""
SHORT_ROWS = 30
"""Fewer rows with mixed classes may well be a series of evenly spaced settings, and their order gives nothing away."""
SHORTEST_BLOCK = 5
"""Labels that change more often, on average, are mixed and form no blocks."""
SAMPLE_ROWS = 2000
PAUSE = 5
"""A clock has paused where it moves on by more than so many of its usual steps."""

_RUN = r"run|expt?|experiment|batch|specimen|sample|patient|subject|donor|session|plate|site|lab|fold|group"
_RUN_NAME = re.compile(rf"(?:{_RUN}) ?(?:id|no|nr|num|number|name|code|code number)?")
_IDENTIFIER_NAME = re.compile(
    r"(?:.* )?(?:id|uuid)|id .*|index|idx|no|nr|(?:row|record|event) ?(?:id|no|nr|num|number|names?)?"
)
_CLOCK_NAME = re.compile(r"(?:elapsed |unix )?(?:t|time|time ?stamp|ts|millis|micros|hdr t)(?: [mµun]?s| sec\w*)?")
"""HDR-T is the time of a MACSQuant cytometer."""


def _words(name: str) -> str:
    """patientID and Patient_ID both become "patient id"."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().lower()


def looks_like_run(name: str) -> bool:
    return bool(_RUN_NAME.fullmatch(_words(name)))


def remedy(name: str) -> str:
    leave_out = f"leave it out with --ignore {name!r}, or list the features with --features"
    if _words(name).startswith("recording"):
        return f"if it names the recordings of a sensor, say so with --recording {name!r}; or {leave_out}"
    return f"if it names runs, say so with --run {name!r}; or {leave_out}" if looks_like_run(name) else leave_out


def check_features(source: str, data: Dataset, lengths: Sequence[int]) -> None:
    """Columns that became features by default must behave like measurements. `lengths` are those of the files."""
    restarts = _restarts(data, lengths)
    order_matters = len(data) >= SHORT_ROWS or bool(restarts.any())
    for name, values, sample in zip(data.feature_names, data.x.T, data.x[:SAMPLE_ROWS].T.copy(), strict=True):
        # Each test tries the first rows first, which clears most columns at little cost.
        words, whole = _words(name), _is_whole(sample) and _is_whole(values)
        named_clock = bool(_CLOCK_NAME.fullmatch(words))
        named_identifier = whole and bool(_IDENTIFIER_NAME.fullmatch(words) or name == "#")
        may_count = order_matters or named_clock or (whole and np.ptp(values) == len(values) - 1)
        if whole and looks_like_run(name):
            problem = "looks like a run, not a measurement"
        elif data.labels and _is_copy_of(data.labels, sample) and _is_copy_of(data.labels, values):
            problem = f"is a copy of the label {data.labels.column!r}: it has one value for each class"
        elif may_count and _is_clock(sample, restarts, named_clock) and _is_clock(values, restarts, named_clock):
            problem = "looks like a clock or a row number, not a measurement: it moves on steadily from row to row"
        elif named_identifier or (may_count and _is_row_number(sample, values)):
            problem = "looks like a row number or an identifier"
        else:
            _notice_order(source, name, values, sample, whole)
            continue
        raise InputError(f"{source}: the column {name!r} {problem}; {remedy(name)}")


def _restarts(data: Dataset, lengths: Sequence[int]) -> NDArray[np.bool_]:
    """The steps from row to row at which a clock may start again: a new file, or block of a class, run or recording."""
    restarts = np.zeros(len(data) - 1, dtype=bool)
    restarts[np.cumsum(lengths[:-1], dtype=np.int64) - 1] = True
    columns = [column.codes for column in (data.labels, data.runs) if column]
    for codes in columns if data.recordings is None else [*columns, data.recordings]:
        changes = np.diff(codes) != 0
        if SHORTEST_BLOCK * np.count_nonzero(changes) <= len(changes):
            restarts |= changes
    return restarts


def _is_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())


def _is_copy_of(labels: Categories, values: Floats) -> bool:
    """Whether these first rows have one value for each class, and no two classes share it."""
    codes, of_class = labels.codes[: len(values)], np.full(len(labels.values), np.nan)
    of_class[codes] = values
    enough = len(of_class) > 1 and len(labels.codes) >= max(FEWEST_ROWS, 2 * len(of_class))
    return (
        enough
        and bool((of_class[codes] == values).all())
        and len(np.unique(of_class, equal_nan=False)) == len(of_class)
    )


def _is_clock(values: Floats, restarts: NDArray[np.bool_], named: bool) -> bool:
    """A clock may start again with a file, run or class, and now and then besides. It may run backwards."""
    steps = np.diff(values)
    ups, downs = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if min(ups, downs) > len(steps) / 4:
        return False
    rises = bool(ups >= downs)
    steps = (steps if rises else -steps)[~restarts[: len(steps)]]
    if len(steps) < FEWEST_ROWS - 1 or np.mean(steps < 0) > 0.03 or not steps.any():
        return False
    steps = steps[steps >= 0]
    # The times of random events are spaced like sorted measurements. Only the name or the size tells them apart.
    is_unix_time = any(1e9 * unit < values.min() and values.max() < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    return named or is_unix_time or _is_steady(steps) or (rises and _is_coarse_counter(steps))


def is_steady_clock(values: Floats) -> bool:
    """Of the first rows of a file. Times that come in bursts, as from a buffer, tell nothing of the samples."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if len(steps) < FEWEST_ROWS or np.mean(steps == 0) > 0.9:
        return False
    moves = steps[steps * np.sign(steps).sum() > 0]
    return bool(len(moves) >= 0.9 * np.count_nonzero(steps)) and _is_steady(np.abs(moves))


def _is_steady(steps: Floats) -> bool:
    """Steps that are equal, or that jitter around a mean. Long ones are pauses.

    The gaps between sorted measurements vary by as much as their mean, and those of a smooth curve change gradually.
    """
    usual = np.median(steps)
    if usual and np.mean(np.abs(steps - usual) <= 0.01 * usual) >= 0.9:
        return True
    ticks = steps[steps <= PAUSE * usual]
    if not usual or len(ticks) < 0.9 * len(steps) or np.mean(ticks == 0) > 0.02:
        return False
    deviations = ticks / ticks.mean() - 1
    variance = np.mean(deviations**2)
    is_jitter = np.mean(deviations[1:] * deviations[:-1]) <= 0.4 * variance
    # Random gaps deviate by 1 times their mean. The limit keeps clear of that, and further where the gaps are few.
    return bool(is_jitter and np.sqrt(variance) < 0.75 - 1.8 / np.sqrt(len(ticks)))


def _is_coarse_counter(steps: Floats) -> bool:
    """Such as whole seconds in a log of many rows a second: it rises by 1, always after as many rows."""
    ticks = np.flatnonzero(steps)
    if len(ticks) < FEWEST_ROWS or np.mean(steps[ticks] == 1) < 0.9:
        return False
    stays = np.diff(ticks)
    usual = np.median(stays)
    return bool(np.mean(np.abs(stays - usual) <= usual // 10) >= 0.9 and usual > 1)


def _is_row_number(sample: Floats, values: Floats) -> bool:
    """In any order: points of a grid that never repeat, although measurements that lie so densely would."""
    if len(values) < FEWEST_ROWS or _grid_gaps(sample) is None or (gaps := _grid_gaps(values)) is None:
        return False
    expected_repeats = len(values) ** 2 / (2 * gaps.sum())
    # Measurements lack 15 expected repeats with a chance of exp(-15). Or else the grid is full.
    return bool(expected_repeats >= 15 or gaps.max() < 1.01)


def _grid_gaps(values: Floats) -> Floats | None:
    """The gaps between the sorted values, if all are multiples of the least."""
    gaps = np.diff(np.sort(values))
    if not gaps.min() > 1e-12 * gaps.max():
        return None
    gaps /= gaps.min()
    return gaps if np.abs(gaps - np.rint(gaps)).max() < 0.01 else None


def _notice_order(source: str, name: str, values: Floats, sample: Floats, whole: bool) -> None:
    if len(values) < 50 or np.count_nonzero(np.diff(sample) < 0) > len(sample) / 20:
        return
    steps = np.diff(values)
    if whole and len(values) >= 100 and 2 <= np.count_nonzero(steps) == len(np.unique(values)) - 1 < len(values) / 20:
        notice(f"{source}: the feature {name!r} changes in blocks; if it names runs, add --run {name!r}")
    elif (steps >= 0).all() and steps.any():
        notice(f"{source}: the rows are in the order of {name!r}; if that is no measurement, add --ignore {name!r}")


def check_ends(data: Dataset, ends: dict[int, str]) -> None:
    """`ends` are the first and last row of each file, with their places. A header or a total may stand there."""
    if data.labels is None or len(data) < FEWEST_ROWS:
        return
    inner = np.bincount(np.delete(data.labels.codes, list(ends)), minlength=len(data.labels.values))
    for row, place in ends.items():
        if inner[code := data.labels.codes[row]]:
            continue
        if 4 * len(inner) > len(data) > 2 * FEWEST_ROWS:
            raise InputError(
                f"{place}: the label {data.labels.values[code]!r} is one of {len(inner)} in {len(data)} rows; is "
                f"{data.labels.column!r} a measurement? Choose another --label, or --label-from-file"
            )
        raise InputError(
            f"{place}: the class {data.labels.values[code]!r} stands only in a file's first or last line, as a "
            "total or a header does; correct or delete the line or, if it is a class, move it further inside"
        )


def check_total(x: Floats, first: str, last: str) -> None:
    """The rows of one file, and the places of its ends. A total is known by its values too, whatever its label."""
    if len(x) < FEWEST_ROWS:
        return
    sums = np.einsum("nk->k", x)
    for row, place in ((x[0], first), (x[-1], last)):
        adds_up = (row != 0) & (np.abs(sums - 2 * row) <= 1e-3 * np.abs(row))
        if 2 * adds_up.sum() > len(row) and (np.count_nonzero(x[:, adds_up], axis=0) > FEWEST_ROWS // 2).all():
            raise InputError(f"{place} holds the total of the other rows; delete it")
