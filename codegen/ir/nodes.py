"""The typed representation in which a Program is written: expressions, statements and functions.

No conversion is implicit: both sides of an operator have one type. That keeps the C free of promotions that depend
on the width of `int`, and tells the Python exactly where to round.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.contracts import Contract


class Type(Enum):
    """The value is the name in C."""

    F32 = "float"
    F64 = "double"
    I8 = "int8_t"
    I16 = "int16_t"
    I32 = "int32_t"
    I64 = "int64_t"
    U8 = "uint8_t"
    U16 = "uint16_t"
    U32 = "uint32_t"
    U64 = "uint64_t"
    INDEX = "size_t"
    BOOL = "bool"
    STATUS = "status_t"
    VERDICT = "verdict_t"
    VOID = "void"

    @property
    def kind(self) -> str:
        """As in numpy: f, i or u; otherwise a letter that no other type has."""
        return "u" if self is Type.INDEX else self.name[0].lower()

    @property
    def dtype(self) -> np.dtype[Any]:
        """For the types of a fixed width."""
        return np.dtype(f"{self.kind}{int(self.name[1:]) // 8}")

    @property
    def limits(self) -> tuple[int, int]:
        limits = np.iinfo(np.uint32 if self is Type.INDEX else self.dtype)
        return int(limits.min), int(limits.max)


@dataclass(frozen=True)
class Equivalence:
    """Why a mutant of the node that carries this cannot change any result.

    The mutant of a comparison decides a tie the other way, that of an addition subtracts, and that of a loop makes
    one more round. A reason is used only for a mutant that has survived.
    """

    reason: str
    once_tried: bool = False
    """The reason holds only after a test has reached the tie."""


class Expr:
    """Python's operators build the nodes; a plain number takes the type of the other side."""

    type: Type

    def _with(self, op: str, other: Operand, result: Type | None = None) -> Binary:
        return Binary(op, self, typed(other, self.type), result or self.type)

    def __add__(self, other: Operand) -> Expr:
        if isinstance(self, Const) and self.type is Type.INDEX and isinstance(other, int):
            return Const(self.value + other, Type.INDEX)
        return self._with("+", other)

    def __sub__(self, other: Operand) -> Expr:
        return self._with("-", other)

    def __rsub__(self, other: float) -> Expr:
        return typed(other, self.type) - self

    def __mul__(self, other: Operand) -> Expr:
        return self._with("*", other)

    def __rshift__(self, bits: Operand) -> Expr:
        assert self.type.kind == "u", "shifting a negative number is implementation-defined"
        return Binary(">>", self, typed(bits, Type.U32), self.type)

    def __lshift__(self, bits: Operand) -> Expr:
        assert self.type.kind == "u", "shifting a negative number is undefined"
        return Binary("<<", self, typed(bits, Type.U32), self.type)

    def __and__(self, other: Operand) -> Expr:
        return self._with("and" if self.type is Type.BOOL else "&", other)

    def __or__(self, other: Expr) -> Expr:
        return self._with("or", other)

    def __lt__(self, other: Operand) -> Expr:
        return self._with("<", other, Type.BOOL)

    def __le__(self, other: Operand) -> Expr:
        return self._with("<=", other, Type.BOOL)

    def __gt__(self, other: Operand) -> Expr:
        return self._with(">", other, Type.BOOL)

    def __ge__(self, other: Operand) -> Expr:
        return self._with(">=", other, Type.BOOL)

    def equals(self, other: Operand) -> Expr:
        return self._with("==", other, Type.BOOL)

    def differs(self, other: Operand) -> Expr:
        return self._with("!=", other, Type.BOOL)

    def equivalent(self, reason: str, once_tried: bool = False) -> Expr:
        """This comparison or addition, with the reason why its mutant is equivalent."""
        assert isinstance(self, Binary)
        return replace(self, equivalence=Equivalence(reason, once_tried))

    def refusing_nan(self) -> Expr:
        """This comparison, printed so that Frama-C sees that no NaN passes it. The machine code is the same."""
        assert isinstance(self, Binary)
        return replace(self, refuses_nan=self.left.type.kind == "f")

    def __getitem__(self, index: Expr | int) -> Element:
        return Element(self, index.to(Type.INDEX) if isinstance(index, Expr) else Const(index, Type.INDEX), self.type)

    def to(self, target: Type) -> Expr:
        if target is self.type:
            return self
        if isinstance(self, Const) and not self.name:
            return typed(self.value, target)
        assert not isinstance(self, Binary | Select), "MISRA rule 10.8: name a composite value before converting it"
        return Convert(self, target)


Operand = Expr | float


@dataclass(frozen=True, eq=False)
class Const(Expr):
    value: float
    type: Type
    name: str = ""
    doc: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.value, np.generic):  # how numpy prints its numbers changes between its versions
            object.__setattr__(self, "value", self.value.item())


@dataclass(frozen=True, eq=False)
class ConstTable(Expr):
    name: str
    doc: str
    values: NDArray[Any]
    type: Type

    @property
    def is_large(self) -> bool:
        """Nobody reads so many numbers, and a compiler takes up to a kilobyte of memory for each."""
        return self.values.size > 50_000


@dataclass(frozen=True, eq=False)
class Variable(Expr):
    """A local, a parameter or a field. With a `shape` it is an array, where 0 is a length that the caller sets."""

    name: str
    type: Type
    shape: tuple[Const, ...] = ()
    writable: bool = False
    record: Record | None = None
    alias: str = ""
    """The public name of the type, such as input_t."""
    doc: str = ""

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(int(side.value) for side in self.shape)

    def member(self, name: str) -> Member:
        assert self.record
        found = next(member for member in self.record.members if member.name == name)
        return Member(self, found, found.type)


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    doc: str
    members: tuple[Variable, ...]

    def parameter(self, writable: bool = False) -> Variable:
        return Variable(self.name, Type.VOID, writable=writable, record=self, alias=f"{self.name}_t")


@dataclass(frozen=True, eq=False)
class Member(Expr):
    owner: Variable
    field: Variable
    type: Type


@dataclass(frozen=True, eq=False)
class Element(Expr):
    array: Expr
    index: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Binary(Expr):
    op: str
    left: Expr
    right: Expr
    type: Type
    equivalence: Equivalence | None = None
    refuses_nan: bool = False


class Square(Binary):
    """A signed number times itself, in unsigned 32 bits. C computes it modulo 2^32, which is exact below that."""

    @classmethod
    def of(cls, value: Expr) -> Square:
        unsigned = typed(value, Type.I32).to(Type.U32)
        return cls("*", unsigned, unsigned, Type.U32)

    @property
    def root(self) -> Expr:
        assert isinstance(self.left, Convert)
        return self.left.value


@dataclass(frozen=True, eq=False)
class Convert(Expr):
    """The value is unchanged, except that a float, which is never negative here, loses its fraction."""

    value: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Select(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr
    type: Type


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """Also a statement. Arrays and records are passed by reference."""

    function: Function
    arguments: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, eq=False)
class Primitive(Expr):
    """What the self test needs beyond arithmetic. Each back end has its own form of it.

    crc32(crc, numbers)   the state of a CRC-32 after a table, an array or a number, each read from its low byte on
    opaque(entry)         an entry of a table of inputs, read so that no compiler can know it
    check_fp_mode(crc)    crc, unless the compiler takes liberties with floating point
    """

    name: Literal["crc32", "opaque", "check_fp_mode"]
    arguments: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, eq=False)
class Declare:
    variable: Variable
    value: Expr | None


@dataclass(frozen=True, eq=False)
class Assign:
    target: Expr
    value: Expr
    adds: bool = False
    equivalence: Equivalence | None = None


@dataclass(frozen=True, eq=False)
class For:
    counter: Variable
    start: Expr
    stop: Expr
    trips: float
    """The mean number of rounds, for the count of operations."""
    body: list[Statement] = field(default_factory=list)
    equivalence: Equivalence | None = None
    split: str = ""
    """A condition, in C, whose two outcomes Frama-C keeps apart from round to round. It is printed as a comment."""


@dataclass(frozen=True, eq=False)
class If:
    condition: Expr
    then: list[Statement] = field(default_factory=list)
    otherwise: list[Statement] = field(default_factory=list)


Statement = Declare | Assign | For | If | Call


@dataclass(frozen=True, eq=False)
class Function:
    """It has one exit, at its end, which gives `result`."""

    name: str
    doc: str
    formula: str
    parameters: tuple[Variable, ...]
    body: list[Statement]
    result: Expr | None
    public: bool = False
    contract: Contract = field(default_factory=dict)
    """As its stage states it. `Program.contract` adds the ranges that the analysis of integers has proven."""
    outcomes: tuple[Const, ...] = ()
    """Of a public function: each status or verdict that it can return."""
    deviations: tuple[str, ...] = ()
    """The MISRA rules from which this function alone deviates."""
    outlined: bool = False
    """Compilers are asked to keep one copy, since one at each call would cost flash and gain little."""

    def __call__(self, *arguments: Operand) -> Call:
        given = zip(arguments, self.parameters, strict=True)
        returns = self.result.type if self.result else Type.VOID
        return Call(self, tuple(typed(argument, parameter.type) for argument, parameter in given), returns)


def typed(value: Operand, target: Type) -> Expr:
    if isinstance(value, Expr):
        assert value.type is target, f"{value.type} where {target} is needed"
        return value
    return Const(float(target.dtype.type(value)) if target.kind == "f" else int(value), target)


def select(condition: Expr, then: Expr, otherwise: Operand) -> Expr:
    return Select(condition, then, typed(otherwise, then.type), then.type)


_SAME_AT_A_TIE = "at the tie, both choices are the same number"


def minimum(a: Expr, b: Operand) -> Expr:
    return select((a < b).refusing_nan().equivalent(_SAME_AT_A_TIE), a, b)


def maximum(a: Expr, b: Operand) -> Expr:
    return select((a > b).refusing_nan().equivalent(_SAME_AT_A_TIE), a, b)


def absolute(value: Expr) -> Expr:
    return select((value < 0).equivalent("at the tie the number is 0, and so is its negative"), 0 - value, value)


def walk(node: object) -> Iterator[object]:
    """The node and all within it, without following calls into other functions."""
    if isinstance(node, list | tuple):
        for item in node:
            yield from walk(item)
    elif isinstance(node, Const | ConstTable | Variable):
        yield node
    elif isinstance(node, Member | Element | Binary | Convert | Select | Primitive | Statement):
        yield node
        for part in fields(node):
            yield from walk(getattr(node, part.name))
