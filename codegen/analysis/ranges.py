"""Range analysis: proves that an integer Program never overflows and never leaves an array, for any input.

The Program is run on intervals. Loops over tables are followed round by round, so each sum is bounded by its own
coefficients; a comparison narrows the variable that it tests; and both sides of an undecided branch are joined.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.ir.contracts import RESULT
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
    Function,
    If,
    Member,
    Select,
    Square,
    Statement,
    Type,
    Variable,
)

Span = tuple[int, int]
Value = Any
"""A Span, a list of Values for an array, or a dict of them for a record. None has not been set yet."""
Scope = dict[str, Value]

FALSE, TRUE, EITHER = (0, 0), (1, 1), (0, 1)
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_LIMITS = {kind: kind.limits for kind in Type if kind.kind in "iu"} | {Type.INDEX: (0, 2**63)}


class Overflow(Exception):
    """The analysis could not prove an operation safe."""


@dataclass
class Change:
    container: Any
    key: Any
    value: Value
    only_added: bool = True


Changes = dict[tuple[int, Any], Change]


def join(a: Value, b: Value) -> Value:
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, tuple):
        return (min(a[0], b[0]), max(a[1], b[1]))
    return list(map(join, a, b))


def unset(variable: Variable) -> Value:
    if variable.record:
        return {member.name: unset(member) for member in variable.record.members}
    return np.full(variable.lengths, None).tolist()


def _frozen(value: Value) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _corners(op: Callable[[int, int], int]) -> Callable[[Span, Span], Span]:
    def apply(a: Span, b: Span) -> Span:
        values = (op(a[0], b[0]), op(a[0], b[1]), op(a[1], b[0]), op(a[1], b[1]))
        return (min(values), max(values))

    return apply


def _equal(a: Span, b: Span) -> Span:
    return (int(a[0] == a[1] == b[0] == b[1]), int(a[0] <= b[1] and b[0] <= a[1]))


_OPERATIONS: dict[str, Callable[[Span, Span], Span]] = {
    "+": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "-": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "*": _corners(operator.mul),
    ">>": _corners(operator.rshift),
    "<<": _corners(operator.lshift),
    "&": lambda a, b: (0, min(a[1], b[1])),
    "<": _corners(operator.lt),
    "<=": _corners(operator.le),
    ">": _corners(operator.gt),
    ">=": _corners(operator.ge),
    "and": _corners(operator.and_),
    "or": _corners(operator.or_),
    "==": _equal,
    "!=": lambda a, b: (1 - _equal(a, b)[1], 1 - _equal(a, b)[0]),
}


class Analysis:
    """A `coarse` one joins the rows of a function's tables and runs it once for a whole loop, which is far quicker."""

    def __init__(self, coarse: bool) -> None:
        self._coarse = coarse
        self._results: dict[Any, Span] = {}
        self._rows: dict[Any, Value] = {}
        self._spans: Scope = {}
        self._journal: list[tuple[Any, Any, Value, bool]] = []
        """(container, key, earlier value, by addition) for each store that may have to be taken back."""
        self._seen: dict[Function, Scope] = {}
        """For each function, what its parameters and its result have been."""
        self._trials = 0
        self._where = ""

    def run(self, function: Function, *arguments: Value) -> Value:
        scope = {parameter.name: value for parameter, value in zip(function.parameters, arguments, strict=True)}
        given, caller = dict(scope), (self._where, self._spans)
        self._where, self._spans = function.name, {}
        self._block(function.body, scope)
        result = self._value(function.result, scope) if function.result else None
        self._where, self._spans = caller
        seen = self._seen.setdefault(function, {})
        for name, value in (*given.items(), (RESULT, result)):
            if not isinstance(value, dict):
                seen[name] = join(seen.get(name), list(value) if isinstance(value, list) else value)
        return result

    def ranges(self) -> dict[str, dict[str, tuple[NDArray[Any], NDArray[Any]]]]:
        """For contracts. Inputs are left out: only those in range are analysed, but a caller may pass any."""
        found: dict[str, dict[str, tuple[NDArray[Any], NDArray[Any]]]] = {}
        for function, seen in self._seen.items():
            kinds = {p.name: p.type for p in function.parameters if p.alias != "input_t"}
            kinds[RESULT] = function.result.type if function.result else Type.VOID
            for name, kind in kinds.items():
                if kind.kind in "iu" and (value := seen.get(name)):
                    ends = np.array(list(takewhile(bool, value)) if isinstance(value, list) else value)
                    found.setdefault(function.name, {})[name] = (ends[..., 0], ends[..., 1])
        return found

    def _fits(self, value: Span, kind: Type) -> Span:
        low, high = _LIMITS.get(kind, value)
        if value[0] < low or value[1] > high:
            raise Overflow(f"in {self._where}, a value of type {kind.value} could lie anywhere in {value}")
        return value

    def _places(self, node: Element, length: int, scope: Scope) -> range:
        first, last = self._value(node.index, scope)
        if first < 0 or last >= length:
            raise Overflow(f"in {self._where}, an index into {length} entries could lie anywhere in {(first, last)}")
        return range(first, last + 1)

    def _value(self, node: Expr, scope: Scope) -> Value:
        if type(node) is Variable:
            return scope[node.name]
        if type(node) is Element:
            return self._element(node, scope)
        if type(node) is Binary:
            left, right = self._value(node.left, scope), self._value(node.right, scope)
            if node.op in (">>", "<<") and right[1] >= 8 * node.type.dtype.itemsize:
                raise Overflow(f"in {self._where}, a shift could be by {right[1]} bits")
            return self._fits(_OPERATIONS[node.op](left, right), node.type)
        if type(node) is Square:
            assert isinstance(node.left, Convert)
            return self._fits((0, max(map(abs, self._value(node.left.value, scope))) ** 2), node.type)
        if type(node) is Convert:
            return self._fits(self._value(node.value, scope), node.type)
        if type(node) is Const:
            return self._fits((int(node.value), int(node.value)), node.type)
        if type(node) is Call:
            return self._call(node, scope)
        if type(node) is Member:
            return scope[node.owner.name][node.field.name]
        assert type(node) is Select
        result = None
        for taken, narrowed in self._branches(node.condition, scope):
            result = join(result, self._value(node.then if taken else node.otherwise, scope | narrowed))
        return result

    def _element(self, node: Element, scope: Scope) -> Value:
        if type(node.array) is ConstTable:
            rows = self._places(node, len(node.array.values), scope)
            if (key := (node.array, rows)) not in self._rows:
                part = node.array.values[rows.start : rows.stop]
                low, high = (part.min(axis=0), part.max(axis=0)) if len(rows) > 1 else (part[0], part[0])
                ends = (low.tolist(), high.tolist())
                self._rows[key] = list(zip(*ends, strict=True)) if part.ndim > 1 else ends
            return self._rows[key]
        array, result = self._value(node.array, scope), None
        if isinstance(node.array, Variable) and node.array.lengths == (0,):
            assert isinstance(node.index, Binary)  # the caller's buffer, given as one row and read at row·width + j
            return array[0][self._value(node.index.right, scope)[0]]
        for place in self._places(node, len(array), scope):
            result = join(result, array[place])
        return result

    def _call(self, node: Call, scope: Scope) -> Value:
        arguments = [self._value(argument, scope) for argument in node.arguments]
        if any(parameter.writable or parameter.record for parameter in node.function.parameters):
            return self.run(node.function, *arguments)
        for position, argument in enumerate(node.arguments):
            if self._coarse and argument.type is Type.INDEX:
                arguments[position] = self._value(argument, scope | self._spans)
        key = (node.function, _frozen(arguments))
        if key not in self._results:
            self._results[key] = self.run(node.function, *arguments)
        return self._results[key]

    def _branches(self, condition: Expr, scope: Scope) -> Iterator[tuple[bool, Scope]]:
        """Each way that the condition can go, with the variables that it narrows."""
        for taken in sorted(set(map(bool, self._value(condition, scope)))):
            yield taken, self._narrowed(condition, taken, scope)

    def _narrowed(self, condition: Expr, taken: bool, scope: Scope) -> Scope:
        if not isinstance(condition, Binary):
            return {}
        if condition.op == "and" and taken:
            first = self._narrowed(condition.left, taken, scope)
            return first | self._narrowed(condition.right, taken, scope | first)
        if condition.op not in _OPPOSITE or not isinstance(condition.left, Variable):
            return {}
        (low, high), limit = scope[condition.left.name], self._value(condition.right, scope)
        op = condition.op if taken else _OPPOSITE[condition.op]
        strict = len(op) == 1
        ends = (low, min(high, limit[1] - strict)) if op[0] == "<" else (max(low, limit[0] + strict), high)
        return {condition.left.name: ends}

    def _block(self, statements: list[Statement], scope: Scope) -> None:
        for node in statements:
            if type(node) is Assign:
                self._assign(node, scope)
            elif type(node) is Declare:
                value = self._value(node.value, scope) if node.value else unset(node.variable)
                scope[node.variable.name] = None
                self._store(scope, node.variable.name, value)
            elif type(node) is For:
                self._loop(node, scope)
            elif type(node) is If:
                self._branch(node, scope)
            else:
                assert type(node) is Call
                self._call(node, scope)

    def _store(self, container: Any, key: Any, value: Value, added: bool = False) -> None:
        if self._trials:
            self._journal.append((container, key, container[key], added))
        container[key] = value

    def _trial(self, action: Callable[[], object]) -> Changes:
        """What the action would store. Its stores are taken back."""
        start = len(self._journal)
        changes: Changes = {}
        self._trials += 1
        action()
        self._trials -= 1
        for container, key, earlier, added in reversed(self._journal[start:]):
            later = changes.setdefault((id(container), key), Change(container, key, container[key]))
            later.only_added &= added
            container[key] = earlier
        del self._journal[start:]
        return changes

    def _branch(self, node: If, scope: Scope) -> None:
        def follow(taken: bool, narrowed: Scope) -> None:
            for name, value in narrowed.items():
                self._store(scope, name, value, added=True)
            self._block(node.then if taken else node.otherwise, scope)

        ways = list(self._branches(node.condition, scope))
        if len(ways) == 1:
            return follow(*ways[0])
        one, other = (self._trial(partial(follow, *way)) for way in ways)
        for cell, change in (one | other).items():
            unchanged = Change(change.container, change.key, change.container[change.key])
            a, b = one.get(cell, unchanged), other.get(cell, unchanged)
            self._store(change.container, change.key, join(a.value, b.value), a.only_added and b.only_added)

    def repeat(self, action: Callable[[], object], times: int) -> None:
        """Up to `times` rounds of an action that only adds to what outlives it, by amounts that do not grow."""
        steps = {}
        for cell, change in self._trial(action).items():
            before = change.container[change.key]
            if before is not None and change.only_added:
                steps[cell] = (min(change.value[0] - before[0], 0), max(change.value[1] - before[1], 0))
                extent = (before[0] + steps[cell][0] * times, before[1] + steps[cell][1] * times)
                self._store(change.container, change.key, extent, added=True)
        for cell, change in self._trial(action).items():
            before, (fall, rise) = change.container[change.key], steps.get(cell, (0, 0))
            if before is not None and (change.value[0] < before[0] + fall or change.value[1] > before[1] + rise):
                raise Overflow(f"in {self._where}, {change.key!r} could grow faster from row to row")

    def _cells(self, target: Expr, scope: Scope) -> list[tuple[Any, Any]]:
        """Each (container, key) that the target could be."""
        if isinstance(target, Variable):
            return [(scope, target.name)]
        if isinstance(target, Member):
            return [(scope[target.owner.name], target.field.name)]
        assert isinstance(target, Element)
        arrays = [container[key] for container, key in self._cells(target.array, scope)]
        return [(array, place) for array in arrays for place in self._places(target, len(array), scope)]

    def _assign(self, node: Assign, scope: Scope) -> None:
        value, cells = self._value(node.value, scope), self._cells(node.target, scope)
        for container, key in cells:
            old = container[key]
            new = self._fits((old[0] + value[0], old[1] + value[1]), node.target.type) if node.adds else value
            self._store(container, key, new if len(cells) == 1 else join(old, new), node.adds)

    def _loop(self, node: For, scope: Scope) -> None:
        start, stop, name = self._value(node.start, scope), self._value(node.stop, scope), node.counter.name
        self._spans[name] = scope[name] = (start[0], stop[1] - 1)
        if start[0] < start[1] or stop[0] < stop[1]:
            self.repeat(partial(self._block, node.body, scope), stop[1] - start[0])
        else:
            for counter in range(start[0], stop[0]):
                scope[name] = (counter, counter)
                self._block(node.body, scope)
        del self._spans[name]
