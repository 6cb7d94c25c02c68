"""A count of the operations in the C source, and the rules that the source and its object file must keep."""

import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from tree_sitter import Node

from plainsvm.validation.harness.syntax import (
    Syntax,
    declared_name,
    descendants,
    operator,
    parse_module,
    part,
    qualifiers,
    words,
)
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.images import Image, read_image
from plainsvm.validation.verify.checklist import Checklist

OPERATIONS = {
    "addition": ("+", "-", "+=", "-=", "++", "--"),
    "multiplication": ("*", "*="),
    "shift": ("<<", ">>", "<<=", ">>="),
    "bitwise": ("&", "|", "^", "~", "&=", "|=", "^="),
    "comparison": ("<", "<=", ">", ">=", "==", "!="),
    "logic": ("&&", "||", "!"),
    "division": ("/", "%", "/=", "%="),
}
_KIND = {sign: kind for kind, signs in OPERATIONS.items() for sign in signs}
_FORBIDDEN = {"goto_statement": "goto", "switch_statement": "switch", "gnu_asm_expression": "assembly"}
_COMPILER_SUPPORT = re.compile(r"_\w+|mem(set|cpy|move)")
"""A compiler may call these of its own accord, even in freestanding code."""
_DIVIDING = re.compile(r"div|mod|sqrt|exp|log|pow")


def count_operations(syntax: Syntax) -> dict[str, int]:
    """How often each kind is written in the functions, index arithmetic included."""
    nodes = [node for body in syntax.functions.values() for node in descendants(body)]
    counts = Counter(_KIND.get(operator(node)) for node in nodes)
    conversions = sum(node.type == "cast_expression" for node in nodes)
    return {**{kind: counts[kind] for kind in OPERATIONS}, "conversion": conversions}


def source_findings(syntax: Syntax, integers_only: bool) -> list[str]:
    functions = syntax.functions
    findings = [_mutable(syntax, node) for node in syntax.variables if "const" not in qualifiers(node)]
    callees: dict[str, set[str]] = {name: set() for name in functions}
    for name, body in functions.items():
        for node in descendants(body):
            if _KIND.get(operator(node)) == "division":
                findings.append(f"{syntax.place(node)} divides")
            elif node.type in _FORBIDDEN:
                findings.append(f"{syntax.place(node)} uses {_FORBIDDEN[node.type]}")
            elif node.type == "declaration" and words(node.children[0]) == "static" and "const" not in qualifiers(node):
                findings.append(_mutable(syntax, node))
            elif node.type == "call_expression" and part(node, "function").type == "identifier":
                callees[name].add(callee := words(part(node, "function")))
                if callee not in functions:
                    findings.append(f"{syntax.place(node)} calls {callee}, which is outside the module")
            elif integers_only and _floating(node):
                findings.append(f"{syntax.place(node)} uses floating point")
    try:
        TopologicalSorter(callees).prepare()
    except CycleError as cycle:
        findings.append(f"{cycle.args[1][0]} is recursive")
    return findings


def _mutable(syntax: Syntax, declaration: Node) -> str:
    return f"{syntax.place(declaration)} keeps the variable {declared_name(declaration)} between calls"


def _floating(node: Node) -> bool:
    if node.type == "number_literal":
        return "." in words(node)
    return node.type == "primitive_type" and words(node) in ("float", "double")


def object_image(name: str, compiler: Compiler, folder: Path) -> Image | None:
    """Of the module that was compiled in this folder. None where objects are no ELF files."""
    code = folder / f"{name}.c.o"
    if any(word.startswith("-flto") for word in compiler.words):  # such an object holds no machine code yet
        code = compiler.compile(folder / f"{name}.c", ["-fno-lto"])
    return read_image(code) if code.read_bytes().startswith(b"\x7fELF") else None


def symbol_findings(image: Image, name: str) -> list[str]:
    """An object may export only prefixed names, and need only the compiler's routines that do not divide."""
    foreign = [symbol for symbol in image.exported if not symbol.startswith((f"{name}_", "__"))]
    needed = [s for s in image.undefined if not _COMPILER_SUPPORT.fullmatch(s) or _DIVIDING.search(s)]
    return [*(f"it exports {symbol}" for symbol in foreign), *(f"it needs {symbol}" for symbol in needed)]


def check_source(checklist: Checklist) -> Syntax | None:
    with checklist.attempt("operations"):
        module, c_file = checklist.module, f"{checklist.module.name}.c"
        syntax = parse_module(module.c_files | {c_file: module.large_tables.source}, c_file)
        checklist.operations = count_operations(syntax)
        findings = source_findings(syntax, module.program.arithmetic.fixed)
        checklist.judge("operations", "; ".join(findings[:5]), "no division, outside call, recursion or mutable global")
        return syntax
    return None


def check_symbols(checklist: Checklist, compiler: Compiler, folder: Path) -> None:
    if image := object_image(checklist.module.name, compiler, folder):
        checklist.note_build(compiler, undefined_symbols=image.undefined)
        checklist.symbol_findings[compiler.target.name] = symbol_findings(image, checklist.module.name)
        faults = [f"on {target} {finding}" for target, each in checklist.symbol_findings.items() for finding in each]
        fine = "every export is prefixed, and nothing but the compiler's own routines is needed"
        checklist.judge("symbols", "; ".join(faults[:5]), fine)
