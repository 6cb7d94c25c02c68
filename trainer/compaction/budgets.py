"""The best small model for a number of vectors, a cost on a chip, or a loss of accuracy."""

import math
from dataclasses import dataclass
from functools import partial

from plainsvm.errors import InputError
from plainsvm.model import Model
from plainsvm.provenance import Size
from plainsvm.text import counted
from plainsvm.trainer.compaction.costs import Capacity
from plainsvm.trainer.compaction.holdout import HoldoutPlan, plan_holdout
from plainsvm.trainer.compaction.shapes import choose_shape, plain_shape
from plainsvm.trainer.compaction.size_search import Job, SizeSearch, Trial
from plainsvm.trainer.compaction.students.learning import MANY_CLASSES
from plainsvm.trainer.compaction.students.span import is_wide
from plainsvm.trainer.compaction.students.student import Shape, Student

MAX_CENTRES = 4096
ROWS_A_CENTRE = 10
"""With very many features or classes, more centres than this allows take long to learn and seldom gain."""
QUICK_MODEL = 5000
"""With fewer numbers in its vectors a model is judged on all folds, since that takes only seconds."""
USELESS_LOSS = 5.0
"""Points. A budget that loses more is refused, unless the user allows that loss."""


@dataclass(frozen=True, eq=False)
class Outcome:
    model: Model
    change: str
    plan: HoldoutPlan
    full: Size
    chosen: Size
    sizes: tuple[Size, ...]


def for_vectors(job: Job, vectors: int, allowed_loss: float) -> Outcome:
    plan, most = holdout_for(job), most_centres(job)
    search, trial = _try_vectors(job, plan, min(vectors, most))
    if trial.size.loss > allowed_loss:
        enough, loss = vectors, trial.size.loss
        while loss > allowed_loss and enough < most:
            enough = min(max(enough + 1, math.ceil(enough * growth(loss, allowed_loss) ** 2)), most)
            loss = _try_vectors(job, plan, enough)[1].size.loss
        needed = f"--vectors {enough if loss <= allowed_loss else job.model.n_vectors}"
        raise too_lossy(f"of {counted(vectors, 'vector')}", trial.size, allowed_loss, needed)
    for share in (4, 2):  # the smaller sizes show the user what a tighter budget would cost
        search.try_size(trial.students[0].shape, math.ceil(trial.size.vectors / share))
    return outcome_of(search, search.finish(trial))


def _try_vectors(job: Job, plan: HoldoutPlan, vectors: int) -> tuple[SizeSearch, Trial]:
    search = SizeSearch(job, plan, _numbers(job, vectors))
    shape = choose_shape(search, plain_shape(job), lambda _: Capacity(vectors, 0), by_cost=False).shape
    return search, search.try_size(shape, vectors)


def for_loss(job: Job, max_loss: float) -> Outcome | None:
    """Doubles the size until it is within the limit, and then bisects. None if no smaller model is."""
    most, typical = most_centres(job), max(1, min(job.model.n_vectors // 15, MAX_CENTRES))
    search = SizeSearch(job, holdout_for(job, int(max(3000, 300 / max(max_loss, 0.01)))), _numbers(job, typical))
    shape = choose_shape(search, plain_shape(job), partial(_at_equal_numbers, job, typical), by_cost=False).shape
    while shape.numbers(most, search.n_features, search.n_classes) >= search.full.numbers and most > 1:
        most -= 1
    failed, count = 0, min(search.n_classes, most)
    while not (size := search.try_size(shape, count, max_loss).size).within_limits:
        if count == most:
            return None
        far_off = size.loss > 3 + 2 * max_loss
        failed, count = count, min(count * (4 if far_off else 2), most)
    while count - failed > max(1, count // 6):
        middle = (failed + count + 1) // 2
        if search.try_size(shape, middle, max_loss).size.within_limits:
            count = middle
        else:
            failed = middle
    return outcome_of(search, search.finish(search.trials[shape, count]))


def most_centres(job: Job) -> int:
    model, shape = job.model, plain_shape(job)
    if shape.kind == "linear":
        return max(1, min(model.n_vectors, len(model.classes)) - 1)
    # Bytes may be far smaller than the full model's numbers, so that even more centres than it has can pay.
    most = min(max(model.n_vectors - 1, 4 * len(model.classes) if shape.narrow else 1), MAX_CENTRES)
    if is_wide(model) or len(model.classes) > MANY_CLASSES:
        return min(most, max(4 * len(model.classes), len(job.data) // ROWS_A_CENTRE))
    return most


def holdout_for(job: Job, wanted_rows: int = 1500) -> HoldoutPlan:
    quick = job.model.n_vectors * job.model.transform.n_features < QUICK_MODEL
    return plan_holdout(job.model, job.data, job.labelled, max(wanted_rows, 40_000 * quick), job.seed)


def _numbers(job: Job, count: int, shape: Shape | None = None) -> int:
    return (shape or Shape()).numbers(count, job.model.transform.n_features, len(job.model.classes))


def _at_equal_numbers(job: Job, plain_centres: int, shape: Shape) -> Capacity:
    numbers = _numbers(job, plain_centres)
    return Capacity(sum(_numbers(job, count, shape) <= numbers for count in range(1, most_centres(job) + 1)), 1)


def growth(loss: float, allowed_loss: float) -> float:
    """The factor by which to raise a budget that loses too much."""
    return 1.2 if loss < 2 * allowed_loss else 1.5


def too_lossy(which: str, size: Size, allowed_loss: float, needed: str) -> InputError:
    lost = "points of accuracy" if size.accuracy is not None else "points of agreement with the full model"
    return InputError(
        f"the best model {which} loses {size.loss:.1f} {lost} on held-out rows, where {allowed_loss:g} are allowed; "
        f"{needed} would do, or allow that loss with --max-loss {min(math.ceil(size.loss), 99)}"
    )


def outcome_of(search: SizeSearch, student: Student) -> Outcome:
    shape = student.shape
    sizes = {count: trial.size for (tried, count), trial in search.trials.items() if tried == shape}
    change, ordered = shape.describe(len(student), search.n_features), tuple(sizes[count] for count in sorted(sizes))
    return Outcome(search.as_model(student), change, search.plan, search.full, sizes[len(student)], ordered)
