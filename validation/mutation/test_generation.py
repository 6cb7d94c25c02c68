"""Generates arguments for one function: those of real calls with a number changed, and bisected onto a tie."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.ir.nodes import Function, Type
from plainsvm.codegen.program import Program
from plainsvm.model import Ints
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.mutation.instrumented_build import EQUAL, TRUE, CallTrace, InstrumentedBuild
from plainsvm.validation.mutation.unit_calls import Calls

OPERATIONS = 4e5
VARIANTS = (8, 600)
"""In each generation, as many as the operations pay for."""
LEAST_CLASS = {"class_index": -1, "chosen": 0}
"""The arguments that hold a class, and the least value of each."""


@dataclass(frozen=True)
class _Field:
    """An argument, or a member of one, that is a number or an array of them."""

    name: str
    dtype: np.dtype[Any]
    offset: int
    count: int

    def within(self, calls: Calls) -> NDArray[Any]:
        shape, strides = (len(calls), self.count), (calls.itemsize, self.dtype.itemsize)
        return np.ndarray(shape, self.dtype, calls, self.offset, strides)


def _fields(layout: np.dtype[Any], names: Sequence[str], start: int = 0) -> Iterator[_Field]:
    for name in names:
        assert layout.fields
        kind, offset = layout[name], start + layout.fields[name][1]
        if kind.names:
            yield from _fields(kind, kind.names, offset)
        elif kind.base.kind in "fiu":
            yield _Field(name, kind.base, offset, kind.itemsize // kind.base.itemsize)


class CallGenerator:
    """Starts from the calls that some cases make of the function."""

    def __init__(self, instrumented: InstrumentedBuild, function: Function, cases: Cases) -> None:
        self.instrumented, self.function, self.rng = instrumented, function, np.random.default_rng(7)
        self.captured = instrumented.capture(function, cases)
        # Other indexes keep their values, since nothing would stop a wild one.
        names = [p.name for p in function.parameters if p.type is not Type.INDEX or p.name in LEAST_CLASS]
        self.fields = list(_fields(self.captured.dtype, names))
        for field in self.fields:  # what is only written starts as garbage
            np.nan_to_num(field.within(self.captured), copy=False, posinf=0, neginf=0)
        self.count = int(np.clip(OPERATIONS / (1 + sum(count_operations(function).values())), *VARIANTS))
        self.calls = instrumented.call(
            function, self.captured.take(self.rng.permutation(len(self.captured))[: self.count])
        )

    def next_generation(self, conditions: Sequence[int]) -> CallTrace:
        """Variants of the calls so far, that put these conditions on either side and on their ties."""
        instrumented, function, rng = self.instrumented, self.function, self.rng
        parents = _parents(self.calls, conditions, self.count, rng)
        changed, numbers = _varied(parents.before, self.fields, self.captured, instrumented.module.program, rng)
        variants = instrumented.call(function, changed)
        pairs = [_opposed(parents, variants, condition)[: self.count // 2] for condition in conditions]
        chosen, sites = np.concatenate(pairs), np.repeat(conditions, [len(each) for each in pairs])
        aims = np.column_stack([sites, numbers[chosen]])
        ends = instrumented.bisect(function, aims, parents.before.take(chosen), changed.take(chosen))
        shrunk = _shrunk(parents.before, self.fields, rng)
        new = CallTrace.joined([variants, instrumented.call(function, ends), instrumented.call(function, shrunk)])
        self.calls = CallTrace.joined([self.calls, new])
        return new


def _parents(found: CallTrace, conditions: Sequence[int], count: int, rng: np.random.Generator) -> CallTrace:
    """Calls that took a rare side of a condition are drawn as often as those that took a common one."""
    sides = (found.counts[:, conditions, :EQUAL] > 0).reshape(len(found), -1) & found.ended[:, None]
    weights = (sides / np.maximum(sides.sum(axis=0), 1)).sum(axis=1) + 1 / len(found)
    return found.take(rng.choice(len(found), count, p=weights / weights.sum()))


def _varied(
    calls: Calls, fields: list[_Field], captured: Calls, program: Program, rng: np.random.Generator
) -> tuple[Calls, Ints]:
    """Each call with one number changed, and that number's offset, width and kind."""
    changed, numbers = calls.take(np.arange(len(calls))), np.zeros((len(calls), 3), dtype=np.int64)
    choice = rng.integers(len(fields), size=len(calls))
    for number, field in enumerate(fields):
        rows, seen = np.flatnonzero(choice == number), field.within(captured).ravel()
        values = field.within(changed)
        # Of many scores, the one nearest to 0 is the likeliest to decide.
        smallest = np.abs(values[rows].astype(np.float64)).argmin(axis=1)
        places = np.where(rng.random(len(rows)) < 0.25, smallest, rng.integers(field.count, size=len(rows)))
        own, other = values[rows, places].astype(np.float64), rng.choice(seen, len(rows)).astype(np.float64)
        with np.errstate(over="ignore"):
            factors = np.ldexp(rng.uniform(-1, 1, len(rows)), rng.integers(-2, 12, len(rows)))
            new = np.choose(rng.integers(5, size=len(rows)), [other, -own, 0 * own, own * factors, other * factors])
        if field.name in LEAST_CLASS:
            new = rng.integers(LEAST_CLASS[field.name], len(program.model.classes), size=len(rows)).astype(np.float64)
        elif field.dtype.kind == "u":  # beside floats, integers are proven safe only as counts of rows
            new = np.minimum(np.abs(new), np.iinfo(field.dtype).max // 2 if program.arithmetic.fixed else seen.max())
        most = 1e30 if field.dtype.kind == "f" else np.iinfo(field.dtype).max // 2
        values[rows, places] = np.clip(new, -most, most)
        numbers[rows] = field.offset, field.dtype.itemsize, ord(field.dtype.kind)
        numbers[rows, 0] += places * field.dtype.itemsize
    return changed, numbers


def _shrunk(calls: Calls, fields: list[_Field], rng: np.random.Generator) -> Calls:
    """Each call with some whole fields made smaller. That shifts the balance of sums, and lets differences tie."""
    changed = calls.take(np.arange(len(calls)))
    for field in fields:
        rows, values = np.flatnonzero(rng.random(len(calls)) < 0.4), field.within(changed)
        values[rows] = np.ldexp(values[rows].astype(np.float64), -rng.integers(1, 16, (len(rows), 1)))
    return changed


def _opposed(one: CallTrace, other: CallTrace, condition: int) -> Ints:
    """The pairs of calls that both test the condition, and differ in how often it holds."""
    a, b = one.counts[:, condition], other.counts[:, condition]
    return np.flatnonzero(a.any(axis=1) & b.any(axis=1) & (a[:, TRUE] != b[:, TRUE]))
