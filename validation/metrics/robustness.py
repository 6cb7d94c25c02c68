"""How accuracy, the counts and the alarm respond when all measurements are disturbed, or those of one channel."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Model, Value
from plainsvm.prediction.counts import percentages_of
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
OF_ONE_CHANNEL: tuple[tuple[Disturbance | Literal["stuck"], float], ...] = (
    *(("gain", 0.9), ("gain", 1.1), ("offset", -0.25), ("offset", 0.25)),
    *(("noise", 0.3), ("stuck", 0)),
)
"""A channel that is stuck gives its median in every row."""
KERNEL_BUDGET = 10**8
"""Multiplications for one step. A large model or data set is swept over a sample."""
FEWEST_ROWS, MOST_ROWS = 1_000, 50_000
CHANNELS_IN_BUDGET, FEWEST_CHANNELS, MOST_CHANNELS = 2, 6, 64
"""The rows of so many steps are shared among the channels. Where that is too little, only some are disturbed."""
MOST_OPERATIONS, FEWEST_ROWS_IF_HUGE = 3 * 10**8, 100
"""For one step. This limit comes before FEWEST_ROWS, which a model with very many features or classes cannot afford."""
TRANSFER_OPERATIONS = 100
"""What it takes to give the code a value, or to read one of its scores."""


class SweepPoint(Value):
    amount: float
    accuracy: float
    unclassified: float
    """The share of rows that were given no class."""
    flagged: float | None
    """The share of runs that were called unreliable; None where no run has a verdict."""
    shift: float | None = None
    shifted_class: str | None = None
    """The most that any class's fraction moved in a run that was flagged neither before nor after, if there is one."""


class ChannelPoint(SweepPoint):
    channel: str
    disturbance: Disturbance | Literal["stuck"]


class Robustness(Value):
    rows: int
    seed: int
    sweeps: dict[Disturbance, list[SweepPoint]]
    whole_runs: int | None = None
    """The runs that those rows are, where a sample was drawn by runs."""


class ChannelRobustness(Value):
    rows: int
    whole_runs: int | None
    accuracy: float
    """Of those rows, undisturbed."""
    steps: list[ChannelPoint]


def affordable_rows(model: Model) -> int:
    return int(np.clip(KERNEL_BUDGET // (model.n_vectors * len(model.inputs)), FEWEST_ROWS, MOST_ROWS))


def _row_limit(model: Model, as_in_0_2: bool, steps: int = 1) -> int:
    """The rows that MOST_OPERATIONS pays for, in each of so many steps. 0.2.0 had no such limit."""
    if as_in_0_2:
        return MOST_ROWS
    kernels = sum(part.centres.size for part in model.expansions) + model.n_vectors * len(model.classes)
    operations = kernels + TRANSFER_OPERATIONS * (model.row_length + model.n_scores)
    return max(MOST_OPERATIONS // (steps * operations), FEWEST_ROWS_IF_HUGE)


class _Sample:
    """Some test rows, and what they give when they are disturbed."""

    def __init__(self, model: Model, data: Dataset, predict: Predict, most: int, seed: int, with_mended: bool) -> None:
        self.with_mended = with_mended
        """Whether a flagged run that a disturbance mends counts for the shift, as it did in 0.2.0."""
        rng = np.random.default_rng(seed)
        rows, self.whole_runs = _draw(model, data, most, rng)
        self.model, self.predict, self.data = model, predict, data.take(rows)
        self.truth = true_classes(model, data.truth)[1][rows]
        finite = np.ma.masked_invalid(self.data.x)
        self.deviations, self.noise = finite.std(axis=0).filled(0), rng.normal(size=finite.shape)
        self.medians = np.array([np.median(column.compressed()) if column.count() else 0 for column in finite.T])
        self.are_counts = (finite == np.rint(finite)).all(axis=0).filled(False)
        self.on_grid = np.resize([given.on_grid for given in model.inputs], finite.shape[1])
        self.steps = np.resize([given.count_value if given.on_grid else 1 for given in model.inputs], finite.shape[1])
        self.undisturbed = predict(self.data)

    def disturbed(self, kind: str, amount: float) -> Floats:
        x = self.data.x
        if kind == "stuck":
            x = np.broadcast_to(self.medians, x.shape)
        elif kind == "gain":
            x = x * amount
        else:
            x = x + amount * self.deviations * (self.noise if kind == "noise" else 1)
        return np.where(self.are_counts, np.rint(x), np.where(self.on_grid, np.rint(x / self.steps) * self.steps, x))

    def step(self, amount: float, x: Floats) -> SweepPoint:
        is_undisturbed = np.array_equal(x, self.data.x)
        prediction, results = self.undisturbed if is_undisturbed else self.predict(replace(self.data, x=x))
        verdicts = [result.reliable for result in results]
        before, after = (percentages_of(np.array([r.counts for r in runs])) for runs in (self.undisturbed[1], results))
        # A run that was flagged undisturbed has no value to move from: the disturbance may as well have mended it.
        counted = [self.with_mended or run.reliable is not False for run in self.undisturbed[1]]
        passed = [counts and verdict is not False for counts, verdict in zip(counted, verdicts, strict=True)]
        shifts = np.nan_to_num(after - before)[passed] / 100
        run, k = np.unravel_index(np.abs(shifts).argmax(), shifts.shape) if shifts.size else (None, 0)
        return SweepPoint(
            amount=amount,
            accuracy=float(np.mean(prediction.class_index == self.truth)),
            unclassified=float(np.mean(prediction.class_index < 0)),
            flagged=verdicts.count(False) / len(verdicts) if any(v is not None for v in verdicts) else None,
            shift=None if run is None else shifts[run, k],
            shifted_class=str(self.model.classes[k]) if shifts.any() else None,
        )


def sweep(model: Model, data: Dataset, predict: Predict, seed: int, as_in_0_2: bool = False) -> Robustness:
    """All channels at once. `as_in_0_2` measures as that release did, for an audit of its packs."""
    rows = min(affordable_rows(model), _row_limit(model, as_in_0_2))
    sample = _Sample(model, data, predict, rows, seed, with_mended=as_in_0_2)
    sweeps: dict[Disturbance, list[SweepPoint]] = {}
    for kind, amounts in AMOUNTS.items():
        advance("sweeping gain, offset and noise", len(sweeps), len(AMOUNTS))
        sweeps[kind] = [sample.step(amount, sample.disturbed(kind, amount)) for amount in amounts]
    return Robustness(rows=len(sample.data), seed=seed, sweeps=sweeps, whole_runs=sample.whole_runs)


def sweep_channels(
    model: Model, data: Dataset, predict: Predict, seed: int, as_in_0_2: bool = False
) -> ChannelRobustness:
    """One channel at a time."""
    budget = CHANNELS_IN_BUDGET * min(affordable_rows(model), _row_limit(model, as_in_0_2))
    fewest = min(FEWEST_ROWS, _row_limit(model, as_in_0_2, steps=FEWEST_CHANNELS // CHANNELS_IN_BUDGET))
    n_channels = len(model.inputs)
    sample = _Sample(model, data, predict, max(budget // n_channels, fewest), seed, with_mended=as_in_0_2)
    channel_of = np.arange(data.x.shape[1]) % n_channels  # a window has each channel many times
    count = np.clip(budget // len(sample.data), FEWEST_CHANNELS, MOST_CHANNELS)
    channels = np.sort(np.argsort(-np.bincount(channel_of, _separation(sample)), kind="stable")[:count])
    steps = {}
    for number, (kind, amount) in enumerate(OF_ONE_CHANNEL):
        advance("disturbing one channel at a time", number, len(OF_ONE_CHANNEL))
        disturbed = sample.disturbed(kind, amount)
        for j in channels:
            found = sample.step(amount, np.where(channel_of == j, disturbed, sample.data.x))
            steps[j, number] = ChannelPoint(channel=model.inputs[j].name, disturbance=kind, **dict(found))
    return ChannelRobustness(
        rows=len(sample.data),
        whole_runs=sample.whole_runs,
        accuracy=sample.step(0, sample.data.x).accuracy,
        steps=[steps[key] for key in sorted(steps)],
    )


def _separation(sample: _Sample) -> Floats:
    """For each column, the share of its variance that lies between the classes."""
    x = np.nan_to_num(sample.data.x - sample.medians, posinf=0, neginf=0)
    x -= x.mean(axis=0)
    between = sum(x[sample.truth == k].sum(axis=0) ** 2 / n for k, n in enumerate(np.bincount(sample.truth)) if n)
    return np.asarray(between / np.maximum((x**2).sum(axis=0), np.finfo(np.float64).tiny)).round(9)


def _draw(model: Model, data: Dataset, most: int, rng: np.random.Generator) -> tuple[Ints, int | None]:
    """Whole runs are drawn, and counted, where the alarm or the alignment depends on all of a run's rows."""
    if len(data) <= most:
        return np.arange(len(data)), None
    if data.runs is None or not (model.alarm or model.alignment):
        return np.sort(rng.choice(len(data), most, replace=False)), None
    order = rng.permutation(np.unique(data.runs.codes))
    drawn = order[: np.searchsorted(np.bincount(data.runs.codes)[order].cumsum(), most) + 1]
    return np.flatnonzero(np.isin(data.runs.codes, drawn)), len(drawn)
