"""What --scale auto gains, how its rule was chosen, and what each step costs on a chip.

python benchmarks/transforms.py [accuracy] [rule] [costs]
"""

import sys
import time
from itertools import product
from unittest.mock import patch

import cases
import numpy as np
from sklearn import datasets

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.dataset import Categories, Dataset
from plainsvm.model import Scaling
from plainsvm.model.steps import Asinh, Clip, Compensation, Log
from plainsvm.prediction.rows import decide
from plainsvm.prediction.scores import scores_of
from plainsvm.trainer.fit import tails
from plainsvm.trainer.fit.machines import fit_costs
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.validation.harness.deployed import measure

CC = "arm-none-eabi-gcc -O2"
CHIPS = (("fixed", "cortex-m0plus"), ("float32", "cortex-m4f"))


def dataset(x, y):
    return Dataset(tuple(f"x{j + 1}" for j in range(x.shape[1])), x, Categories.of("class", y))


def accuracy():
    rows = []
    for case in map(cases.load, ("spam", "shuttle")):
        truth = case.test.truth.codes
        for scale, tune in product(("standard", "auto"), (False, True)):
            started = time.process_time()
            model = plainsvm.train(case.train, plainsvm.Settings(scale=scale, tune=tune), advise=False)
            seconds = time.process_time() - started
            right = plainsvm.predict(model, case.test.x).class_index == truth
            recall = np.mean([right[truth == k].mean() for k in np.unique(truth)])
            warped = sum(len(step.columns) for step in model.transform.steps)
            figures = (warped, model.n_vectors, f"{right.mean():.3%}", f"{recall:.1%}", f"{seconds:.2f}")
            rows.append((case.name, f"--scale {scale}" + " --tune" * tune, *figures))
    print_table(("data", "options", "warped", "vectors", "test accuracy", "mean recall", "CPU s"), rows, text_columns=2)


def cross_validated(data, settings):
    """The accuracy over three splits into four folds, averaged over the costs 1, 10 and 100."""
    right = []
    for fold in (fold for seed in range(3) for fold in make_folds(data, 4, seed, "rows")):
        truth = np.array(data.truth.values)[data.truth.codes[fold.held_out]]
        for model in fit_costs(data.take(fold.training), settings, [1, 10, 100]):
            right.append(np.array(model.classes)[decide(model, scores_of(model, data.x[fold.held_out]))[0]] == truth)
    return np.concatenate(right).mean()


def simulated():
    """A ring in which one cell in a hundred is 9999, and a plane between log-normal features."""
    rng = np.random.default_rng(1)
    x, logs = rng.normal(size=(1000, 4)), rng.normal(size=(1000, 5))
    outside = np.square(x[:, :2]).sum(axis=1) + rng.normal(0, 0.3, 1000) > 1.4
    above = logs @ [1, 1, -1, 0.5, 0] + rng.normal(0, 0.4, 1000) > 0.5
    x[rng.random(x.shape) < 0.01] = 9999
    return {"wild cells": dataset(x, outside), "log-normal": dataset(np.exp(1.2 * logs), above)}


def rule():
    """On training rows alone: the rule, and the rule with some constants changed."""
    sets = {name: cases.load(name).train for name in ("spam", "shuttle", "svmguide1")}
    sets |= {name: dataset(*getattr(datasets, f"load_{name}")(return_X_y=True)) for name in ("breast_cancer", "digits")}
    sets |= simulated()

    def row(title, settings):
        shares = [cross_validated(data, settings) for data in sets.values()]
        return (title, *(f"{share:.2%}" for share in (*shares, np.mean(shares))))

    rows = [row("standard", plainsvm.Settings(scale="standard")), row("auto", plainsvm.Settings())]
    for changes in (
        {"TAIL_RATIO": 3},
        {"TAIL_KURTOSIS": 20},
        {"LEAST_SHARE": 0.25, "MOST_SHARE": 0.25},
        {"LEAST_SHARE": 1},
        {"MOST_SHARE": 2},
    ):
        with patch.multiple(tails, **changes):
            rows.append(row(", ".join(f"{name} {value}" for name, value in changes.items()), plainsvm.Settings()))
    print_table(("scaling", *sets, "mean"), rows)


def costs():
    """Of a step on all eight simulated features of a linear model, beyond that model without it."""
    rng, n = np.random.default_rng(0), 8
    x, y = rng.lognormal(6, 1.5, (400, n)).round() + 1, np.arange(400) % 2
    plain = plainsvm.train(dataset(x, y), plainsvm.Settings(kernel="linear", scale="standard"), advise=False)
    each = 1 + np.arange(n) / 4
    steps = (
        Clip.over({j: (100 * k, 4000 * k) for j, k in enumerate(each)}),
        Log.over(dict.fromkeys(range(n), (1, 0))),
        Asinh.over({j: (400 * k, 150 * k) for j, k in enumerate(each)}),
        Compensation(columns=tuple(range(n)), matrix=np.eye(n) - rng.random((n, n)) / 20),
    )
    rows = []
    for step in steps:
        model, row = plain.with_transform(steps=(step,), scaling=Scaling.fit(step.apply(x))), [step.title]
        for arithmetic, target in CHIPS:
            with_step, without = (measure(m, arithmetic, target, CC, x[:50]) for m in (model, plain))
            row += [with_step.flash - without.flash, round((with_step.mean - without.mean) / n)]
        rows.append(row)
    print_table(("step", *(f"{what}, {chip[0]}" for chip in CHIPS for what in ("bytes", "instructions each"))), rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "rule", "costs"):
        {"accuracy": accuracy, "rule": rule, "costs": costs}[part]()
