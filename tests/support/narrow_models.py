"""Seeded Models whose numbers lie on the grid of the narrow integer code."""

import numpy as np

from plainsvm.model import Expansion, Kernel, Model, Projection, Scaling, Transform, describe_inputs
from plainsvm.model.steps import Clip, Compand


def narrow_rows(seed, n_features, n_rows=200):
    """Simulated counts."""
    return np.rint(np.random.default_rng(seed).normal(300, 40, (n_rows, n_features)))


def narrow_model(seed, n_features, width, n_centres, n_classes=3, dedicated=False, halving_bits=11, weight_bits=None):
    """An untrained Model over `narrow_rows(seed, n_features)`. A `width` of None projects nothing."""
    rng, x = np.random.default_rng([seed, 2]), narrow_rows(seed, n_features)
    weight_bits = round(6 + np.log2(n_features) / 2) if weight_bits is None else weight_bits
    scaling = Scaling(offsets=np.full(n_features, 300), scales=np.full(n_features, 2.0**-weight_bits))
    if width:
        matrix = rng.integers(-127, 128, (width, n_features))
        transform = Transform(scaling=scaling, projection=Projection(matrix=matrix, offset=np.full(width, 128)))
    else:
        scales = rng.integers(32, 128, n_features) / 128
        transform = Transform(scaling=Scaling(offsets=300 - 128 / scales, scales=scales))
    n_scores = n_classes if n_classes > 2 else 1
    coefficients = rng.integers(-127, 128, (n_centres, n_scores)) / 64
    if dedicated:
        coefficients *= np.arange(n_scores) == rng.integers(n_scores, size=(n_centres, 1))
    elif n_scores > 1:
        coefficients[:, 1] = 0
    centres = np.clip(np.rint(transform.apply(np.resize(x, (n_centres, n_features)))), 0, 255)
    kernel = Kernel(kind="rbf", gamma=np.log(2) / 2**halving_bits)
    return Model(
        inputs=describe_inputs([f"x{j + 1}" for j in range(n_features)], x),
        transform=transform,
        classes=tuple("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:n_classes]),
        head={"rule": "highest" if n_classes > 2 else "votes"},
        intercepts=rng.integers(-20, 20, n_scores) / 256,
        expansions=(Expansion(kernel=kernel, centres=centres, coefficients=coefficients),),
    )


def units_for(seed, n_features):
    return 2.0 ** np.random.default_rng(seed).integers(-12, 5, n_features)


def clipped(model, seed, from_zero=False):
    """For the rows `narrow_rows(...) * units_for(...)`, which are counts or not. Each is clipped to 256 units."""
    units, scaling = units_for(seed, len(model.inputs)), model.transform.scaling
    lows = np.random.default_rng(seed).integers(4, 8, len(units)) * 32 * (not from_zero) * units
    clip = Clip(columns=tuple(range(len(units))), lows=lows, highs=lows + (512 if from_zero else 256) * units)
    return model.replace(
        inputs=describe_inputs(model.feature_names, narrow_rows(seed, len(units)) * units),
        transform=model.transform.replace(
            steps=(clip,), scaling=Scaling(offsets=scaling.offsets * units, scales=scaling.scales / units)
        ),
    )


def companded(model, seed):
    """For the same rows. A unit after the step weighs as much as 32 counts did."""
    n_features, scaling = len(model.inputs), model.transform.scaling
    cofactors = 2.0 ** np.random.default_rng(seed).integers(-2, 7, n_features)
    step = Compand(columns=tuple(range(n_features)), centres=np.full(n_features, 290), cofactors=cofactors)
    offsets = (scaling.offsets - 300) / 32
    return model.with_transform(steps=(step,), scaling=Scaling(offsets=offsets, scales=scaling.scales * 32))
