"""The best small model within so many bytes of flash and so many instructions, measured on real code."""

import math
from dataclasses import dataclass, replace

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
    student = search.finish(trial)
    while (cost := cost_of(search.as_model(student))).load(budget) > 1:  # code depends a little on its numbers
        if len(student) == 1:
            raise _refusal(job, _Attempt(search, None, cost), budget, cost_of, allowed_loss)
        fewer = min(len(student) - 1, int(len(student) / cost.load(budget) ** 1.2) or 1)
        student = prune(search.examples(student.shape, ALL_ROWS), student, fewer, search.rng(4))
    search.try_size(student.shape, len(student), pruned=trial)
    for (shape, count), tried in search.trials.items():
        flash, instructions = cost if count == len(student) else cost_of(search.as_model(tried.students[0]))
        search.trials[shape, count] = replace(tried, size=tried.size.replace(flash=flash, instructions=instructions))
    return budgets.outcome_of(search, student)


def _attempt(job: Job, plan: HoldoutPlan, budget: Cost, cost_of: CostOf) -> _Attempt:
    """Chooses the shape, and tries it with the most centres that fit."""
    shape, most = plain_shape(job), budgets.most_centres(job)
    numbers = _numbers_within(budget, shape)
    search = SizeSearch(job, plan, numbers)
    n_features, n_classes = search.n_features, search.n_classes
    shape = replace(with_projection(shape, n_features, numbers), dedicated=n_classes > 5 and shape.kind == "rbf")

    def affordable(shape: Shape) -> int:
        each = shape.numbers(2, n_features, n_classes) - shape.numbers(1, n_features, n_classes)
        return min(max(int(0.7 * numbers / (each + 3)), 2), most)

    count = 2 * n_classes
    while 2 * count <= affordable(shape):  # shapes are compared at a size that is worth having
        if search.examples(shape).regret(enough := search.pilot(shape, count)) < NO_REGRET:
            budget = Cost(*map(min, budget, cost_of(search.as_model(enough))))
            numbers = min(numbers, _numbers_within(budget, shape))
        count *= 3

    def rough_capacity(shape: Shape) -> Capacity:
        def untrained_cost(count: int) -> Cost:
            return cost_of(search.as_model(_untrained(search, shape, count)))

        return capacity(untrained_cost, budget, affordable(shape), most, exact=False)

    best = choose_shape(search, shape, rough_capacity, by_cost=True)

    def cost_at(count: int) -> Cost:
        picked = np.linspace(0, len(best.student), count, endpoint=False).astype(np.int64)
        return cost_of(search.as_model(best.student.take(picked)))

    if not (count := capacity(cost_at, budget, best.capacity.centres, most, exact=True).centres):
        return _Attempt(search, None, cost_at(1))
    return _Attempt(search, search.try_size(best.shape, count), cost_at(count))


def _numbers_within(budget: Cost, shape: Shape) -> float:
    """A number takes a byte or four, and about five instructions."""
    by_flash = (budget.flash - TYPICAL_CODE.flash) / (1 if shape.narrow else 4)
    return max(min(by_flash, (budget.instructions - TYPICAL_CODE.instructions) / 5), 20)


def _untrained(search: SizeSearch, shape: Shape, count: int) -> Student:
    """With numbers as varied as learned ones, since code for zeros and ones is smaller."""
    rng = np.random.default_rng(0)
    guess = guess_for(search.examples(shape), shape, count, rng)
    values = rng.normal(0, 5, guess.coefficients.shape) * (guess.coefficients != 0 if shape.dedicated else 1)
    rotation = guess.rotation + rng.normal(0, 0.3 / math.sqrt(search.n_features), guess.rotation.shape)
    return replace(guess, coefficients=values, rotation=rotation, intercepts=rng.normal(size=search.n_classes))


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
