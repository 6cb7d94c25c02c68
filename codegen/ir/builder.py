"""The means to write a Program: a ProgramBuilder collects functions, and a Body the statements of one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plainsvm.codegen.ir.contracts import Contract, Quantity
from plainsvm.codegen.ir.nodes import (
    Assign,
    Binary,
    Call,
    Const,
    ConstTable,
    Declare,
    Equivalence,
    Expr,
    For,
    Function,
    If,
    Operand,
    Record,
    Select,
    Statement,
    Type,
    Variable,
    typed,
)
from plainsvm.codegen.numerics.arithmetic import Arithmetic
from plainsvm.model import Model, Status, Verdict

UNROLLED = 5
"""A loop of at most so many rounds is written out: compilers for small chips seldom do that themselves."""
BLOCK = 8


def index(value: int) -> Const:
    return Const(int(value), Type.INDEX)


def count(name: str, doc: str, value: int) -> Const:
    """A named length or position."""
    return Const(int(value), Type.INDEX, name.upper(), doc)


def constant(name: str, doc: str, value: float, kind: Type) -> Const:
    return Const(float(kind.dtype.type(value)) if kind.kind == "f" else int(value), kind, name.upper(), doc)


def status(value: Status) -> Const:
    return Const(int(value), Type.STATUS, value.name)


def verdict(value: Verdict) -> Const:
    return Const(int(value), Type.VERDICT, value.name)


def shape_of(*sides: Const | int) -> tuple[Const, ...]:
    return tuple(side if isinstance(side, Const) else index(side) for side in sides)


def table(name: str, doc: str, values: NDArray[Any]) -> ConstTable:
    """Integers get the narrowest type that holds them."""
    if values.dtype.kind == "f":
        return ConstTable(name, doc, values, Type.F32 if values.dtype == np.float32 else Type.F64)
    least, most = int(values.min()), int(values.max())
    candidates = (Type.U8, Type.I8, Type.U16, Type.I16, Type.I32, Type.I64)
    narrowest = next(t for t in candidates if t.limits[0] <= least and most <= t.limits[1])
    return ConstTable(name, doc, values.astype(narrowest.dtype), narrowest)


class Body:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._scopes = [self.statements]
        self._round = ""

    def _declare(self, variable: Variable, value: Expr | None) -> Variable:
        self._scopes[-1].append(Declare(variable, value))
        return variable

    def let(self, name: str, value: Expr) -> Variable:
        """A name for a value that does not change."""
        return self._declare(Variable(name + self._round, value.type), value)

    def variable(self, name: str, kind: Type, value: Operand) -> Variable:
        return self._declare(Variable(name + self._round, kind, writable=True), typed(value, kind))

    def array(self, name: str, kind: Type, *sides: Const | int) -> Variable:
        return self._declare(Variable(name, kind, shape_of(*sides), writable=True), None)

    def record(self, name: str, record: Record) -> Variable:
        return self._declare(Variable(name, Type.VOID, writable=True, record=record), None)

    def set(self, target: Expr, value: Operand) -> None:
        self._scopes[-1].append(Assign(target, typed(value, target.type)))

    def add(self, target: Expr, value: Operand, equivalence: Equivalence | None = None) -> None:
        self._scopes[-1].append(Assign(target, typed(value, target.type), True, equivalence))

    def clear(self, record: Variable) -> None:
        assert record.record
        for shape in dict.fromkeys(member.lengths for member in record.record.members):
            alike = [member for member in record.record.members if member.lengths == shape]
            with ExitStack() as loops:
                sides = zip("kj", alike[0].shape, strict=False)
                counters = [loops.enter_context(self.loop(name, side)) for name, side in sides]
                for member in alike:
                    self.set(reduce(Expr.__getitem__, counters, cast(Expr, record.member(member.name))), 0)

    def do(self, call: Call) -> None:
        self._scopes[-1].append(call)

    @contextmanager
    def _inside(self, statements: list[Statement]) -> Iterator[None]:
        self._scopes.append(statements)
        yield
        self._scopes.pop()

    @contextmanager
    def loop(
        self,
        name: str,
        stop: Expr | int,
        start: Expr | int = 0,
        trips: float = 0,
        equivalence: Equivalence | None = None,
        split: str = "",
    ) -> Iterator[Variable]:
        """`trips` is needed where the limits are not constant."""
        last = stop if isinstance(stop, Expr) else index(stop)
        first = typed(start, last.type)
        if isinstance(first, Const) and isinstance(last, Const):
            trips = last.value - first.value
        loop = For(Variable(name, last.type), first, last, trips, equivalence=equivalence, split=split)
        self._scopes[-1].append(loop)
        with self._inside(loop.body):
            yield loop.counter

    def each(self, name: str, stop: Const | int, start: int = 0, unrolled: int = UNROLLED) -> Iterator[Expr]:
        """A loop, or its rounds one after another if they are few."""
        end = int(stop.value) if isinstance(stop, Const) else stop
        if end - start > unrolled:
            with self.loop(name, stop, start) as counter:
                yield counter
            return
        outer = self._round
        for position in range(start, end):
            self._round = outer + (f"_{position}" if end - start > 1 else "")
            yield index(position)
        self._round = outer

    def blocks(self, name: str, rows: str, stop: int, start: int = 0) -> Iterator[Expr]:
        """Along a row of the table `rows`: eight rounds are written out in each turn, and the rest after the loop."""
        turns = (stop - start) // BLOCK if stop - start > 2 * BLOCK else 0
        if turns:
            length = count("BLOCK_LENGTH", "So many terms of a long sum are written out in each round.", BLOCK)
            with self.loop("block", count(f"{rows}_BLOCKS", f"Whole blocks in a row of {rows}.", turns)) as turn:
                first = self.let(name, turn * length + start if start else turn * length)
                for step in range(BLOCK):
                    yield first + step if step else first
        yield from map(index, range(start + turns * BLOCK, stop))

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        branch = If(condition)
        self._scopes[-1].append(branch)
        with self._inside(branch.then):
            yield

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        branch = self._scopes[-1][-1]
        assert isinstance(branch, If)
        with self._inside(branch.otherwise):
            yield


class ProgramBuilder:
    """One Program in the making."""

    def __init__(self, model: Model, arithmetic: Arithmetic) -> None:
        self.whole_model = model
        self.model = model.after_window
        """Only the first stages know of a window. To all others, its features are the inputs."""
        self.arithmetic = arithmetic
        self.row_length = Const(model.row_length, Type.INDEX, "N_FEATURES")
        of_window = Const(len(self.model.inputs), Type.INDEX, "N_WINDOW_FEATURES")
        self.n_features = of_window if model.window else self.row_length
        self.n_classes = Const(len(model.classes), Type.INDEX, "N_CLASSES")
        self.n_scores = Const(model.n_scores, Type.INDEX, "N_SCORES")
        self._functions: dict[str, Function] = {}

    def define(
        self,
        name: str,
        parameters: tuple[Variable, ...],
        body: Body,
        result: Expr | None = None,
        *,
        doc: str,
        formula: str = "",
        public: bool = False,
        contract: Contract | None = None,
        outcomes: tuple[Const, ...] = (),
        deviations: tuple[str, ...] = (),
        outlined: bool = False,
    ) -> Function:
        """A name is defined once: the parts that need the same helper share its first definition."""
        function = Function(
            name,
            doc,
            formula,
            parameters,
            body.statements,
            result,
            public,
            contract or {},
            outcomes,
            deviations,
            outlined,
        )
        return self._functions.setdefault(name, function)

    def quantity(
        self, bits: ArrayLike, ends: tuple[ArrayLike, ArrayLike] | None = None, error: ArrayLike | None = None
    ) -> Quantity:
        """For a contract. `bits` are those that it has in `fixed`; its least and greatest value are real numbers."""
        held = np.asarray(bits) * self.arithmetic.fixed
        stored = (
            None
            if ends is None
            else (np.ldexp(np.asarray(ends[0], float), held), np.ldexp(np.asarray(ends[1], float), held))
        )
        return Quantity(held, stored, None if error is None else np.asarray(error))

    def constant(self, name: str, doc: str, value: float, bits: int = 0, kind: Type | None = None) -> Const:
        """A real number under a name. `doc` has no full stop, since the format may follow it."""
        doc += f", times 2^{bits}." if self.arithmetic.shift(bits) else "."
        return constant(name, doc, self.arithmetic.round(value, bits).item(), kind or self.arithmetic.real)

    def one(self, bits: int, kind: Type | None = None) -> Expr:
        if not self.arithmetic.fixed:
            return typed(1, self.arithmetic.real)
        wide = kind is Type.I64
        return self.constant(f"{'WIDE_' * wide}ONE_Q{bits}", "1" + " in 64 bits" * wide, 1, bits, kind)

    def times_power(self, shift: int) -> str:
        """For a formula: what `rescaled` does to the term before it."""
        return f" * 2^{-shift}" if self.arithmetic.shift(shift) else ""

    def product(self, body: Body, name: str, left: Expr, right: Expr, shift: int, kind: Type | None = None) -> Expr:
        """left · right, with `shift` fraction bits less."""
        wide = self.arithmetic.wide
        left, right = (self.converted(body, name + side, part, wide) for side, part in (("_a", left), ("_b", right)))
        return self.rescaled(body, name, left * right, shift, kind)

    def converted(self, body: Body, name: str, value: Expr, kind: Type) -> Expr:
        composite = isinstance(value, Binary | Select)
        return (body.let(name, value) if composite and value.type is not kind else value).to(kind)

    def rescaled(self, body: Body, name: str, value: Expr, shift: int, kind: Type | None = None) -> Expr:
        """The value with `shift` fraction bits less, rounded to nearest."""
        if not self.arithmetic.fixed:
            return value
        if abs(shift) > 61:
            raise self.arithmetic.refusal("its numbers differ too much in size")
        if shift > 0:
            value = self._round_shift(shift)(self.converted(body, name, value, Type.I64))
        elif shift < 0:
            value = self.converted(body, name, value, Type.I64) * self.one(-shift, Type.I64)
        return self.converted(body, name + "_wide", value, kind or self.arithmetic.real)

    def _round_shift(self, shift: int) -> Function:
        body, value = Body(), Variable("value", Type.I64)
        doc = f"2^62, and half of what a shift by {shift} drops."
        lifted = body.let("lifted", value + constant(f"LIFT_{shift}", doc, (1 << 62) + (1 << (shift - 1)), Type.I64))
        shifted = body.let("shifted", lifted.to(Type.U64) >> shift)
        left = constant(f"LIFT_AFTER_{shift}", f"What a shift by {shift} leaves of 2^62.", 1 << (62 - shift), Type.I64)
        return self.define(
            f"round_shift_{shift}",
            (value,),
            body,
            shifted.to(Type.I64) - left,
            doc=f"Drops {shift} fraction bits, to nearest. The lift keeps the shifted number positive.",
            formula=f"round(value * 2^-{shift})",
        )
