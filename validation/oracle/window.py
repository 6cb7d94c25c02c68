"""The features of a window, each from its definition."""

from decimal import Decimal
from typing import assert_never

import numpy as np

from plainsvm.model.steps import Window, WindowFeature
from plainsvm.validation.oracle.precision import Numbers, Precision, exactly


def window_features(window: Window, x: Numbers, precision: Precision) -> Numbers:
    """(rows, features), from (rows, values)."""
    times: list[int] = []
    for block in range(0, window.length, window.block):
        end = block + window.block
        for start in range(block, end, 4):
            times += range(min(start, end - 4), min(start + 4, end))
    channels = [x[:, c :: window.n_channels][:, np.array(times)] for c in range(window.n_channels)]
    floors = exactly(window.floors, precision)
    return np.stack([_feature(feature, channels, floors) for feature in window.features], axis=1)


def _size(total: Numbers) -> Numbers:
    return np.asarray(np.frompyfunc(Decimal.ln, 1, 1)(1 + total) if total.dtype == object else np.log1p(total))


def _sums(x: Numbers, width: int) -> Numbers:
    """Of each `width` samples, as far as they are complete."""
    count = x.shape[1] // width
    return np.asarray(x[:, : count * width].reshape(len(x), count, width).sum(axis=2))


def _changes(x: Numbers) -> Numbers:
    sums = _sums(x, 4)
    return np.asarray(sums[:, 1:] - sums[:, :-1])


def _correlation(a: Numbers, b: Numbers) -> Numbers:
    return np.asarray(_size(abs(a + b).sum(axis=1)) - _size(abs(a - b).sum(axis=1)))


def _feature(feature: WindowFeature, channels: list[Numbers], floors: Numbers) -> Numbers:
    first, last = feature.channels[0], feature.channels[-1]
    x, n = channels[first] / floors[first], channels[first].shape[1]
    match feature.measure:
        case "mean":
            return np.asarray(channels[first].sum(axis=1) / n)
        case "spread":
            return _size(n * (x.max(axis=1) - x.min(axis=1)))
        case "rise":
            return _size((x.max(axis=1, keepdims=True) - x).sum(axis=1))
        case "fall":
            return _size((x - x.min(axis=1, keepdims=True)).sum(axis=1))
        case "difference":
            return _size(abs(_changes(x)).sum(axis=1))
        case "band":
            half = 2 ** (feature.band - 1)
            return _size(abs(_sums(x * np.where(np.arange(n) // half % 2, -1, 1), 2 * half)).sum(axis=1))
        case "correlation":
            return _correlation(_changes(x), _changes(channels[last] / floors[last]))
        case "lead":
            u, v = _changes(x), _changes(channels[last] / floors[last])
            return np.asarray(_correlation(u[:, :-1], v[:, 1:]) - _correlation(u[:, 1:], v[:, :-1]))
        case _:
            assert_never(feature.measure)
