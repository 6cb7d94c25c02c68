"""A simulated blood analyser: two light-scatter counts for each cell, five classes, and runs that differ.

The numbers are rounded from summary statistics of the white-cell data that Daniel Kaplan published with his Math 253
notes. No row of that data is used.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Floats, Ints

FEATURES = ("x1", "x2")
FULL_SCALE = 65_535


@dataclass(frozen=True)
class Population:
    share: float
    centre: tuple[float, float]
    deviation: tuple[float, float]
    correlation: float


POPULATIONS = {
    "A": Population(0.16, (11_200, 25_200), (2_200, 3_300), 0.5),
    "B": Population(0.09, (18_100, 40_700), (2_900, 2_900), 0.7),
    "C": Population(0.65, (34_200, 47_900), (4_900, 2_200), 0.2),
    "D": Population(0.03, (43_600, 39_200), (6_000, 3_600), -0.45),
    "F": Population(0.07, (15_300, 15_400), (5_900, 4_000), 0.6),
}
MIX_CONCENTRATION = 60
"""Of the Dirichlet distribution from which each patient's mix of classes is drawn."""
GAIN_DEVIATION = (0.04, 0.012)
CENTRE_DEVIATION = 0.15
"""How far a class moves from run to run, in its own deviations."""
MISALIGNED_GAIN = (0.85, 0.87)
MISALIGNED_BLUR = 2_000


def simulate(
    n_runs: int, rows_per_run: int, seed: int = 0, first_run: int = 1, bad_runs: Collection[int] = ()
) -> Dataset:
    """Labelled cells of runs numbered from `first_run`. A bad run has misaligned optics: weak and blurred signals."""
    numbers = range(first_run, first_run + n_runs)
    x, codes = zip(*(_run(seed, number, rows_per_run, number in bad_runs) for number in numbers), strict=True)
    return Dataset(
        FEATURES,
        np.concatenate(x),
        labels=Categories("class", tuple(POPULATIONS), np.concatenate(codes)),
        runs=Categories("run", tuple(map(str, numbers)), np.repeat(np.arange(n_runs), rows_per_run)),
    )


def _run(seed: int, number: int, n_rows: int, bad: bool) -> tuple[Floats, Ints]:
    rng = np.random.default_rng([seed, number])
    populations = POPULATIONS.values()
    mix = rng.dirichlet([MIX_CONCENTRATION * population.share for population in populations])
    codes = rng.choice(len(mix), n_rows, p=mix)
    deviations = np.array([population.deviation for population in populations])
    centres = rng.normal([population.centre for population in populations], CENTRE_DEVIATION * deviations)
    correlation = np.array([population.correlation for population in populations])[codes]
    noise = rng.normal(size=(n_rows, 2))
    noise[:, 1] = correlation * noise[:, 0] + np.sqrt(1 - correlation**2) * noise[:, 1]
    x = (centres[codes] + noise * deviations[codes]) * rng.normal(1, GAIN_DEVIATION)
    if bad:
        x = rng.normal(x * MISALIGNED_GAIN, MISALIGNED_BLUR)
    return np.clip(np.rint(x), 0, FULL_SCALE), codes


def as_csv(data: Dataset) -> str:
    assert data.runs
    runs, labels = data.runs, data.truth
    rows = zip(runs.codes.tolist(), data.x.astype(int).tolist(), labels.codes.tolist(), strict=True)
    lines = (f"{runs.values[run]},{x1},{x2},{labels.values[label]}\n" for run, (x1, x2), label in rows)
    return "run,x1,x2,class\n" + "".join(lines)
