"""How accuracy and the alarm respond when every measurement is disturbed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Model, Value
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult
from plainsvm.progress import advance
from plainsvm.validation.metrics.evaluation import true_classes

Disturbance = Literal["gain", "offset", "noise"]
Predict = Callable[[Dataset], tuple[Prediction, list[RunResult]]]

AMOUNTS: dict[Disturbance, tuple[float, ...]] = {
    "gain": (0.8, 0.9, 0.95, 1.0, 1.05, 1.1, 1.2),
    "offset": (-0.5, -0.25, -0.1, 0.0, 0.1, 0.25, 0.5),
    "noise": (0.0, 0.05, 0.1, 0.2, 0.3, 0.5),
}
"""Gain is a factor. Offset and the deviation of the noise are in standard deviations of each feature."""
KERNEL_BUDGET = 10**8
"""Multiplications for one step. A large model or data set is swept over a sample."""
FEWEST_ROWS, MOST_ROWS = 1_000, 50_000


class Step(Value):
    amount: float
    accuracy: float
    unclassified: float
    """The share of rows that were given no class."""
    flagged: float | None
    """The share of runs that were called unreliable; None where no run has a verdict."""


class Robustness(Value):
    rows: int
    seed: int
    sweeps: dict[Disturbance, list[Step]]


def sweep(model: Model, data: Dataset, predict: Predict, seed: int) -> Robustness:
    rng = np.random.default_rng(seed)
    rows = _sample(model, data, rng)
    truth, data = true_classes(model, data.truth)[1][rows], data.take(rows)
    finite = np.ma.masked_invalid(data.x)
    deviations, noise = finite.std(axis=0).filled(0), rng.normal(size=data.x.shape)
    counts = (finite == np.rint(finite)).all(axis=0).filled(False)

    def disturbed(kind: Disturbance, amount: float) -> Floats:
        x = data.x * amount if kind == "gain" else data.x + amount * deviations * (noise if kind == "noise" else 1)
        return np.where(counts, np.rint(x), x)

    sweeps: dict[Disturbance, list[Step]] = {}
    for kind, amounts in AMOUNTS.items():
        advance("sweeping gain, offset and noise", len(sweeps), len(AMOUNTS))
        sweeps[kind] = [_step(amount, truth, *predict(replace(data, x=disturbed(kind, amount)))) for amount in amounts]
    return Robustness(rows=len(data), seed=seed, sweeps=sweeps)


def _step(amount: float, truth: Ints, prediction: Prediction, results: list[RunResult]) -> Step:
    verdicts = [result.reliable for result in results]
    return Step(
        amount=amount,
        accuracy=float(np.mean(prediction.class_index == truth)),
        unclassified=float(np.mean(prediction.class_index < 0)),
        flagged=verdicts.count(False) / len(verdicts) if any(v is not None for v in verdicts) else None,
    )


def _sample(model: Model, data: Dataset, rng: np.random.Generator) -> Ints:
    """Whole runs are drawn, since the alarm and the alignment depend on all of a run's rows."""
    most = int(np.clip(KERNEL_BUDGET // (model.n_vectors * len(model.inputs)), FEWEST_ROWS, MOST_ROWS))
    if len(data) <= most:
        return np.arange(len(data))
    if data.runs is None or not (model.alarm or model.alignment):
        return np.sort(rng.choice(len(data), most, replace=False))
    order = rng.permutation(np.unique(data.runs.codes))
    enough = np.searchsorted(np.bincount(data.runs.codes)[order].cumsum(), most) + 1
    return np.flatnonzero(np.isin(data.runs.codes, order[:enough]))
