"""Rewrites a C module so that one build records its branches and can switch on any one mutant."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from tree_sitter import Node

from plainsvm.validation.harness.syntax import (
    Syntax,
    declarator_kinds,
    declared_name,
    descendants,
    operator,
    part,
    qualifiers,
    words,
)

WRONG_OPERATOR = {
    **{"+": "-", "-": "+", "*": "+", "<<": ">>", ">>": "<<", "&": "|", "|": "&", "^": "|"},
    **{"+=": "-=", "-=": "+=", "*=": "+=", "<<=": ">>=", ">>=": "<<=", "&=": "|=", "|=": "&=", "^=": "|="},
    **{"++": "--", "--": "++", "&&": "||", "||": "&&"},
}
NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
WRONG_AT_EQUALITY = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
CONSTANT_PARTS = ("array_declarator", "sizeof_expression", "enum_specifier", "type_descriptor")


@dataclass(frozen=True)
class Condition:
    """A comparison, or another operand of `if`, `while`, `for`, `?:`, `&&` or `||`. It has two branches."""

    function: str
    place: str
    text: str
    ordering: bool
    """It is one of <, <=, > and >=, so that equal operands are a case of their own."""
    ends_a_loop: bool


@dataclass(frozen=True)
class Mutant:
    kind: Literal["operator", "comparison"]
    function: str
    place: str
    change: str
    equality_at: int | None = None
    """The mutant acts only when the operands of this condition are equal."""
    sign: str = ""
    """The operator that is changed, if it has two sides or steps a loop."""
    ordinal: int = 0
    """How many operators with that sign stand before it in the function."""


@dataclass
class Instrumented:
    """Mutant n, counted from 1, is `mutants[n - 1]`."""

    text: str = ""
    conditions: list[Condition] = field(default_factory=list)
    mutants: list[Mutant] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)


def instrument(syntax: Syntax) -> Instrumented:
    made = Instrumented(functions=list(syntax.functions))
    edits = [
        (body, f"{{ probe_calls[{number}]++; {_Rewriter.of(syntax, made, name, body).rewrite(body)} }}")
        for number, (name, body) in enumerate(syntax.functions.items())
    ]
    for declaration in syntax.variables:
        kinds = declarator_kinds(declaration)
        if "array_declarator" in kinds and "pointer_declarator" not in kinds and "const" in qualifiers(declaration):
            made.tables.append(declared_name(declaration))
            edits.append((qualifiers(declaration)["const"], ""))
    made.text = _spliced(syntax, 0, len(syntax.text), sorted(edits, key=lambda edit: edit[0].start_byte))
    return made


def _ordinals(body: Node) -> dict[int, tuple[str, int]]:
    """The sign and the ordinal of each operator, by where it starts. A macro may hide a sign with one side."""
    signs = (part(node, "operator") for node in descendants(body) if operator(node) and node.type != "unary_expression")
    found, earlier = {}, Counter[str]()
    for sign in sorted(signs, key=lambda sign: sign.start_byte):
        found[sign.start_byte] = sign.type, earlier[sign.type]
        earlier[sign.type] += 1
    return found


def _parameter_lengths(body: Node) -> dict[str, str]:
    """The length that each array among the function's parameters is declared with, by its name."""
    assert body.parent
    arrays = (node for node in descendants(part(body.parent, "declarator")) if node.type == "array_declarator")
    return {
        words(part(array, "declarator")): words(length)
        for array in arrays
        if (length := array.child_by_field_name("size"))
    }


def _spliced(syntax: Syntax, start: int, end: int, edits: list[tuple[Node, str]]) -> str:
    pieces = []
    for node, replacement in edits:
        pieces += [syntax.text[start : node.start_byte].decode(errors="replace"), replacement]
        start = node.end_byte
    return "".join(pieces) + syntax.text[start:end].decode(errors="replace")


@dataclass(frozen=True)
class _Rewriter:
    syntax: Syntax
    made: Instrumented
    function: str
    ordinals: dict[int, tuple[str, int]]
    parameter_lengths: dict[str, str]

    @classmethod
    def of(cls, syntax: Syntax, made: Instrumented, function: str, body: Node) -> "_Rewriter":
        return cls(syntax, made, function, _ordinals(body), _parameter_lengths(body))

    def edited(self, node: Node, edits: list[tuple[Node, str]]) -> str:
        return _spliced(self.syntax, node.start_byte, node.end_byte, edits)

    def rewrite(self, node: Node) -> str:
        if node.type in CONSTANT_PARTS or (node.type == "declaration" and words(node.children[0]) == "static"):
            return self.edited(node, [])
        if node.type == "declaration" and declarator_kinds(node) == {"array_declarator", "identifier"}:
            return f"{self.edited(node, [])} probe_litter({declared_name(node)}, sizeof {declared_name(node)});"
        if node.type == "init_declarator" and "pointer_declarator" in declarator_kinds(node):
            value = part(node, "value")
            if value.type == "subscript_expression":  # the sanitizer would let it point to the row beyond the last
                return self.edited(node, [(value, f"&{self.rewrite(value)}[0]")])
        if node.type == "subscript_expression" and (length := self.parameter_lengths.get(words(node.children[0]))):
            index = part(node, "index")  # to the sanitizer a parameter is a pointer, which has no length
            return self.edited(node, [(index, f"probe_index({self.rewrite(index)}, {length})")])
        sign = operator(node)
        if sign in NEGATED:
            return self.comparison(node)
        tested = [node.child_by_field_name(name) for name in (("left", "right") if sign in ("&&", "||") else ())]
        tested.append(node.child_by_field_name("condition"))
        edits = [(child, self.condition(child) if child in tested else self.rewrite(child)) for child in node.children]
        wrong = self.wrong_operator(node)
        if wrong is None:
            return self.edited(node, edits)
        # The mutated side needs no mutants within it, since only one is ever on.
        mutated = self.edited(node, [(part(node, "operator"), wrong)])
        return f"(probe_mutant == {self.mutant('operator', node, wrong)} ? ({mutated}) : ({self.edited(node, edits)}))"

    def wrong_operator(self, node: Node) -> str | None:
        if node.type == "unary_expression":
            return "+" if operator(node) == "-" else None
        if node.type == "binary_expression" and words(part(node, "left")).endswith("_t)"):
            return None  # a cast of a signed or indirect value, which the parser cannot tell from an operation
        return WRONG_OPERATOR.get(operator(node))

    def condition(self, node: Node) -> str:
        if node.type == "parenthesized_expression" or operator(node) == "!":
            inner = node.named_children[0]
            return self.edited(node, [(inner, self.condition(inner))])
        cast_comparison = node.type == "cast_expression" and words(part(node, "type")) in ("bool", "_Bool")
        if operator(node) in ("&&", "||", *NEGATED) or cast_comparison:
            return self.rewrite(node)
        negation = self.register(Mutant("comparison", self.function, self.syntax.place(node), f"{words(node)} negated"))
        return f"probe({self.site(node)}, !!({self.rewrite(node)}), 0, {negation}, -1)"

    def comparison(self, node: Node) -> str:
        sign, site = operator(node), self.site(node)
        negation = self.mutant("comparison", node, NEGATED[sign])
        at_equality = (
            self.mutant("comparison", node, WRONG_AT_EQUALITY[sign], site) if sign in WRONG_AT_EQUALITY else -1
        )
        left, right = (self.rewrite(part(node, side)) for side in ("left", "right"))
        a, b = f"probe_left_{site}", f"probe_right_{site}"
        return (
            f"({{ __auto_type {a} = {left}; __auto_type {b} = {right}; "
            f"probe({site}, {a} {sign} {b}, {a} == {b}, {negation}, {at_equality}); }})"
        )

    def site(self, node: Node) -> int:
        place, ordering = self.syntax.place(node), operator(node) in WRONG_AT_EQUALITY
        ends_a_loop = bool(node.parent and node.parent.type == "for_statement")
        self.made.conditions.append(Condition(self.function, place, words(node), ordering, ends_a_loop))
        return len(self.made.conditions) - 1

    def mutant(self, kind: Literal["operator", "comparison"], node: Node, wrong: str, site: int | None = None) -> int:
        change = f"{operator(node)} made {wrong} in {words(node)}"
        sign = part(node, "operator")
        which = self.ordinals.get(sign.start_byte, ("", 0))
        return self.register(Mutant(kind, self.function, self.syntax.place(sign), change, site, *which))

    def register(self, mutant: Mutant) -> int:
        self.made.mutants.append(mutant)
        return len(self.made.mutants)
