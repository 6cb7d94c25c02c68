"""The C under the address sanitizer."""

import shutil
import sys
from pathlib import Path

from plainsvm.errors import CheckFailed, InputError
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.runners import HostProgram
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import Compiler, compiler_for
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.test_plan import Plan

SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g")
SANITIZED_OPERATIONS = 2e7


def build_sanitized(module: Module, host: Compiler, folder: Path) -> tuple[Compiler, HostProgram] | None:
    """The bundled compiler has no address sanitizer, so on Linux the system's compiler stands in for it."""
    try:
        if host.family == "bundled":
            if sys.platform != "linux" or not shutil.which("cc"):
                return None
            host = compiler_for(HOST, "cc")
        program = HostProgram.build(module, host, folder, SANITIZERS)
        program.answer(Cases.without_rows(module))  # its runtime does not start everywhere
    except (CheckFailed, InputError):
        return None
    return host, program


def check_sanitized(checklist: Checklist, built: tuple[Compiler, HostProgram] | None, plan: Plan) -> None:
    if not built:
        checklist.record("address sanitizer", "not run", "it needs a gcc or clang that has it; name one with --cc")
        return
    chosen = plan.within(
        plan.cases.predictions[plan.synthetic].sum() + SANITIZED_OPERATIONS / plan.cases.module.operations
    )
    with checklist.attempt("address sanitizer"):
        cases = built[1].answer(plan.cases.take(chosen)).cases
        checklist.record("address sanitizer", "passed", f"no finding on {cases}, with {built[0].version}")
