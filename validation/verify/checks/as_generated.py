"""Whether generated files have been edited in more than their comments and layout."""

import ast
import re

from plainsvm.validation.harness.module import Module
from plainsvm.validation.verify.checklist import Checklist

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


def check_files(checklist: Checklist) -> None:
    edited = " and ".join(edited_files(checklist.module))
    fault = edited and f"{edited} would be generated otherwise, and the bound is proven only for generated code"
    checklist.judge("files as generated", fault, "the C and the Python are what the model generates")
