"""Testing an import against the user's rows. Its arithmetic can be right while it is fed the wrong numbers.

Rows may fairly be few, of one class or somewhat shifted. So they stop an import only if they lie far from all that the
source knows of its training data, or if another reading of them fits decisively better.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from plainsvm.dataset import Categories
from plainsvm.model import Floats, Model
from plainsvm.model.names import label_indexes
from plainsvm.progress import notice, say
from plainsvm.text import listing
from plainsvm.trainer.importers.affine import Extent, around
from plainsvm.trainer.importers.fit_of_rows import Fit, matching_order, radius, sample
from plainsvm.trainer.importers.machines import Machine, Source, Unsupported

FEW_ROWS = 10
"""Fewer say nothing of their spread."""
DECISIVE = 4
"""Another reading must fit this many times better."""
LARGEST_SCORE = 100
"""Training leaves typical scores within a few margins of 1. Larger ones come of wrong units or a failed fit."""
SWAPPED_FEATURES = 12
"""Up to here, each swap of two columns is tried."""

_SCALE = "if the rows were scaled before training, give the scaler with --scale-file"
_ELSEWISE = "If the rows are meant to differ from the training data, leave them out and give --range"


def check_rows(
    model: Model, source: Source, x: Floats, labels: Categories | None, columns: Sequence[str] | None
) -> None:
    """`columns` names the columns of `x` if they were taken by position, and so may stand in another order."""
    chosen = sample(np.flatnonzero(np.isfinite(x).all(axis=1)))
    truth = None
    if labels:
        truth = label_indexes(model.classes, labels.values)[labels.codes[chosen]]
        if (truth < 0).all():
            notice(
                f"the data has the labels {listing(labels.values)}, and the model the classes "
                f"{listing(model.classes)}; --classes names numbered classes"
            )
    fit = Fit(model, source.members[0], x[chosen], truth if truth is not None and (truth >= 0).any() else None)
    for objection in _objections(fit, columns, source.is_scaled and not source.scaler):
        raise Unsupported(f"{objection}. {_ELSEWISE}")
    if fit.error is not None:
        tell = notice if fit.error > 0.8 * fit.error_of_guessing > 0 else say
        tell(
            f"the model gives {1 - fit.error:.1%} of {fit.n_labelled:,} rows of the data their label; "
            f"the commonest class has {1 - fit.error_of_guessing:.1%}"
        )


def check_scaler(machine: Machine) -> None:
    """Support vectors are training rows, so they lie where a scaler from another file saw its own."""
    extent, vectors = machine.affine.extent, machine.raw_support_vectors
    if not extent or vectors is None:
        return
    slack = (extent.high - extent.low) / 10
    beyond = ((vectors < extent.low - slack) | (vectors > extent.high + slack)).mean(axis=0) > 0.25
    if _contradicted(extent, vectors).any() or np.mean(beyond & ~extent.of_moments) > 0.5:
        raise Unsupported("its support vectors lie far from all that the scaler gives, so it was trained without it")


def warn_of_no_scaler(machine: Machine, has_rows: bool) -> None:
    vectors = machine.support_vectors
    if vectors is not None and _looks_scaled(vectors):
        notice(f"the support vectors look scaled, and the model takes rows just like them; {_SCALE}")
    elif vectors is None and not has_rows:
        notice(f"only --data can show whether the model suits raw rows; {_SCALE}")


def _looks_scaled(points: Floats) -> bool:
    """To about [-1, 1], or to a deviation of 1."""
    return bool(np.abs(points.mean(axis=0)).max() < 2 and np.median(points.std(axis=0)) < 3)


def _objections(fit: Fit, columns: Sequence[str] | None, scales_itself: bool) -> Iterator[str]:
    """Those that name the cause come first."""
    if len(fit.x) >= FEW_ROWS:
        yield from _other_order(fit, columns) if columns else ()
        yield from _scaled_already(fit)
    yield from _against_the_scaler(fit)
    if len(fit.x) >= FEW_ROWS and not scales_itself:
        yield from _not_scaled(fit)
    if fit.machine.support_vectors is not None and _is_far_from_the_vectors(fit):
        remedy = "check their columns and units" if fit.machine.affine.extent else f"{_SCALE}, or check their columns"
        yield f"the rows lie nowhere near its support vectors; {remedy}"


def _has_usual_scores(fit: Fit) -> bool:
    """Stochastic descent on raw rows leaves weights as large as the rows, and any other reading may do better."""
    weights = fit.machine.expansions[0].centres if fit.machine.support_vectors is None else 0
    return bool(max(fit.score_size, np.abs(weights).max()) < LARGEST_SCORE)


def _labels_prefer(other: Fit, fit: Fit) -> bool:
    if fit.error is None or other.error is None or not fit.error_of_guessing:
        return False
    gain = fit.error - other.error
    significant = gain > max(0.1, 1.5 / np.sqrt(fit.n_labelled))
    good = other.error < min(fit.error, fit.error_of_guessing) / 2
    return bool(significant and good and _has_usual_scores(other))


def _labels_allow(other: Fit, fit: Fit) -> bool:
    return fit.error is None or other.error is None or other.error <= fit.error + 0.02


def _scaler_prefers(other: Fit, fit: Fit) -> bool:
    beyond_chance = fit.from_scaler.max(initial=0) > 0.25 + 3 / np.sqrt(len(fit.x))
    moved = (other.x != fit.x).any(axis=0)
    return bool(beyond_chance and fit.from_scaler[moved].sum() > DECISIVE * other.from_scaler[moved].sum())


def _scores_prefer(other: Fit, fit: Fit) -> bool:
    """Rows of one class may fairly lie tens of margins from the boundary."""
    noticed = other.score_spread > 0.1  # weights that were fitted to large units hardly notice scaled rows
    times = fit.score_size / max(other.score_size, 3)
    suspect = times > 10 if fit.one_class_wins else times > 30 and (fit.error is None or fit.error > 0.05)
    return noticed and suspect and _has_usual_scores(other)


def _other_order(fit: Fit, columns: Sequence[str]) -> Iterator[str]:
    extent, vectors, n = fit.extent, fit.machine.raw_support_vectors, len(columns)
    if extent is None and vectors is not None:
        extent = around(vectors.mean(axis=0), vectors.std(axis=0))
    orders = [matching_order(extent, fit.x)] if extent else []
    for order in orders:
        other = fit.of(fit.x[:, order])
        nearer = vectors is not None and fit.from_vectors > DECISIVE * other.from_vectors + 0.05 * fit.vector_radius
        if (nearer or _scaler_prefers(other, fit)) and _labels_allow(other, fit):
            yield _reorder(columns, order)
    if fit.error and fit.error > 0.1:
        orders += _likely_orders(n)
        tried = [fit.of(fit.x[:, order]) for order in orders]
        best = int(np.argmin([other.error or 0 for other in tried]))
        if _labels_prefer(tried[best], fit):
            yield _reorder(columns, orders[best])


def _likely_orders(n: int) -> list[list[int]]:
    if n <= 4:
        return [list(order) for order in permutations(range(n))]
    pairs = combinations(range(n), 2) if n <= SWAPPED_FEATURES else ()
    swaps = [[{a: b, b: a}.get(j, j) for j in range(n)] for a, b in pairs]
    return [*swaps, list(range(n))[::-1], [*range(1, n), 0], [n - 1, *range(n - 1)]]


def _reorder(columns: Sequence[str], order: Sequence[int]) -> str:
    return (
        "the data's columns seem to stand in another order than in training: the rows fit the model far better as "
        f"{listing(columns[j] for j in order)}; give the right order with --features"
    )


def _scaled_already(fit: Fit) -> Iterator[str]:
    if fit.extent:
        other = fit.of(fit.machine.affine.unscaled(fit.x))
        if _scaler_prefers(other, fit) and _labels_allow(other, fit):
            yield "the rows contradict its scaler: they look scaled already, and the model takes raw rows"
    elif (vectors := fit.machine.raw_support_vectors) is not None and _looks_scaled(fit.x):
        other = fit.of(_standardised(fit.x) * vectors.std(axis=0) + vectors.mean(axis=0))
        nearer = fit.to_vectors > max(DECISIVE * other.to_vectors, fit.vector_radius)
        if not _looks_scaled(vectors) and (nearer or _labels_prefer(other, fit)) and _labels_allow(other, fit):
            yield "the rows lie nowhere near its support vectors: they look scaled, and the vectors do not"


def _standardised(x: Floats) -> Floats:
    return np.asarray((x - x.mean(axis=0)) / np.where(np.ptp(x, axis=0), x.std(axis=0), 1))


def _not_scaled(fit: Fit) -> Iterator[str]:
    """The rows are scaled here in the usual ways, in place of a scaler that is missing or is of another kind."""
    if fit.extent and np.median(fit.from_scaler) > 1:
        return  # a new scaling would only make up for a shift of the rows
    span = np.ptp(fit.x, axis=0)
    shares = (fit.x - fit.x.min(axis=0)) / np.where(span, span, 1)
    for scaled in (_standardised(fit.x), shares, 2 * shares - 1):
        other = fit.of(fit.machine.affine.unscaled(scaled))
        remedy = "the scaler is not the one that it was trained with" if fit.extent else _SCALE
        if not _labels_allow(other, fit):
            continue
        if fit.machine.support_vectors is not None:
            if _looks_scaled(fit.vectors) and fit.to_vectors > max(DECISIVE * other.to_vectors, 2 * fit.vector_radius):
                yield f"the rows lie nowhere near its support vectors; {remedy}"
        elif _scores_prefer(other, fit):
            yield f"the rows lie nowhere near its boundary; {remedy}"
        if _labels_prefer(other, fit):
            assert fit.error is not None and other.error is not None
            yield f"it gets {1 - fit.error:.0%} of the rows right, but {1 - other.error:.0%} once scaled; {remedy}"


def _contradicted(extent: Extent, x: Floats) -> np.ndarray:
    """The features in which most rows lie a whole span outside: 12 deviations from the mean."""
    span = extent.high - extent.low
    below, above = x < extent.low - span, x > extent.high + span
    either = (below | above).mean(axis=0) > 0.6 if len(x) >= FEW_ROWS else below.all(axis=0) | above.all(axis=0)
    return np.asarray(either & (span > 0))


def _against_the_scaler(fit: Fit) -> Iterator[str]:
    if not (extent := fit.extent):
        return
    wrong, vectors = _contradicted(extent, fit.x), fit.machine.raw_support_vectors
    if vectors is not None:  # a rare class may lie far out, but then so do its vectors
        wrong &= _contradicted(extent.including(vectors), fit.x)
    for j in np.flatnonzero(wrong):
        yield (
            f"the rows contradict its scaler: it saw {fit.model.feature_names[j]!r} between about "
            f"{extent.low[j]:.4g} and {extent.high[j]:.4g}, and the rows have it between {fit.x[:, j].min():.4g} and "
            f"{fit.x[:, j].max():.4g}; check their columns and units"
        )


def _is_far_from_the_vectors(fit: Fit) -> bool:
    rows, vectors = fit.points, fit.vectors
    if len(rows) >= FEW_ROWS and 10 * np.sqrt(np.mean(rows**2)) < np.sqrt(np.mean(vectors**2)):
        return fit.to_vectors > DECISIVE * radius(rows)  # as if in a much larger unit
    # Two support vectors of a separable problem can be close together, so the rows' own spread counts too.
    apart = np.linalg.norm(np.median(rows, axis=0) - vectors.mean(axis=0))
    spread = np.median(np.linalg.norm(rows - np.median(rows, axis=0), axis=1))
    few = len(rows) < FEW_ROWS
    return bool(apart > (10 if few else 3) * (fit.vector_radius + spread) and fit.to_vectors > 2 * fit.vector_radius)
