"""The best small model within so many bytes of flash and so many instructions, measured on real code."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from plainsvm.errors import InputError, PlainsvmError
from plainsvm.progress import say
from plainsvm.trainer.compaction import budgets
from plainsvm.trainer.compaction.costs import Capacity, Cost, CostOf, capacity
from plainsvm.trainer.compaction.holdout import HoldoutPlan
from plainsvm.trainer.compaction.shapes import NO_REGRET, choose_shape, plain_shape, with_projection
from plainsvm.trainer.compaction.size_search import ALL_ROWS, Job, SizeSearch, Trial
from plainsvm.trainer.compaction.students.learning import guess_for, prune
from plainsvm.trainer.compaction.students.student import Shape, Student

MOST_CHOICES = 3
TYPICAL_SPAN = 4.0
"""Of learned centres, in the distance at which a kernel is 1/e."""
TYPICAL_CODE = Cost(flash=500, instructions=100)
"""About what a model costs before its tables. It only sets where the search starts."""


@dataclass(frozen=True, eq=False)
class _Attempt:
    search: SizeSearch
    trial: Trial | None
    """None if not even one centre fits."""
    cost: Cost
    """Of the trial, or else of the cheapest model."""

    def fails(self, allowed_loss: float) -> bool:
        return self.trial is None or self.trial.size.loss > allowed_loss


def for_chip(job: Job, budget: Cost, cost_of: CostOf, allowed_loss: float) -> budgets.Outcome:
    plan = budgets.holdout_for(job)
    attempt = _attempt(job, plan, budget, cost_of)
    if attempt.trial is None or attempt.fails(allowed_loss):
        raise _refusal(job, attempt, budget, cost_of, allowed_loss)
    search, trial = attempt.search, _without_waste(attempt.search, attempt.trial, allowed_loss)
    student = _pruned_to_fit(search, search.finish(trial), budget, cost_of)
    if student is None or len(student) < 0.8 * trial.size.vectors:
        student = _best_that_fits(search, [*filter(None, [student]), *search.students()], budget, cost_of)
    if student is None:
        raise _refusal(job, _Attempt(search, None, attempt.cost), budget, cost_of, allowed_loss)
    cost, is_pruned = cost_of(search.as_model(student)), student.shape == trial.students[0].shape
    search.try_size(
        student.shape, len(student), pruned=trial if is_pruned and len(student) < trial.size.vectors else None
    )
    for (shape, count), tried in search.trials.items():
        flash, instructions = (
            cost if (shape, count) == (student.shape, len(student)) else cost_of(search.as_model(tried.students[0]))
        )
        search.trials[shape, count] = replace(tried, size=tried.size.replace(flash=flash, instructions=instructions))
    return budgets.outcome_of(search, student)


def _pruned_to_fit(search: SizeSearch, student: Student, budget: Cost, cost_of: CostOf) -> Student | None:
    """Code depends a little on its numbers, so the final student may cost more than the one that was measured."""
    while (load := cost_of(search.as_model(student)).load(budget)) > 1:
        if len(student) == 1:
            return None
        fewer = min(len(student) - 1, int(len(student) / load**1.2) or 1)
        student = prune(search.examples(student.shape, ALL_ROWS), student, fewer, search.rng(4))
    return student


def _best_that_fits(search: SizeSearch, students: list[Student], budget: Cost, cost_of: CostOf) -> Student | None:
    """Where the features take nearly all of a budget, pruning cannot make up for such a difference."""
    by_regret = sorted(students, key=lambda student: search.examples(student.shape, ALL_ROWS).regret(student))
    return next((student for student in by_regret if cost_of(search.as_model(student)).load(budget) <= 1), None)


def _attempt(job: Job, plan: HoldoutPlan, budget: Cost, cost_of: CostOf) -> _Attempt:
    """Chooses the shape, and tries it with the most centres that fit."""
    shape = plain_shape(job)
    search = SizeSearch(job, plan, numbers := _numbers_within(budget, shape))
    shape = with_projection(shape, search.n_features, numbers)
    shape = replace(shape, dedicated=search.n_classes > 5 and shape.kind == "rbf")
    sizer, count = _Sizer(search, cost_of, budget, budgets.most_centres(job)), 2 * search.n_classes
    while 2 * count <= sizer.guess(shape):  # shapes are compared at a size that is worth having
        if search.examples(shape).regret(enough := search.pilot(shape, count)) < NO_REGRET:
            sizer = replace(sizer, budget=Cost(*map(min, budget, cost_of(search.as_model(enough)))))
        count *= 3

    for _ in range(MOST_CHOICES):  # untrained numbers can misjudge a shape, which then competes again
        best = choose_shape(search, shape, sizer.estimated, by_cost=True)
        shape, count = best.shape, sizer.measured(best.student).centres
        if count >= 0.8 * best.capacity.centres:
            break
    cost = sizer.cost_at(best.student, count or 1)
    return _Attempt(search, search.try_size(shape, count) if count else None, cost)


@dataclass(frozen=True, eq=False)
class _Sizer:
    """How many centres of each shape fit."""

    search: SizeSearch
    cost_of: CostOf
    budget: Cost
    most: int
    known: dict[Shape, Capacity] = field(default_factory=dict)

    def _numbers_each(self, shape: Shape) -> int:
        dimensions = self.search.n_features, self.search.n_classes
        return shape.numbers(2, *dimensions) - shape.numbers(1, *dimensions)

    def guess(self, shape: Shape) -> int:
        return min(max(int(0.7 * _numbers_within(self.budget, shape) / (self._numbers_each(shape) + 3)), 2), self.most)

    def cost_at(self, student: Student, count: int) -> Cost:
        """With some of its centres left out, or repeated."""
        picked = np.linspace(0, len(student), count, endpoint=False).astype(np.int64)
        return self.cost_of(self.search.as_model(student.take(picked)))

    def _capacity(self, student: Student, exact: bool) -> Capacity:
        each = self._numbers_each(student.shape) * _bytes_a_number(student.shape) + 1
        found = capacity(partial(self.cost_at, student), self.budget, len(student), self.most, each, exact)
        self.known[student.shape] = found
        return found

    def estimated(self, shape: Shape) -> Capacity:
        return self.known.get(shape) or self._capacity(_untrained(self.search, shape, self.guess(shape)), exact=False)

    def measured(self, student: Student) -> Capacity:
        return self._capacity(student, exact=True)


def _bytes_a_number(shape: Shape) -> int:
    return 1 if shape.narrow else 4


def _numbers_within(budget: Cost, shape: Shape) -> float:
    """A number takes a byte or four, and about five instructions."""
    by_flash = (budget.flash - TYPICAL_CODE.flash) / _bytes_a_number(shape)
    return max(min(by_flash, (budget.instructions - TYPICAL_CODE.instructions) / 5), 20)


def _untrained(search: SizeSearch, shape: Shape, count: int) -> Student:
    """With numbers as varied and as large as learned ones usually are, since the code's size depends on both."""
    rng, examples = np.random.default_rng(0), search.examples(shape)
    guess, given = guess_for(examples, shape, count, rng), examples.normalisation
    values = rng.normal(0, 5, guess.coefficients.shape) * (guess.coefficients != 0 if shape.dedicated else 1)
    rotation = rng.normal(size=guess.rotation.shape)
    if given.counts is not None and not shape.clipped:  # each feature gets weights of one size for a count
        per_count = given.scaling.scales * given.counts[given.kept]
        rotation /= np.where(per_count, per_count, 1.0)
    student = replace(guess, coefficients=values, rotation=rotation, intercepts=rng.normal(size=search.n_classes))
    span = np.ptp(student.mapped(student.centres), axis=0).max() or 1.0
    return replace(student, log_scales=student.log_scales + np.log(TYPICAL_SPAN / span))


def _without_waste(search: SizeSearch, largest: Trial, allowed_loss: float) -> Trial:
    """Halves the centres while neither the held-out rows nor the distillation sets show a loss against the largest."""
    shape, chosen = largest.students[0].shape, largest

    def regret(trial: Trial) -> float:
        return float(np.mean([search.examples(shape, k).regret(student) for k, student in enumerate(trial.students)]))

    def is_as_good(count: int) -> bool:
        trial = search.try_size(shape, count)
        close = trial.size.loss <= allowed_loss and regret(trial) <= regret(largest) + 3 * NO_REGRET
        return close and search.paired_test.loses_nothing(trial.answers, largest.answers)

    while (half := chosen.size.vectors // 2) and is_as_good(half):
        chosen = search.try_size(shape, half)
    if chosen is not largest and half < (between := chosen.size.vectors * 3 // 4) and is_as_good(between):
        chosen = search.try_size(shape, between)
    return chosen


def _refusal(job: Job, first: _Attempt, budget: Cost, cost_of: CostOf, allowed_loss: float) -> InputError:
    """Raises the limits that bind until the same search succeeds, or the full model fits."""
    try:
        whole = cost_of(job.model)
    except PlainsvmError:  # more than the target can address
        whole = Cost(2**24, 2**32)
    attempt, needed = first, budget
    while attempt.fails(allowed_loss) and whole.load(needed) > 1:
        needed = _raised(needed, attempt, allowed_loss)
        say(f"The budget is too tight; trying {_as_options(needed)}")
        if whole.load(needed) > 1:
            attempt = _attempt(job, first.search.plan, needed, cost_of)
    if first.trial:
        return budgets.too_lossy(f"within {_as_options(budget)}", first.trial.size, allowed_loss, _as_options(needed))
    return InputError(
        f"no model fits in {_as_options(budget)}; the smallest budget that was found to lose at most "
        f"{allowed_loss:g} points is {_as_options(needed)}"
    )


def _raised(budget: Cost, attempt: _Attempt, allowed_loss: float) -> Cost:
    load = attempt.cost.load(budget)
    factor = budgets.growth(attempt.trial.size.loss, allowed_loss) if attempt.trial else 1.1 * max(load, 1)

    def raised(used: float, limit: float) -> float:
        binds = used / limit >= min(0.85 * load, 1)
        return 10 * math.ceil(limit * factor / 10) if binds else limit

    return Cost(*map(raised, attempt.cost, budget))


def _as_options(budget: Cost) -> str:
    return " ".join(f"--{name} {limit:.0f}" for name, limit in budget._asdict().items() if limit < math.inf)
