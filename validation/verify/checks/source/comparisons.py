"""The comparisons of the C against those of the Python, as they are written. That covers ties which no input meets."""

import ast
import re
from collections import Counter

from tree_sitter import Node

from plainsvm.validation.harness.syntax import Syntax, descendants, operator
from plainsvm.validation.verify.checklist import Checklist

_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_PRIVATE_FUNCTION = re.compile(r"^def _(\w+)\(.*\n(?:\s*\n| .*\n)*", re.MULTILINE)


def check_comparisons(checklist: Checklist, syntax: Syntax) -> None:
    module, in_c = checklist.module, syntax.functions
    text = module.files[f"{module.name}.py"].decode(errors="replace")
    in_python = {found[1]: found[0] for found in _PRIVATE_FUNCTION.finditer(text)}
    total, faults = 0, []
    for name in (function.name for function in module.program.functions):
        ours, theirs = _in_c(in_c[f"{module.name}_{name}"]), _in_python(in_python.get(name, ""))
        total += ours.total()
        faults += [
            f"{name} has {sign} {ours[sign]} times in the C and {theirs[sign]} times in the Python"
            for sign in _SIGNS.values()
            if ours[sign] != theirs[sign]
        ]
    same = f"each function has the same ones in the C and in the Python, {total:,} in all"
    checklist.judge("comparisons", "; ".join(faults[:2]), same)


def _in_c(body: Node) -> Counter[str]:
    """The test of a loop is left out, since Python has `range` for it."""
    inner = (node for node in descendants(body) if node.parent and node.parent.type != "for_statement")
    return Counter(sign for node in inner if (sign := operator(node)) in _SIGNS.values())


def _in_python(function: str) -> Counter[str]:
    try:
        nodes = ast.walk(ast.parse(function))
    except SyntaxError:  # running it fails another check
        return Counter()
    return Counter(_SIGNS.get(type(node), "") for node in nodes if isinstance(node, ast.cmpop))
