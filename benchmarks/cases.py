"""The data sets of the benchmarks, with their splits and settings. PLAINSVM_DATA is the public ones' folder."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Floats, Ints
from plainsvm.trainer.settings import Settings

SETTINGS = {
    "blood": Settings(cost=10, gamma=0.5),
    "blood-large": Settings(cost=10, gamma=0.5),
    "satellite": Settings(cost=10, gamma=0.15),
    "spam": Settings(cost=10, gamma=0.01),
    "shuttle": Settings(cost=10, gamma=0.5),
    "letter": Settings(cost=10, gamma=0.2),
    "svmguide1": Settings(cost=2, gamma=2, scale="minmax"),
    "tcells": Settings(cost=10, gamma=0.15),
}
TRAINING_CASES = ("blood", "blood-large", "satellite", "spam", "shuttle", "letter")
SIMULATED_CASES = ("sequences", "500-features", "2000-features", "10-classes", "50-classes", "500-rows")

_SHAPES = {
    "500-features": (3000, 500, 2),
    "2000-features": (1000, 2000, 4),
    "10-classes": (1800, 64, 10),
    "50-classes": (3000, 64, 50),
    "500-rows": (500, 30, 2),
}
"""Training rows, features and classes."""
_TWO_FILES = {
    "blood": ("blood/cells_train.csv", "blood/cells_test.csv"),
    "blood-large": ("blood/cells_test.csv", "blood/cells_train.csv"),
    "svmguide1": ("benchmarks/svmguide1_train.csv", "benchmarks/svmguide1_test.csv"),
}
_TRAINING_ROWS = {"satellite": 4_435, "letter": 15_000, "shuttle": 43_500, "spam": 3_220}


@dataclass(frozen=True)
class Case:
    name: str
    train: Dataset
    test: Dataset
    settings: Settings

    @property
    def like_peers(self) -> Settings:
        """The settings under which plainsvm solves the problem that the peers solve."""
        return self.settings.replace(scale="standard") if self.settings.scale == "auto" else self.settings


def data_path(relative: str) -> Path:
    if "PLAINSVM_DATA" not in os.environ:
        raise SystemExit("set PLAINSVM_DATA to the folder of the public data sets")
    return Path(os.environ["PLAINSVM_DATA"], relative)


def read(relative: str) -> Dataset:
    table = pl.read_csv(data_path(relative), infer_schema_length=None)
    features = table.drop("class", "run", strict=False)
    x = np.ascontiguousarray(features.to_numpy(), dtype=np.float64)
    runs = Categories.of("run", table["run"]) if "run" in table else None
    return Dataset(tuple(features.columns), x, Categories.of("class", table["class"]), runs)


def simulated_sequences(n_rows: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Like a table of splice junctions: 60 bases as 180 binary features. Two of three classes have a short motif."""
    classes, chances = rng.choice(3, n_rows, p=[0.24, 0.24, 0.52]), np.full((3, 60, 4), 0.25)
    chances[0, 24:32], chances[1, 28:36] = rng.dirichlet([0.6] * 4, (2, 8))
    bases = (rng.random((n_rows, 60, 1)) > chances[classes].cumsum(axis=2)).sum(axis=2)
    return (bases[:, :, None] == np.arange(3)).reshape(n_rows, -1).astype(np.float64), classes


def simulated_clusters(n_rows: int, n_features: int, n_classes: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Each class is two clusters in 20 hidden dimensions, which dense and noisy features depend on."""
    classes, centres = rng.integers(n_classes, size=n_rows), 0.7 * rng.normal(size=(n_classes, 2, 20))
    hidden = centres[classes, rng.integers(2, size=n_rows)] + rng.normal(size=(n_rows, 20))
    signal = np.tanh(hidden @ rng.normal(size=(20, n_features)) / np.sqrt(20))
    return signal + 0.5 * rng.normal(size=signal.shape), classes


def simulated(name: str) -> Case:
    """With 1,000 further rows to test on."""
    rng = np.random.default_rng(0)
    if name == "sequences":
        x, classes = simulated_sequences(3000, rng)
    else:
        n_rows, n_features, n_classes = _SHAPES[name]
        x, classes = simulated_clusters(n_rows + 1000, n_features, n_classes, rng)
    data = Dataset(tuple(f"x{j + 1}" for j in range(x.shape[1])), x, Categories.of("class", classes))
    train, test = map(data.take, np.split(np.arange(len(x)), [-1000]))
    return Case(name, train, test, Settings(cost=10, gamma=1 / x.shape[1]))


def load(name: str) -> Case:
    if name in SIMULATED_CASES:
        return simulated(name)
    if name in _TWO_FILES:
        train, test = map(read, _TWO_FILES[name])
    elif name == "tcells":
        data = read("blood/tcells.csv")
        every_third = np.arange(len(data)) % 3 == 0
        train, test = data.take(every_third), data.take(~every_third)
    else:
        data = read(f"benchmarks/{name}.csv")
        order = np.random.default_rng(0).permutation(len(data)) if name == "spam" else np.arange(len(data))
        train, test = map(data.take, np.split(order, [_TRAINING_ROWS[name]]))
    return Case(name, train, test, SETTINGS[name])
