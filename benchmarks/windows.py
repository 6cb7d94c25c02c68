"""From raw accelerometer samples to an activity: training time, and accuracy and cost on a Cortex-M0+.

    python benchmarks/windows.py [--features]

Training and compaction see only the 21 training people. With --features, it instead cross-validates by person what
each kind of feature adds.
"""

import argparse
import time

import cases
import numpy as np

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.prediction.rows import decide, in_model_order
from plainsvm.trainer.fit.classifier import hold_out
from plainsvm.trainer.tuning.folds import make_folds
from plainsvm.validation.harness.deployed import measure
from plainsvm.windows import described

CHIP = {"arithmetic": "fixed", "target": "cortex-m0plus", "cc": "arm-none-eabi-gcc -O2"}
SETTINGS = plainsvm.Settings(window=128, hop=64, runs={"alarm": False})
LEFT_OUT = [(), ("mean",), ("spread", "rise", "fall"), ("difference",), ("band",), ("correlation",), ("lead",)]


def read(part, model=None):
    return plainsvm.read_data(
        cases.data_path(f"sensors/activity_{part}.csv.xz"), model, run="run", recording="recording"
    )


def compare_features(model, training):
    windows, rows = in_model_order(model, training), []
    for measures in LEFT_OUT:
        kept = [j for j, feature in enumerate(model.window.features) if feature.measure not in measures]
        data = described(windows, model.window.take(kept))
        held = hold_out(data, plainsvm.Settings(scale="standard"), make_folds(data, 7))
        right = decide(held.model, held.scores)[0] == data.truth.codes
        rows.append((", ".join(measures) or "none", len(kept), f"{right.mean():.1%}"))
    print_table(("left out", "features", "cross-validated"), rows)


def on_the_chip(name, model, test):
    cost = measure(model, **CHIP, x=np.asarray(in_model_order(model, test).x)[:: 1 + model.n_vectors // 4])
    accuracy = plainsvm.evaluate(model, test, "fixed").accuracy
    sizes = (len(model.window.features), model.n_vectors, cost.flash, cost.stack, round(cost.mean), cost.worst)
    return (name, f"{accuracy:.2%}", *(f"{size:,}" for size in sizes))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--features", action="store_true")
    with_features = parser.parse_args().features
    started = time.perf_counter(), time.process_time()
    training = read("train")
    full = plainsvm.train(training, SETTINGS)
    seconds = time.perf_counter() - started[0], time.process_time() - started[1]
    print(f"Reading {len(training):,} samples and training took {seconds[0]:.1f} s, and {seconds[1]:.1f} s of CPU")
    if with_features:
        compare_features(full, training)
        return
    small, test = plainsvm.compact(full, training, flash=3500, instructions=16_000, **CHIP), read("test", full)
    print_table(
        ("model", "accuracy", "features", "vectors", "flash", "stack", "mean instructions", "most"),
        [on_the_chip("full", full, test), on_the_chip("compacted", small, test)],
    )
    print("Kept:", ", ".join(small.after_window.feature_names))


if __name__ == "__main__":
    main()
