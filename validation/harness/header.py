"""What the header states, as a program that includes it sees it."""

import re
from pathlib import Path

from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import PATIENCE, compile_text, output_of
from plainsvm.validation.targets.compilers import Compiler

Stated = dict[str, str | list[float]]
"""By name, without the module's prefix. A single number is a list of one."""


def read_header(module: Module, compiler: Compiler, folder: Path) -> Stated:
    """Each macro that has a value, and each constant of an enumeration. The folder holds the module's C files."""
    prefix = f"{module.name.upper()}_"
    text = module.generated_files[f"{module.name}.h"].decode()
    constants = dict.fromkeys(re.findall(rf"^ +({prefix}\w+) = ", text, re.MULTILINE), "0")
    starts = constants | dict(re.findall(rf"^#define ({prefix}\w+) [\s\\]*(\S)", text, re.MULTILINE))
    source = module.render(
        "header.c",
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
