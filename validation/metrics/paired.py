"""How each figure changed between two models, with an interval that uses their having seen the same rows."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from plainsvm.model import Ints, Value
from plainsvm.validation.metrics.agreement import Agreement, class_agreement
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.statistics import TAIL, Bounds, bland_altman, passing_bablok

Mask = NDArray[np.bool_]
Kind = Literal["accuracy", "rows without a class", "recall", "precision", "bias", "slope"]

RESAMPLES = 200
SLOPE_BUDGET = 20_000
"""Of classes times runs squared. Beyond it, the change in a slope gets no interval."""


class PairedFigure(Value):
    kind: Kind
    label: str | None
    """The class, for a figure of one."""
    before: float
    after: float
    interval: Bounds | None
    """95%, of after - before."""

    @property
    def name(self) -> str:
        return self.kind if self.label is None else f"{self.kind} of {self.label}"

    @property
    def change(self) -> float:
        return self.after - self.before


def paired_figures(
    truth: Ints, given: tuple[Ints, Ints], names: list[str], run: Ints, copies: Ints | None = None
) -> list[PairedFigure]:
    """Classes are indexes into `names`, and -1 is no class. A figure that either model lacks is left out.

    `copies` tells how often each row stands in the data.
    """
    classes, repeats = np.array(given), np.ones(len(truth), dtype=np.int64) if copies is None else copies
    right, every = classes == truth, np.ones(classes.shape, dtype=bool)

    def share(kind: Kind, label: str | None, hits: Mask, members: Mask) -> PairedFigure | None:
        rows = np.flatnonzero(members[0] | members[1])
        return _share(kind, label, hits[:, rows] & members[:, rows], members[:, rows], run[rows], repeats[rows])

    figures = [
        share("accuracy", None, right, every),
        share("rows without a class", None, classes < 0, every) if (classes < 0).any() else None,
        *(share("recall", name, right, every & (truth == k)) for k, name in enumerate(names)),
        *(share("precision", name, right, classes == k) for k, name in enumerate(names)),
    ]
    return list(filter(None, figures))


def _share(kind: Kind, label: str | None, hits: Mask, members: Mask, run: Ints, copies: Ints) -> PairedFigure | None:
    """The masks have a row for each model. The variance is that between the runs, by the jackknife, or that between
    the rows if it is larger."""
    totals = members.sum(axis=1, keepdims=True)
    if not totals.all():
        return None
    shares = hits.sum(axis=1, keepdims=True) / totals
    before, after = (hits - shares * members) / totals  # each row's influence on its share
    # As if one more row had changed each way, so that the interval does not collapse where none has.
    variance = float((copies * (after - before) ** 2).sum() + 2 * (copies.mean() / totals.min()) ** 2)
    codes = np.unique(run, return_inverse=True)[1]
    n_runs = int(codes.max()) + 1
    other_hits, other_rows = (np.array([m.sum() - np.bincount(codes, m) for m in masks]) for masks in (hits, members))
    if n_runs > 1 and other_rows.all():
        variance = max(variance, (n_runs - 1) * float(np.diff(other_hits / other_rows, axis=0).var()))
    error = -stdtrit(n_runs - 1 or max(len(run) / copies.mean() - 1, 1), TAIL) * math.sqrt(variance)
    old, new = shares.ravel()
    interval = (max(new - old - error, -1), min(new - old + error, 1))
    return PairedFigure(kind=kind, label=label, before=old, after=new, interval=interval)


def paired_agreement(before: Evaluation, after: Evaluation) -> list[PairedFigure]:
    """Over all runs, since the two alarms may flag different ones."""
    earlier = {each.label: each for each in class_agreement(before)}
    pairs = [(earlier[each.label], each) for each in class_agreement(after) if each.label in earlier]
    biases = [
        PairedFigure(
            kind="bias",
            label=new.label,
            before=old.differences.bias,
            after=new.differences.bias,
            interval=change.bias_interval,
        )
        for old, new in pairs
        if old.differences
        and new.differences
        and (change := bland_altman(*map(np.array, (old.predicted, new.predicted))))
    ]
    affordable = len(pairs) * len(after.runs or []) ** 2 <= SLOPE_BUDGET
    slopes = [
        PairedFigure(
            kind="slope",
            label=new.label,
            before=old.line.slope,
            after=new.line.slope,
            interval=_slope_interval(old, new) if affordable and new.line.slope_interval else None,
        )
        for old, new in pairs
        if old.line and new.line
    ]
    return biases + slopes


def _slope_interval(old: Agreement, new: Agreement) -> Bounds | None:
    """By resampling the runs, since a jackknife fails for a median."""
    true, before, after = np.array([new.true, old.predicted, new.predicted])
    changes: list[float] = []
    for runs in np.random.default_rng(0).integers(len(true), size=(RESAMPLES, len(true))):
        if (first := passing_bablok(true[runs], before[runs])) and (second := passing_bablok(true[runs], after[runs])):
            changes.append(second.slope - first.slope)
    if len(changes) < RESAMPLES / 2:
        return None
    low, high = np.quantile(changes, [TAIL, 1 - TAIL])
    return float(low), float(high)
