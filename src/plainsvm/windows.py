"""Samples into windows. A window never crosses a change of recording, run or label."""

from dataclasses import replace
from typing import cast

import numpy as np

from plainsvm.dataset import Categories, Dataset, Spans, WindowRows
from plainsvm.errors import InputError
from plainsvm.model import Floats, Ints
from plainsvm.model.steps import Window
from plainsvm.progress import notice
from plainsvm.text import counted, listing

BATCH_VALUES = 1 << 17
PARTS_OF_ONE_RECORDING = 5


def cut(samples: Dataset, length: int, hop: int) -> Dataset:
    """A row for each window, with the label and the run of its samples and their mean weight. Windows stay as they are.

    Each recording's first window begins with its first sample. Samples after its last whole window are left out.
    """
    if samples.spans:
        return samples
    begins = np.zeros(len(samples), dtype=bool)
    begins[:1] = True
    for codes in (samples.recordings, *(column.codes for column in (samples.labels, samples.runs) if column)):
        if codes is not None:
            begins[1:] |= codes[1:] != codes[:-1]
    starts = np.flatnonzero(begins)
    lengths = np.diff(starts, append=len(samples))
    counts = np.maximum((lengths - length) // hop + 1, 0)
    if not counts.any():
        raise InputError(
            f"a window takes {length:,} samples in a row, but the data has at most {lengths.max(initial=0):,} "
            "without a gap or a change of file, recording, run or label"
        )
    recordings = np.repeat(np.arange(len(starts)), counts)
    firsts = starts[recordings] + hop * (np.arange(counts.sum()) - (np.cumsum(counts) - counts)[recordings])
    _tell_of_short_recordings(samples, starts, counts, length)

    weights = samples.weights
    if weights is not None:
        weights = np.array([weights[first : first + length].mean() for first in firsts.tolist()])
    x = cast(Floats, WindowRows(np.ascontiguousarray(samples.x, dtype=np.float64), firsts, length))
    return replace(samples.take(firsts), x=x, weights=weights, spans=Spans(firsts, recordings, length))


def _tell_of_short_recordings(samples: Dataset, starts: Ints, counts: Ints, length: int) -> None:
    if counts.all():
        return
    message = (
        f"no window lies in {np.count_nonzero(counts == 0):,} of {counted(len(starts), 'recording')}, for they have "
        f"under {length:,} samples; the first begins at data row {starts[counts.argmin()] + 1:,}"
    )
    if labels := samples.labels:
        lost = np.setdiff1d(labels.codes[starts], labels.codes[starts[counts > 0]])
        message += f"; no window at all has the label {listing([labels.values[k] for k in lost])}" * bool(len(lost))
    notice(message)


def samples_in(windows: Dataset) -> Floats:
    """(samples, channels): each sample that some window holds, once."""
    rows: object = windows.x
    if not isinstance(rows, WindowRows):
        return windows.x.reshape(-1, len(windows.feature_names))
    samples, firsts = rows.samples, rows.firsts
    edges = np.zeros(len(samples) + 1, dtype=np.int32)
    edges[firsts] += 1
    edges[firsts + rows.length] -= 1
    return samples[np.cumsum(edges[:-1]) > 0]


def features_of(window: Window, x: Floats, ranges: Floats | None = None, beyond: float = np.nan) -> Floats:
    """(windows, features), a few windows at a time.

    One with a value outside the `ranges` gets `beyond` if all of its values are finite, and otherwise NaN.
    """
    features, step = np.empty((len(x), len(window.features))), 1 + BATCH_VALUES // x.shape[1]
    for start in range(0, len(x), step):
        rows = x[start : start + step]
        valid = np.ones(len(rows), bool) if ranges is None else ((ranges[0] <= rows) & (rows <= ranges[1])).all(axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            features[start : start + step] = np.where(valid[:, None], window.apply(rows), np.nan)
        features[start + np.flatnonzero(~valid)[np.isfinite(rows[~valid]).all(axis=1)]] = beyond
    return features


def described(windows: Dataset, window: Window, ranges: Floats | None = None) -> Dataset:
    """The same rows, with the features of each window in the place of its samples."""
    return replace(windows, feature_names=window.names(windows.feature_names), x=features_of(window, windows.x, ranges))


def pieces(windows: Dataset, fewest: int, n_parts: int) -> Ints:
    """For each window, its piece: its recording or, if its class has under `fewest` of those, a part of that.

    Such a class is cut into about `n_parts` parts of consecutive windows. Pieces are numbered in the data's order.
    """
    assert windows.spans
    spans, parts = windows.spans, np.zeros(len(windows), dtype=np.int64)
    codes = windows.labels.codes if windows.labels else parts.copy()
    for code in np.unique(codes):
        own = np.flatnonzero(codes == code)
        if len(np.unique(spans.recordings[own])) < fewest:
            parts[own[np.argsort(spans.firsts[own])]] = np.arange(len(own)) * n_parts // len(own)
    return np.unique(spans.recordings * n_parts + parts, return_inverse=True)[1]


def by_recordings(windows: Dataset) -> Dataset:
    """Each recording as a run, for intervals. A class's only recording is cut up, since its windows are alike."""
    assert windows.spans
    codes, firsts = pieces(windows, 2, PARTS_OF_ONE_RECORDING), windows.spans.firsts
    starts, ends = np.full(codes.max() + 1, firsts.max()), np.zeros(codes.max() + 1, dtype=np.int64)
    np.minimum.at(starts, codes, firsts)
    np.maximum.at(ends, codes, firsts + windows.spans.length)
    names = tuple(f"rows {start + 1} to {end}" for start, end in zip(starts.tolist(), ends.tolist(), strict=True))
    return replace(windows, runs=Categories("recording", names, codes))
