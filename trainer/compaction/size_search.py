"""Students of several sizes, learned on each fold and judged on its held-out rows; and the final one, on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Input, Ints, Model, Transform
from plainsvm.progress import say
from plainsvm.provenance import Size
from plainsvm.text import counted, percent
from plainsvm.trainer.compaction.holdout import HoldoutPlan
from plainsvm.trainer.compaction.paired_test import classify, paired_test_for
from plainsvm.trainer.compaction.students.companding import for_companding
from plainsvm.trainer.compaction.students.distillation import DistillationSet, distillation_set
from plainsvm.trainer.compaction.students.learning import improve, learn, learn_by_pruning, prune, share_of_effort
from plainsvm.trainer.compaction.students.normalisation import (
    Normalisation,
    for_clipping,
    normalisation_for,
    without_warps,
)
from plainsvm.trainer.compaction.students.small_model import as_model
from plainsvm.trainer.compaction.students.span import is_wide
from plainsvm.trainer.compaction.students.student import Shape, Student

PILOT_EFFORT = 0.12
FOLD_EFFORT = 0.25
POINTS_PER_NUMBER = 60
SPAN_POINTS = 40_000
FEW_CENTRES = 40
MOST_STARTS = 6
"""Where a few centres end up is partly luck, so the final student is the best of several."""
SAME_REGRET = 0.03, 0.0001
"""A share and an amount. Once three starts are so near each other, luck plays no part."""
ALL_ROWS = -1
"""In the place of a fold's number."""


@dataclass(frozen=True, eq=False)
class Job:
    model: Model
    data: Dataset
    labelled: bool
    seed: int
    counts_of: Callable[[Model], Floats] | None = None
    """For integer code: what one count of each of a model's features is worth there."""
    inputs: tuple[Input, ...] | None = None
    """Those of the small model, where their ranges are narrower than the full one's."""
    feature_costs: Callable[[Ints], Floats] | None = None
    """Where features take unequal work: what dropping each of these would save, while the others are kept."""


@dataclass(frozen=True, eq=False)
class Trial:
    students: list[Student]
    """One for each fold."""
    answers: Ints
    size: Size


def stored_numbers(model: Model) -> int:
    projection = model.transform.projection.matrix.size if model.transform.projection else 0
    return projection + sum(part.centres.size + int(part.coefficients.nnz) for part in model.expansions)


class SizeSearch:
    """`numbers` is about how many a student will store, and sets the size of the distillation sets."""

    def __init__(self, job: Job, plan: HoldoutPlan, numbers: float) -> None:
        parent = job.model
        self.job, self.plan, self.normalisation = job, plan, normalisation_for(parent, job.data.x)
        self.n_features, self.n_classes = parent.transform.n_features, len(parent.classes)
        self.paired_test = paired_test_for(plan.folds, job.labelled)
        self.full = self.paired_test.size(parent.n_vectors, stored_numbers(parent), self.paired_test.full)
        most = min(300_000, 30_000_000 // (self.n_features + self.n_classes), 3_000_000_000 // parent.n_vectors)
        self.points = int(max(min(POINTS_PER_NUMBER * numbers, most), min(60_000, most)))
        self.points = int((SPAN_POINTS if is_wide(parent) else self.points) * share_of_effort(self.n_classes))
        self.trials: dict[tuple[Shape, int], Trial] = {}
        self._pilots: dict[tuple[Shape, int], Student] = {}
        self._taught: dict[int, DistillationSet] = {}
        self._seen: dict[tuple[int, bool, bool, bool, bool], DistillationSet] = {}

    def rng(self, *purpose: int) -> np.random.Generator:
        """What is learned for one size does not depend on the sizes tried before it."""
        return np.random.default_rng([self.job.seed, *purpose])

    def _teach(self, fold: int) -> DistillationSet:
        teacher, data, size = self.job.model, self.job.data, self.points
        if fold != ALL_ROWS:
            teacher, data, size = self.plan.folds[fold].teacher, self.plan.folds[fold].training, size // 2
        codes = np.concatenate([data.truth.codes, np.full(len(self.plan.extra), self.n_classes)])
        x = np.vstack([data.x, self.plan.extra])
        return distillation_set(self.normalisation, teacher, x, codes, size, self.rng(0, len(data)))

    def examples(self, shape: Shape, fold: int = 0) -> DistillationSet:
        """As a student of that shape sees them."""
        if fold not in self._taught:
            self._taught[fold] = self._teach(fold)
        if not shape.narrow:
            return self._taught[fold].of_features(shape.kept)
        if (key := (fold, shape.clipped, shape.unwarped, shape.tight, shape.companded)) not in self._seen:
            units = self._seen[0, *key[1:]].normalisation if (0, *key[1:]) in self._seen else self._narrow_units(shape)
            self._seen[key] = self._taught[fold].seen_as(units)
        return self._seen[key].of_features(shape.kept)

    def _narrow_units(self, shape: Shape) -> Normalisation:
        units, taught = self.normalisation, self.examples(Shape())
        points = taught.z[taught.draw(self.rng(5), 4000)]
        if taught.span:  # its points hold only in these units, so the limits are taken from the rows
            rows = units.points(self.job.data.x[:: 1 + len(self.job.data) // 1000])
            units = replace(units, limits=for_clipping(units, rows, unwarped=False, tight=False).limits)
        elif shape.companded:
            units = for_companding(units, points[:1500], self._counts(without_warps(units.transform)))
        elif shape.clipped or shape.unwarped:
            units = for_clipping(units, points, shape.unwarped, shape.tight)
        return replace(units, counts=self._counts(units.transform), limits=units.limits if shape.clipped else None)

    def _counts(self, transform: Transform) -> Floats:
        assert self.job.counts_of
        return self.job.counts_of(self.job.model.with_transform(steps=transform.steps))

    def as_model(self, student: Student) -> Model:
        units = self.examples(replace(student.shape, kept=None)).normalisation
        model = as_model(replace(units, kept=np.array(student.shape.kept or units.kept)), student)
        return model.replace(inputs=self.job.inputs) if self.job.inputs else model

    def _prunes(self, shape: Shape, n_centres: int) -> bool:
        """Whether a student is better learned by pruning a larger one."""
        same_metric = shape.narrowed or not shape.projected(2 * n_centres, self.n_features)
        return bool(n_centres <= FEW_CENTRES and shape.kind == "rbf" and same_metric)

    def pilot(self, shape: Shape, n_centres: int) -> Student:
        if (shape, n_centres) not in self._pilots:
            examples, rng = self.examples(shape), self.rng(1)
            if self._prunes(shape, n_centres):
                self._pilots[shape, n_centres] = learn_by_pruning(examples, shape, n_centres, rng)
            else:
                self._pilots[shape, n_centres] = learn(examples, shape, n_centres, PILOT_EFFORT, rng)
        return self._pilots[shape, n_centres]

    def students(self) -> list[Student]:
        """All that were learned so far."""
        return [*self._pilots.values(), *(student for trial in self.trials.values() for student in trial.students)]

    def try_size(
        self, shape: Shape, n_centres: int, max_loss: float | None = None, pruned: Trial | None = None
    ) -> Trial:
        """`pruned` is a trial of a few more centres, whose students are then the start."""
        if (shape, n_centres) in self.trials:
            return self.trials[shape, n_centres]
        students, answers = [], []
        for number, fold in enumerate(self.plan.folds):
            examples, rng = self.examples(shape, number), self.rng(2, n_centres, number)
            if pruned:
                students.append(prune(examples, pruned.students[number], n_centres, rng))
            elif self._prunes(shape, n_centres) and len(self.plan.folds) <= 2:  # with more folds it takes too long
                students.append(learn_by_pruning(examples, shape, n_centres, rng))
            else:
                students.append(learn(examples, shape, n_centres, FOLD_EFFORT, rng))
            answers.append(classify(self.as_model(students[-1]), fold.held_out.x))
        numbers = shape.numbers(n_centres, self.n_features, self.n_classes)
        size = self.paired_test.size(n_centres, numbers, np.concatenate(answers), max_loss)
        say(f"{counted(n_centres, 'vector')}: {percent(size.agreement)} of the held-out rows keep their class")
        return self.trials.setdefault((shape, n_centres), Trial(students, np.concatenate(answers), size))

    def finish(self, trial: Trial) -> Student:
        """The best student of a size that was tried goes on to learn from the full model itself, around all rows."""
        first, rng = trial.students[0], self.rng(3)
        examples = self.examples(first.shape, ALL_ROWS)
        if not self._prunes(first.shape, len(first)):
            return improve(examples, min(trial.students, key=examples.regret), 1.0, rng)
        regrets = {student: examples.regret(student) for student in trial.students}
        for _ in range(MOST_STARTS):
            student = learn_by_pruning(examples, first.shape, len(first), rng)
            regrets[student] = examples.regret(student)
            least = sorted(regrets.values())[:3]
            if len(least) == 3 and np.isclose(least[-1], least[0], *SAME_REGRET):
                break
        return improve(examples, min(regrets, key=regrets.__getitem__), 2.0, rng)
