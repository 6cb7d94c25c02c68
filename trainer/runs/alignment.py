"""Learning the alignment, as a cascade of regressions on simulated drift.

Registered runs get another mix of classes and a known gain and offset. Each step is the linear map that best undoes
what the steps before it left, so the first steps capture a large drift, the last refine, and all ignore the mix.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq

from plainsvm.dataset import Dataset
from plainsvm.model import Alignment, AlignmentPass, Floats, Ints, Scaling
from plainsvm.prediction.alignment import estimate_correction, positions, survey, take_step
from plainsvm.prediction.mixture import MAX_POSITION
from plainsvm.prediction.runs import split_runs
from plainsvm.trainer.fit.tails import Bulk, has_long_tail
from plainsvm.trainer.runs.drift import random_drift, remix
from plainsvm.trainer.runs.mixture import LEAST_UNIT, FoundParts, describes_classes, find_parts
from plainsvm.trainer.runs.readout import fit_readout
from plainsvm.trainer.runs.registration import register

SOFTNESS = (3.0, 1.0, 0.4)
"""Of each step: the first reaches far, and the last is exact."""
N_SIMULATIONS = 1000
MAX_SIMULATED_ROWS = 400
MAX_SIMULATED_VALUES = 16_000
"""Rows times features of one simulated run."""
MAX_DRIFT = (0.3, 0.6)
"""The simulated drift reaches as far as that of the training runs, within these limits."""
MIX_DEVIATION, PART_DEVIATION = 1.2, 1.5
"""Of the logarithm of a class's share, and of a part's within its class."""
ABSENCE = 0.3
"""The share of simulated runs that lack a class."""
STRETCH_DEVIATION = 0.05
"""Specimens differ: each class moves by up to as much as was seen, and changes its width."""
RIDGE = 0.01
WEIGHT_LEVELS = 127
"""The weights are whole multiples of a power of two, at most so many, so that each takes one byte."""
MAX_READOUT_RUNS, MAX_READOUT_ROWS = 100, 5000


def fit_alignment(data: Dataset, min_rows: int, seed: int, adapts: bool | None = None) -> Alignment:
    """`data` is finite, and each of its runs has at least `min_rows` rows.

    The alignment gets a mixture if that describes the classes well. The stand-ins that calibrate the alarm are told
    by `adapts` what their model got. They are many, so their readout is learned from fewer copies.
    """
    is_stand_in = adapts is not None
    rng = np.random.default_rng(seed)
    codes = np.unique(data.truth.codes, return_inverse=True)[1]
    runs = list(split_runs(data.runs, len(data)).values())
    left_alone = crowded_features(data)
    varies = (np.ptp(data.x, axis=0) > 0) & ~left_alone
    origins, deviations = data.x.mean(axis=0), np.where(np.ptp(data.x, axis=0) > 0, data.x.std(axis=0), 1.0)
    z = (data.x - origins) / deviations * varies
    registration = register(z, codes, runs)
    for rows, gain, offset in zip(runs, registration.gains, registration.offsets, strict=True):
        z[rows] = (gain * z[rows] + offset) * varies

    parts = find_parts(z, codes, rng)
    unit, anchors, u = parts.unit, parts.anchors, np.clip(z / parts.unit, -MAX_POSITION, MAX_POSITION)
    n_rows = min(int(np.median([len(rows) for rows in runs])), MAX_SIMULATED_ROWS)
    n_rows = min(n_rows, max(MAX_SIMULATED_VALUES // len(unit), 200))

    seen = max(np.abs(np.log(registration.gains)).max(), np.abs(registration.offsets).max() / 1.5)
    max_drift = float(np.clip(seen, *MAX_DRIFT))

    centres = np.array([u[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    simulated, drifts = [], []
    # Each part of a class has a share of its own, as debris has beside the other rows of a class "other".
    kinds = _kinds(u, codes, parts)
    class_of_kind = np.append(np.arange(len(centres)), parts.codes)
    is_part = np.arange(len(class_of_kind)) >= len(centres)
    for _ in range(N_SIMULATIONS):
        run = rng.integers(len(runs))
        factors = np.exp(rng.normal(0, MIX_DEVIATION, len(registration.wander)))
        factors[rng.integers(len(factors))] *= 1e-6 if rng.random() < ABSENCE else 1
        factors = factors[class_of_kind] * np.exp(rng.normal(0, PART_DEVIATION, len(is_part)) * is_part)
        rows = runs[run][remix(kinds[runs[run]], factors, n_rows, rng)]
        wander = rng.normal(size=centres.shape) * registration.wander / unit * rng.random()
        stretch = np.exp(rng.normal(0, STRETCH_DEVIATION, centres.shape))
        specimen = stretch[codes[rows]] * u[rows] + (centres * (1 - stretch) + wander)[codes[rows]]
        gain, offset = random_drift(rng.uniform(0, max_drift), 1 / unit, rng)
        simulated.append(np.asfortranarray(gain * specimen + offset))
        drifts.append((gain, offset))
    steps = _fit_steps(anchors, simulated, np.array(drifts), unit, varies)
    scales = 1 / (deviations * unit)
    if adapts is None:
        adapts = describes_classes(parts, u, codes, runs, rng)
    alignment = Alignment(origins=origins, scales=scales, anchors=anchors, steps=steps, min_rows=min_rows)
    if not adapts or left_alone.any():
        return alignment
    samples = [rng.permutation(runs[run])[:MAX_READOUT_ROWS] for run in rng.permutation(len(runs))[:MAX_READOUT_RUNS]]
    aligned = [(_aligned_positions(alignment, data.x[rows]), codes[rows]) for rows in samples]
    readout = fit_readout(parts.mixture, parts.codes, aligned, rng, quick=is_stand_in)
    return alignment.replace(mixture=parts.mixture.replace(readout=readout))


def _aligned_positions(alignment: Alignment, x: Floats) -> Floats:
    correction = estimate_correction(alignment.replace(min_rows=1), x)
    assert correction
    return positions(alignment, correction.aligned(x))


def crowded_features(data: Dataset) -> NDArray[np.bool_]:
    """Those with so long a tail that most classes are narrower than the error of an offset would be."""
    x, codes = data.x, data.truth.codes
    widths = [np.ptp(np.quantile(x[codes == code], [0.25, 0.75], axis=0), axis=0) for code in np.unique(codes)]
    narrow = np.median(widths, axis=0) < LEAST_UNIT * x.std(axis=0)
    return np.asarray(narrow & has_long_tail(x, None, Scaling.fit(x), Bulk.of(x, None)) if narrow.any() else narrow)


def _kinds(u: Floats, codes: Ints, parts: FoundParts) -> Ints:
    """Each row's class or, in a class of several parts, the number of classes plus its nearest part."""
    kinds = codes.copy()
    for code in np.flatnonzero(np.bincount(parts.codes) > 1):
        own = np.flatnonzero(parts.codes == code)
        kinds[codes == code] = codes.max() + 1 + own[vq(u[codes == code], parts.anchors[own])[0]]
    return kinds


def _fit_steps(
    anchors: Floats, simulated: list[Floats], drifts: Floats, unit: Floats, varies: np.ndarray
) -> tuple[AlignmentPass, ...]:
    drift_gains, drift_offsets = drifts[:, 0], drifts[:, 1]
    gains, offsets = np.ones_like(drift_gains), np.zeros_like(drift_offsets)
    steps: list[AlignmentPass] = []
    for softness in SOFTNESS:
        signals = np.array(
            [survey(anchors, softness, g * u + o) for u, g, o in zip(simulated, gains, offsets, strict=True)]
        )
        # Which anchors are occupied shows a large drift, but also the mix, so only the first step may look.
        used = signals[..., : 1 + 2 * len(anchors)] if steps else signals
        left_gains, left_offsets = gains * drift_gains, gains * drift_offsets + offsets
        wanted = np.stack([1 / left_gains - 1, -left_offsets / left_gains * unit], axis=-1)
        maps = np.array([_robust_ridge(used[:, j], wanted[:, j]) * varies[j] for j in range(len(unit))])
        gain, offset = _in_bytes(maps[..., 0]), _in_bytes(maps[..., 1] / unit[:, None])
        steps.append(AlignmentPass(gain=gain, offset=offset, softness=softness))
        gains, offsets = take_step(steps[-1], signals, gains, offsets)
    return tuple(steps)


def _in_bytes(weights: Floats) -> Floats:
    step = 2.0 ** np.ceil(np.log2(max(np.abs(weights).max(), 2.0**-8) / WEIGHT_LEVELS))
    return np.asarray(np.rint(weights / step) * step + 0.0)


def _robust_ridge(signals: Floats, wanted: Floats) -> Floats:
    """Runs that were never captured must not set the map for the rest, so large errors lose weight."""
    weights = np.ones(len(signals))
    for _ in range(4):
        weighted = signals.T * (weights / weights.sum())
        solution = np.linalg.solve(weighted @ signals + RIDGE * np.eye(signals.shape[1]), weighted @ wanted)
        errors = ((signals @ solution - wanted) ** 2).sum(axis=1)
        weights = 1 / (errors + 10 * np.median(errors) + 1e-12)
    return np.asarray(solution, dtype=np.float64)
