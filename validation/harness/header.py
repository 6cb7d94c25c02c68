"""What the header states, as a program that includes it sees it."""

import re
from pathlib import Path

import numpy as np

from plainsvm.model import Floats, Model
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import PATIENCE, compile_text, output_of
from plainsvm.validation.targets.compilers import Compiler

Stated = dict[str, str | list[float]]
"""By name, without the module's prefix. A single number is a list of one."""
ENCODED = "encode"
"""Under this name stands what that helper of integer code gives for `trial_measurements`."""


def trial_measurements(model: Model) -> Floats:
    """(trials, inputs): on a count and to either side of one, at the ends of the range and beyond them, and NaN."""
    steps = np.array([given.count_value for given in model.inputs])
    (low, high), middle = model.ranges[:, : len(steps)], model.middle[: len(steps)]
    on_counts = [np.rint(x / steps) + fraction for x in (low, middle, high) for fraction in (0, 0.25, -0.25)]
    return np.vstack([np.array(on_counts) * steps, low - steps, high + steps, high + steps * 2**32, low * np.nan])


def read_header(module: Module, compiler: Compiler, folder: Path) -> Stated:
    """Each macro that has a value, and each constant of an enumeration. The folder holds the module's C files."""
    prefix = f"{module.name.upper()}_"
    text = module.generated_files[f"{module.name}.h"].decode()
    constants = dict.fromkeys(re.findall(rf"^ +({prefix}\w+) = ", text, re.MULTILINE), "0")
    starts = constants | dict(re.findall(rf"^#define ({prefix}\w+) [\s\\]*(\S)", text, re.MULTILINE))
    source = module.render(
        "header.c",
        encoded=ENCODED,
        measurements=trial_measurements(module.program.model).ravel().tolist() * module.program.arithmetic.fixed,
        texts=[name for name, start in starts.items() if start == '"'],
        lists=[name for name, start in starts.items() if start == "{"],
        singles=[name for name, start in starts.items() if start not in '"{'],
    )
    program = compiler.link([compile_text(compiler, folder, "plainsvm-header.c", source)])
    lines = (line.split(" ", 1) for line in output_of([program], PATIENCE, b"", folder).decode().splitlines())
    return {
        name.removeprefix(prefix): value[1:] if value.startswith('"') else [float(word) for word in value.split()]
        for name, value in lines
    }
