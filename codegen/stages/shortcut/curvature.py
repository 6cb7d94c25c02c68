"""Limits on the second derivatives of a model's scores along each scaled feature."""

from typing import assert_never

import numpy as np

from plainsvm.model import Expansion, Floats, Model
from plainsvm.prediction.scores import gram

_TANH_CURVATURE = 0.77
"""|tanh''| is at most 4 / √27."""
_GRAM_ROWS = 256
_GRAM_ERROR = 1e-9
"""Far more than float64 errs by in one Gaussian kernel and its share of a sum."""


def curvature(model: Model, box: Floats) -> Floats:
    """(features, scores): no |∂²score / ∂z[j]²| is larger while z is in the box, which is (2, features)."""
    transform = model.transform
    directions = transform.projection.matrix if transform.projection else np.eye(transform.n_features)
    middle, radii = transform.projected(box.mean(axis=0)), np.abs(directions) @ (box[1] - box[0]) / 2
    return np.asarray(sum(_of_expansion(expansion, directions, middle, radii) for expansion in model.expansions))


def _of_expansion(expansion: Expansion, directions: Floats, middle: Floats, radii: Floats) -> Floats:
    """u lies within `radii` of `middle`, and `directions` is ∂u / ∂z."""
    kernel, centres, factors = expansion.kernel, expansion.centres, expansion.factors()
    sizes, used = abs(expansion.coefficients).T, [product[0] for product in factors]
    slopes = kernel.gamma * centres @ directions[used]  # of the argument of a kernel of s·t
    match kernel.kind:
        case "linear":  # only a product of two features bends
            bends = np.array([2 * np.abs(directions[list(pair)].prod(axis=0)) * (len(pair) > 1) for pair in factors])
            return np.asarray((np.abs(expansion.coefficients.T @ centres) @ bends).T)
        case "poly":
            largest = np.abs(kernel.gamma * centres @ middle[used] + kernel.coef0)
            largest += kernel.gamma * np.abs(centres) @ radii[used]
            bends = kernel.degree * (kernel.degree - 1) * largest ** max(kernel.degree - 2, 0)
            return np.asarray((sizes @ (bends[:, None] * slopes**2)).T)
        case "sigmoid":
            return np.asarray((sizes @ (_TANH_CURVATURE * slopes**2)).T)
        case "rbf":
            # One Gaussian bends by at most 2 gamma. By Cauchy-Schwarz in the kernel's space, their sum bends by at
            # most √12 gamma times its norm there, which is far less where the coefficients cancel.
            totals = sizes @ np.ones(len(centres))
            norms = np.sqrt(np.abs(_squared_norms(expansion)) + _GRAM_ERROR * totals**2)
            lengths = np.square(directions[used]).sum(axis=0)
            return np.asarray(kernel.gamma * np.outer(lengths, np.minimum(2 * totals, np.sqrt(12) * norms)))
        case "custom":
            raise AssertionError("no code is generated for it")
        case _:
            assert_never(kernel.kind)


def _squared_norms(expansion: Expansion) -> Floats:
    centres, weights = expansion.centres, expansion.coefficients.toarray()
    parts = (slice(start, start + _GRAM_ROWS) for start in range(0, len(centres), _GRAM_ROWS))
    return np.asarray(
        sum((weights[part] * (gram(expansion.kernel, centres[part], centres) @ weights)).sum(axis=0) for part in parts)
    )
