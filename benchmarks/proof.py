"""What Frama-C leaves open, and its CPU time: python benchmarks/proof.py MODEL..."""

import os
import sys

import plainsvm
from plainsvm.cli.console import print_table
from plainsvm.codegen.build import build
from plainsvm.validation.harness.module import Module
from plainsvm.validation.proof.eva import prove


def measured(path: str, arithmetic: str) -> tuple[object, ...]:
    module = Module.generated(build(plainsvm.load(path), arithmetic), "model")
    before = os.times().children_user
    proof = prove(module)
    return path, arithmetic, proof.functions, len(proof.open), f"{os.times().children_user - before:.1f}"


if __name__ == "__main__":
    rows = [measured(path, arithmetic) for path in sys.argv[1:] for arithmetic in ("fixed", "float32")]
    print_table(("model", "arithmetic", "functions", "open", "CPU seconds"), rows, text_columns=2)
