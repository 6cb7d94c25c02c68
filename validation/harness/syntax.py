"""A C module as it lies on disk: its tokens before the preprocessor, and its syntax tree after it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import tree_sitter_c
from tree_sitter import Language, Node, Parser

from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import compiler_for
from plainsvm.validation.targets.processes import BuildFailed, Files, workspace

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
_LINE_MARKER = re.compile(rb'# (\d+) "(.*)"')


@dataclass(frozen=True, eq=False)
class Syntax:
    text: bytes
    """The whole translation unit. The tree covers only what came from the module's own files."""
    root: Node
    places: list[str]
    """For each line of the text, its file and line, as in `blood.c:12`."""

    def place(self, node: Node) -> str:
        return self.places[node.start_point.row]

    @property
    def functions(self) -> dict[str, Node]:
        definitions = (node for node in self.root.children if node.type == "function_definition")
        return {declared_name(node): part(node, "body") for node in definitions}

    @property
    def variables(self) -> list[Node]:
        """The declarations outside functions that are no prototypes."""
        declarations = (node for node in self.root.children if node.type == "declaration")
        return [node for node in declarations if "function_declarator" not in declarator_kinds(node)]


def parse_module(sources: Files, c_file: str) -> Syntax:
    with workspace(sources) as folder:
        compiler_for(HOST).invoke(folder, "-E", folder / c_file, "-o", folder / "expanded.txt")
        lines = (folder / "expanded.txt").read_bytes().split(b"\n")
    whole, own, places, file, number = [], [], [], "", 0
    for line in lines:
        if marker := _LINE_MARKER.match(line):
            path = PurePosixPath(marker[2].decode(errors="replace").replace("\\", "/"))
            file, number = path.name if path.parent.name == folder.name else "", int(marker[1])
            continue
        whole.append(line)
        own.append(line if file and not line.lstrip().startswith(b"#") else b" " * len(line))
        places.append(f"{file}:{number}")
        number += 1
    root = Parser(Language(tree_sitter_c.language())).parse(b"\n".join(own)).root_node
    syntax = Syntax(b"\n".join(whole), root, places)
    if root.has_error:
        unread = next((node for node in descendants(root) if node.is_error or node.is_missing), root)
        raise BuildFailed(f"{syntax.place(unread)} is not plain C")
    return syntax


def part(node: Node, field: str) -> Node:
    child = node.child_by_field_name(field)
    assert child, f"a {node.type} has a {field}"
    return child


def words(node: Node) -> str:
    return " ".join((node.text or b"").decode(errors="replace").split())


def operator(node: Node) -> str:
    """Empty where the node is no operation."""
    sign = node.child_by_field_name("operator")
    return sign.type if sign and node.type not in ("field_expression", "pointer_expression") else ""


def descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def _declarators(declaration: Node) -> Iterator[Node]:
    node = declaration
    while inner := node.child_by_field_name("declarator"):
        yield (node := inner)


def declarator_kinds(declaration: Node) -> set[str]:
    return {node.type for node in _declarators(declaration)}


def declared_name(declaration: Node) -> str:
    return words([declaration, *_declarators(declaration)][-1])


def qualifiers(declaration: Node) -> dict[str, Node]:
    """Those of the declared thing itself, so that a pointer to constants is not `const`."""
    pointers = [node for node in _declarators(declaration) if node.type == "pointer_declarator"]
    holder = pointers[-1] if pointers else declaration
    return {words(child): child for child in holder.children if child.type == "type_qualifier"}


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
