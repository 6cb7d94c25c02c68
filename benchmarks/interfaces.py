"""Every command, every Python entry point and the generated code, at the usual size and at ten times that.

    python benchmarks/interfaces.py

The usual size is that of the blood model: 5,000 rows to train on and 30,000 to test on, here simulated so that they
can be multiplied. The generated code is timed on the blood model itself, beside m2cgen's.
"""

import runpy
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cases
import m2cgen
import numpy as np
import skops.io
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import command, fastest

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.model import Expansion, Kernel
from plainsvm.project.simulation import as_csv, simulate

PROJECT = """name = "cells"
[data]
train = "train.csv"
test = "test.csv"
run = "run"
[train]
cost = 10
[compact]
max_loss = 0.1
"""


def commands(folder: Path) -> dict[str, list[object]]:
    train, test, model = folder / "train.csv", folder / "test.csv", folder / "model.json"
    training = ["train", train, "--cost", 10, "-o"]
    return {
        "--help": ["--help"],
        "train": [*training, model, "--features", "x1,x2"],
        "train --run": [*training, folder / "alarm.json", "--run", "run"],
        "train --run --align": [*training, folder / "aligning.json", "--run", "run", "--align"],
        "train --tune": [*training, folder / "tuned.json", "--features", "x1,x2", "--tune"],
        "import": ["import", folder / "pipeline.skops", "-o", folder / "imported.json"],
        "predict": ["predict", model, test],
        "predict --arithmetic fixed": ["predict", model, test, "--arithmetic", "fixed"],
        "evaluate": ["evaluate", model, test],
        "compare": ["compare", model, folder / "tuned.json", test],
        "plot": ["plot", model, test, "-o", folder / "regions.png"],
        "compact --max-loss 0.1": ["compact", model, train, "--max-loss", 0.1, "-o", folder / "small.json"],
        "generate": ["generate", model, "-o", folder / "code"],
        "verify": ["verify", folder / "code", test],
        "init": ["init", train, "--run", "run", "-o", folder / "new.toml"],
        "build": ["build", folder / "project.toml", "-o", folder / "pack"],
        "audit": ["audit", folder / "pack", folder],
    }


def calls(folder: Path) -> dict[str, Callable[[], object]]:
    model = plainsvm.load(folder / "model.json")
    train, test = (plainsvm.read_data(folder / name, model) for name in ("train.csv", "test.csv"))
    estimator = plainsvm.SVC(C=10).fit(train.x, train.truth.codes)
    pipeline = skops.io.load(folder / "pipeline.skops")
    return {
        "read_data": partial(plainsvm.read_data, folder / "test.csv", model),
        "SVC.fit": partial(plainsvm.SVC(C=10).fit, train.x, train.truth.codes),
        "SVC.predict": partial(estimator.predict, test.x),
        "from_sklearn": partial(plainsvm.from_sklearn, pipeline, train),
        "load": partial(plainsvm.load, folder / "model.json"),
        "evaluate": partial(plainsvm.evaluate, model, test),
        "generate": partial(plainsvm.generate, model, folder / "code"),
    }


def at_size(factor: int) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    with TemporaryDirectory() as temporary:
        folder, train = Path(temporary), simulate(10, 500 * factor)
        (folder / "train.csv").write_text(as_csv(train))
        (folder / "test.csv").write_text(as_csv(simulate(10, 3000 * factor, first_run=11)))
        (folder / "project.toml").write_text(PROJECT)
        pipeline = make_pipeline(StandardScaler(), SVC(C=10)).fit(train.x, train.truth.codes)
        skops.io.dump(pipeline, folder / "pipeline.skops")
        whole, within = {}, {}
        for name, arguments in commands(folder).items():
            seconds, megabytes = command(*arguments)
            whole[name] = [f"{seconds:.2f}", f"{megabytes:.0f}"]
        for name, call in calls(folder).items():
            seconds = fastest(call, 0.3)[0]
            tracemalloc.start()
            call()
            within[name] = [f"{1000 * seconds:.1f}", f"{tracemalloc.get_traced_memory()[1] / 2**20:.0f}"]
            tracemalloc.stop()
    return whole, within


def generated_python(folder: Path) -> None:
    case = cases.load("blood")
    scaled = StandardScaler().fit_transform(case.train.x)
    peer = SVC(C=case.settings.cost, gamma=case.settings.gamma, decision_function_shape="ovo")
    sys.setrecursionlimit(100_000)
    (folder / "peer.py").write_text(m2cgen.export_to_python(peer.fit(scaled, case.train.truth.codes)))

    def microseconds(function: Callable[[list[float]], object], rows: list[list[float]]) -> float:
        return 1e6 * fastest(lambda: list(map(function, rows)))[0] / len(rows)

    theirs = microseconds(runpy.run_path(str(folder / "peer.py"))["score"], scaled[:200].tolist())
    table, whole = (
        [["m2cgen, scores only", "float64", f"{theirs:.1f}", "1.00"]],
        plainsvm.train(case.train, case.like_peers),
    )
    for name, model in (("whole", whole), ("--max-loss 0.1", plainsvm.compact(whole, case.train, max_loss=0.1))):
        for arithmetic in ("float64", "float32", "fixed"):
            plainsvm.generate(model, folder, "blood", arithmetic, new_interface=True)
            ours = microseconds(runpy.run_path(str(folder / "blood.py"))["predict"], case.train.x[:200].tolist())
            table.append([name, arithmetic, f"{ours:.1f}", f"{theirs / ours:.2f}"])
    print_table(["generated Python", "arithmetic", "µs a row", "times m2cgen's speed"], table, text_columns=2)

    rng, (expansion,) = np.random.default_rng(0), whole.expansions
    rows = rng.integers(len(expansion.centres), size=20_000)
    centres = expansion.centres[rows] + rng.normal(0, 0.1, (len(rows), 2))
    large = Expansion(kernel=Kernel(kind="rbf"), centres=centres, coefficients=expansion.coefficients[rows] / 40)
    whole.replace(expansions=(large,)).save(folder / "large.json")
    for arithmetic in ("float32", "fixed"):
        seconds = command(
            "generate", folder / "large.json", "-o", folder, "--arithmetic", arithmetic, "--new-interface"
        )[0]
        compiler = ["arm-none-eabi-gcc", "-O2", "-mthumb", "-mcpu=cortex-m4", "-c", "model.c"]
        compiled = fastest(partial(subprocess.run, compiler, cwd=folder, check=True))[0]
        print(f"20,000 vectors in {arithmetic}: generated in {seconds:.2f} s, compiled in {compiled:.2f} s")


def main() -> None:
    with TemporaryDirectory() as temporary:
        generated_python(Path(temporary))
        print(f"demo: {command('demo', Path(temporary, 'demo'))[0]:.1f} s")
    for title, unit, usual, tenfold in zip(("command", "call"), ("s", "ms"), at_size(1), at_size(10), strict=True):
        header = [title, unit, "MB", f"tenfold {unit}", "MB"]
        print_table(header, [[name, *usual[name], *tenfold[name]] for name in usual])


if __name__ == "__main__":
    main()
