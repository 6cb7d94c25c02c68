"""Runs that are put together row by row, so that they keep the alarm's limits on channels and end in a wanted verdict.

Random runs seldom do: what raises the risk above 1 mostly breaks one of those limits first. The formulas here only
steer the search. What the code makes of the runs is judged by the oracle, as for any other run.
"""

import numpy as np

from plainsvm.model import Alarm, Floats, Ints, Verdict
from plainsvm.prediction.alarm import CLASS_DAMPING, N_BINS, RISK_PARTS, bins_of
from plainsvm.prediction.alignment import MAX_DEVIATION

LENGTH = 32
"""About so many rows make up a run."""
SWEEPS = 3
"""The most times that each row of a run is exchanged for a better one."""
CLEARANCE = 0.02
"""Each limit is kept by so much, which no rounding in the code undoes."""
SEARCH_VALUES = 1 << 13
"""The most candidates times channels that are compared for one exchange."""


class RunSearch:
    """Chooses among candidate rows, of which it knows what the alarm sees, the class, and the lead."""

    def __init__(self, alarm: Alarm, watched: Floats, class_index: Ints, leads: Floats) -> None:
        self.alarm, self.n_channels = alarm, watched.shape[1]
        deviations = (watched - alarm.centres[class_index]) * alarm.scales[class_index]
        deviations = np.clip(deviations, -MAX_DEVIATION, MAX_DEVIATION)
        bins = np.zeros((len(watched), 0))
        if alarm.pile_limits is not None:
            bins = np.eye(N_BINS)[bins_of(np.nan_to_num(watched), alarm.pile_limits[:, 0])].reshape(len(watched), -1)
        self.summands = np.column_stack([leads < alarm.margin, deviations, np.abs(deviations), bins])
        """What each candidate adds to the sums of its class."""
        most = max(SEARCH_VALUES // self.n_channels, 2)
        self.candidates = {k: np.flatnonzero(class_index == k)[:most] for k in np.unique(class_index[class_index >= 0])}
        self.least_clear = np.zeros(len(alarm.centres))
        if alarm.share_limits is not None and alarm.clear_shares is not None:
            self.least_clear = alarm.share_limits[:, 0] * alarm.clear_shares
        by_clear = (k for k in self.candidates if self.least_clear[k])
        self.by_clear = sorted(
            by_clear, key=lambda k: -self.least_clear[k] * self.summands[self.candidates[k], 0].mean()
        )
        """The classes that need rows outside the margin; first the one that can most easily be left without."""

    @property
    def verdicts(self) -> list[Verdict]:
        """Those that can be aimed at. UNUSUAL_SHARE is for a class that has rows, but all inside the margin."""
        piled = [] if self.alarm.pile_limits is None else [Verdict.PILED_VALUES]
        return [Verdict.RELIABLE, *RISK_PARTS, *piled, *[Verdict.UNUSUAL_SHARE] * bool(self.by_clear)]

    def usual_counts(self, favoured: int | None = None) -> Ints:
        """Rows for each class, within the limits on shares. A `favoured` class gets nearly as many as it may have."""
        n_classes = len(self.alarm.centres)
        limits = np.tile([0.0, 1.0], (n_classes, 1)) if self.alarm.share_limits is None else self.alarm.share_limits
        present = np.isin(np.arange(n_classes), list(self.candidates))
        least, most = limits.T * present
        if favoured is not None:
            least[favoured] = 0.9 * min(most[favoured], 1 - least.sum())
        shares = least + (most - least) * np.clip((1 - least.sum()) / max((most - least).sum(), 1e-9), 0, 1)
        return np.asarray(np.maximum(np.rint(shares * LENGTH), least > 0).astype(np.int64))

    def run_for(self, verdict: Verdict) -> Ints:
        """The candidates that come nearest to one of `verdicts`."""
        weights = (self.alarm.inside_weights, self.alarm.shift_weights.sum(axis=1), self.alarm.spread_weights)
        rows, shortfall = self.nearest(self.usual_counts(), verdict)
        if shortfall and verdict in RISK_PARTS:
            favoured = max(self.candidates, key=lambda k: weights[RISK_PARTS.index(verdict)][k])
            return self.nearest(self.usual_counts(favoured), verdict)[0]
        return rows

    def of_one_class(self) -> Ints:
        """A run that keeps the limits on channels, and lacks the other classes."""
        counts = LENGTH * (np.arange(len(self.alarm.centres)) == min(self.candidates))
        return self.nearest(counts, Verdict.RELIABLE)[0]

    def nearest(self, counts: Ints, verdict: Verdict) -> tuple[Ints, float]:
        """A run with these counts, by exchanging one row at a time, and how far it falls short of the verdict."""
        classes = np.repeat(np.arange(len(counts)), counts)
        rows, shortfall = np.array([self.candidates[k][0] for k in classes], dtype=np.int64), 0.0
        sums = {k: self.summands[rows[classes == k]].sum(axis=0, keepdims=True) for k in np.unique(classes)}
        signals = sum(self._signals(k, own, counts) for k, own in sums.items())
        for place in np.tile(np.random.default_rng(0).permutation(len(rows)), SWEEPS):
            k = classes[place]
            tried_sums = sums[k] - self.summands[rows[place]] + self.summands[self.candidates[k]]
            tried = signals - self._signals(k, sums[k], counts) + self._signals(k, tried_sums, counts)
            shortfalls = self._shortfall(tried, verdict).round(9)  # so that a last bit does not choose
            best = int(shortfalls.argmin())
            rows[place], sums[k], signals = self.candidates[k][best], tried_sums[[best]], tried[[best]]
            if not (shortfall := float(shortfalls[best])):
                break
        return rows, shortfall

    def _signals(self, k: int, sums: Floats, counts: Ints) -> Floats:
        """For each row of sums, what class k adds to the risk's parts, the shifts, spreads, clear shares and bins."""
        alarm, divisor = self.alarm, counts[k] + CLASS_DAMPING * counts.sum()
        moved, spreads, bins = np.split(sums[:, 1:], [self.n_channels, 2 * self.n_channels], axis=1)
        inside, shifts = sums[:, 0], np.abs(moved)
        clear = np.outer(counts[k] - inside, np.equal(self.by_clear, k))
        parts = [
            alarm.inside_weights[k] * (inside - counts[k] * alarm.usual_inside[k]),
            (shifts * alarm.shift_weights[k]).sum(axis=1),
            alarm.spread_weights[k] * (spreads.sum(axis=1) - counts[k] * alarm.usual_spread[k]),
        ]
        return np.hstack([np.transpose(parts) / divisor, np.hstack([shifts, spreads, clear, bins]) / counts.sum()])

    def _shortfall(self, signals: Floats, verdict: Verdict) -> Floats:
        """The sum of the squares by which the conditions for that verdict are missed."""
        widths = [len(RISK_PARTS), self.n_channels, self.n_channels, len(self.by_clear)]
        parts, shifts, spreads, clear, bins = np.split(signals, np.cumsum(widths), axis=1)
        risk = parts.sum(axis=1, keepdims=True)
        room = [1 - risk] * (verdict == Verdict.RELIABLE)  # the limits are tested before the risk
        if verdict in RISK_PARTS:
            wanted = RISK_PARTS.index(verdict)
            room = [risk - 1, parts[:, [wanted]] - np.delete(parts, wanted, axis=1)]
        if self.alarm.channel_limits is not None:
            most_shift, least_spread, most_spread = self.alarm.channel_limits.T
            room += [most_shift - shifts, spreads - least_spread, most_spread - spreads]
        if self.alarm.pile_limits is not None:
            below = self.alarm.pile_limits[:, 1].repeat(N_BINS) + 1 / N_BINS - bins
            room.append(-below.min(axis=1, keepdims=True) if verdict == Verdict.PILED_VALUES else below)
        if verdict == Verdict.UNUSUAL_SHARE:
            room.append(CLEARANCE - clear[:, :1])
        else:
            room.append(CLEARANCE + clear - self.least_clear[self.by_clear])
        return np.asarray(np.square(np.maximum(CLEARANCE - np.hstack(room), 0)).sum(axis=1))
