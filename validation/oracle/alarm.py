"""A run's risk and verdict. An aligned row of class k deviates by d = (x - centre[k]) · scale[k].

With n rows of N in a class, and m = n + N / 16, the class's signals are

    inside = Σ ([lead < margin] - usual) / m        shift = |Σ d| / m        spread = Σ (‖d‖₁ - usual) / m

The risk has three parts: each signal, weighted and summed over the classes. With C rows that have a class, a channel's
shift is the sum over the classes of |Σ d| / C, its spread Σ |d| / C over all those rows, and a class's share n / C.
A class may be judged too rare by its clear share, which leaves out the rows with lead < margin. A value x falls into
bin ⌊min(|x| / width, 2^30)⌋ mod 8, and a channel's pile is the share of the C rows in its fullest bin, less 1/8.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plainsvm.model import Alarm, Floats, Ints, Model, Verdict
from plainsvm.validation.oracle.alignment import MAX_DEVIATION, MAX_ROWS, Correction

PARTS = (Verdict.INSIDE_MARGIN, Verdict.DISPLACED_CENTRES, Verdict.WIDE_SPREAD)


@dataclass(frozen=True, eq=False)
class Signals:
    counts: Floats
    terms: list[Floats]
    """Of each part of the risk, in the order of PARTS: by class, by feature and by class."""
    shifts: Floats
    spreads: Floats
    clear_counts: Floats
    piles: Floats

    @property
    def risk(self) -> float:
        return float(sum(part.sum() for part in self.terms))


@dataclass(frozen=True)
class Limit:
    """A value that must lie from low to high, or else give this verdict."""

    verdict: Verdict
    subject: int
    value: float
    low: float
    high: float
    about_offset: bool = False

    @property
    def excess(self) -> float:
        """Below 0 within the limits."""
        return max(self.low - self.value, self.value - self.high)


def signals(alarm: Alarm, x: Floats, class_index: Ints, inside: NDArray[np.bool_], repeats: Ints) -> Signals:
    """Each row stands so many times, and one without a class has the index -1."""
    counts, clear_counts, of_margin, of_spread = np.zeros((4, len(alarm.centres)))
    of_shift, shifts, spreads = np.zeros((3, x.shape[1]))
    for k in np.unique(class_index[class_index >= 0]):
        own = class_index == k
        counts[k], clear_counts[k] = repeats[own].sum(), repeats[own & ~inside].sum()
        shares = repeats[own] / (counts[k] + repeats.sum() / 16)
        d = np.clip((x[own] - alarm.centres[k]) * alarm.scales[k], -MAX_DEVIATION, MAX_DEVIATION)
        of_margin[k] = alarm.inside_weights[k] * (shares @ (inside[own] - alarm.usual_inside[k]))
        of_shift += alarm.shift_weights[k] * np.abs(shares @ d)
        of_spread[k] = alarm.spread_weights[k] * (shares @ (np.abs(d).sum(axis=1) - alarm.usual_spread[k]))
        shifts += np.abs(repeats[own] @ d)
        spreads += repeats[own] @ np.abs(d)
    classified = max(counts.sum(), 1)
    bins, weights = bins_of(alarm, x[class_index >= 0]), repeats[class_index >= 0]
    piles = np.max([weights @ (bins == number) for number in range(8)], axis=0) / classified - 1 / 8
    terms = [of_margin, of_shift, of_spread]
    return Signals(counts, terms, shifts / classified, spreads / classified, clear_counts, piles)


def bins_of(alarm: Alarm, x: Floats) -> Floats:
    widths = np.inf if alarm.pile_limits is None else alarm.pile_limits[:, 0]
    return np.asarray(np.floor(np.minimum(np.abs(x) / widths, 2**30)) % 8)


def limits(alarm: Alarm, n_rows: int, correction: Correction | None, found: Signals) -> list[list[Limit]]:
    """In groups. The first group with a value beyond its limit gives the verdict, by its largest excess."""
    classified, corrections, channels, shares = max(found.counts.sum(), 1), [], [], []
    if correction and alarm.correction_limits is not None:
        for j, (gain, offset) in enumerate(alarm.correction_limits):
            corrections.append(Limit(Verdict.CORRECTION_TOO_LARGE, j, correction.gain[j], 1 - gain, 1 + gain))
            corrections.append(Limit(Verdict.CORRECTION_TOO_LARGE, j, correction.offset[j], -offset, offset, True))
    for j, (shift, least, most) in enumerate(() if alarm.channel_limits is None else alarm.channel_limits):
        channels.append(Limit(Verdict.SHIFTED_CHANNEL, j, found.shifts[j], -np.inf, shift))
        channels.append(Limit(Verdict.UNUSUAL_SPREAD, j, found.spreads[j], least, most))
    piles = [
        Limit(Verdict.PILED_VALUES, j, found.piles[j], -np.inf, most + 5 / classified)
        for j, (_, most) in enumerate(() if alarm.pile_limits is None else alarm.pile_limits)
    ]
    for k, (least, most) in enumerate(() if alarm.share_limits is None else alarm.share_limits):
        by_clear = alarm.clear_shares is not None and alarm.clear_shares[k]
        share, clear_share = found.counts[k] / classified, found.clear_counts[k] / classified
        shares.append(
            Limit(Verdict.UNUSUAL_SHARE, k, clear_share if by_clear else share, least - 1 / classified, np.inf)
        )
        shares.append(Limit(Verdict.UNUSUAL_SHARE, k, share, -np.inf, most + 3 / classified))
    part = int(np.argmax([terms.sum() for terms in found.terms]))
    return [
        [Limit(Verdict.TOO_MANY_ROWS, -1, min(n_rows, MAX_ROWS + 1), -np.inf, MAX_ROWS)],
        [Limit(Verdict.TOO_FEW_ROWS, -1, n_rows, alarm.min_rows, np.inf)],
        corrections,
        [Limit(Verdict.REJECTED_ROWS, -1, n_rows - found.counts.sum(), -np.inf, alarm.max_rejected * n_rows)],
        channels,
        piles,
        shares,
        [Limit(PARTS[part], int(found.terms[part].argmax()), found.risk, -np.inf, 1)],
    ]


def verdict(model: Model, n_rows: int, correction: Correction | None, found: Signals | None) -> Verdict:
    """The first reason that applies."""
    if not (model.alarm and found):
        return Verdict.TOO_MANY_ROWS if n_rows > MAX_ROWS else Verdict.NO_VERDICT
    for group in limits(model.alarm, n_rows, correction, found):
        if beyond := [limit for limit in group if limit.excess > 0]:
            return max(beyond, key=lambda limit: limit.excess).verdict
    return Verdict.RELIABLE
