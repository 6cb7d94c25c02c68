"""A Program as C99 that is also C++."""

import math
from dataclasses import dataclass
from typing import assert_never

from plainsvm.codegen.backends.comments import describe
from plainsvm.codegen.backends.deviations import deviation
from plainsvm.codegen.backends.printer import INDENT, WIDTH, Printer, wrapped
from plainsvm.codegen.ir.contracts import Contract
from plainsvm.codegen.ir.nodes import (
    Assign,
    Binary,
    Call,
    Const,
    ConstTable,
    Convert,
    Declare,
    Expr,
    For,
    Function,
    If,
    Member,
    Primitive,
    Record,
    Select,
    Square,
    Type,
    Variable,
    walk,
)

_OPERATORS = {"and": "&&", "or": "||"}
_SUFFIXES = {Type.F32: "f", Type.I64: "LL", Type.U64: "ULL"}


def comment(*paragraphs: str) -> str:
    lines = [line for paragraph in paragraphs if paragraph for line in wrapped(paragraph, width=WIDTH - 6)]
    return "/* " + "\n * ".join(lines) + " */"


def _shortest_float32(value: float) -> str:
    """The fewest digits that lie nearer to this float32 than to any other. numpy's text varies with its version."""
    fraction, exponent = math.frexp(value)
    half_gap = math.ldexp(0.5 if abs(fraction) == 0.5 else 1.0, exponent - 25)  # narrower below a power of two
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return repr(next(near for near in candidates if not value or abs(near - value) < half_gap))


def literal(value: float, kind: Type) -> str:
    """Floats are decimal, since C++11 lacks hexadecimal ones, and have just enough digits to read back exactly."""
    if kind is Type.BOOL:
        return "true" if value else "false"
    if kind is Type.I32 and value == kind.limits[0]:
        return "INT32_MIN"
    digits = _shortest_float32(value) if kind is Type.F32 else repr(float(value) if kind is Type.F64 else int(value))
    return digits + _SUFFIXES.get(kind, "U" if kind.kind == "u" else "")


@dataclass(frozen=True)
class CPrinter(Printer):
    name: str
    brackets = "{}"

    def macro(self, name: str) -> str:
        return f"{self.name.upper()}_{name}"

    def type_name(self, kind: Type) -> str:
        return f"{self.name}_{kind.value}" if kind in (Type.STATUS, Type.VERDICT) else kind.value

    def literals(self, table: ConstTable) -> list[str]:
        if table.type is Type.F32:  # nine digits always read back, and are much quicker to find than the fewest
            return [f"{value:#.9g}f" for value in table.values.ravel().tolist()]
        return [literal(value, table.type) for value in table.values.ravel().tolist()]

    def constant(self, node: Const) -> str:
        return self.macro(node.name) if node.name else literal(node.value, node.type)

    def table_name(self, node: ConstTable) -> str:
        return f"{self.name}_{node.name}"

    def member(self, node: Member) -> str:
        return f"{node.owner.name}{'->' if node.owner.alias else '.'}{node.field.name}"

    def sign(self, node: Binary | Assign | For, sign: str) -> str:
        """Every operator with two sides, and each loop's step, passes through here."""
        return sign

    def binary(self, node: Binary) -> str:
        if isinstance(node, Square):
            return f"{self.name}_square({self.expression(node.root)})"
        sign = self.sign(node, _OPERATORS.get(node.op, node.op))
        text = f"{self.operand(node.left)} {sign} {self.operand(node.right)}"
        return f"(bool)({text})" if node.refuses_nan else text

    def operand(self, node: Expr) -> str:
        enclosed = isinstance(node, Square) or (isinstance(node, Binary) and node.refuses_nan)
        return self.expression(node) if enclosed else super().operand(node)

    def needs_square(self, nodes: list[object]) -> bool:
        """That function is the one place where the C wraps."""
        return any(isinstance(node, Square) for node in nodes)

    def convert(self, node: Convert) -> str:
        return f"({node.type.value}){self.operand(node.value)}"

    def select(self, node: Select) -> str:
        return f"{self.operand(node.condition)} ? {self.operand(node.then)} : {self.operand(node.otherwise)}"

    def call(self, node: Call) -> str:
        def argument(value: Expr) -> str:
            local_record = isinstance(value, Variable) and value.record and not value.alias
            return "&" * bool(local_record) + self.expression(value)

        return f"{self.name}_{node.function.name}({', '.join(map(argument, node.arguments))})"

    def primitive(self, node: Primitive) -> str:
        match node.name:
            case "crc32":
                (crc, text), numbers = map(self.expression, node.arguments), node.arguments[1]
                in_rom = isinstance(numbers, ConstTable)
                address = "&" * (isinstance(numbers, Member) and not numbers.field.shape) + text
                start = f"(const {self.macro('ROM ') * in_rom}uint8_t *){address}"
                width = numbers.type.dtype.itemsize
                return f"{self.name}_crc32_{'table' if in_rom else 'ram'}({crc}, {start}, sizeof({text}), {width}U)"
            case "opaque":
                return f"{self.name}_opaque(&{self.expression(node.arguments[0])})"
            case "check_fp_mode":
                return f"{self.name}_check_fp_mode({self.expression(node.arguments[0])})"
            case _:
                assert_never(node.name)

    def declarator(self, variable: Variable, constant: bool = False) -> str:
        """A record that has an alias is a parameter, and so a pointer."""
        alias = variable.alias or (variable.record and f"{variable.record.name}_t")
        kind = f"{self.name}_{alias}" if alias else self.type_name(variable.type)
        sides = "".join(f"[{self.constant(side).removesuffix('U') if side.value else ''}]" for side in variable.shape)
        pointer = "*" if variable.record and variable.alias else ""
        return f"{'const ' * constant}{kind} {pointer}{variable.name}{sides}"

    def declare(self, node: Declare) -> list[str]:
        value = f" = {self.expression(node.value)}" if node.value else ""
        return [f"{self.declarator(node.variable, constant=not node.variable.writable)}{value};"]

    def assign(self, node: Assign) -> list[str]:
        sign = self.sign(node, "+=" if node.adds else "=")
        return [f"{self.expression(node.target)} {sign} {self.expression(node.value)};"]

    def loop(self, node: For) -> list[str]:
        start, name, stop = self.expression(node.start), node.counter.name, self.operand(node.stop)
        test, step = f"{name} {self.sign(node, '<')} {stop}", name + self.sign(node, "++")
        return [
            f"for ({self.declarator(node.counter)} = {start}; {test}; {step}) {{",
            *[f"{INDENT}/*@ dynamic_split {node.split}; */"] * bool(node.split),
            *self.block(node.body),
            "}",
        ]

    def branch(self, node: If) -> list[str]:
        otherwise = ["} else {", *self.block(node.otherwise)] if node.otherwise else []
        return [f"if ({self.expression(node.condition)}) {{", *self.block(node.then), *otherwise, "}"]

    def do(self, node: Call) -> list[str]:
        return [f"{'' if node.type is Type.VOID else '(void)'}{self.call(node)};"]

    def define(self, constant: Const) -> str:
        value = literal(constant.value, constant.type)
        value = f"({value})" if constant.value < 0 else value
        line, about = f"#define {self.macro(constant.name)} {value}", comment(constant.doc)
        return f"{line} {about}" if len(line) + len(about) < WIDTH else f"{about}\n{line}"

    def table(self, table: ConstTable) -> str:
        sides = "".join(f"[{side}]" for side in table.values.shape)
        head = f"static const {self.macro('ROM')} {table.type.value} {self.table_name(table)}{sides} = {{"
        return "\n".join([comment(table.doc), head, *self.rows(table), "};"])

    def record(self, record: Record) -> str:
        members = [f"{INDENT}{self.declarator(member)}; {comment(member.doc)}" for member in record.members]
        return "\n".join([comment(record.doc), "typedef struct {", *members, f"}} {self.name}_{record.name}_t;"])

    def signature(self, function: Function) -> str:
        returns = self.type_name(function.result.type if function.result else Type.VOID)
        private = f"{self.macro('NO_INLINE')} static " if function.outlined else "static inline "
        head = f"{'' if function.public else private}{returns} {self.name}_{function.name}("
        parameters = [self.declarator(p, bool(p.shape or p.record) and not p.writable) for p in function.parameters]
        fits = len(head + ", ".join(parameters)) < WIDTH - 1
        return head + (", " if fits else ",\n" + " " * len(head)).join(parameters or ["void"]) + ")"

    def function(self, function: Function, contract: Contract | None = None) -> str:
        about = describe(function, function.contract if contract is None else contract)
        return f"{comment(*about, *map(deviation, function.deviations))}\n{self.definition(function)}"

    def definition(self, function: Function) -> str:
        used = {node.name for node in walk([function.body, function.result]) if isinstance(node, Variable)}
        unused = [f"{INDENT}(void){p.name};" for p in function.parameters if p.name not in used]
        result = [f"{INDENT}return {self.expression(function.result)};"] if function.result else []
        return "\n".join([self.signature(function), "{", *unused, *self.block(function.body), *result, "}"])


Operator = tuple[str, Binary | Assign | For]


def operators(function: Function) -> list[Operator]:
    """Each sign that `CPrinter.sign` sees, with its node, in the order of the function's C."""
    seen: list[Operator] = []

    class Marking(CPrinter):
        def sign(self, node: Binary | Assign | For, sign: str) -> str:
            seen.append((sign, node))
            return f"\0{len(seen) - 1}\0"

    return [seen[int(mark)] for mark in Marking("").definition(function).split("\0")[1::2]]
