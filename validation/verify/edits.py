"""Whether generated files have been edited in more than their comments and layout."""

import ast
import re

from plainsvm.validation.harness.cases import Module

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
