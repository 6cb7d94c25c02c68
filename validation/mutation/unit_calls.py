"""Calls of single functions, static ones included, in the C and in the Python.

They reach the ties and branches that no input to the whole module was found to reach.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plainsvm.codegen.analysis.ranges import Analysis, Overflow
from plainsvm.codegen.ir import execution
from plainsvm.codegen.ir.nodes import Function, Type, Variable
from plainsvm.codegen.program import Program
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import PATIENCE, output_of, python_command

Calls = NDArray[np.void]
"""Of one function, in its `call_layout`."""


def callable_directly(function: Function) -> bool:
    """Not one that takes a buffer of the caller's length."""
    return all(0 not in parameter.lengths for parameter in function.parameters)


def returned_type(function: Function) -> Type:
    kind = function.result.type if function.result else Type.VOID
    return kind if kind.kind in "fiu" else Type.I32


def call_layout(function: Function) -> np.dtype[np.void]:
    """The struct of harness/direct.c. `stopped` is 1 after undefined behaviour."""
    outcome = Variable("stopped", Type.I32), Variable("returned", returned_type(function))
    return _struct([*outcome, *function.parameters])


def _struct(members: Sequence[Variable]) -> np.dtype[np.void]:
    def entry(member: Variable) -> Any:
        if member.record:
            return _struct(member.record.members)
        return {Type.INDEX: np.uintp, Type.BOOL: np.bool_}.get(member.type) or member.type.dtype

    return np.dtype([(member.name, entry(member), member.lengths) for member in members], align=True)


def _plain(value: Any) -> Any:
    """Numbers, lists and dicts."""
    return {name: _plain(value[name]) for name in value.dtype.names} if value.dtype.names else value.tolist()


@dataclass(frozen=True, eq=False)
class DirectCall:
    function: Function
    before: np.void
    after: np.void
    """As the C left it."""

    @property
    def arguments(self) -> list[Any]:
        return [_plain(self.before[parameter.name]) for parameter in self.function.parameters]

    @property
    def outcome(self) -> list[Any]:
        """What it returned, and its arguments afterwards."""
        return list(_plain(self.after).values())[1:]


@dataclass(frozen=True, eq=False)
class Domain:
    """The calls for which the Program defines a result. The files under test have no say in that."""

    program: Program

    def holds(self, call: DirectCall) -> bool:
        try:
            if self.program.arithmetic.fixed:
                Analysis(coarse=False).run(call.function, *map(_intervals, call.arguments))
                return True
            arguments = [SimpleNamespace(**value) if isinstance(value, dict) else value for value in call.arguments]
            returned = self._functions[f"_{call.function.name}"](*arguments)
            json.dumps([returned, arguments], default=vars, allow_nan=False)
        except (Overflow, ArithmeticError, IndexError, ValueError):
            return False
        return True

    @cached_property
    def _functions(self) -> dict[str, Any]:
        names = execution.load(self.program)
        names["floor"] = _floor_from_zero
        return names


def _floor_from_zero(value: float) -> int:
    if value < 0:
        raise ValueError("a Program converts no negative float")
    return math.floor(value)


def _intervals(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _intervals(member) for name, member in value.items()}
    return list(map(_intervals, value)) if isinstance(value, list) else (int(value), int(value))


def differing_in_python(module: Module, calls: Sequence[DirectCall], folder: Path) -> list[DirectCall]:
    request = json.dumps([(call.function.name, call.arguments) for call in calls]).encode()
    printed = output_of(python_command(module, "direct.py", folder), 6 * PATIENCE, request, folder)
    outcomes = zip(calls, json.loads(printed), strict=True)
    return [call for call, outcome in outcomes if not _same_bits(call.outcome, outcome)]


def _same_bits(in_c: Any, in_python: Any) -> bool:
    if isinstance(in_c, dict):
        return all(_same_bits(member, in_python[name]) for name, member in in_c.items())
    if isinstance(in_c, list):
        return len(in_c) == len(in_python) and all(map(_same_bits, in_c, in_python))
    return bool(in_c == in_python) and math.copysign(1, in_c) == math.copysign(1, in_python)
