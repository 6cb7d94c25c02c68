"""How accuracy and the alarm respond when every measurement is disturbed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Model, Value
from plainsvm.progress import advance
from plainsvm.validation.evaluation import Evaluation

Disturbance = Literal["gain", "offset", "noise"]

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


def sweep(model: Model, data: Dataset, evaluate: Callable[[Dataset], Evaluation], seed: int) -> Robustness:
    rng = np.random.default_rng(seed)
    data = _sample(model, data, rng)
    finite = np.ma.masked_invalid(data.x)
    deviations, noise = finite.std(axis=0).filled(0), rng.normal(size=data.x.shape)
    counts = (finite == np.rint(finite)).all(axis=0).filled(False)

    def disturbed(kind: Disturbance, amount: float) -> Floats:
        x = data.x * amount if kind == "gain" else data.x + amount * deviations * (noise if kind == "noise" else 1)
        return np.where(counts, np.rint(x), x)

    sweeps: dict[Disturbance, list[Step]] = {}
    for kind, amounts in AMOUNTS.items():
        advance("sweeping gain, offset and noise", len(sweeps), len(AMOUNTS))
        sweeps[kind] = [_step(amount, evaluate(replace(data, x=disturbed(kind, amount)))) for amount in amounts]
    return Robustness(rows=len(data), seed=seed, sweeps=sweeps)


def _step(amount: float, evaluation: Evaluation) -> Step:
    verdicts = [run.reliable for run in evaluation.runs or []]
    return Step(
        amount=amount,
        accuracy=evaluation.accuracy,
        unclassified=evaluation.unclassified_share,
        flagged=verdicts.count(False) / len(verdicts) if any(v is not None for v in verdicts) else None,
    )


def _sample(model: Model, data: Dataset, rng: np.random.Generator) -> Dataset:
    """Whole runs are drawn, since the alarm and the alignment depend on all of a run's rows."""
    most = int(np.clip(KERNEL_BUDGET // (model.n_vectors * len(model.features)), FEWEST_ROWS, MOST_ROWS))
    if len(data) <= most:
        return data
    if data.runs is None or not (model.alarm or model.alignment):
        return data.take(np.sort(rng.choice(len(data), most, replace=False)))
    order = rng.permutation(np.unique(data.runs.codes))
    enough = np.searchsorted(np.bincount(data.runs.codes)[order].cumsum(), most) + 1
    return data.take(np.isin(data.runs.codes, order[:enough]))
