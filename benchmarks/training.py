"""Training time beside scikit-learn and scikit-learn-intelex. Without cases, also the command's.

python benchmarks/training.py [CASE ...] [--avx2]
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import cases
from timing import command, fastest, peer_inputs, peers
from vectors import library_instructions, parse_arguments, solver_instructions

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.project.simulation import as_csv, simulate


def beside_peers(names: list[str], avx2: bool) -> None:
    rivals, rows, ratios = peers(avx2), [], []
    instructions = solver_instructions()
    for name in names:
        case = cases.load(name)
        data, truth = plainsvm.Dataset(case.train.feature_names, case.train.x, case.train.labels), case.test.truth.codes
        seconds, model = fastest(partial(plainsvm.train, data, case.like_peers, advise=False))
        times, accuracies = [seconds], [(plainsvm.predict(model, case.test.x).class_index == truth).mean()]
        parameters, x, x_test = peer_inputs(case)
        for rival in rivals.values():
            seconds, fitted = fastest(partial(rival(**parameters).fit, x, data.truth.codes))
            times.append(seconds)
            accuracies.append((fitted.predict(x_test) == truth).mean())
        ratios.append(min(times[1:]) / times[0])
        results = (f"{t:.4f} s, {a:.2%}" for t, a in zip(times, accuracies, strict=True))
        rows.append([name, f"{len(data):,}", *results, f"{ratios[-1]:.1f}x", instructions])
    print_table(["warm; test accuracy", "rows", "plainsvm", *rivals, "over the faster", "solver"], rows)
    print(f"geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x; {library_instructions()}\n")


def whole_commands(folder: Path) -> None:
    cells = folder / "cells.csv"
    cells.write_text(as_csv(simulate(200, 2500)))
    blood, plain = cases.data_path("blood/cells_train.csv"), ["--features", "x1,x2"]
    jobs = {
        "blood, first use, which compiles": [blood, *plain],
        "blood": [blood, *plain],
        "blood, cvxpy": [blood, *plain, "--solver", "cvxpy"],
        "500,000 simulated cells": [cells, *plain],
        "500,000 simulated cells, linear": [cells, *plain, "--kernel", "linear"],
        "500,000 simulated cells, with the alarm": [cells, "--run", "run"],
    }
    rows = []
    for name, arguments in jobs.items():
        cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}
        seconds, megabytes = command("train", *arguments, "--cost", 10, "-o", folder / "model.json", environment=cache)
        rows.append([name, f"{seconds:.2f}", f"{megabytes:.0f}"])
    print_table(["plainsvm train, whole process", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    arguments = parse_arguments(argparse.ArgumentParser(description=__doc__.splitlines()[0]))
    beside_peers(arguments.cases or list(cases.TRAINING_CASES), arguments.avx2)
    if not arguments.cases:
        with TemporaryDirectory() as scratch:
            whole_commands(Path(scratch))
