"""A Program as Python that needs only the standard library, of CPython or of MicroPython.

Python's floats are float64. Rounding one to float32 after each addition or multiplication gives exactly the float32
result, because 53 bits are more than twice 24 and two. Its integers never overflow, and the C's are proven not to.
"""

from base64 import b64encode
from dataclasses import dataclass
from fractions import Fraction
from typing import assert_never

from plainsvm.codegen.backends.comments import describe
from plainsvm.codegen.backends.printer import INDENT, Printer, wrapped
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
    Type,
    Variable,
    walk,
)

MOST_DECIMALS = 1_000
BYTES_A_LINE = 84


def exact(value: float) -> str:
    """A number as every Python reads it exactly. MicroPython may miss the last bits of any but a short decimal."""
    text = repr(value)
    if not isinstance(value, float) or (len(text) <= 15 and "e" not in text and Fraction(text) == value):
        return text
    numerator, denominator = value.as_integer_ratio()
    zeros = (numerator & -numerator).bit_length() - 1
    return f"{numerator >> zeros} * 2.0**{zeros + 1 - denominator.bit_length()}"


def _rounds(node: Expr) -> bool:
    return node.type is Type.F32 and isinstance(node, Binary)


def _docstring(*paragraphs: str) -> list[str]:
    lines = [line for paragraph in paragraphs if paragraph for line in wrapped(paragraph, width=110)]
    return [INDENT + line for line in ('"""' + "\n".join(lines) + '"""').splitlines()]


@dataclass(frozen=True)
class PythonPrinter(Printer):
    brackets = "[]"

    def struct_code(self, kind: Type) -> str:
        code = {"f4": "f", "f8": "d"}.get(kind.dtype.str[1:]) or {1: "b", 2: "h", 4: "i", 8: "q"}[kind.dtype.itemsize]
        return code.upper() if kind.kind == "u" else code

    def literals(self, table: ConstTable) -> list[str]:
        return list(map(repr, table.values.ravel().tolist()))

    def constant(self, node: Const) -> str:
        text = node.name or exact(bool(node.value) if node.type is Type.BOOL else node.value)
        return f"({text})" if " " in text else text

    def table_name(self, node: ConstTable) -> str:
        return f"_{node.name.upper()}"

    def member(self, node: Member) -> str:
        return f"{node.owner.name}.{node.field.name}"

    def operand(self, node: Expr) -> str:
        return self.expression(node) if _rounds(node) else super().operand(node)

    def binary(self, node: Binary) -> str:
        text = f"{self.operand(node.left)} {node.op} {self.operand(node.right)}"
        return f"_f32({text})" if _rounds(node) else text

    def convert(self, node: Convert) -> str:
        """An integer that meets a float becomes one by itself. `floor` is quicker than `int`, and equal from 0 up."""
        value = self.expression(node.value)
        return f"floor({value})" if node.value.type.kind == "f" else value

    def select(self, node: Select) -> str:
        return f"{self.operand(node.then)} if {self.expression(node.condition)} else {self.operand(node.otherwise)}"

    def call(self, node: Call) -> str:
        return f"_{node.function.name}({', '.join(map(self.expression, node.arguments))})"

    def primitive(self, node: Primitive) -> str:
        match node.name:
            case "crc32":
                crc, numbers = map(self.expression, node.arguments)
                return f'_crc32({crc}, "{self.struct_code(node.arguments[1].type)}", {numbers})'
            case "opaque" | "check_fp_mode":  # Python neither looks ahead, fuses nor reorders
                return self.expression(node.arguments[0])
            case _:
                assert_never(node.name)

    def empty(self, variable: Variable) -> str:
        if variable.record:
            return f"{variable.record.name.title().replace('_', '')}()"
        text = "0.0" if variable.type.kind == "f" else "0"
        for depth, side in enumerate(reversed(variable.shape)):
            text = f"[{text} for _ in range({self.constant(side)})]" if depth else f"[{text}] * {self.constant(side)}"
        return text

    def declare(self, node: Declare) -> list[str]:
        return [f"{node.variable.name} = {self.expression(node.value) if node.value else self.empty(node.variable)}"]

    def assign(self, node: Assign) -> list[str]:
        target = self.expression(node.target)
        if node.adds and node.target.type is Type.F32:
            return [f"{target} = {self.expression(node.target + node.value)}"]
        return [f"{target} {'+=' if node.adds else '='} {self.expression(node.value)}"]

    def loop(self, node: For) -> list[str]:
        limits = (self.expression(node.start) + ", ").removeprefix("0, ") + self.expression(node.stop)
        counter = node.counter.name if any(part is node.counter for part in walk(node.body)) else "_"
        return [f"for {counter} in range({limits}):", *self.block(node.body)]

    def branch(self, node: If) -> list[str]:
        otherwise = ["else:", *self.block(node.otherwise)] if node.otherwise else []
        return [f"if {self.expression(node.condition)}:", *self.block(node.then), *otherwise]

    def do(self, node: Call) -> list[str]:
        return [self.call(node)]

    def define(self, constant: Const) -> str:
        text = exact(constant.value)
        remark = "" if text == repr(constant.value) else f"  # {constant.value!r}"
        return "\n".join([*wrapped(constant.doc, "# "), f"{constant.name} = {text}{remark}"])

    def table(self, table: ConstTable) -> str:
        """Decimals where MicroPython can read them, and has the memory to."""
        if table.type is Type.F64 or table.values.size > MOST_DECIMALS:
            opening, *rest = self._packed(table)
        elif table.type is Type.F32:
            opening, *rest = "_rounded([", *self.rows(table), "])"
        else:
            opening, *rest = "[", *self.rows(table), "]"
        return "\n".join([*wrapped(table.doc, "# "), f"{self.table_name(table)} = {opening}", *rest])

    def _packed(self, table: ConstTable) -> list[str]:
        """Its bytes in Base64, which Python loads in a twentieth of the time and the memory."""
        data = table.values.astype(table.type.dtype.newbyteorder("<")).tobytes()
        parts = (data[start : start + BYTES_A_LINE] for start in range(0, len(data), BYTES_A_LINE))
        lines = [f'{INDENT}"{b64encode(part).decode()}",' for part in parts]
        length = table.values.shape[-1]
        opening = f'_unpacked("{self.struct_code(table.type)}", {table.values.size // length}, {length}, ('
        return [opening, *lines, "))[0]" if table.values.ndim == 1 else "))"]

    def record(self, record: Record) -> str:
        members = [f"{2 * INDENT}self.{member.name} = {self.empty(member)}" for member in record.members]
        head = f"class {self.empty(Variable('', Type.VOID, record=record)).removesuffix('()')}:"
        about = _docstring(record.doc, *(f"{member.name}: {member.doc}" for member in record.members))
        return "\n".join([head, *about, "", f"{INDENT}def __init__(self):", *members])

    def function(self, function: Function, contract: Contract | None = None) -> str:
        head = f"def _{function.name}({', '.join(parameter.name for parameter in function.parameters)}):"
        result = [f"{INDENT}return {self.expression(function.result)}"] if function.result else []
        about = _docstring(function.doc) if contract is None else _docstring(*describe(function, contract))
        return "\n".join([head, *about, *self.block(function.body), *result])
