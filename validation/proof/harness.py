"""The C file that calls a module in every way that its header allows, and the command that analyses it."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plainsvm.codegen.backends.c_printer import CPrinter
from plainsvm.codegen.ir.contracts import RESULT
from plainsvm.codegen.ir.nodes import Function, Type, Variable
from plainsvm.codegen.numerics.elementary import EXPONENTIAL
from plainsvm.codegen.program import Program
from plainsvm.model import Status
from plainsvm.validation.harness.module import Module
from plainsvm.validation.proof.calls import Calls
from plainsvm.validation.proof.options import eva_options
from plainsvm.validation.proof.sums import row_functions

FRAMA_C = "frama-c"
FOLDER = "proof"
PROPERTIES = f"{FOLDER}/properties.csv"
"""Frama-C lists every alarm and assertion there, with its status."""
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)


@dataclass(frozen=True)
class Harness:
    path: str
    text: str
    options: tuple[str, ...]

    def command(self, folder: Path = Path()) -> list[str]:
        """For a folder that holds the module's C, and the harness at its path."""
        harness, properties = ((folder / path).as_posix() for path in (self.path, PROPERTIES))
        return [FRAMA_C, harness, *self.options, f"-report-csv={properties}"]


def write_harness(module: Module) -> Harness:
    program, printer, path = module.program, CPrinter(module.name), f"{FOLDER}/{module.name}_proof.c"
    per_row = row_functions(program)
    redirected = [row.function.name for row in per_row] + ["square"] * printer.needs_square(program.nodes)
    exponential = next(filter(_is_float_exponential, program.functions), None)
    redirected += [EXPONENTIAL] * bool(exponential)
    source = module.files[f"{module.name}.c"].decode(errors="replace")
    text = module.render(
        "proof/proof.c",
        c=printer,
        calls=Calls(program, printer),
        path=path,
        exponential=EXPONENTIAL,
        cutoff=exponential and _cutoff(exponential),
        per_row=per_row,
        lines={name: _lines_naming(f"{module.name}_{name}", source) for name in redirected},
        contracts={function: list(_clauses(program, function)) for function in program.functions},
    )
    return Harness(path, text, tuple(eva_options(program, module.name)))


def proof_files(module: Module) -> dict[str, str]:
    """What a reviewer needs beside the C, to repeat the proof without plainsvm."""
    harness = write_harness(module)
    command = list(map(shlex.quote, harness.command()))
    script = module.render("proof/prove.sh", harness=harness, command=command, properties=PROPERTIES)
    return {harness.path: harness.text, f"{FOLDER}/prove.sh": script}


def _is_float_exponential(function: Function) -> bool:
    return function.name == EXPONENTIAL and function.parameters[0].type.kind == "f"


def _cutoff(exponential: Function) -> int:
    """From its contract, since the C has no macro for it where no argument can get so far."""
    ends = exponential.contract[exponential.parameters[0].name].range
    assert ends
    return int(np.ceil(np.max(ends[1])))


def _lines_naming(identifier: str, source: str) -> list[int]:
    """The first defines the function, and the others call it."""
    lines = COMMENT_OR_STRING.sub(lambda found: "\n" * found[0].count("\n"), source).split("\n")
    return [number for number, line in enumerate(lines, start=1) if re.search(rf"\b{identifier}\b", line)]


def _clauses(program: Program, function: Function) -> Iterator[str]:
    """The ranges of integers in its contract, as ACSL. Those of floats rest on rounding errors, which Eva lacks."""
    contract = program.contract(function)
    result = [Variable(RESULT, function.result.type)] if function.result else []
    for variable in sorted((*function.parameters, *result), key=_holds_on_return):
        quantity = contract.get(variable.name)
        if quantity and quantity.range and variable.type.kind in "iu":
            low, high = quantity.range
            term, scope = "\\result" if variable.name == RESULT else variable.name, ""
            if variable.shape:
                length = len(low) if np.ndim(low) else variable.lengths[0]
                term, scope = f"{term}[k]", f"\\forall integer k; 0 <= k < {length} ==> "
            keyword = "ensures" if _holds_on_return(variable) else "requires"
            if keyword == "ensures" and function.result and function.result.type is Type.STATUS:
                scope = f"\\result == {int(Status.OK)} ==> {scope}"  # otherwise it leaves its outputs unset
            yield f"{keyword} {scope}{int(np.floor(np.min(low)))} <= {term} <= {int(np.ceil(np.max(high)))};"


def _holds_on_return(variable: Variable) -> bool:
    return variable.name == RESULT or bool(variable.shape and variable.writable)
