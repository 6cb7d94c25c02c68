"""Faulty bearings: a one-class model of normal vibration on a Cortex-M0+, and --reject-novel on unseen faults."""

import os
from pathlib import Path

import numpy as np
from scipy.stats import kurtosis, skew

import plainsvm
from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Model
from plainsvm.text import percent
from plainsvm.validation.formatting import detection_figures
from plainsvm.validation.harness.deployed import measure
from plainsvm.windows import cut

WINDOW = 256
"""The longest power of two of which the training data holds 100 apart, as a threshold for 1% needs."""
CHIP = {"arithmetic": "fixed", "target": "cortex-m0plus", "cc": "arm-none-eabi-gcc -O2 -mcpu=cortex-m0plus -mthumb"}


def read(part: str) -> Dataset:
    path = Path(os.environ["PLAINSVM_DATA"], "sensors", f"bearing_{part}.csv.xz")
    return plainsvm.read_data(path, run="recording", labelled=None, screened=False)


def one_class(training: Dataset, test: Dataset) -> None:
    full = plainsvm.train(training, plainsvm.Settings(one_class=True, window=WINDOW))
    small = plainsvm.compact(full, training, flash=3000, **CHIP)
    for title, model in (("as trained", full), ("--flash 3000", small)):
        cost = measure(model, x=np.asarray(cut(test, WINDOW, WINDOW).x)[::10], **CHIP)
        print(f"{title}: {model.n_vectors} vectors, {cost.flash:,} bytes, at most {cost.worst:,} instructions")
        print(f"  held-out false alarms in training {percent(model.provenance['threshold']['false_alarms'], 1)}")
        for name, figure in detection_figures(plainsvm.evaluate(model, test, "fixed")):
            print(f"  {name}: {figure}")


def by_hand(samples: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The usual statistics of vibration for each window, and its recording."""
    windows = cut(samples, WINDOW, WINDOW // 2)
    x = np.asarray(windows.x)
    x = x - x.mean(axis=1, keepdims=True)
    rms, peak = x.std(axis=1), np.abs(x).max(axis=1)
    features = [rms, peak, peak / rms, kurtosis(x, axis=1), skew(x, axis=1), np.abs(np.diff(x)).mean(axis=1)]
    return np.column_stack(features), np.array(windows.runs.values)[windows.runs.codes]


def called_normal(model: Model, x: np.ndarray) -> str:
    return percent(plainsvm.predict(model, x).labels.count("normal") / len(x), 1)


def novelty(training: Dataset, test: Dataset) -> None:
    normal, (x, recordings) = by_hand(training)[0], by_hand(test)
    is_normal = np.char.startswith(recordings, "Normal")
    print("known faults; unseen faults called normal, without and with the boxes; the same of normal windows")
    for known in ("B", "IR", "OR", "007", "014", "021"):
        seen = ~is_normal & (np.char.find(recordings, known) >= 0)
        labels = Categories.of("class", ["normal"] * len(normal) + ["fault"] * int(seen.sum()))
        data = Dataset(tuple("abcdef"), np.vstack([normal, x[seen]]), labels)
        model = plainsvm.train(data, plainsvm.Settings(reject_novel=True), advise=False)
        balls = model.replace(novelty=model.novelty.replace(lows=None, highs=None))
        print(
            known,
            *(called_normal(each, x[rows]) for rows in (~seen & ~is_normal, is_normal) for each in (balls, model)),
        )


if __name__ == "__main__":
    parts = read("train"), read("test")
    one_class(*parts)
    novelty(*parts)
