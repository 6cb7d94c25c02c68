"""A small one-class model within a budget. It keeps every feature, since any of them may be the one that shows a fault.

Each size gets a threshold of its own for the same false alarms, so what it loses is detection.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Model, OneClass
from plainsvm.progress import say
from plainsvm.provenance import Size, Threshold, read_provenance
from plainsvm.text import counted, percent
from plainsvm.trainer.compaction.costs import Cost, CostOf, capacity
from plainsvm.trainer.compaction.holdout import was_fitted_to
from plainsvm.trainer.one_class.machine import Boundary, solve_one_class
from plainsvm.trainer.one_class.rows import all_normal
from plainsvm.trainer.one_class.student import distil
from plainsvm.trainer.one_class.synthetic import synthetic_anomalies
from plainsvm.trainer.one_class.threshold import Folds, HeldOut
from plainsvm.trainer.one_class.train import FITTED_ROWS, nu_for, warn_of_few_rows
from plainsvm.trainer.tuning.folds import Fold

MOST_CENTRES = 128
FEWEST_ROWS = 10
JUDGED_ANOMALIES = 4000
NEGLIGIBLE_LOSS = 0.5
"""Points. No larger size is tried once one loses no more."""
MOST_FLAGGED = 0.1
"""Data of which the full model flags so much more than its share of false alarms is not normal."""


@dataclass(frozen=True, eq=False)
class Trial:
    model: Model
    size: Size
    threshold: Threshold


@dataclass(eq=False)
class Search:
    """The full model is without its window, and the rows are normal."""

    full: Model
    data: Dataset
    seed: int
    trials: dict[int, Trial] = field(default_factory=dict)

    def __post_init__(self) -> None:
        expansion, *others = self.full.expansions
        if others or expansion.kernel.kind != "rbf" or expansion.coefficients.max() > 0 or self.full.intercepts[0] < 0:
            raise InputError("of one-class models, only those with the rbf kernel can be compacted")
        if len(self.data) < FEWEST_ROWS:
            raise InputError(f"compaction needs {FEWEST_ROWS} normal rows, and the data has {len(self.data)}")
        self.data = all_normal(self.data)
        weights = -expansion.coefficients.toarray()[:, 0] / self.full.intercepts[0]
        self.teacher = Boundary(expansion.kernel.gamma, expansion.centres, weights)
        self.points = self.full.transform.apply(self.data.x)[:, [j for (j,) in expansion.factors()]]
        self.folds = Folds.of(self.data, 5, self.seed)
        flagged = float(np.mean(self.teacher.density(self.points) < 1))
        provenance = read_provenance(self.full.provenance)
        stated = provenance.threshold.wanted if provenance.threshold else provenance.imported and provenance.imported.nu
        self.share = stated or min(max(flagged, 1 / len(self.data)), 0.5)
        if flagged > MOST_FLAGGED + 2 * self.share:
            raise InputError(
                f"the model calls {percent(flagged, 0)} of these rows anomalies, so they cannot set a small model's "
                "threshold; give normal rows, or label them normal"
            )
        warn_of_few_rows(len(self.data), self.share)

    @cached_property
    def _teachers(self) -> dict[Fold, Boundary]:
        """Through the full model, a student would see those that trained it."""
        seen, teachers = was_fitted_to(self.full, self.data), {}
        for fold in self.folds.folds:
            teacher = self.teacher
            if seen:
                rows = self._rng().permutation(fold.training)[:FITTED_ROWS]
                points, weights = self.points[rows], self.folds.weights[rows]
                refitted = solve_one_class(points, weights, teacher.gamma, nu_for(self.share), 1e-3).boundary
                teacher = refitted.moved_to(float(np.median(refitted.density(points) / teacher.density(points))))
            teachers[fold] = teacher
        return teachers

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def _held_out(self, count: int | None) -> HeldOut:
        """By students of so many centres, or by their teachers."""

        def densities(fold: Fold) -> Floats:
            teacher = self._teachers[fold]
            boundary = distil(teacher, self.points[fold.training], count, self._rng()) if count else teacher
            return boundary.density(self.points[fold.held_out])

        return self.folds.densities(densities)

    @cached_property
    def _anomalies(self) -> Floats:
        return synthetic_anomalies(self.points, JUDGED_ANOMALIES, np.random.default_rng([self.seed, 1]))

    @cached_property
    def _full_answers(self) -> tuple[Floats, Floats]:
        """1 for each synthetic anomaly that it finds, and for each held-out row that it flags."""
        return np.where(self.teacher.density(self._anomalies) < 1, 1.0, 0.0), self._held_out(None).alarms(self.share)

    def _size(self, boundary: Boundary, alarms: Floats) -> Size:
        found, (full_found, full_alarms) = boundary.density(self._anomalies) < 1, self._full_answers
        lost = full_found - found
        return Size(
            vectors=len(boundary.centres),
            numbers=boundary.centres.size + len(boundary.weights),
            accuracy=None,
            loss=100 * float(lost.mean()),
            standard_error=100 * float(lost.std()) / len(lost) ** 0.5,
            agreement=float(np.mean(alarms == full_alarms)),
            recall=dict(zip(OneClass.classes, (float(found.mean()), 1 - float(alarms.mean())), strict=True)),
        )

    @property
    def most_centres(self) -> int:
        return max(min(self.full.n_vectors - 1, MOST_CENTRES), 1)

    def record(self, chosen: Trial) -> dict[str, object]:
        """Its fields of a `Compaction`."""
        return {
            "change": f"The support vectors gave way to {counted(chosen.size.vectors, 'learned centre')}.",
            "judged": f"Each size has its own threshold for {100 * self.share:.3g}% false alarms, set on "
            f"{chosen.threshold.method}. The points lost are of the detection of {JUDGED_ANOMALIES:,} synthetic "
            "anomalies, not of real ones.",
            "rows": chosen.threshold.rows,
            "full": self._size(self.teacher, self._full_answers[1]),
            "chosen": chosen.size,
            "sizes": tuple(self.trials[count].size for count in sorted(self.trials)),
        }

    def within(self, vectors: int | None, budget: Cost | None, cost_of: CostOf, allowed_loss: float) -> Trial | None:
        """With neither budget, the smallest size that loses no more than is allowed, if there is one."""
        if budget:
            return _for_chip(self, budget, cost_of, allowed_loss)
        return _for_vectors(self, int(vectors), allowed_loss) if vectors else _for_loss(self, allowed_loss)

    def _model(self, boundary: Boundary) -> Model:
        expansion = boundary.expansion.replace(inputs=self.full.expansions[0].inputs)
        return self.full.replace(intercepts=np.ones(1), expansions=(expansion,))

    def untrained(self, count: int) -> Model:
        """Its code costs about as much as a learned model's."""
        centres = self.points[self._rng().integers(len(self.points), size=count)]
        return self._model(Boundary(self.teacher.gamma, centres, self._rng().uniform(0.5, 1.5, count)))

    def trial(self, count: int) -> Trial:
        if count not in self.trials:
            say(f"Learning {counted(count, 'centre')}")
            held_out, student = self._held_out(count), distil(self.teacher, self.points, count, self._rng())
            student = student.moved_to(max(held_out.threshold(self.share), 1e-4))
            size = self._size(student, held_out.alarms(self.share))
            self.trials[count] = Trial(self._model(student), size, held_out.record(self.share))
        return self.trials[count]

    def best(self, most: int, enough: float = NEGLIGIBLE_LOSS) -> Trial:
        """The smallest size of up to `most` centres that loses at most `enough`, or else the one that loses least."""
        tried = []
        for count in sorted({min(2**power, most) for power in range(most.bit_length() + 1)}):
            tried.append(self.trial(count))
            if tried[-1].size.loss <= enough:
                break
        return min(tried, key=lambda trial: trial.size.loss)


def _for_vectors(search: Search, vectors: int, allowed_loss: float) -> Trial:
    chosen = search.best(min(vectors, search.most_centres), min(NEGLIGIBLE_LOSS, allowed_loss))
    if chosen.size.loss > allowed_loss:
        enough = _for_loss(search, allowed_loss)
        needed = f"--vectors {enough.size.vectors if enough else search.full.n_vectors}"
        raise _too_lossy(chosen, allowed_loss, needed)
    return chosen


def _for_loss(search: Search, max_loss: float) -> Trial | None:
    chosen = search.best(search.most_centres, max_loss)
    return chosen if chosen.size.loss <= max_loss and chosen.size.vectors < search.full.n_vectors else None


def _for_chip(search: Search, budget: Cost, cost_of: CostOf, allowed_loss: float) -> Trial:
    def measured(trial: Trial) -> Trial:
        flash, instructions = cost_of(trial.model)
        size = trial.size.replace(flash=flash, instructions=instructions)
        search.trials[size.vectors] = Trial(trial.model, size, trial.threshold)
        return search.trials[size.vectors]

    def untrained_cost(count: int) -> Cost:
        return cost_of(search.untrained(count))

    width = search.points.shape[1]
    room = capacity(untrained_cost, budget, 8, search.most_centres, 2 * width + 4, exact=True)
    most, chosen = max(room.centres, 1), None
    while most and not chosen:  # code depends a little on its numbers
        trial = search.best(most, min(NEGLIGIBLE_LOSS, allowed_loss))
        chosen = trial if cost_of(trial.model).load(budget) <= 1 else None
        most = trial.size.vectors - max(trial.size.vectors // 8, 1)
    if chosen and chosen.size.loss <= allowed_loss:
        return {count: measured(trial) for count, trial in search.trials.items()}[chosen.size.vectors]
    enough = _for_loss(search, allowed_loss)
    costs = zip(Cost._fields, cost_of(enough.model if enough else search.full), budget, strict=True)
    needed = " ".join(f"--{name} {max(used, limit):.0f}" for name, used, limit in costs if limit < math.inf)
    if chosen:
        raise _too_lossy(chosen, allowed_loss, needed)
    raise InputError(
        "no one-class model fits in the budget, since it keeps every feature; the smallest budget that was found to "
        f"lose at most {allowed_loss:g} points is {needed}"
    )


def _too_lossy(trial: Trial, allowed_loss: float, needed: str) -> InputError:
    return InputError(
        f"the best model within the budget finds {trial.size.loss:.1f} points fewer of the synthetic anomalies, and at "
        f"most {allowed_loss:g} may be lost; give {needed}, or accept the loss with --max-loss "
        f"{min(math.ceil(trial.size.loss), 99)}"
    )
