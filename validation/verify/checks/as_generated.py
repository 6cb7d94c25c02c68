"""Whether generated files have been edited in more than their comments and layout."""

import ast
import re

from plainsvm.validation.harness.module import Module
from plainsvm.validation.verify.checklist import Checklist

_C_TOKEN = re.compile(
    r"""(?P<space>[ \t]+(?:\\\n)? | //[^\n]* | /\*.*?\*/)
    | \#[ \t]*include[ \t]*<[^>\n]*> | \w*"(?:\\.|[^"\\\n])*" | \w*'(?:\\.|[^'\\\n])*'
    | \.?\d(?:[eEpP][+-]|[\w.])* | \w+
    | <<= | >>= | \.\.\. | -> | \+\+ | -- | << | >> | && | \|\| | \#\# | [-+*/%&|^<>=!]= | .""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
"""The preprocessing tokens of C99, 6.4, longest first. A line may be continued only between tokens."""
_AMBIGUOUS = re.compile(r"\?\?/|[\x00-\x08\x0b-\x1f]")
"""The trigraph for a backslash, a lone carriage return and other controls, on which compilers disagree."""
_SPLICE = re.compile(r"\\[ \t]*(\n|\Z)")
"""It joins two lines before comments are recognised; with the blanks, only under some compilers."""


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


def c_tokens(content: bytes) -> list[str] | None:
    """All that the preprocessor heeds: the tokens, the ends of each directive, and whether a macro has parameters."""
    text = content.removeprefix(b"\xef\xbb\xbf").decode("latin-1").replace("\r\n", "\n")
    if _AMBIGUOUS.search(text):
        return None
    tokens: list[str] = []
    line: list[str] = []
    for match in _C_TOKEN.finditer(text + "\n"):
        token = match[0]
        if match["space"]:
            if token.startswith("/") and _SPLICE.search(token):
                return None
        elif token == "\n":
            tokens += ["\n", *line, "\n"] if line and line[0].startswith("#") else line
            line = []
        elif (
            token == "(" and len(line) == 3 and line[:2] == ["#", "define"] and text[match.start() - 1] not in " \t/\n"
        ):
            line.append("( of parameters")
        else:
            line.append(token)
    return tokens + line
