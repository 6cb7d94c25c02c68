"""Training rows as the solvers want them: checked, weighted, without duplicates, scaled and grouped by class."""

import hashlib
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.model import Floats, Input, Ints, Label, Transform, describe_inputs, sorted_labels
from plainsvm.model.names import by_class, by_feature
from plainsvm.progress import notice
from plainsvm.provenance import Fingerprint
from plainsvm.trainer.fit.transform import fit_transform, within_domain
from plainsvm.trainer.settings import FeatureMap, Settings

MAX_CLASSES = 256
MAX_MAPPED_INPUTS = 5000

Inputs = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class TrainingRows:
    inputs: tuple[Input, ...]
    transform: Transform
    classes: tuple[Label, ...]
    products: Inputs | None
    """The feature map, as in `Expansion.inputs`."""
    points: Floats
    """Scaled and mapped. Those of class k are `points[starts[k] : starts[k + 1]]`."""
    starts: Ints
    weights: Floats
    """The row's weight, summed over its duplicates, times its class's."""
    places: Ints
    """For each row of the data, its place among the points, or −1 if it has no weight."""


def check_finite(data: Dataset) -> None:
    if data.x.size == 0:
        raise InputError("the training data has no rows, or no features")
    if not np.isfinite(data.x).all():
        row, column = np.argwhere(~np.isfinite(data.x))[0]
        raise InputError(f"row {row + 1} has no finite number for {data.feature_names[column]!r}")


def check_weights(data: Dataset) -> None:
    if data.weights is not None:
        for row in np.flatnonzero(~(np.isfinite(data.weights) & (data.weights >= 0)))[:1]:
            raise InputError(f"the weight of row {row + 1} is {data.weights[row]}, and must be finite and not negative")
        if not data.weights.any():
            raise InputError("every row's weight is zero")


def check_rows(data: Dataset) -> None:
    labels = data.truth
    check_finite(data)
    check_weights(data)
    present = np.flatnonzero(np.bincount(labels.codes, data.weights))
    if len(present) == 1:
        weighted = "" if data.weights is None else " with a weight above zero"
        raise InputError(
            f"training needs two classes, but the column {labels.column!r} has only one class{weighted}: "
            f"{labels.values[present[0]]!r}"
        )
    if len(present) > MAX_CLASSES:
        raise InputError(
            f"the column {labels.column!r} has {len(present):,} different values, and a model takes at most "
            f"{MAX_CLASSES} classes; is it really the label?"
        )


def warn_of_ranges(data: Dataset, settings: Settings) -> None:
    for j, (low, high) in by_feature(data.feature_names, settings.ranges, "a range").items():
        if outside := np.count_nonzero((data.x[:, j] < low) | (data.x[:, j] > high)):
            name, fate = data.feature_names[j], "be anomalies" if settings.one_class else "get no class"
            notice(f"{outside:,} training rows lie outside the range of {name!r}; such rows will {fate}")


def fingerprint(data: Dataset) -> Fingerprint:
    digest = hashlib.sha256(np.ascontiguousarray(data.x, dtype="<f8").data)
    digest.update(np.ascontiguousarray(data.truth.codes, dtype="<i8").data)
    return Fingerprint(rows=len(data), sha256=digest.hexdigest())


def class_weights(data: Dataset, settings: Settings) -> Floats:
    """The factor on the cost for each of `data.truth.values`."""
    labels = data.truth
    if settings.class_weights == "balanced":
        totals = np.bincount(labels.codes, data.weights, len(labels.values))
        return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))
    given = by_class(labels.values, settings.class_weights or {}, "a class weight")
    return np.array([given.get(k, 1.0) for k in range(len(labels.values))])


def training_rows(data: Dataset, settings: Settings, transform: Transform | None = None) -> TrainingRows:
    """The result does not depend on the order of the rows, and a weight of 2 is the same as a row given twice."""
    check_rows(data)
    factors, values = class_weights(data, settings), data.truth.values
    places = np.full(len(data), -1)
    weighted = slice(None) if data.weights is None else data.weights > 0
    if isinstance(weighted, np.ndarray):
        data = data.take(weighted)
    present = {values[code]: code for code in np.flatnonzero(np.bincount(data.truth.codes))}
    classes = sorted_labels(present)
    old_codes = [present[label] for label in classes]
    new_codes = np.zeros(len(values), dtype=np.int64)
    new_codes[old_codes] = np.arange(len(classes))
    x, codes, weights, places[weighted] = _distinct(data.x, new_codes[data.truth.codes], data.weights)

    inputs = describe_inputs(data.feature_names, x, settings.ranges, settings.steps)
    transform = transform or fit_transform(settings, data.feature_names, x, weights)
    inputs = within_domain(inputs, transform)
    z = transform.scaled(x)
    products = _mapped_inputs(transform.n_features, settings.feature_map) if settings.feature_map else None
    points = np.stack([z[:, product].prod(axis=1) for product in products], axis=1) if products else z
    starts = np.searchsorted(codes, np.arange(len(classes) + 1))
    return TrainingRows(
        inputs, transform, classes, products, points, starts, weights * factors[old_codes][codes], places
    )


def row_hashes(x: Floats) -> Ints:
    """Equal for identical rows."""
    bits = np.ascontiguousarray(x, dtype=np.float64).view(np.uint64)
    multipliers = np.random.PCG64(0).random_raw(x.shape[1]) | np.uint64(1)
    mixed = bits >> np.uint64(32)
    mixed ^= bits
    return np.asarray(np.einsum("nk,k->n", mixed, multipliers)).view(np.int64)


def _distinct(x: Floats, codes: Ints, weights: Floats | None) -> tuple[Floats, Ints, Floats, Ints]:
    """Sorts by class and then by a hash, which brings equal rows together and makes any stretch a random sample."""
    x = np.ascontiguousarray(x, dtype=np.float64)
    hashes = row_hashes(x).view(np.uint64)
    keys = (codes.astype(np.uint64) << np.uint64(56)) | (hashes >> np.uint64(8))
    order = keys.argsort()
    x, keys = x.take(order, axis=0), keys[order]
    weights = np.ones(len(x)) if weights is None else weights[order].astype(np.float64)
    suspects = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    is_first = np.ones(len(x), dtype=bool)
    is_first[suspects] = (x[suspects] != x[suspects - 1]).any(axis=1)
    firsts = np.flatnonzero(is_first)
    places = np.empty(len(x), dtype=np.int64)
    places[order] = is_first.cumsum() - 1
    distinct = x if len(firsts) == len(x) else x.take(firsts, axis=0)
    return distinct, codes[order[firsts]], np.add.reduceat(weights, firsts), places


def _mapped_inputs(n_features: int, feature_map: FeatureMap) -> Inputs:
    n_squares = n_features * (feature_map != "interactions")
    n_inputs = n_features + n_squares + n_features * (n_features - 1) // 2 * (feature_map != "squares")
    if n_inputs > MAX_MAPPED_INPUTS:
        raise InputError(
            f"the feature map would give {n_inputs:,} inputs, and at most {MAX_MAPPED_INPUTS:,} are allowed; "
            "the polynomial kernel of degree 2 has the same products"
        )
    interactions = () if feature_map == "squares" else combinations(range(n_features), 2)
    return (*((j,) for j in range(n_features)), *((j, j) for j in range(n_squares)), *interactions)
