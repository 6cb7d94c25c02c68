"""Each feature through the command line, Python and the generated code, at the usual size and at ten times that.

    python benchmarks/interfaces.py [PATTERN ...]

A pattern chooses by the workload's name and the line of a table, as in "windows: *" or "100 classes: verify*". Without
one, everything is timed, which takes about twenty minutes. The data is simulated, except for "m2cgen: *".
"""

import logging
import os
import runpy
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import chdir
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cases
import m2cgen
import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing import command, fastest
from workloads import WORKLOADS, Workload

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.model import Expansion, Kernel
from plainsvm.progress import log
from plainsvm.validation.harness.deployed import measure
from plainsvm.validation.synthetic.inputs import ordinary_rows

UNITS = {
    "command": ("s", "CPU s", "MB"),
    "call": ("ms", "CPU ms", "MB"),
    "code": ("Python µs", "C instructions", "C flash"),
}
Line = tuple[str, str, list[str]]
"""The table, the line's name and its cells."""


def time_command(line: str) -> list[str]:
    before = os.times()
    seconds, megabytes = command(*line.split())
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return [f"{seconds:.2f}", f"{cpu:.1f}", f"{megabytes:.0f}"]


def time_call(call: Callable[[], object]) -> list[str]:
    seconds, start = fastest(call, 0.1)[0], time.process_time()
    call()
    cpu = time.process_time() - start
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{1000 * seconds:.1f}", f"{1000 * cpu:.0f}", f"{peak / 2**20:.0f}"]


def time_code(model: plainsvm.Model, arithmetic: str, options: dict[str, Any]) -> list[str]:
    """For one class: the CPU time of the Python, and the C on a Cortex-M0+ in fixed or a Cortex-M4F in float32."""
    plainsvm.generate(model, arithmetic, "m", arithmetic, **options)
    code = runpy.run_path(f"{arithmetic}/m.py")
    x = ordinary_rows(model, model.alignment.min_rows if model.alignment else 50, np.random.default_rng(0))
    x = np.where([given.is_count for given in model.row_inputs], np.rint(x), x)
    start, n_classes = time.process_time(), len(x)
    if model.window:
        stream, samples = code["stream_begin"](), x.reshape(-1, len(model.inputs)).tolist()
        n_classes = sum(code["stream_add"](stream, sample) is not None for sample in samples)
    elif model.alignment:
        list(map(partial(code["run_add"], code["run_begin"](x.tolist())), x.tolist()))
    else:
        list(map(code.get("classify", code["predict"]), x.tolist()))
    seconds = time.process_time() - start
    on_chip = measure(model, arithmetic, "cortex-m0plus" if arithmetic == "fixed" else "cortex-m4f", x=x[:8])
    return [f"{1e6 * seconds / n_classes:,.0f}", f"{on_chip.mean:,.0f}", f"{on_chip.flash:,}"]


def timed(workload: Workload, factor: int, is_chosen: Callable[[str], bool]) -> Iterator[Line]:
    workload.write_data(factor)
    for line in (*workload.setup, *filter(is_chosen, workload.commands)):
        yield "command", line, time_command(line)
    if not Path("model.json").exists():
        return
    model = plainsvm.load("model.json")
    for name, call in workload.calls(model).items():
        if is_chosen(name):
            yield "call", name, time_call(call)
    for arithmetic in ("float32", "fixed"):
        if workload.code is not None and is_chosen(arithmetic):
            yield "code", arithmetic, time_code(model, arithmetic, workload.code)


def report(name: str, workload: Workload, patterns: list[str]) -> None:
    tables: dict[str, dict[str, list[str]]] = {}
    for factor in workload.factors:
        with TemporaryDirectory() as folder, chdir(folder):
            for table, line, cells in timed(workload, factor, lambda line: any(fnmatch(line, p) for p in patterns)):
                tables.setdefault(table, {}).setdefault(line, []).extend(cells)
    for table, lines in tables.items():
        header = [f"{factor}x {unit}" for factor in workload.factors for unit in UNITS[table]]
        print_table([f"{name}: {table}", *header], [[line, *cells] for line, cells in lines.items()])


def against_m2cgen(folder: Path) -> None:
    """The generated Python of the real blood model, and the code of a model of 20,000 vectors."""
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
    log.setLevel(logging.ERROR)
    chosen = [pattern.partition(":")[::2] for pattern in sys.argv[1:] or ["*"]]
    for name, workload in WORKLOADS.items():
        if patterns := [lines.strip() or "*" for names, lines in chosen if fnmatch(name, names)]:
            report(name, workload, patterns)
    if any(fnmatch("m2cgen", names) for names, _ in chosen):
        with TemporaryDirectory() as folder:
            against_m2cgen(Path(folder))
            print(f"demo: {command('demo', Path(folder, 'demo'))[0]:.1f} s")


if __name__ == "__main__":
    main()
