"""Held-out runs as they are, with other mixes of classes, and with simulated faults: what the alarm learns from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from plainsvm.dataset import Dataset
from plainsvm.model import Floats, Ints, Model
from plainsvm.model.names import label_indexes
from plainsvm.prediction.alarm import all_leads
from plainsvm.prediction.alignment import correction_size
from plainsvm.prediction.runs import classify_runs
from plainsvm.trainer.runs.drift import lose_channel, other_site, random_drift, remix

MAX_RUN_ROWS = 3000
FAULTY_ROWS = 400
MAX_DRIFT, MAX_NOISE = 0.5, 1.0
"""The noise is in standard deviations of a feature."""
SEVERE = 4
"""Some faults are this much larger, so that even a model of well separated classes fails."""
SOUND_SHARE, LOST_SHARE = 0.3, 0.25
"""Of the runs from a simulated laboratory, those without a fault; and of the faults, those that lose a channel."""
Kind = Literal["real", "remixed", "faulty", "lacking"]
"""A lacking run is without one of its classes."""


@dataclass(frozen=True, eq=False)
class TrialRun:
    """One run as a model saw it, with the aligned rows."""

    run: str
    kind: Kind
    correction: Floats | None
    x: Floats
    class_index: Ints
    lead: Floats
    truth: Ints

    @property
    def correct(self) -> np.ndarray:
        return np.asarray(self.class_index == self.truth)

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

    def trials(self, name: str, run: Dataset, n_mixes: int, n_faults: int, seed: list[int]) -> list[TrialRun]:
        rng = np.random.default_rng(seed)
        run = run.take(rng.permutation(len(run))[:MAX_RUN_ROWS])
        codes, n_classes = run.truth.codes, len(run.truth.values)
        truth = label_indexes(self.final.classes, run.truth.values)[codes]
        truth[truth < 0] = -2  # −1 is the class of a rejected row, which is never right
        cases: list[tuple[Kind, Floats, Ints]] = [("real", run.x, truth)]

        mixes: list[tuple[Kind, Ints]] = []
        n_mixed = min(len(run), MAX_RUN_ROWS // 3)
        for index in range(n_mixes):
            factors = np.exp(rng.normal(0, 0.8, n_classes)) if index % 2 else np.ones(n_classes)
            factors[rng.choice(np.unique(codes))] *= rng.choice([1e-6, 1 / 3, 3, 5])
            mixes.append(("remixed", remix(codes, factors, n_mixed, rng)))
        for _ in range(n_faults):
            rows = rng.permutation(len(run))[:FAULTY_ROWS]
            x = other_site(run.x[rows], codes[rows], rng)
            cases.append(("faulty", x if rng.random() < SOUND_SHARE else self._spoil(x, rng), truth[rows]))
        for code in rng.permutation(np.unique(codes))[: -(-n_mixes // 2)] if np.ptp(codes) else ():
            mixes.append(("lacking", np.flatnonzero(codes != code)[:n_mixed]))

        if self.model.alignment:
            cases += [(kind, run.x[rows], truth[rows]) for kind, rows in mixes]
            return list(self._observe(name, cases))
        real, *faulty = self._observe(name, cases)  # without alignment, no row's class depends on the mix
        remixed = (
            TrialRun(name, kind, None, real.x[r], real.class_index[r], real.lead[r], real.truth[r]) for kind, r in mixes
        )
        return [real, *faulty, *remixed]

    def _spoil(self, x: Floats, rng: np.random.Generator) -> Floats:
        """A lost channel; or drift, noise or both in some or all features, mostly near the border to be learned."""
        if rng.random() < LOST_SHARE:
            return lose_channel(x, rng)
        drift, noise = rng.random(2) ** 1.5 * [(1, 0), (1, 0), (0, 1), (1, 1)][rng.integers(4)]
        severity = SEVERE if rng.random() < 0.12 else 1
        gain, offset = random_drift(severity * MAX_DRIFT * drift, self.deviations, rng)
        jitter = rng.normal(size=x.shape) * severity * MAX_NOISE * noise * rng.random(x.shape[1]) * self.deviations
        hit = rng.permutation(x.shape[1]) < (x.shape[1] if rng.random() < 0.5 else rng.integers(x.shape[1]) + 1)
        return np.where(hit, gain * (x - self.means) + self.means + offset + jitter, x)

    def _observe(self, name: str, cases: list[tuple[Kind, Floats, Ints]]) -> Iterator[TrialRun]:
        """From (kind, rows, true classes). One prediction of them all is far quicker than one of each."""
        x = np.vstack([x for _, x, _ in cases])
        runs = np.split(np.arange(len(x)), np.cumsum([len(truth) for _, _, truth in cases])[:-1])
        done, alignment = classify_runs(self.model, x, runs), self.final.alignment
        class_index = np.append(label_indexes(self.final.classes, self.model.classes), -1)[done.prediction.class_index]
        lead = all_leads(self.model, done.corrected, done.prediction)
        for (kind, _, truth), rows, correction in zip(cases, runs, done.corrections, strict=True):
            size = correction_size(alignment, correction) if alignment and correction else None
            yield TrialRun(name, kind, size, done.aligned[rows], class_index[rows], lead[rows], truth)
