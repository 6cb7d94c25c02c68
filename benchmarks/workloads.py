"""What interfaces.py times: for each feature, simulated data of a size, and the commands and calls that use it."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skops.io
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import plainsvm
from plainsvm.project.simulated_logs import GESTURES, simulate_take
from plainsvm.project.simulation import as_csv, simulate

Calls = dict[str, Callable[[], object]]
PROJECT = 'name = "m"\n[data]\ntrain = "train.csv"\ntest = "test.csv"\n'
FOR_M0 = "--arithmetic fixed --target cortex-m0plus"


@dataclass(frozen=True)
class Workload:
    """All of it works in the current folder."""

    write_data: Callable[[int], None]
    """Takes the factor on the usual size."""
    setup: list[str]
    """The commands that the others need. One of them writes model.json."""
    commands: list[str]
    calls: Callable[[plainsvm.Model], Calls] = lambda model: {}
    code: dict[str, Any] | None = field(default_factory=dict)
    """The options with which the generated code of model.json is timed, or None."""
    factors: tuple[int, ...] = (1, 10)


def _write_table(path: str, x: np.ndarray, classes: np.ndarray) -> None:
    header = ",".join([*(f"x{j}" for j in range(x.shape[1])), "class"])
    np.savetxt(path, np.column_stack([x, classes]), "%.5g", ",", header=header, comments="")


def _blood(factor: int) -> None:
    train = simulate(10, 500 * factor)
    Path("train.csv").write_text(as_csv(train))
    Path("test.csv").write_text(as_csv(simulate(10, 3000 * factor, first_run=11)))
    Path("project.toml").write_text(PROJECT + 'run = "run"\n[train]\ncost = 10\n[compact]\nmax_loss = 0.1\n')


def _foreign_models(factor: int) -> None:
    _blood(factor)
    train = simulate(10, 500 * factor)
    labels = np.array(train.truth.values)[train.truth.codes]
    pipeline = make_pipeline(StandardScaler(), SVC(C=10)).fit(train.x, labels)
    skops.io.dump(pipeline, "pipeline.skops")
    for name, step in zip(("scaler.pkl", "svc.pkl"), pipeline, strict=True):
        Path(name).write_bytes(pickle.dumps(step))


def _cytometry(factor: int) -> None:
    """Six populations, each bright in some of eight channels, which spill into each other."""
    rng = np.random.default_rng(0)
    levels, spillover = rng.choice([0.5, 3.0], (6, 8)), np.eye(8) + 0.1 * rng.random((8, 8)) * (1 - np.eye(8))
    np.savetxt("spillover.csv", spillover, "%.4f", ",", header=",".join(f"x{j}" for j in range(8)), comments="")
    for path, n_rows in (("train.csv", 5000), ("test.csv", 30_000)):
        classes = rng.integers(6, size=n_rows * factor)
        _write_table(path, 150 * np.sinh(rng.normal(levels[classes], 0.7)) @ spillover, classes)


def _gestures(factor: int) -> None:
    for part, takes in (("train", range(6 * factor)), ("test", range(100, 100 + 12 * factor))):
        for gesture in GESTURES:
            Path(part, gesture).mkdir(parents=True)
            for take in takes:
                samples = simulate_take(gesture, take)
                np.savetxt(Path(part, gesture, f"{take}.csv"), samples, "%d", ",", header="ax,ay,az", comments="")


def _vibration(factor: int) -> None:
    rng = np.random.default_rng(0)
    for path, n_samples in (("train.csv", 36_000), ("test.csv", 120_000)):
        t = np.arange(n_samples * factor)
        samples = 300 * np.sin(0.31 * t) + 150 * np.sin(1.1 * t) + rng.normal(0, 80, len(t))
        np.savetxt(path, samples, "%d", header="a", comments="")


def _many_classes(_: int) -> None:
    """100 Gaussian classes in 20 features, with 50 rows of each to train on."""
    rng = np.random.default_rng(0)
    means = rng.normal(0, 1, (100, 20))
    for path, each in (("train.csv", 50), ("test.csv", 20)):
        classes = np.repeat(np.arange(100), each)
        _write_table(path, rng.normal(means[classes], 0.85), classes)
    Path("project.toml").write_text(PROJECT)


def _many_features(n_rows: int, _: int) -> None:
    """Like spectra: 2,000 noisy features of 12 hidden ones, in which each of five classes has two clusters."""
    rng = np.random.default_rng(0)
    loadings, means = rng.normal(0, 12**-0.5, (12, 2000)), rng.normal(0, 0.8, (10, 12))
    for path, count in (("train.csv", n_rows), ("test.csv", 500)):
        clusters = rng.integers(10, size=count)
        _write_table(path, rng.normal(rng.normal(means[clusters], 0.8) @ loadings, 1), clusters % 5)
    Path("project.toml").write_text(PROJECT)


def _usual_calls(train: str, test: str, model: plainsvm.Model, **reading: Any) -> Calls:
    settings = plainsvm.Settings.model_validate(model.provenance["settings"])
    training, data = plainsvm.read_data(train, **reading), plainsvm.read_data(test, model, labelled=None)
    return {
        "read_data": partial(plainsvm.read_data, test, model, labelled=None),
        "train": partial(plainsvm.train, training, settings),
        "predict": partial(plainsvm.predict, model, data),
        "generate": partial(plainsvm.generate, model, "called"),
    }


def _blood_calls(model: plainsvm.Model) -> Calls:
    train, test = (plainsvm.read_data(name, model) for name in ("train.csv", "test.csv"))
    estimator = plainsvm.SVC(C=10).fit(train.x, train.truth.codes)
    return {
        "read_data": partial(plainsvm.read_data, "test.csv", model),
        "SVC.fit": partial(plainsvm.SVC(C=10).fit, train.x, train.truth.codes),
        "SVC.predict": partial(estimator.predict, test.x),
        "load": partial(plainsvm.load, "model.json"),
        "evaluate": partial(plainsvm.evaluate, model, test),
        "generate": partial(plainsvm.generate, model, "called"),
    }


def _import_calls(model: plainsvm.Model) -> Calls:
    train = plainsvm.read_data("train.csv", model)
    return {
        "from_sklearn": partial(plainsvm.from_sklearn, skops.io.load("pipeline.skops"), train),
        "import_model": partial(plainsvm.import_model, "svc.pkl", train, scale_file="scaler.pkl", allow_pickle=True),
    }


def _huge(write_data: Callable[[int], None], vectors: int, flash: int, instructions: int) -> Workload:
    budgets = [f"--vectors {vectors}", "--max-loss 1", f"--flash {flash} {FOR_M0}", f"--instructions {instructions}"]
    generating = ["generate model.json -o float32", "generate model.json -o fixed --arithmetic fixed"]
    commands = ["verify float32 test.csv", "verify fixed test.csv --target cortex-m0plus"]
    commands += [f"compact model.json train.csv {budget} -o small.json" for budget in budgets]
    setup = ["train train.csv -o model.json", *generating]
    return Workload(write_data, setup, [*commands, "build project.toml -o pack"], code=None, factors=(1,))


TRAIN_BLOOD = "train train.csv --cost 10 --features x1,x2 -o model.json"
WORKLOADS = {
    "blood": Workload(
        _blood,
        [TRAIN_BLOOD, "generate model.json -o code"],
        [
            "--help",
            "train --help",
            "train train.csv --features x1,x2 --cost 10 --tune -o tuned.json",
            "predict model.json test.csv",
            "predict model.json test.csv --arithmetic fixed",
            "evaluate model.json test.csv",
            "compare model.json model.json test.csv",
            "plot model.json test.csv -o regions.png",
            "compact model.json train.csv --max-loss 0.1 -o small.json",
            "verify code test.csv",
            "init train.csv --run run -o new.toml",
        ],
        _blood_calls,
    ),
    "pack": Workload(_blood, ["build project.toml -o pack"], ["audit pack ."], code=None),
    "import": Workload(
        _foreign_models,
        ["import svc.pkl --allow-pickle --scale-file scaler.pkl --data train.csv --features x1,x2 -o model.json"],
        ["import pipeline.skops -o other.json"],
        _import_calls,
        code=None,
    ),
    "narrow": Workload(
        _blood,
        [
            TRAIN_BLOOD.replace("model.json", "full.json"),
            f"compact full.json train.csv --flash 600 {FOR_M0} -o model.json",
            "generate model.json --shortcut 400 -o code",
        ],
        ["verify code test.csv --prove"],
        code={"shortcut": 400},
    ),
    "runs": Workload(
        _blood,
        ["train train.csv --cost 10 --run run --align -o model.json"],
        ["train train.csv --cost 10 --run run -o alarm.json", "count model.json test.csv"],
        lambda model: {"count": partial(plainsvm.count, model, plainsvm.read_data("test.csv", model))},
    ),
    "transforms": Workload(
        _cytometry,
        ["train train.csv --compensate spillover.csv --transform *=asinh:150 -o model.json"],
        ["predict model.json test.csv"],
        partial(_usual_calls, "train.csv", "test.csv"),
    ),
    "windows": Workload(
        _gestures,
        ["train train --label-from-file --window 64 -o model.json", "generate model.json --arithmetic fixed -o code"],
        ["evaluate model.json test --label-from-file", "verify code test --label-from-file"],
        partial(_usual_calls, "train", "test", label_from_file=True),
    ),
    "anomalies": Workload(
        _vibration,
        ["train train.csv --one-class --window 256 -o model.json"],
        ["predict model.json test.csv"],
        partial(_usual_calls, "train.csv", "test.csv", labelled=None),
    ),
    "100 classes": _huge(_many_classes, vectors=200, flash=6000, instructions=20_000),
    "2,000 features": _huge(partial(_many_features, 600), vectors=20, flash=40_000, instructions=120_000),
    "2,000 features, 1,500 rows": _huge(partial(_many_features, 1500), vectors=20, flash=40_000, instructions=100_000),
}
