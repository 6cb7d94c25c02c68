"""The best small model for a number of vectors, a number of bytes, or a loss of accuracy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError, PlainsvmError
from plainsvm.model import Model
from plainsvm.provenance import Size
from plainsvm.trainer.compaction.learning import first_guess, improve
from plainsvm.trainer.compaction.normalisation import Normalisation, as_model, normalisation_for
from plainsvm.trainer.compaction.size_search import FOLD_EFFORT, SizeSearch, plain_shape
from plainsvm.trainer.compaction.student import Shape, Student

MAX_CENTRES = 4096
QUICK_MODEL = 5000
"""With fewer numbers in its vectors a model is judged on all folds, since that takes only seconds."""

FlashOf = Callable[[Model], int]


@dataclass(frozen=True, eq=False)
class Outcome:
    model: Model
    shape: Shape
    judged: str
    rows: int
    full: Size
    chosen: Size
    sizes: tuple[Size, ...]


def for_vectors(model: Model, data: Dataset, labelled: bool, vectors: int, seed: int) -> Outcome:
    vectors = min(vectors, _most_centres(model))
    search = _size_search(normalisation_for(model, data.x), data, labelled, vectors, 1500, seed)
    _try_up_to(search, search.choose_shape(lambda _: vectors), vectors)
    return _outcome(search, search.finish(vectors)[1], vectors)


def for_loss(model: Model, data: Dataset, labelled: bool, max_loss: float, seed: int) -> Outcome | None:
    """Doubles the size until it is within the limit, and then bisects. None if no smaller model is."""
    most, typical = _most_centres(model), max(1, min(model.n_vectors // 15, MAX_CENTRES))
    search = _size_search(
        normalisation_for(model, data.x), data, labelled, typical, int(max(3000, 300 / max(max_loss, 0.01))), seed
    )
    shape = search.choose_shape(_at_equal_size(search, typical))
    while shape.numbers(most, *search.dimensions) >= search.full.numbers and most > 1:
        most -= 1
    failed, count = 0, min(len(model.classes), most)
    while not (size := search.try_size(shape, count, max_loss)).within_limits:
        if count == most:
            return None
        far_off = size.loss > 3 + 2 * max_loss
        failed, count = count, min(count * (4 if far_off else 2), most)
    while count - failed > max(1, count // 6):
        middle = (failed + count + 1) // 2
        if search.try_size(shape, middle, max_loss).within_limits:
            count = middle
        else:
            failed = middle
    return _outcome(search, search.finish(count)[1], count)


def for_flash(
    model: Model, data: Dataset, labelled: bool, flash: int, flash_of: FlashOf, integers: bool, seed: int
) -> Outcome:
    normalisation, plain = normalisation_for(model, data.x), plain_shape(model)
    room = flash - flash // 400  # a large model that ends a few bytes over would have to be pruned and judged again
    count, expected = _capacity(normalisation, data, plain, room, flash_of)
    search = _size_search(normalisation, data, labelled, count, 1500, seed)
    shape = search.choose_shape(_at_equal_size(search, count), may_snap=integers) if count > 1 else plain
    if shape != plain and (instead := _capacity(normalisation, data, shape, room, flash_of))[0] > 1:
        count, expected = instead
    else:
        shape = plain
    _try_up_to(search, shape, count)
    # The capacity was measured with untrained numbers, and the size of the code depends a little on their values.
    spared = expected - flash_of(as_model(normalisation, search.students[count][0]))
    if count > 1 and abs(spared) > flash / 50:
        count, _ = _capacity(normalisation, data, shape, room + spared, flash_of)
        search.try_size(shape, count)
    examples, student = search.finish(count)
    while (taken := flash_of(as_model(normalisation, student))) > flash:
        if len(student) == 1:
            raise InputError(
                f"no model fits in {flash:,} bytes of flash; the smallest budget that can be met is {taken}"
            )
        kept = min(len(student) - 1, max(1, len(student) * flash // taken))
        heaviest = np.sort(np.argsort(-np.abs(student.coefficients).sum(axis=0))[:kept])
        student = improve(examples, student.take(heaviest), FOLD_EFFORT, np.random.default_rng(seed))
    search.try_size(shape, len(student))
    for size, students in search.students.items():
        measured = taken if size == len(student) else flash_of(as_model(normalisation, students[0]))
        search.sizes[size] = search.sizes[size].replace(flash=measured)
    return _outcome(search, student, len(student))


def _most_centres(model: Model) -> int:
    enough = len(model.classes) - 1 if plain_shape(model).kind == "linear" else MAX_CENTRES
    return max(1, min(model.n_vectors - 1, enough))


def _size_search(
    normalisation: Normalisation, data: Dataset, labelled: bool, scale: int, wanted_rows: int, seed: int
) -> SizeSearch:
    quick = normalisation.parent.n_vectors * len(normalisation.parent.inputs) < QUICK_MODEL
    return SizeSearch(normalisation, data, labelled, scale, max(wanted_rows, 40_000 * quick), seed)


def _try_up_to(search: SizeSearch, shape: Shape, count: int) -> None:
    """The smaller sizes show the user what a tighter budget would cost."""
    for size in sorted({math.ceil(count / 4), math.ceil(count / 2), count}):
        search.try_size(shape, size)


def _at_equal_size(search: SizeSearch, plain_centres: int) -> Callable[[Shape], int]:
    numbers, counts = (
        Shape().numbers(plain_centres, *search.dimensions),
        range(1, _most_centres(search.normalisation.parent) + 1),
    )

    def centres_for(shape: Shape) -> int:
        saved = (shape.narrowed or search.dimensions[0]) / 2 * shape.snapped
        return sum(shape.numbers(count, *search.dimensions) - count * saved <= numbers for count in counts)

    return centres_for


def _capacity(
    normalisation: Normalisation, data: Dataset, shape: Shape, flash: int, flash_of: FlashOf
) -> tuple[int, int]:
    """The most centres that fit, to within 1% and at least 1, and the bytes that an untrained model of them takes."""
    rng, n_classes = np.random.default_rng(0), len(normalisation.parent.classes)
    rows = rng.integers(len(data), size=5000)
    z, most = normalisation.points(data.x[rows]), _most_centres(normalisation.parent)

    def measure(count: int) -> int:
        guess = first_guess(shape, count, z, np.arange(len(z)) % n_classes, n_classes)
        values = rng.normal(0, 5, guess.coefficients.shape) * (guess.coefficients != 0 if shape.dedicated else 1)
        rotation = guess.rotation + rng.normal(0, 0.1, guess.rotation.shape)
        intercepts = rng.normal(size=n_classes)
        return flash_of(
            as_model(normalisation, replace(guess, coefficients=values, rotation=rotation, intercepts=intercepts))
        )

    (fits, taken), too_many = (1, measure(1)), most + 1
    each = 4.0 * (shape.numbers(2, z.shape[1], n_classes) - shape.numbers(1, z.shape[1], n_classes))
    while taken <= flash and too_many - fits > max(1, fits // 100):
        count = min(max(fits + int((flash - taken) / each), fits + max(1, fits // 100)), too_many - 1)
        try:
            measured = measure(count)
        except PlainsvmError:  # more than the target can address
            too_many, each = count, 2 * (flash - taken + 1) / (count - fits)
            continue
        each = max((measured - taken) / (count - fits), 1.0)
        if measured <= flash:
            fits, taken = count, measured
        else:
            too_many = count
    return fits, taken


def _outcome(search: SizeSearch, student: Student, count: int) -> Outcome:
    sizes = tuple(search.sizes[size] for size in sorted(search.sizes))
    model, rows = as_model(search.normalisation, student), len(search.paired_test.truth)
    return Outcome(model, student.shape, search.plan.description, rows, search.full, search.sizes[count], sizes)
