"""A Compand in the place of the full model's logarithms, which cost a small chip several times as much."""

from dataclasses import replace

import numpy as np

from plainsvm.model import Floats, Model, Scaling
from plainsvm.model.steps import Asinh, Compand, Log
from plainsvm.model.steps.compand import companded
from plainsvm.trainer.compaction.students.normalisation import Normalisation, without_warps
from plainsvm.trainer.fit.logistic import Reals

MOST_FEATURES = 200
"""The weighted sum of more would not fit 32 bits."""
OCTAVES = 16
"""Cofactors are tried from the span of a feature down, by so many halvings."""
AS_ALIKE = 1e-3
"""Of cofactors whose correlation is so near the best, the least leaves the weights most bits."""


def can_compand(model: Model) -> bool:
    warps = model.transform.final_warps
    return (
        bool(warps) and all(isinstance(w, Asinh | Log) for w in warps) and model.transform.n_features <= MOST_FEATURES
    )


def for_companding(given: Normalisation, points: Reals, counts: Floats) -> Normalisation:
    """Every feature is companded, so all get one format. `counts` is what a count of each is worth before that."""
    bare, z = without_warps(given.transform), points.astype(np.float64)
    features = given.features(points, bare)
    at_zero = given.features(given.transform.scaling.apply(np.zeros((1, z.shape[1]))), bare)
    centres = np.rint(np.vstack([at_zero, np.median(features, axis=0)]) / counts) * counts
    centres = np.clip(centres, *np.rint([features.min(axis=0), features.max(axis=0)] / counts) * counts)
    step = Compand.over({j: _likest_curve(features[:, j], z[:, j], centres[:, j]) for j in range(z.shape[1])})
    values = step.apply(features)
    scales = np.divide(z.std(axis=0), values.std(axis=0), out=np.zeros(z.shape[1]), where=np.ptp(values, axis=0) > 0)
    scaling = Scaling(offsets=values.mean(axis=0), scales=scales)
    return replace(given, transform=bare.replace(steps=(*bare.steps, step), scaling=scaling))


def _likest_curve(feature: Floats, warped: Floats, centres: Floats) -> tuple[float, float]:
    """The centre and the cofactor with which the companded feature correlates best with the warped one."""
    if np.ptp(feature) == 0 or np.ptp(warped) == 0:
        return float(centres[0]), 1.0
    cofactors = np.ldexp(1.0, np.frexp(np.ptp(feature))[1] + np.arange(-OCTAVES, 1))
    curves = companded((feature - centres[:, None]) / cofactors[:, None, None])
    curves -= curves.mean(axis=2, keepdims=True)
    alike = np.abs(curves @ warped) / np.maximum(np.linalg.norm(curves, axis=2), 1e-30)
    octave = int(np.argmax(alike.max(axis=1) >= (1 - AS_ALIKE) * alike.max()))
    return float(centres[alike[octave].argmax()]), float(cofactors[octave])
