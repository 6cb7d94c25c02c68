"""What printing C and printing Python share. A printer never changes the arithmetic or its order."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from plainsvm.codegen.ir.nodes import (
    Assign,
    Binary,
    Call,
    Const,
    ConstTable,
    Convert,
    Declare,
    Element,
    Expr,
    For,
    If,
    Member,
    Primitive,
    Select,
    Statement,
    Variable,
)

WIDTH = 120
INDENT = "    "


def wrapped(text: str, prefix: str = "", width: int = WIDTH) -> list[str]:
    return [prefix + line for line in textwrap.wrap(text, width - len(prefix), break_on_hyphens=False)]


def filled(items: list[str], indent: str) -> list[str]:
    """Lines of as many items as fit, each followed by a comma."""
    count = max(1, (WIDTH - len(indent)) // (max(map(len, items)) + 2))
    return [indent + ", ".join(items[start : start + count]) + "," for start in range(0, len(items), count)]


class Printer(ABC):
    brackets: str
    """Around the values of a table."""

    def expression(self, node: Expr) -> str:
        match node:
            case Const():
                return self.constant(node)
            case Variable():
                return node.name
            case ConstTable():
                return self.table_name(node)
            case Member():
                return self.member(node)
            case Element():
                index = self.expression(node.index)
                plain = index.removesuffix("U") if isinstance(node.index, Const) else index
                return f"{self.expression(node.array)}[{plain}]"
            case Binary(op="-", left=Const(value=0, name="")) if node.type.kind == "i":
                return f"-{self.operand(node.right)}"
            case Binary():
                return self.binary(node)
            case Convert():
                return self.convert(node)
            case Select():
                return self.select(node)
            case Call():
                return self.call(node)
            case Primitive():
                return self.primitive(node)
        raise TypeError(node)

    def operand(self, node: Expr) -> str:
        text = self.expression(node)
        return f"({text})" if isinstance(node, Binary | Select) else text

    def block(self, statements: Iterable[Statement]) -> Iterator[str]:
        for statement in statements:
            match statement:
                case Declare():
                    lines = self.declare(statement)
                case Assign():
                    lines = self.assign(statement)
                case For():
                    lines = self.loop(statement)
                case If():
                    lines = self.branch(statement)
                case Call():
                    lines = self.do(statement)
            yield from (INDENT + line for line in lines)

    def rows(self, table: ConstTable) -> list[str]:
        """The lines between a table's brackets."""
        items = self.literals(table)
        if table.values.ndim == 1:
            return filled(items, INDENT)
        width, opening, closing = table.values.shape[1], self.brackets[0], self.brackets[1]
        rows = [items[start : start + width] for start in range(0, len(items), width)]
        joined = [opening + ", ".join(row) + closing for row in rows]
        if max(map(len, joined)) < WIDTH - 6:
            return filled(joined, INDENT)
        return [line for row in rows for line in (INDENT + opening, *filled(row, 2 * INDENT), f"{INDENT}{closing},")]

    @abstractmethod
    def literals(self, table: ConstTable) -> list[str]: ...
    @abstractmethod
    def constant(self, node: Const) -> str: ...
    @abstractmethod
    def table_name(self, node: ConstTable) -> str: ...
    @abstractmethod
    def member(self, node: Member) -> str: ...
    @abstractmethod
    def binary(self, node: Binary) -> str: ...
    @abstractmethod
    def convert(self, node: Convert) -> str: ...
    @abstractmethod
    def select(self, node: Select) -> str: ...
    @abstractmethod
    def call(self, node: Call) -> str: ...
    @abstractmethod
    def primitive(self, node: Primitive) -> str: ...
    @abstractmethod
    def declare(self, node: Declare) -> list[str]: ...
    @abstractmethod
    def assign(self, node: Assign) -> list[str]: ...
    @abstractmethod
    def loop(self, node: For) -> list[str]: ...
    @abstractmethod
    def branch(self, node: If) -> list[str]: ...
    @abstractmethod
    def do(self, node: Call) -> list[str]: ...
