"""The C under the address sanitizer."""

import shutil
import sys
from pathlib import Path

from plainsvm.errors import CheckFailed, InputError
from plainsvm.validation.harness.cases import Cases
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.harness.runners import HostProgram
from plainsvm.validation.targets.catalogue import HOST
from plainsvm.validation.targets.compilers import Compiler, compiler_for
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.test_plan import Plan

SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-O1", "-g", "-w")
SANITIZED_OPERATIONS = 2e7
MOST_SYNTHETIC_OPERATIONS = 4e8
"""Only a huge model has more synthetic cases than this pays for."""


def build_sanitized(module: Module, host: Compiler, folder: Path) -> tuple[Compiler, HostProgram] | None:
    """The bundled compiler has no address sanitizer, so on Linux the system's compiler stands in for it."""
    try:
        if host.family == "bundled":
            if sys.platform != "linux" or not shutil.which("cc"):
                return None
            host = compiler_for(HOST, "cc")
        large = module.large_tables
        (folder / f"{module.name}.c").write_bytes(large.writable_source + large.reader(folder).encode())
        program = HostProgram.build(module, host, folder, SANITIZERS)
        program.answer(Cases.without_rows(module))  # its runtime does not start everywhere
    except (CheckFailed, InputError):
        return None
    return host, program


def check_sanitized(
    checklist: Checklist, built: tuple[Compiler, HostProgram] | None, plan: Plan, sound: Replies
) -> None:
    if not built:
        checklist.record("address sanitizer", "not run", "it needs a gcc or clang that has it; name one with --cc")
        return
    module = plan.cases.module
    synthetic = min(plan.cases.predictions[plan.synthetic].sum(), MOST_SYNTHETIC_OPERATIONS / module.operations)
    chosen = plan.within(synthetic + SANITIZED_OPERATIONS / module.operations)
    with checklist.attempt("address sanitizer"):
        replies = built[1].answer(plan.cases.take(chosen))
        fault = "the self test fails in this build" if replies.basics[0] != sound.basics[0] else None
        checklist.judge("address sanitizer", fault, f"no finding on {replies.cases}, with {built[0].version}")
