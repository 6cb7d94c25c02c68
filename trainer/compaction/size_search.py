"""Students of several sizes, learned on each fold and judged on its held-out rows; and the final one, on all rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Model
from plainsvm.progress import say
from plainsvm.provenance import Size
from plainsvm.text import percent
from plainsvm.trainer.compaction.distillation import DistillationSet, distillation_set
from plainsvm.trainer.compaction.holdout import plan_holdout
from plainsvm.trainer.compaction.learning import improve, learn
from plainsvm.trainer.compaction.normalisation import Normalisation, as_model
from plainsvm.trainer.compaction.paired_test import classify, paired_test_for
from plainsvm.trainer.compaction.student import Shape, Student

PILOT_EFFORT = 0.12
FOLD_EFFORT = 0.25
POINTS_PER_NUMBER = 30
MAX_LEARNED_DEGREE = 5
"""Higher powers overflow single precision, so such a model is imitated by Gaussians."""
SNAP_FROM = 512
"""Generated code stores fewer coordinates than this in two bytes each, on a grid or not."""


def plain_shape(model: Model) -> Shape:
    """Balls for novelty are drawn in the scaled features, so with them the features cannot get scales of their own."""
    kernel = model.expansions[0].kernel
    shape = Shape(scales_features=model.novelty is None)
    if all(expansion.kernel.is_linear and not expansion.inputs for expansion in model.expansions):
        return replace(shape, kind="linear")
    if kernel.kind == "poly" and kernel.degree <= MAX_LEARNED_DEGREE:
        return replace(shape, kind="poly", degree=kernel.degree)
    return shape


def stored_numbers(model: Model) -> int:
    projection = model.transform.projection.matrix.size if model.transform.projection else 0
    return projection + sum(part.centres.size + int(part.coefficients.nnz) for part in model.expansions)


class SizeSearch:
    """`scale` is about the number of centres that will be learned, and sets the size of the distillation sets."""

    def __init__(
        self, normalisation: Normalisation, data: Dataset, labelled: bool, scale: int, wanted_rows: int, seed: int
    ) -> None:
        self.normalisation, self.data, self.seed = normalisation, data, seed
        parent = normalisation.parent
        self.dimensions = len(parent.inputs), len(parent.classes)
        self.plan = plan_holdout(parent, data, labelled, wanted_rows, seed)
        self.paired_test = paired_test_for(self.plan.folds, labelled)
        self.full = self.paired_test.size(parent.n_vectors, stored_numbers(parent), self.paired_test.full)
        most = min(300_000, 30_000_000 // sum(self.dimensions), 3_000_000_000 // parent.n_vectors)
        self.points = max(min(POINTS_PER_NUMBER * Shape().numbers(scale, *self.dimensions), most), min(60_000, most))
        self.fold_examples = [self._examples(fold.teacher, fold.training, self.points // 2) for fold in self.plan.folds]
        self.students: dict[int, list[Student]] = {}
        self.sizes: dict[int, Size] = {}

    def _rng(self, *purpose: int) -> np.random.Generator:
        """What is learned for one size does not depend on the sizes tried before it."""
        return np.random.default_rng([self.seed, *purpose])

    def _examples(self, teacher: Model, data: Dataset, size: int) -> DistillationSet:
        extra = self.plan.extra
        codes = np.concatenate([data.truth.codes, np.full(len(extra), len(teacher.classes))])
        return distillation_set(
            self.normalisation, teacher, np.vstack([data.x, extra]), codes, size, self._rng(0, len(data))
        )

    def choose_shape(self, centres_for: Callable[[Shape], int], may_snap: bool = False) -> Shape:
        """Short fits on the first distillation set decide, one choice at a time. No held-out row has a say."""
        (n_features, n_classes), examples = self.dimensions, self.fold_examples[0]
        best = plain_shape(self.normalisation.parent)
        known: dict[Shape, float] = {}

        def mistakes(shape: Shape) -> float:
            if shape not in known:
                known[shape] = examples.mistakes(learn(examples, shape, centres_for(shape), PILOT_EFFORT, self._rng(1)))
            return known[shape]

        def better(shape: Shape) -> Shape:
            return shape if centres_for(shape) > 0 and mistakes(shape) < 0.97 * mistakes(best) else best

        if best.kind == "poly":
            best = better(replace(best, kind="rbf", degree=1))
        dedicated = replace(best, dedicated=True)
        if best.kind == "rbf" and n_classes > 5 and centres_for(dedicated) > max(centres_for(best), 2 * n_classes):
            best = better(dedicated)
        for width in (min(n_features // 3, 32), min(n_features // 8, 10)):
            if best.kind != "linear" and width >= 4:
                best = better(replace(best, narrowed=width))
        if may_snap and best.kind == "rbf" and centres_for(best) * (best.narrowed or n_features) > SNAP_FROM:
            best = better(replace(best, snapped=True))
        return best

    def try_size(self, shape: Shape, n_centres: int, max_loss: float | None = None) -> Size:
        if n_centres in self.sizes:
            return self.sizes[n_centres]
        students = [
            learn(examples, shape, n_centres, FOLD_EFFORT, self._rng(2, n_centres, index))
            for index, examples in enumerate(self.fold_examples)
        ]
        answers = [
            classify(as_model(self.normalisation, student), fold.held_out.x)
            for student, fold in zip(students, self.plan.folds, strict=True)
        ]
        size = self.paired_test.size(
            n_centres, shape.numbers(n_centres, *self.dimensions), np.concatenate(answers), max_loss
        )
        say(f"{n_centres:,} vectors: {percent(size.agreement)} of the held-out rows keep their class")
        self.students[n_centres], self.sizes[n_centres] = students, size
        return size

    def finish(self, n_centres: int) -> tuple[DistillationSet, Student]:
        """The best student of a size that was tried goes on to learn from the full model itself, around all rows."""
        examples = self._examples(self.normalisation.parent, self.data, self.points)
        return examples, improve(examples, min(self.students[n_centres], key=examples.mistakes), 1.0, self._rng(3))
