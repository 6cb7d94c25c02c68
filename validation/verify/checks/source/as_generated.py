"""Whether generated files have been edited in more than their comments and layout."""

import ast

from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.syntax import c_tokens
from plainsvm.validation.verify.checklist import Checklist


def check_files(checklist: Checklist) -> bool:
    """True if they are as generated."""
    edited = " and ".join(edited_files(checklist.module))
    fault = edited and f"{edited} would be generated otherwise, and the bound is proven only for generated code"
    checklist.judge("files as generated", fault, "the C and the Python are what the model generates")
    return not edited


def edited_files(module: Module) -> list[str]:
    """Those that the generator would not write from the model, comments and layout apart."""
    return [
        path
        for path, generated in module.generated_files.items()
        if generated != module.files[path] and _meaning(path, generated) != _meaning(path, module.files[path])
    ]


def _meaning(path: str, content: bytes) -> object:
    """None for a file that cannot be read in one way only."""
    if not path.endswith(".py"):
        return c_tokens(content)
    try:
        return ast.dump(ast.parse(content))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
