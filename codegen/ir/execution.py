"""Runs a Program in this process, through the Python that is printed for it."""

import binascii
import struct
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import floor
from typing import Any

from plainsvm.codegen.backends.python_printer import PythonPrinter
from plainsvm.codegen.ir.nodes import Const
from plainsvm.codegen.program import Program
from plainsvm.templates import render


def load(program: Program) -> dict[str, Any]:
    """The Program's functions, as `_name`, and its records. Only text that the generator wrote is executed."""
    printer = PythonPrinter()
    names: dict[str, Any] = {"array": array, "binascii": binascii, "floor": floor, "struct": struct}
    names |= {printer.table_name(table): table.values.tolist() for table in program.tables}
    names |= {node.name: node.value for node in program.nodes if isinstance(node, Const) and node.name}
    parts = [*map(printer.record, program.records + program.private_records), *map(printer.function, program.functions)]
    exec("\n".join([render("python/float32.py.j2"), render("python/crc32.py.j2"), *parts]), names)
    return names


def classify(program: Program, names: dict[str, Any], encoded: Sequence[float]) -> Any:
    """The result record for one encoded row, with its status."""
    result = names["Result"]()
    result.status = names[f"_{program.entry_points[0].name}"](list(encoded), result)
    return result


@dataclass(frozen=True)
class TracedCall:
    """One call of one function. Arrays that it fills are shown as they were when it returned."""

    function: str
    arguments: dict[str, Any]
    result: Any


def trace(program: Program, x: Sequence[float]) -> list[TracedCall]:
    """Every call that classifying these measurements makes, in the order in which the calls end."""
    names, calls = load(program), []

    def recorded(name: str, parameters: list[str], function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            result = function(*arguments)
            shown = (list(a) if isinstance(a, list) else getattr(a, "__dict__", a) for a in arguments)
            calls.append(TracedCall(name, dict(zip(parameters, shown, strict=True)), result))
            return result

        return call

    for function in program.functions:
        parameters = [parameter.name for parameter in function.parameters]
        names[f"_{function.name}"] = recorded(function.name, parameters, names[f"_{function.name}"])
    classify(program, names, program.encode(x).tolist())
    return calls
