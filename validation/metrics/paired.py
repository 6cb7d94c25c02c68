"""How each figure changed between two models, with an interval that uses their having seen the same rows."""

import math
from collections.abc import Iterator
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


def paired_figures(truth: Ints, given: tuple[Ints, Ints], names: list[str], run: Ints) -> list[PairedFigure]:
    """Classes are indexes into `names`, and -1 is no class. A figure that either model lacks is left out."""
    every, right = np.ones(len(truth), dtype=bool), [classes == truth for classes in given]

    def figures() -> Iterator[PairedFigure | None]:
        yield _share("accuracy", None, right, [every, every], run)
        if any((classes < 0).any() for classes in given):
            yield _share("rows without a class", None, [classes < 0 for classes in given], [every, every], run)
        for k, name in enumerate(names):
            rows = np.flatnonzero(truth == k)
            yield _share("recall", name, [each[rows] for each in right], [every[rows]] * 2, run[rows])
        for k, name in enumerate(names):
            rows = np.flatnonzero((given[0] == k) | (given[1] == k))
            members = [classes[rows] == k for classes in given]
            yield _share(
                "precision", name, [r[rows] & m for r, m in zip(right, members, strict=True)], members, run[rows]
            )

    return list(filter(None, figures()))


def _share(kind: Kind, label: str | None, hits: list[Mask], members: list[Mask], run: Ints) -> PairedFigure | None:
    """The variance is that between the runs, by the jackknife, or that between the rows if it is larger."""
    totals = [int(each.sum()) for each in members]
    if not all(totals):
        return None
    shares = [each.sum() / total for each, total in zip(hits, totals, strict=True)]
    influence = [(h - share * m) / total for h, m, share, total in zip(hits, members, shares, totals, strict=True)]
    # As if one more row had changed each way, so that the interval does not collapse where none has.
    variance = float(((influence[1] - influence[0]) ** 2).sum()) + 2 / min(totals) ** 2
    codes = np.unique(run, return_inverse=True)[1]
    n_runs = int(codes.max()) + 1
    rest = [
        (h.sum() - np.bincount(codes, h), m.sum() - np.bincount(codes, m)) for h, m in zip(hits, members, strict=True)
    ]
    if n_runs > 1 and all(rows.all() for _, rows in rest):
        variance = max(variance, (n_runs - 1) * float(np.var(rest[1][0] / rest[1][1] - rest[0][0] / rest[0][1])))
    error = -stdtrit(n_runs - 1 or max(len(run) - 1, 1), TAIL) * math.sqrt(variance)
    change = shares[1] - shares[0]
    interval = (max(change - error, -1), min(change + error, 1))
    return PairedFigure(kind=kind, label=label, before=shares[0], after=shares[1], interval=interval)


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
