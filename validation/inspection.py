"""The checks that read the code and run none of it."""

import ast
import re
from pathlib import Path

from plainsvm.validation.cases import Module
from plainsvm.validation.census import symbol_findings
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.images import Image, read_image

_C_TOKEN = re.compile(rb"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\])*"|[\w.]+|\S)""", re.DOTALL)


def edited_files(module: Module) -> list[str]:
    """Those that the generator would not write from the model, comments and layout apart."""
    generated = Module.generated(module.program, module.name).files
    differing = [path for path, text in generated.items() if text != module.files[path]]
    return [path for path in differing if _meaning(path, generated[path]) != _meaning(path, module.files[path])]


def _meaning(path: str, text: bytes) -> object:
    if not path.endswith(".py"):
        return [token for token in _C_TOKEN.findall(text) if token]
    try:
        return ast.dump(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return None


def object_symbols(module: Module, compiler: Compiler, folder: Path) -> tuple[Image, list[str]] | None:
    """The module's object file, and what is wrong with its symbols. None where objects are no ELF files."""
    code = folder / f"{module.name}.c.o"
    if any(word.startswith("-flto") for word in compiler.words):  # such an object holds no machine code yet
        code = compiler.compile(folder / f"{module.name}.c", ["-fno-lto"])
    if not code.read_bytes().startswith(b"\x7fELF"):
        return None
    image = read_image(code)
    return image, symbol_findings(image, module.name)
