"""The files that put a module into a firmware build. None holds a path of this machine, so the folder can be moved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.codegen.backends.c_printer import literal
from plainsvm.codegen.backends.printer import INDENT, filled
from plainsvm.codegen.program import Program
from plainsvm.templates import render
from plainsvm.version import __version__

_LAYOUT = {
    "cmake/CMakeLists.txt": "cmake/CMakeLists.txt",
    "cmake/main.c": "main.c",
    "cmake/plainsvm.cmake": "cmake/plainsvm.cmake",
    "cmake/qemu/startup.c": "cmake/startup.c",
    "cmake/qemu/toolchain.cmake": "cmake/toolchain.cmake",
    "make/Makefile": "make/Makefile",
    "make/main.c": "main.c",
    "arduino/platformio.ini": "arduino/platformio.ini",
    "arduino/{name}/library.json": "arduino/library.json",
    "arduino/{name}/library.properties": "arduino/library.properties",
    "arduino/{name}/examples/Classify/Classify.ino": "arduino/Classify.ino",
    "zephyr/CMakeLists.txt": "zephyr/CMakeLists.txt",
    "zephyr/Kconfig": "zephyr/Kconfig",
    "zephyr/zephyr/module.yml": "zephyr/module.yml",
    "zephyr/sample/CMakeLists.txt": "zephyr/sample.txt",
    "zephyr/sample/prj.conf": "zephyr/prj.conf",
    "zephyr/sample/src/main.c": "main.c",
}
"""Each file of NAME_firmware, and its template."""
_STREAMING = {"main.c": "stream.c", "arduino/Classify.ino": "arduino/Stream.ino"}
"""The examples of a model with a window."""
_EXAMPLE_SAMPLES = 4
_COPIES = ("arduino/{name}/src", "zephyr/src")
"""These libraries are installed by copying their folder, so each holds NAME.h and NAME.c."""


def firmware_folder(name: str) -> str:
    return f"{name}_firmware"


def _values(program: Program, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "NAME": name.upper(),
        "version": __version__,
        "arithmetic": program.arithmetic.name,
        "without": program.without,
        "shortcut": program.shortcut,
    }


def render_build_files(program: Program, name: str) -> dict[str, str]:
    """NAME.cmake and NAME.mk, which lie beside the sources."""
    values = _values(program, name)
    return {
        f"{name}.cmake": render("firmware/cmake/module.cmake.j2", **values),
        f"{name}.mk": render("firmware/make/module.mk.j2", **values),
    }


def render_firmware(program: Program, name: str, sources: Mapping[str, str]) -> dict[str, str]:
    """The Arduino library, the Zephyr module, and an example for each build system."""
    model = program.model
    rows = program.encode(probe_rows(model, 4 if model.alignment else 1)).tolist()
    layout, sketch = _LAYOUT, "Stream" if model.window else "Classify"
    steps = [given.count_value for given in model.inputs]
    # A measurement that is no count would be cut to one without a warning, so the example shows how to encode it.
    encodes = bool(model.window) and program.arithmetic.fixed and set(steps) != {1}
    if model.window:
        rows = np.reshape(rows, (model.window.length, -1))[:_EXAMPLE_SAMPLES].tolist()
        layout = {path.replace("Classify", sketch): _STREAMING.get(file, file) for path, file in _LAYOUT.items()}
    if encodes:
        texts = [[f"{count * step:.9g}" for count, step in zip(row, steps, strict=True)] for row in rows]
    else:
        texts = [[literal(value, program.arithmetic.real) for value in row] for row in rows]
    values = _values(program, name) | {
        "identifier": model.identifier,
        "alignment": model.alignment,
        "sketch": sketch,
        "rows": ["\n".join(filled(row, INDENT)) for row in texts],
        "encodes": encodes,
        # Room for printf, and for four arrays of 8-byte numbers for each of the inputs, scores and pairs of classes.
        "stack": 2048 + 32 * (model.row_length + model.n_scores + len(model.classes) ** 2),
    }
    files = {path: render(f"firmware/{template}.j2", **values) for path, template in layout.items()}
    files |= {f"{folder}/{file}": sources[file] for folder in _COPIES for file in (f"{name}.h", f"{name}.c")}
    return {f"{firmware_folder(name)}/{path.format(name=name)}": text for path, text in files.items()}
