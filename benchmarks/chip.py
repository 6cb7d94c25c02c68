"""One prediction on emulated microcontrollers, beside CMSIS-DSP, m2cgen and micromlgen.

    python benchmarks/chip.py [CASE ...]

All are built by arm-none-eabi-gcc -O2 with the same flags. Flash is what linking `predict` alone takes. Instructions
and stack are measured on evenly spaced test rows. Accuracy is that of the same C on the host over all test rows, and
the emulated chip must give the host's classes.
"""

import argparse
import ctypes
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cases
import chip_peers
import numpy as np
from sklearn.svm import SVC

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.validation.harness.deployed import measure
from plainsvm.validation.targets.measuring import Measurement, measure_sources

CC = "arm-none-eabi-gcc -O2"
TARGETS = ("cortex-m4f", "cortex-m0plus")
MAX_LOSS = {"blood": 0.1, "svmguide1": 0.2, "ionosphere": 2.0, "shuttle": 0.1}
"""The budget of each compacted model, in points. The sets are small because m2cgen's C for larger ones takes gcc
many minutes."""
ROWS = 31


@dataclass(frozen=True)
class Result:
    case: str
    target: str
    code: str
    cost: Measurement
    accuracy: float


def load(name):
    if name != "ionosphere":
        return cases.load(name)
    data = cases.read("benchmarks/ionosphere.csv")
    train, test = map(data.take, np.split(np.arange(len(data)), [200]))
    return cases.Case(name, train, test, plainsvm.Settings(cost=10, gamma=0.03))


def ours(case, sample):
    full = plainsvm.train(case.train, case.like_peers.replace(runs={"alarm": False}))
    small = plainsvm.compact(full, case.train, max_loss=MAX_LOSS[case.name])
    for name, model in (("whole", full), ("compacted", small)):
        for arithmetic in ("float32", "fixed"):
            answers = plainsvm.predict(model, case.test.x, arithmetic).class_index
            for target in TARGETS:
                cost = measure(model, arithmetic, target, CC, case.test.x[sample])
                yield checked(case, target, f"plainsvm, {name}, {arithmetic}", cost, answers, sample)


def theirs(case, sample, folder):
    transform = plainsvm.train(case.train, case.like_peers.replace(runs={"alarm": False})).transform
    svc = SVC(C=case.settings.cost, gamma=case.settings.gamma).fit(
        transform.scaled(case.train.x), case.train.truth.codes
    )
    for build in chip_peers.builds(svc, folder):
        rows = np.ascontiguousarray(transform.scaled(case.test.x), dtype=build.input_type)
        answers = on_host(build, rows)
        for target in TARGETS:
            cost = measure_sources(build.sources, "predict", rows[sample], 4, target, CC, (*build.flags, "-lm"))
            yield checked(case, target, build.name, cost, answers, sample)


def on_host(build, rows):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in build.sources.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        command = ["gcc", "-w", "-shared", "-fPIC", *build.flags, *build.sources, "-o", "peer.so", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        predict, answers = ctypes.CDLL(str(Path(folder, "peer.so"))).predict, np.zeros((len(rows), 1), dtype=np.int32)
        for row, answer in zip(rows, answers, strict=True):
            predict(row.ctypes, answer.ctypes)
    return answers.ravel()


def checked(case, target, code, cost, answers, sample):
    print(f"{case.name}, {target}: {code}", file=sys.stderr)
    if not np.array_equal(cost.outputs[:, :4].copy().view("<i4").ravel(), answers[sample]):
        raise SystemExit(f"{code} gives other classes on {target} than on the host")
    return Result(case.name, target, code, cost, float(np.mean(answers == case.test.truth.codes)))


def print_results(results):
    print_table(
        ("data", "target", "code", "mean instructions", "worst", "flash", "stack", "accuracy"),
        (
            (
                *(r.case, r.target, r.code),
                *(f"{figure:,.0f}" for figure in (r.cost.mean, r.cost.worst, r.cost.flash, r.cost.stack)),
                f"{r.accuracy:.2%}",
            )
            for r in results
        ),
        text_columns=3,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(MAX_LOSS), help=", ".join(MAX_LOSS))
    parser.add_argument("--peers", type=Path, help="keep the peers' packages in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.peers or Path(scratch)).resolve()
        chip_peers.fetch(folder)
        for case in map(load, arguments.cases):
            sample = np.linspace(0, len(case.test) - 1, ROWS).astype(int)
            found = [*theirs(case, sample, folder), *ours(case, sample)]
            print_results(sorted(found, key=lambda result: TARGETS.index(result.target)))


if __name__ == "__main__":
    main()
