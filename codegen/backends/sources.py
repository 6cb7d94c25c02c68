"""The text of NAME.h, NAME.c and NAME.py."""

from typing import Any

from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.backends import names
from plainsvm.codegen.backends.c_printer import CPrinter, comment, literal
from plainsvm.codegen.backends.comments import describe, rounded_up
from plainsvm.codegen.backends.deviations import deviation
from plainsvm.codegen.backends.python_printer import PythonPrinter, exact
from plainsvm.codegen.ir.nodes import Convert
from plainsvm.codegen.program import PENDING, SELF_TEST_FAILED, Program
from plainsvm.codegen.stages.head import describe_head
from plainsvm.model import Status, Verdict
from plainsvm.model.inputs import grid_tolerance
from plainsvm.prediction.alignment import MAX_ROWS
from plainsvm.prediction.reasons import FINDINGS, REASONS
from plainsvm.templates import render
from plainsvm.version import __version__

_STATUS_MEANINGS = {
    Status.OK: "The result holds a class.",
    Status.INVALID_INPUT: "An input is NaN, infinite or outside its range.",
    Status.DOUBTFUL: "No class is probable enough.",
    Status.NOVEL: "The row is far from all training data.",
    Status.NOT_ALIGNED: "The row belongs to a run that could not be aligned.",
}


def _outcomes(program: Program, meanings: list[tuple[str, int, str]]) -> list[tuple[str, int, str]]:
    """Every module declares them all, so that an application compiles with any model."""
    possible = {outcome.name for function in program.public_functions for outcome in function.outcomes}
    return [
        (name, number, text if name in possible else "Never given by this model.") for name, number, text in meanings
    ]


def _inputs(program: Program, name: str) -> list[dict[str, Any]]:
    """What the header and the predictor say of each input. `stem` ends the names of its macros."""
    prefix, inputs = f"{name.upper()}_FEATURE_", program.model.inputs
    limits = program.input_limits[:, : len(inputs)].tolist()
    return [
        {
            "name": given.name,
            "stem": macro.removeprefix(prefix),
            "low": given.low,
            "high": given.high,
            "least": least,
            "most": most,
            "step": given.count_value,
            "per_unit": 1 / given.count_value,
            "is_count": given.is_count,
            "tolerance": grid_tolerance(given.count_value),
        }
        for given, macro, least, most in zip(
            inputs, names.macros(prefix, program.model.feature_names), *limits, strict=True
        )
    ]


def _values(program: Program, name: str) -> dict[str, Any]:
    model = program.model
    unmeasured = f"An input is {'NO_INPUT' if program.arithmetic.fixed else 'NaN or infinite'}."
    meanings = _STATUS_MEANINGS | ({Status.INVALID_INPUT: unmeasured} if model.is_one_class else {})
    statuses = [(status.name, int(status), meaning) for status, meaning in meanings.items()]
    statuses.append((SELF_TEST_FAILED.name, int(SELF_TEST_FAILED.value), "This build must not be used."))
    statuses += [(PENDING.name, int(PENDING.value), "The sample completes no window.")] * bool(model.window)
    details = {verdict: f": {text}" for verdict, text in FINDINGS.items() if model.alarm}
    verdicts = [(v.name, int(v), f"{REASONS[v].capitalize()}{details.get(v, '')}.") for v in Verdict]
    return {
        "program": program,
        "model": model,
        "name": name,
        "NAME": name.upper(),
        "version": __version__,
        "identifier": model.identifier,
        "arithmetic": program.arithmetic,
        "kernels": " and ".join(dict.fromkeys(expansion.kernel.kind for expansion in model.expansions)),
        "statuses": _outcomes(program, statuses),
        "truncates": any(isinstance(node, Convert) and node.value.type.kind == "f" for node in program.nodes),
        "verdicts": _outcomes(program, verdicts),
        "inputs": _inputs(program, name),
        "max_rows": MAX_ROWS,
        "bound": rounded_up(program.bound.max()),
        "usual_bound": rounded_up(program.usual_bound.max()),
        "operations": count_operations(program.entry_points[0]),
        "classify": program.entry_points[0],
        "self_test": program.self_test,
        "text": names.comment_text,
    }


def render_sources(program: Program, name: str) -> dict[str, str]:
    names.check_name(name, names.MAX_STREAM_NAME if program.model.window else names.MAX_NAME)
    assert program.self_test
    model, values = program.model, _values(program, name)
    in_c = values | {
        "c": CPrinter(name),
        "comment": comment,
        "describe": describe,
        "deviation": deviation,
        "head": describe_head(model),
        "literal": literal,
        "table_bytes": [table.values.nbytes for table in (*program.tables, program.self_test.inputs)],
        "c_number": lambda value: literal(value, program.arithmetic.real),
        "c_string": names.c_string,
        "window_features": list(map(names.comment_text, model.after_window.feature_names)),
        "class_macros": names.macros(f"{name.upper()}_CLASS_", model.classes),
    }
    printer, limits = PythonPrinter(), [given[key] for given in values["inputs"] for key in ("low", "high", "per_unit")]
    in_python = values | {
        "py": printer,
        "literal": ascii,
        "exact": lambda value: exact(float(value)),
        "tables": "\n\n".join(map(printer.table, (*program.tables, program.self_test.inputs))),
        "whole_inputs": all(float(number).is_integer() for number in limits),
    }
    return {
        f"{name}.h": render("c/header.h.j2", **in_c),
        f"{name}.c": render("c/module.c.j2", **in_c),
        f"{name}.py": render("python/predictor.py.j2", **in_python),
    }
