"""Limits on accuracy, recall and pair accuracy, and the class bias that comes closest to meeting them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from plainsvm.model import Floats, Label
from plainsvm.model.names import by_class, by_pair
from plainsvm.provenance import TuningLimit
from plainsvm.trainer.settings import Settings

MAX_SWEEPS = 3
Penalty = tuple[int, float, float]
"""The limits missed, the shortfall and the mean loss, compared in that order."""


@dataclass(frozen=True)
class Limit:
    measure: Literal["accuracy", "recall", "pair accuracy"]
    classes: tuple[int, ...]
    least: float

    def counts(self, confusion: Floats) -> tuple[float, float]:
        """The rows that are right, and the rows that the measure is about."""
        if self.measure == "recall":
            (k,) = self.classes
            return confusion[k, k], confusion[k].sum()
        block = confusion[np.ix_(self.classes, self.classes)] if self.classes else confusion
        return block.trace(), block.sum()

    def value(self, confusion: Floats) -> float | None:
        right, rows = self.counts(confusion)
        return float(right / rows) if rows else None

    def is_met(self, confusion: Floats) -> bool:
        value = self.value(confusion)
        return value is not None and value >= self.least

    def shortfall(self, confusion: Floats) -> float:
        """By how many standard errors the measure falls short of lying one standard error above the limit."""
        right, rows = self.counts(confusion)
        error = np.sqrt(self.least * (1 - self.least) * rows + 0.25)
        return max(0.0, float((self.least * rows - right) / error) + 1) if rows else np.inf

    def name(self, labels: Sequence[Label]) -> str:
        return " of ".join(filter(None, (self.measure, " and ".join(str(labels[k]) for k in self.classes))))

    def describe(self, labels: Sequence[Label], confusion: Floats) -> TuningLimit:
        return TuningLimit(
            name=self.name(labels),
            measure=self.measure,
            classes=[str(labels[k]) for k in self.classes],
            limit=self.least,
            value=self.value(confusion),
            met=self.is_met(confusion),
        )


def read_limits(classes: Sequence[Label], settings: Settings) -> list[Limit]:
    recalls = by_class(classes, settings.min_recall, "min_recall")
    pairs = by_pair(classes, settings.min_pair_accuracy, "min_pair_accuracy")
    return [
        *([] if settings.min_accuracy is None else [Limit("accuracy", (), settings.min_accuracy)]),
        *(Limit("recall", (k,), least) for k, least in sorted(recalls.items())),
        *(Limit("pair accuracy", pair, least) for pair, least in sorted(pairs.items())),
    ]


def mean_loss(confusion: Floats, loss: Floats) -> float:
    return float((confusion * loss).sum() / confusion.sum())


def penalty(limits: Sequence[Limit], confusion: Floats, loss: Floats) -> Penalty:
    """Less is better: first the limits that are missed, then how far all are from being safely met, then the loss."""
    shortfalls = np.array([limit.shortfall(confusion) for limit in limits])
    missed = sum(not limit.is_met(confusion) for limit in limits)
    return missed, float(np.log1p(shortfalls[np.isfinite(shortfalls)]).sum()), mean_loss(confusion, loss)


def search_bias(
    limits: Sequence[Limit], loss: Floats, confusion_at: Callable[[Floats], Floats], start: Floats, steps: Floats
) -> Floats:
    """The bias of least penalty that a coordinate search finds, with each class's among `start + steps`."""

    def by_penalty(confusion: Floats) -> Penalty:
        return penalty(limits, confusion, loss)

    def by_squares(confusion: Floats) -> Penalty:
        shortfalls = np.array([limit.shortfall(confusion) for limit in limits])
        return 0, float(np.square(shortfalls[np.isfinite(shortfalls)]).sum()), mean_loss(confusion, loss)

    def descend(bias: Floats, judge: Callable[[Floats], Penalty]) -> tuple[Penalty, Floats]:
        """A class moves only for the sake of a limit about it: a gain in the loss alone would be mostly noise."""
        confusion = confusion_at(bias)
        best = judge(confusion)
        for _ in range(MAX_SWEEPS):
            before = best
            for k in range(len(bias)):
                in_doubt = (limit.shortfall(confusion) for limit in limits if k in limit.classes)
                if bias[k] == start[k] and not any(in_doubt):
                    continue
                at_outset = best
                for step in steps[np.argsort(np.abs(steps), kind="stable")]:
                    trial = np.where(np.arange(len(bias)) == k, start + step, bias)
                    counted = confusion_at(trial)
                    if (found := judge(counted)) < best and found[:2] < at_outset[:2]:
                        bias, confusion, best = trial, counted, found
            if best == before:
                break
        return best, bias

    found = [descend(start, by_penalty)]
    (missed, _, _), _ = found[0]
    if missed and len(limits) > 1:  # meeting limits one by one can corner the last; so share out the shortfall first
        found.append(descend(descend(start, by_squares)[1], by_penalty))
    return min(found, key=lambda outcome: outcome[0])[1]
