"""The function of a FunctionTransformer, which is known only by the values that it gives."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plainsvm.model import Floats
from plainsvm.model.steps import Asinh, Log, Warp
from plainsvm.trainer.importers.affine import Affine, Unsupported

SIZES = 10 ** np.linspace(-6, 12, 73)
TRIAL_VALUES = np.concatenate([-SIZES, [0], SIZES])
LEAST_ARGUMENT = 1e-300
BASES = (np.e, 2, 10)


def through_function(affine: Affine, function: Callable[[Floats], Any]) -> Affine:
    """It must equal asinh(x / cofactor) or a logarithm of x + shift at every trial value at which it is finite."""
    x = np.tile(TRIAL_VALUES[:, None], affine.width)
    with np.errstate(all="ignore"):
        try:
            given = np.asarray(function(x.copy()), dtype=np.float64)
        except Exception:  # it is the user's code
            given = np.empty(0)
        defined = np.isfinite(given)
        if given.shape == x.shape and defined[-1].all():
            for step, factor in _candidates(x[-1, 0], given):
                if np.allclose(step.apply(x)[defined] * factor, given[defined], rtol=1e-9, atol=1e-12):
                    return affine.warped(step).scaled(multiply=factor)
    raise Unsupported("its FunctionTransformer is none of log, log1p, log2, log10, log(x + a) and arcsinh(x / a)")


def _candidates(greatest: float, given: Floats) -> Iterator[tuple[Warp, float]]:
    """The steps, each with a factor, that fit the values at 1 and at the greatest trial value."""
    cofactors = _tidy(greatest / np.sinh(given[-1]))
    if ((cofactors > 1e-100) & (cofactors < 1e100)).all():
        yield Asinh.over({j: (0, cofactor) for j, cofactor in enumerate(cofactors)}), 1.0
    at_one = given[np.abs(TRIAL_VALUES - 1).argmin()]
    for base in BASES:
        shifts = _tidy(np.round(base**at_one - 1, 14))
        if (np.abs(shifts) < 1e100).all():
            floors = np.maximum(np.abs(shifts) * 2**-40, LEAST_ARGUMENT) - shifts
            yield Log.over(dict(enumerate(zip(floors, shifts, strict=True)))), 1 / np.log(base)


def _tidy(numbers: Floats) -> Floats:
    """Without the noise in their last digits."""
    return np.array([float(f"{number:.12g}") for number in numbers])
