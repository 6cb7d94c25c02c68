"""How long `verify` takes on the blood model: python benchmarks/verification.py

With the argument `all`, the C against the Python on every real cell, under each compiler and optimisation level.
"""

import sys
from itertools import product
from tempfile import TemporaryDirectory

import cases
import numpy as np
from prediction import trained
from timing import command

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.codegen.build import build
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import HostProgram, answer_in_python
from plainsvm.validation.targets.catalogue import HOST, TARGETS
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.processes import workspace

CELLS = ("blood/cells1.csv", "blood/cells2.csv")


def times(model: plainsvm.Model) -> None:
    rows = []
    for arithmetic in ("float32", "fixed"):
        with TemporaryDirectory() as folder:
            plainsvm.generate(model, folder, "blood", arithmetic)
            for target in TARGETS:
                plain = ("verify", folder, "--target", target)
                with_cells = command(*plain, *map(cases.data_path, CELLS))
                rows.append((arithmetic, target, f"{command(*plain)[0]:.1f} s", f"{with_cells[0]:.1f} s"))
    print_table(("arithmetic", "target", "synthetic inputs", "and all real cells"), rows, text_columns=2)


def every_bit(model: plainsvm.Model) -> None:
    x, rows = np.vstack([cases.read(path).x for path in CELLS]), []
    for arithmetic in ("float32", "float64", "fixed"):
        module = Module.generated(build(model, arithmetic), "blood")
        cells = Cases(module, module.program.encode(x))
        with workspace(module.c_files) as folder:
            in_python = answer_in_python(cells, folder)
            for words in product(("gcc", "clang"), ("-O0", "-O2", "-O3 -march=native")):
                in_c = HostProgram.build(module, compiler_for(HOST, " ".join(words)), folder).answer(cells)
                rows.append((arithmetic, " ".join(words), f"{len(x):,}", len(in_c.differences(in_python))))
    print_table(("arithmetic", "compiler", "cells", "with a differing bit"), rows, text_columns=2)


if __name__ == "__main__":
    (every_bit if sys.argv[1:] == ["all"] else times)(trained(cases.load("blood")))
