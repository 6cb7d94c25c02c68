"""The choice of a shape. Short fits decide, one change at a time, each with as many centres as its shape can afford."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from plainsvm.model import Floats, Model
from plainsvm.trainer.compaction.costs import Capacity
from plainsvm.trainer.compaction.size_search import FEW_CENTRES, Job, SizeSearch
from plainsvm.trainer.compaction.students.companding import can_compand
from plainsvm.trainer.compaction.students.learning import MANY_CLASSES
from plainsvm.trainer.compaction.students.normalisation import without_warps
from plainsvm.trainer.compaction.students.span import is_wide
from plainsvm.trainer.compaction.students.student import Shape, Student

MAX_LEARNED_DEGREE = 5
"""Higher powers overflow single precision, so such a model is imitated by Gaussians."""
WIDTHS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32)
WIDE_WIDTHS, WIDE_GAIN = (2, 4, 8, 16, 32), 0.85
"""For very many features. Twice the width is twice the size, so it must gain more than another change."""
GAIN = 0.98
"""A change must leave at most this share of the regret. Less would be chance."""
NO_REGRET = 0.0003
"""A pilot with less leaves nothing for more centres to gain."""
CENTRES_A_CLASS = 2
"""Features are dropped until so many fit."""
MOST_COMPARED = 200
"""Beyond so many features, the ones with the least weight go first, without a look at what the others tell of them."""


def plain_shape(job: Job) -> Shape:
    """Balls for novelty are drawn in the scaled features, so with them the features cannot get scales of their own."""
    model, kernel = job.model, job.model.expansions[0].kernel
    shape = Shape(scales_features=model.novelty is None)
    gaussians = replace(shape, dedicated=len(model.classes) > MANY_CLASSES)
    if job.counts_of and not model.novelty:
        unwarped = bool(model.transform.final_warps) and not is_wide(model)
        clipped = not _takes_counts(model, job.counts_of) or (bool(model.transform.final_warps) and not unwarped)
        return replace(gaussians, narrow=True, clipped=clipped, unwarped=unwarped)
    if all(expansion.kernel.is_linear and not expansion.inputs for expansion in model.expansions):
        return replace(shape, kind="linear")
    if kernel.kind == "poly" and kernel.degree <= MAX_LEARNED_DEGREE:
        return replace(shape, kind="poly", degree=kernel.degree)
    return gaussians


def _takes_counts(model: Model, counts_of: Callable[[Model], Floats]) -> bool:
    """Whether byte weights can multiply the features as they are, with no sum beyond 32 bits."""
    bare = model.replace(transform=without_warps(model.transform))
    counts = np.abs(bare.transform.feature_ranges(model.ranges)).max(axis=0) / counts_of(bare)
    return bool(counts[model.transform.scaling.scales != 0].sum() < 2**22)


def with_projection(shape: Shape, n_features: int, numbers: float) -> Shape:
    """A first width for a student of so many numbers."""
    if n_features < 4 or shape.kind == "linear":
        return shape
    wanted = max(2.0, math.sqrt(1.6 * numbers / max(n_features, 20)))
    return replace(shape, narrowed=min(_widths(n_features), key=lambda width: abs(math.log(width / wanted))))


def _widths(n_features: int) -> list[int]:
    return [width for width in WIDTHS if width < n_features] + [n_features] * (n_features <= WIDTHS[-1])


@dataclass(frozen=True)
class Pilot:
    """A short fit, which is made only when it is needed."""

    shape: Shape
    capacity: Capacity
    search: SizeSearch

    @cached_property
    def student(self) -> Student:
        return self.search.pilot(self.shape, self.capacity.centres or self.search.n_classes)

    @cached_property
    def regret(self) -> float:
        return self.search.examples(self.shape).regret(self.student)

    def beats(self, other: "Pilot") -> bool:
        """Of two shapes that do not fit, the cheaper."""
        if self.capacity.centres and other.capacity.centres:
            return self.regret < GAIN * other.regret - NO_REGRET / 3
        return not other.capacity.centres and (self.capacity.centres > 0 or self.capacity.load < other.capacity.load)


Change = Callable[[Pilot], Shape | None]


def choose_shape(search: SizeSearch, start: Shape, capacity_of: Callable[[Shape], Capacity], by_cost: bool) -> Pilot:
    """Only the first distillation set has a say, and no held-out row. Some changes can only pay `by_cost`."""
    pilots: dict[Shape, Pilot] = {}

    def pilot(shape: Shape) -> Pilot:
        if shape not in pilots:
            pilots[shape] = Pilot(shape, capacity_of(shape), search)
        return pilots[shape]

    if is_wide(search.job.model) and start.kind != "linear":
        return _wide_shape(search, start, pilot, by_cost)
    best = _within_reach(search, start, pilot) if by_cost and search.job.feature_costs else pilot(start)
    best = _walk(search, best, pilot, by_cost)
    # Companding is dear, so it may not fit beside what suits clipping, and still be best with a shape of its own.
    if by_cost and best.shape.unwarped and can_compand(search.normalisation.parent):
        other = pilot(_companded(start))
        other = _walk(search, other, pilot, by_cost) if other.capacity.centres else best
        best = other if other.beats(best) else best
    return best


def _companded(shape: Shape) -> Shape:
    return replace(shape, companded=True, clipped=False, tight=False, unwarped=False)


def _walk(search: SizeSearch, best: Pilot, pilot: Callable[[Shape], Pilot], by_cost: bool) -> Pilot:
    for _ in range(1 + by_cost):
        for change in _changes(search, by_cost):
            latest, failures = best, 0
            while failures <= (by_cost and best.capacity.centres <= FEW_CENTRES) and (shape := change(latest)):
                latest = pilot(shape)  # with few centres a pilot is partly luck, so one failure ends no walk
                best, failures = (latest, 0) if latest.beats(best) else (best, failures + 1)
    return best


def _wide_shape(search: SizeSearch, start: Shape, pilot: Callable[[Shape], Pilot], by_cost: bool) -> Pilot:
    """The projection is nearly all of the cost, so it gets no more rows, and reads no more features, than pay."""
    start, count = replace(start, dedicated=search.n_classes > 5 and start.kind == "rbf"), 4 * search.n_classes

    def unlimited(width: int) -> Pilot:
        shape = replace(start, narrowed=width)
        return Pilot(shape, Capacity(count if by_cost else min(count, pilot(shape).capacity.centres), 0.0), search)

    tried = [unlimited(WIDE_WIDTHS[0])]
    for wider in map(unlimited, WIDE_WIDTHS[1:]):
        if wider.regret > WIDE_GAIN * tried[-1].regret - NO_REGRET:
            break
        tried.append(wider)
    if not by_cost:
        return pilot(tried[-1].shape)

    widest, enough = tried[-1], CENTRES_A_CLASS * search.n_classes
    widths = [width for width in WIDTHS if width <= (widest.shape.narrowed or 0)][::-1]

    def has_room(width: int) -> bool:
        return pilot(replace(start, narrowed=width)).capacity.centres >= enough

    fitting = 0 if has_room(widths[0]) else bisect_left(widths, True, lo=1, key=has_room)
    best = pilot(replace(start, narrowed=widths[min(fitting, len(widths) - 1)]))
    if fitting and start.narrow:  # only the narrow code stores nothing for a feature that it does not read
        for n_kept in (MOST_COMPARED, MOST_COMPARED // 4):
            fewer = pilot(replace(widest.shape, kept=_most_telling(search, widest, n_kept)))
            best = fewer if fewer.beats(best) else best
            if fewer.capacity.centres >= enough:
                break
    return best


def _within_reach(search: SizeSearch, start: Shape, pilot: Callable[[Shape], Pilot]) -> Pilot:
    """Features that are computed may take the whole budget. They go first, or all else would be pared down for them."""
    enough = CENTRES_A_CLASS * search.n_classes
    if not start.narrowed or pilot(start).capacity.centres >= enough:
        return pilot(start)
    with_all = Pilot(start, Capacity(2 * enough, 0.0), search)

    def keeping(n_kept: int) -> Pilot:
        width = min(start.narrowed or n_kept, n_kept)
        return pilot(replace(start, kept=_most_telling(search, with_all, n_kept), narrowed=width))

    counts = range(2, search.n_features)
    most = bisect_left(counts, True, key=lambda n_kept: keeping(n_kept).capacity.centres < enough)
    best = keeping(counts[max(most - 1, 0)])
    for n_kept in counts[max(most - 3, 0) : most + 1]:
        best = keeping(n_kept) if keeping(n_kept).beats(best) else best
    return best


def _changes(search: SizeSearch, by_cost: bool) -> Iterator[Change]:
    parent, n_features = search.normalisation.parent, search.n_features

    def gaussian(best: Pilot) -> Shape | None:
        shape = replace(best.shape, kind="rbf", degree=1, dedicated=search.n_classes > MANY_CLASSES)
        return shape if best.shape.kind == "poly" else None

    def looped(best: Pilot) -> Shape | None:
        pays = by_cost and best.shape.narrow and best.shape.narrowed and best.capacity.centres <= 2 * FEW_CENTRES
        return replace(best.shape, looped=not best.shape.looped) if pays else None

    def clipped(best: Pilot) -> Shape | None:
        pays = best.shape.narrow and not (best.shape.clipped or best.shape.companded)
        return replace(best.shape, clipped=True) if pays else None

    def tight(best: Pilot) -> Shape | None:
        return replace(best.shape, tight=not best.shape.tight) if best.shape.clipped and best.shape.unwarped else None

    def warped(best: Pilot) -> Shape | None:
        replaced = best.shape.unwarped or best.shape.companded
        return replace(best.shape, clipped=True, unwarped=False, companded=False) if replaced else None

    def companded(best: Pilot) -> Shape | None:
        return _companded(best.shape) if best.shape.unwarped and can_compand(parent) else None

    def dedicated(best: Pilot) -> Shape | None:
        pays = best.shape.kind == "rbf" and (2 if by_cost else 5) < search.n_classes <= MANY_CLASSES
        return replace(best.shape, dedicated=not best.shape.dedicated) if pays else None

    def width(best: Pilot, direction: int) -> Shape | None:
        if best.shape.kind == "linear" or n_features < (4 if by_cost else 12):
            return None
        widths = _widths(len(best.shape.kept or range(n_features)))
        if best.shape.narrowed is None:
            return replace(best.shape, narrowed=widths[len(widths) // 2]) if direction < 0 else None
        if (place := int(np.searchsorted(widths, best.shape.narrowed)) + direction) < len(widths):
            return replace(best.shape, narrowed=widths[place]) if place >= 0 else None
        return None if best.shape.kept else replace(best.shape, narrowed=None)

    def fewer_features(best: Pilot) -> Shape | None:
        n_kept = len(best.shape.kept or range(n_features)) * 3 // 4
        if not (by_cost and best.shape.narrowed and n_kept >= max(best.shape.narrowed, 3)):
            return None
        return replace(best.shape, kept=_most_telling(search, best, n_kept))

    yield from (
        gaussian,
        looped,
        clipped,
        tight,
        companded,
        dedicated,
        partial(width, direction=-1),
        partial(width, direction=1),
        fewer_features,
    )
    if parent.transform.final_warps:
        yield warped


def _most_telling(search: SizeSearch, best: Pilot, n_kept: int) -> tuple[int, ...]:
    """Drops one feature after another: each time the one without which the others best give the pilot's projection."""
    examples = search.examples(best.shape)
    if examples.span:
        weights = np.square(best.student.metric).sum(axis=0)
        return tuple(np.sort(np.argsort(-weights, kind="stable")[:n_kept]).tolist())
    z = best.student.clipped(examples.z[examples.draw(np.random.default_rng(0), 4000)]).astype(np.float64)
    z -= z.mean(axis=0)
    metric = best.student.metric.astype(np.float64)
    kept = np.sort(np.argsort(-np.square(metric).sum(axis=0) * z.var(axis=0))[: max(n_kept, MOST_COMPARED)])
    if len(kept) > n_kept:
        inverse = np.linalg.inv(z[:, kept].T @ z[:, kept] / len(z) + 1e-4 * np.eye(len(kept)))
        metric = metric[:, kept]
    while len(kept) > n_kept:  # as in Hassibi and Stork's optimal brain surgeon
        costs = search.job.feature_costs(examples.normalisation.kept[kept]) if search.job.feature_costs else 1.0
        least = int(np.argmin(np.square(metric).sum(axis=0) / inverse.diagonal() / costs))
        told, rest = inverse[least] / inverse[least, least], np.arange(len(kept)) != least
        metric = (metric - np.outer(metric[:, least], told))[:, rest]
        inverse, kept = (inverse - np.outer(inverse[:, least], told))[rest][:, rest], kept[rest]
    return tuple(examples.normalisation.kept[kept].tolist())
