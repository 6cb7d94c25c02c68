"""The public data sets of the benchmarks, with their splits and settings. PLAINSVM_DATA names their folder."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from plainsvm.dataset import Categories, Dataset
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


def load(name: str) -> Case:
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
