"""The text of NAME.h, NAME.c and NAME.py."""

from decimal import ROUND_CEILING, Context
from typing import Any

from plainsvm.codegen.analysis.operation_count import count_operations
from plainsvm.codegen.backends import names
from plainsvm.codegen.backends.c_printer import CPrinter, comment, literal
from plainsvm.codegen.backends.python_printer import PythonPrinter
from plainsvm.codegen.program import SELF_TEST_FAILED, Program
from plainsvm.model import Status, Verdict
from plainsvm.prediction.runs import MAX_ROWS, REASONS
from plainsvm.templates import render
from plainsvm.version import __version__

_STATUS_MEANINGS = {
    Status.OK: "The result holds a class.",
    Status.INVALID_INPUT: "An input is NaN, infinite or outside its range.",
    Status.DOUBTFUL: "No class is probable enough.",
    Status.NOVEL: "The row is far from all training data.",
    Status.NOT_ALIGNED: "The row belongs to a run that could not be aligned.",
}


def rounded_up(bound: float) -> float:
    return float(Context(prec=3, rounding=ROUND_CEILING).create_decimal(float(bound) * (1 + 2.0**-40)))


def _values(program: Program, name: str) -> dict[str, Any]:
    model = program.model
    statuses = [(status.name, int(status), meaning) for status, meaning in _STATUS_MEANINGS.items()]
    return {
        "program": program,
        "model": model,
        "name": name,
        "NAME": name.upper(),
        "version": __version__,
        "identifier": model.identifier,
        "arithmetic": program.arithmetic,
        "kernels": " and ".join(dict.fromkeys(expansion.kernel.kind for expansion in model.expansions)),
        "statuses": [*statuses, ("SELF_TEST_FAILED", SELF_TEST_FAILED, "This build must not be used.")],
        "verdicts": [(verdict.name, int(verdict), REASONS[verdict].capitalize()) for verdict in Verdict],
        "max_rows": MAX_ROWS,
        "bound": rounded_up(program.bound.max()),
        "usual_bound": rounded_up(program.usual_bound.max()),
        "operations": count_operations(program.entry_points[0]),
        "classify": program.entry_points[0],
        "known": program.known_answers,
        "text": names.comment_text,
    }


def render_sources(program: Program, name: str) -> dict[str, str]:
    names.check_name(name)
    model, values = program.model, _values(program, name)
    in_c = values | {
        "c": CPrinter(name),
        "comment": comment,
        "literal": literal,
        "c_string": names.c_string,
        "feature_macros": names.macros(f"{name.upper()}_FEATURE_", model.feature_names),
        "class_macros": names.macros(f"{name.upper()}_CLASS_", model.classes),
        "limits": program.input_limits.T.tolist(),
    }
    in_python = values | {"py": PythonPrinter(), "literal": ascii}
    return {
        f"{name}.h": render("c/header.h.j2", **in_c),
        f"{name}.c": render("c/module.c.j2", **in_c),
        f"{name}.py": render("python/predictor.py.j2", **in_python),
    }
