"""Batch prediction beside scikit-learn and scikit-learn-intelex. Without cases, also the command's.

python benchmarks/prediction.py [CASE ...] [--avx2]
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import cases
import numpy as np
import polars as pl
from timing import command, fastest, peer_inputs, peers
from vectors import library_instructions, parse_arguments

import plainsvm
from plainsvm.cli.console import print_table


def trained(case: cases.Case) -> plainsvm.Model:
    data = plainsvm.Dataset(case.train.feature_names, case.train.x, case.train.labels)
    return plainsvm.train(data, case.like_peers, advise=False)


def beside_peers(names: list[str], avx2: bool) -> None:
    rivals, rows, ratios = peers(avx2), [], []
    for name in names:
        case = cases.load(name)
        ours, prediction = fastest(partial(plainsvm.predict, trained(case), case.test.x))
        parameters, x, x_test = peer_inputs(case)
        row, ratio = [name, f"{len(x_test):,}", f"{ours:.4f} s"], []
        for rival in rivals.values():
            seconds, labels = fastest(partial(rival(**parameters).fit(x, case.train.truth.codes).predict, x_test))
            row.append(f"{seconds:.4f} s, {seconds / ours:.1f}x, {(labels == prediction.class_index).mean():.2%}")
            ratio.append(seconds / ours)
        rows.append(row)
        ratios.append(ratio)
    print_table(["time, ratio, same labels", "rows", "plainsvm", *rivals], rows)
    for rival, column in zip(rivals, zip(*ratios, strict=True), strict=True):
        print(f"over {rival}: geometric mean {geometric_mean(column):.1f}x, least {min(column):.1f}x")
    print(library_instructions(), end="\n\n")


def whole_commands(folder: Path) -> None:
    rows = []
    for name, n_rows in [("blood", 30_533), ("blood", 1_000_000), ("letter", 1_000_000)]:
        case = cases.load(name)
        trained(case).save(folder / "model.json")
        x = case.test.x[np.arange(n_rows) % len(case.test)].astype(np.int64)
        pl.DataFrame(x, schema=case.test.feature_names).write_csv(folder / "rows.csv")
        seconds, megabytes = command("predict", folder / "model.json", folder / "rows.csv", "-o", folder / "out.csv")
        rows.append([name, f"{n_rows:,}", f"{seconds:.2f}", f"{megabytes:.0f}"])
    print_table(["plainsvm predict, CSV to CSV", "rows", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    arguments = parse_arguments(argparse.ArgumentParser(description=__doc__.splitlines()[0]))
    beside_peers(arguments.cases or list(cases.TRAINING_CASES), arguments.avx2)
    if not arguments.cases:
        with TemporaryDirectory() as scratch:
            whole_commands(Path(scratch))
