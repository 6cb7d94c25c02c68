"""Learning the alignment, as a cascade of regressions on simulated drift.

Registered runs get another mix of classes and a known gain and offset. Each step is the linear map that best undoes
what the steps before it left, so the first steps capture a large drift, the last refine, and all ignore the mix.
"""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from plainsvm.dataset import Dataset
from plainsvm.model import Alignment, AlignmentPass, Floats, Ints
from plainsvm.prediction.alignment import MAX_POSITION, survey, take_step
from plainsvm.prediction.runs import split_runs
from plainsvm.trainer.runs.drift import random_drift, remix
from plainsvm.trainer.runs.registration import register

N_STEPS = 6
N_ANCHORS = 20
N_SIMULATIONS = 600
MAX_SIMULATED_ROWS = 1000
MAX_SIMULATED_VALUES = 16_000
"""Rows times features of one simulated run."""
MAX_DRIFT = (0.3, 0.6)
"""The simulated drift reaches as far as that of the training runs, within these limits."""
MIX_DEVIATION = 1.2
"""Of the logarithm of a class's share."""
ABSENCE = 0.3
"""The share of simulated runs that lack a class."""
MAX_WANDER = 1.5
STRETCH_DEVIATION = 0.05
"""Specimens differ: each class moves by up to MAX_WANDER times what was seen, and changes its width."""
RIDGE = 5e-4


def fit_alignment(data: Dataset, min_rows: int, seed: int) -> Alignment:
    """`data` is finite, and each of its runs has at least `min_rows` rows."""
    rng = np.random.default_rng(seed)
    codes = np.unique(data.truth.codes, return_inverse=True)[1]
    runs = list(split_runs(data.runs, len(data)).values())
    varies = np.ptp(data.x, axis=0) > 0
    origins, deviations = data.x.mean(axis=0), np.where(varies, data.x.std(axis=0), 1.0)
    z = (data.x - origins) / deviations
    registration = register(z, codes, runs)
    for rows, gain, offset in zip(runs, registration.gains, registration.offsets, strict=True):
        z[rows] = gain * z[rows] + offset

    anchors, unit = _place_anchors(z, codes, rng)
    anchors, u = (np.clip(points / unit, -MAX_POSITION, MAX_POSITION) for points in (anchors, z))
    n_rows = min(int(np.median([len(rows) for rows in runs])), MAX_SIMULATED_ROWS)
    n_rows = min(n_rows, max(MAX_SIMULATED_VALUES // len(unit), 200))

    seen = max(np.abs(np.log(registration.gains)).max(), np.abs(registration.offsets).max() / 1.5)
    max_drift = float(np.clip(seen, *MAX_DRIFT))

    centres = np.array([u[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    simulated, drifts = [], []
    for _ in range(N_SIMULATIONS):
        run = rng.integers(len(runs))
        factors = np.exp(rng.normal(0, MIX_DEVIATION, len(registration.wander)))
        factors[rng.integers(len(factors))] *= 1e-6 if rng.random() < ABSENCE else 1
        rows = runs[run][remix(codes[runs[run]], factors, n_rows, rng)]
        wander = rng.normal(size=centres.shape) * registration.wander / unit * rng.uniform(0, MAX_WANDER)
        stretch = np.exp(rng.normal(0, STRETCH_DEVIATION, centres.shape))
        specimen = stretch[codes[rows]] * u[rows] + (centres * (1 - stretch) + wander)[codes[rows]]
        gain, offset = random_drift(rng.uniform(0, max_drift), 1 / unit, rng)
        simulated.append(np.asfortranarray(gain * specimen + offset))
        drifts.append((gain, offset))
    steps = _fit_steps(anchors, simulated, np.array(drifts), unit, varies)
    scales = 1 / (deviations * unit)
    return Alignment(origins=origins, scales=scales, anchors=anchors, steps=steps, min_rows=min_rows)


def _place_anchors(z: Floats, codes: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """As many anchors in a rare class as in a common one, and each feature's deviation about them."""
    n_classes = int(codes.max()) + 1
    anchors, variances = [], []
    for code in range(n_classes):
        rows = z[rng.permutation(np.flatnonzero(codes == code))[:2000]]
        count = min(max(N_ANCHORS // n_classes, 2), len(np.unique(rows, axis=0)))
        with warnings.catch_warnings(action="ignore"):  # of an empty cluster, which is dropped
            centres, member = kmeans2(rows, count, iter=20, minit="++", seed=rng)
        anchors.append(centres[np.unique(member)])
        variances.append(((rows - centres[member]) ** 2).mean(axis=0))
    return np.vstack(anchors), np.maximum(np.sqrt(np.mean(variances, axis=0)), 0.1)


def _fit_steps(
    anchors: Floats, simulated: list[Floats], drifts: Floats, unit: Floats, varies: np.ndarray
) -> tuple[AlignmentPass, ...]:
    drift_gains, drift_offsets = drifts[:, 0], drifts[:, 1]
    gains, offsets = np.ones_like(drift_gains), np.zeros_like(drift_offsets)
    steps: list[AlignmentPass] = []
    for _ in range(N_STEPS):
        signals = np.array([survey(anchors, g * u + o) for u, g, o in zip(simulated, gains, offsets, strict=True)])
        # Which anchors are occupied shows a large drift, but also the mix, so only the first step may look.
        used = signals[..., : 1 + 2 * len(anchors)] if steps else signals
        left_gains, left_offsets = gains * drift_gains, gains * drift_offsets + offsets
        wanted = np.stack([1 / left_gains - 1, -left_offsets / left_gains * unit], axis=-1)
        maps = np.array([_robust_ridge(used[:, j], wanted[:, j]) * varies[j] for j in range(len(unit))])
        steps.append(AlignmentPass(gain=maps[..., 0], offset=maps[..., 1] / unit[:, None]))
        gains, offsets = take_step(steps[-1], signals, gains, offsets)
    return tuple(steps)


def _robust_ridge(signals: Floats, wanted: Floats) -> Floats:
    """Runs that were never captured must not set the map for the rest, so large errors lose weight."""
    weights = np.ones(len(signals))
    for _ in range(4):
        weighted = signals.T * (weights / weights.sum())
        solution = np.linalg.solve(weighted @ signals + RIDGE * np.eye(signals.shape[1]), weighted @ wanted)
        errors = ((signals @ solution - wanted) ** 2).sum(axis=1)
        weights = 1 / (errors + 10 * np.median(errors) + 1e-12)
    return np.asarray(solution, dtype=np.float64)
