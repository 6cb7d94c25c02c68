"""The verdict on one run, in float64. The generated code follows these functions."""

from dataclasses import dataclass

import numpy as np

from plainsvm.model import Alarm, Floats, Ints, Model, Verdict
from plainsvm.prediction.alignment import MAX_DEVIATION, MAX_ROWS
from plainsvm.prediction.heads import lead_of
from plainsvm.prediction.rows import MOST_SCORES_KEPT, Prediction, predict_rows

CLASS_DAMPING = 1 / 16
"""A class's sums are divided by its rows plus this share of all rows, so a rare or absent class reads as usual."""
SPARE_ROWS = (1, 3)
"""A class may have so many rows fewer, and more, than its limits allow, so that chance rings in no short run."""
N_BINS, MAX_BIN_POSITION = 8, 1 << 30
"""A feature's axis is cut into narrow slices, which are dealt to so many bins in turn.

Values that vary smoothly fill the bins alike, wherever they lie. Rows that share one value, whichever it is, fill one.
"""
PILE_SPARE_ROWS = 5
RISK_PARTS = (Verdict.INSIDE_MARGIN, Verdict.DISPLACED_CENTRES, Verdict.WIDE_SPREAD)


@dataclass(frozen=True)
class Finding:
    """A verdict, and what caused it. The generated code has the same numbers in its record of a run."""

    verdict: Verdict
    subject: int = -1
    """The position of the feature or the class, where the verdict is about one."""
    value: float = 0.0
    limit: float = 0.0
    about_offset: bool = False
    """Whether it is the offset of a correction that is too large, and not the gain."""


@dataclass(frozen=True, eq=False)
class Tally:
    """What the alarm knows of a run: sums over the rows of each class."""

    n_rows: int
    counts: Ints
    inside: Ints
    """The rows inside the margin."""
    deviations: Floats
    sizes: Floats
    """(classes, features): the sum of the deviations, and that of their absolute values."""
    fullest: Ints
    """For each feature, the rows in its fullest bin."""

    @property
    def classified(self) -> int:
        """At least 1, since it divides."""
        return max(int(self.counts.sum()), 1)

    @property
    def channels(self) -> Floats:
        """(features, 2): each feature's shift and spread."""
        return np.column_stack([sums.sum(axis=0) / self.classified for sums in (np.abs(self.deviations), self.sizes)])

    @property
    def piles(self) -> Floats:
        """For each feature, about the share of the rows that lie on one value."""
        return self.fullest / self.classified - 1 / N_BINS

    @property
    def shares(self) -> Floats:
        return self.counts / self.classified

    @property
    def clear_shares(self) -> Floats:
        """Without the rows inside the margin, where most of those lie that a class gets from its neighbours."""
        return (self.counts - self.inside) / self.classified

    def signals(self, alarm: Alarm) -> tuple[Floats, Floats, Floats]:
        """For each class: the excess share inside the margin, each feature's shift, and the excess spread."""
        reciprocals = 1 / (self.counts + CLASS_DAMPING * self.n_rows)
        return (
            (self.inside - self.counts * alarm.usual_inside) * reciprocals,
            np.abs(self.deviations) * reciprocals[:, None],
            (self.sizes.sum(axis=1) - self.counts * alarm.usual_spread) * reciprocals,
        )


def leads(model: Model, prediction: Prediction) -> Floats:
    return lead_of(model, prediction.scores, prediction.class_index)


def all_leads(model: Model, x: Floats, prediction: Prediction) -> Floats:
    """`leads` for any number of corrected rows."""
    step = MOST_SCORES_KEPT // model.n_scores
    if len(x) <= step:
        return leads(model, prediction)
    blocks = (predict_rows(model.classifier, x[start : start + step]) for start in range(0, len(x), step))
    return np.concatenate([leads(model, block) for block in blocks])  # all scores at once would not fit in memory


def tally(alarm: Alarm, x: Floats, class_index: Ints, lead: Floats) -> Tally:
    """Of one run's aligned rows."""
    n_rows, n_classes, kept = len(x), len(alarm.centres), class_index >= 0
    x, class_index, lead = x[kept], class_index[kept], lead[kept]
    deviations = np.clip((x - alarm.centres[class_index]) * alarm.scales[class_index], -MAX_DEVIATION, MAX_DEVIATION)

    def sums(values: Floats) -> Floats:
        return np.array([np.bincount(class_index, column, n_classes) for column in values.T], dtype=np.float64).T

    counts, inside = (
        np.bincount(rows, minlength=n_classes) for rows in (class_index, class_index[lead < alarm.margin])
    )
    fullest = np.zeros(x.shape[1], dtype=np.int64)
    if alarm.pile_limits is not None:
        fullest[:] = [np.bincount(column, minlength=1).max() for column in bins_of(x, alarm.pile_limits[:, 0]).T]
    return Tally(n_rows, counts, inside, sums(deviations), sums(np.abs(deviations)), fullest)


def bins_of(x: Floats, widths: Floats) -> Ints:
    return np.asarray(np.minimum(np.abs(x) / widths, MAX_BIN_POSITION).astype(np.int64) & (N_BINS - 1))


def judge(alarm: Alarm, sums: Tally, correction: Floats | None) -> tuple[Finding, float | None]:
    """The first reason that applies and, if it came to weighing the signals, the risk.

    `correction` is what `correction_size` gives.
    """
    if sums.n_rows > MAX_ROWS:
        return Finding(Verdict.TOO_MANY_ROWS, -1, MAX_ROWS + 1, MAX_ROWS), None  # the counters stop there
    if sums.n_rows < alarm.min_rows:
        return Finding(Verdict.TOO_FEW_ROWS, -1, sums.n_rows, alarm.min_rows), None
    if correction is not None and alarm.correction_limits is not None:
        neutral, most = np.array([1.0, 0.0]), alarm.correction_limits
        if worst := _worst(neutral + correction, neutral - most, neutral + most):
            j, column, value, limit = worst
            return Finding(Verdict.CORRECTION_TOO_LARGE, j, value, limit, bool(column)), None
    if (rejected := sums.n_rows - int(sums.counts.sum())) > alarm.max_rejected * sums.n_rows:
        return Finding(Verdict.REJECTED_ROWS, -1, rejected, alarm.max_rejected * sums.n_rows), None

    inside, shift, spread = sums.signals(alarm)
    parts = [alarm.inside_weights * inside, (alarm.shift_weights * shift).sum(axis=0), alarm.spread_weights * spread]
    totals = [float(part.sum()) for part in parts]
    risk, largest = sum(totals), int(np.argmax(totals))
    if finding := _channel_finding(alarm, sums) or _pile_finding(alarm, sums) or _share_finding(alarm, sums):
        return finding, risk
    if risk > 1:
        return Finding(RISK_PARTS[largest], int(parts[largest].argmax()), risk, 1.0), risk
    return Finding(Verdict.RELIABLE), risk


def _channel_finding(alarm: Alarm, sums: Tally) -> Finding | None:
    limits = alarm.channel_limits
    if limits is None or not (worst := _worst(sums.channels, limits[:, :2] * [0, 1], limits[:, ::2])):
        return None
    j, column, value, limit = worst
    return Finding(Verdict.UNUSUAL_SPREAD if column else Verdict.SHIFTED_CHANNEL, j, value, limit)


def _pile_finding(alarm: Alarm, sums: Tally) -> Finding | None:
    if alarm.pile_limits is None:
        return None
    most = alarm.pile_limits[:, 1:] + PILE_SPARE_ROWS / sums.classified
    if not (worst := _worst(sums.piles[:, None], np.array(-1.0), most)):
        return None
    j, _, value, limit = worst
    return Finding(Verdict.PILED_VALUES, j, value, limit)


def _share_finding(alarm: Alarm, sums: Tally) -> Finding | None:
    if alarm.share_limits is None:
        return None
    low, high = np.hsplit(alarm.share_limits + np.multiply(SPARE_ROWS, [-1, 1]) / sums.classified, 2)
    clear = sums.shares if alarm.clear_shares is None else np.where(alarm.clear_shares, sums.clear_shares, sums.shares)
    if not (worst := _worst(np.column_stack([sums.shares, clear]), low, high)):
        return None
    k, _, value, limit = worst
    return Finding(Verdict.UNUSUAL_SHARE, k, value, limit)


def _worst(values: Floats, low: Floats, high: Floats) -> tuple[int, int, float, float] | None:
    """The row, the column, the value and the limit of the entry that is furthest beyond a limit, if any is."""
    limits = np.clip(values, low, high)
    row, column = divmod(int(np.abs(values - limits).argmax()), values.shape[1])
    value, limit = float(values[row, column]), float(limits[row, column])
    return (row, column, value, limit) if value != limit else None
