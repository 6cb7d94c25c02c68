"""Held-out runs as they are, with other mixes of classes, and with simulated faults: what the alarm learns from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Label, Model
from plainsvm.runs import correction_size, leads, predict_runs
from plainsvm.trainer.runs.drift import random_drift, remix

MAX_RUN_ROWS = 3000
FAULTY_ROWS = 400
MAX_DRIFT, MAX_NOISE = 0.5, 1.0
"""The noise is in standard deviations of a feature."""
SEVERE = 4
"""Some faults are this much larger, so that even a model of well separated classes fails."""
Kind = Literal["real", "remixed", "faulty"]


@dataclass(frozen=True, eq=False)
class Trial:
    """One run as a model saw it, with the corrected rows."""

    run: str
    kind: Kind
    x: Floats
    class_index: Ints
    lead: Floats
    correct: np.ndarray
    correction: Floats | None

    @property
    def accuracy(self) -> float:
        return float(self.correct.mean())

    @property
    def rejected(self) -> float:
        return float((self.class_index < 0).mean())


@dataclass(frozen=True, eq=False)
class Bench:
    """A model that is on trial, which may lack some classes of the `final` one, and align in another unit."""

    model: Model
    final: Model
    means: Floats
    deviations: Floats

    def trials(self, name: str, run: Dataset, n_mixes: int, n_faults: int, seed: list[int]) -> Iterator[Trial]:
        rng = np.random.default_rng(seed)
        run = run.take(rng.permutation(len(run))[:MAX_RUN_ROWS])
        codes, n_classes = run.truth.codes, len(run.truth.values)
        truth = _indexes(run.truth.values, self.final.classes, missing=-2)[codes]
        real = self._observe(name, "real", run.x, truth)
        yield real

        for index in range(n_mixes):
            factors = np.exp(rng.normal(0, 0.8, n_classes)) if index % 2 else np.ones(n_classes)
            factors[rng.choice(np.unique(codes))] *= rng.choice([1e-6, 1 / 3, 3, 5])
            rows = remix(codes, factors, min(len(run), MAX_RUN_ROWS // 3), rng)
            if self.model.alignment:
                yield self._observe(name, "remixed", run.x[rows], truth[rows])
            else:
                yield Trial(
                    name, "remixed", real.x[rows], real.class_index[rows], real.lead[rows], real.correct[rows], None
                )

        for _ in range(n_faults):
            rows = rng.permutation(len(run))[:FAULTY_ROWS]
            yield self._observe(name, "faulty", self._spoil(run.x[rows], rng), truth[rows])

    def _spoil(self, x: Floats, rng: np.random.Generator) -> Floats:
        """Drift, noise or both, in some or all features. Most are small, near the border that is to be learned."""
        drift, noise = rng.random(2) ** 1.5 * [(1, 0), (1, 0), (0, 1), (1, 1)][rng.integers(4)]
        severity = SEVERE if rng.random() < 0.12 else 1
        gain, offset = random_drift(severity * MAX_DRIFT * drift, self.deviations, rng)
        jitter = rng.normal(size=x.shape) * severity * MAX_NOISE * noise * rng.random(x.shape[1]) * self.deviations
        hit = rng.permutation(x.shape[1]) < (x.shape[1] if rng.random() < 0.5 else rng.integers(x.shape[1]) + 1)
        return np.where(hit, gain * (x - self.means) + self.means + offset + jitter, x)

    def _observe(self, name: str, kind: Kind, x: Floats, truth: Ints) -> Trial:
        prediction, (result,) = predict_runs(self.model, x)
        class_index = np.append(_indexes(self.model.classes, self.final.classes, missing=-1), -1)[
            prediction.class_index
        ]
        size = None
        if self.final.alignment and result.correction:
            x, size = result.correction.apply(x), correction_size(self.final.alignment, result.correction)
        return Trial(name, kind, x, class_index, leads(self.model, prediction), class_index == truth, size)


def _indexes(labels: tuple[Label, ...], classes: tuple[Label, ...], missing: int) -> Ints:
    places = {str(label): index for index, label in enumerate(classes)}
    return np.array([places.get(str(label), missing) for label in labels])
