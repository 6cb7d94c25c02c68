"""What the checks of one verification have found so far."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from plainsvm.errors import CheckFailed
from plainsvm.validation.harness.module import Module
from plainsvm.validation.harness.replies import Replies
from plainsvm.validation.targets.compilers import Compiler
from plainsvm.validation.targets.processes import workspace
from plainsvm.validation.verify.result import Build, Check, Coverage, Fidelity, Inputs, Mutants, Outcome


class Checklist:
    """A check that nothing has recorded was not run."""

    def __init__(self, module: Module, folders: ExitStack) -> None:
        self.module, self.folders = module, folders
        self.recorded: dict[str, Check] = {}
        self.builds: dict[str, Build] = {}
        self.inputs = Inputs(made=0, rows=0, rows_in_python=0)
        self.fidelity: Fidelity | None = None
        self.faults: Mutants | None = None
        self.coverage: Coverage | None = None
        self.operations: dict[str, int] | None = None
        self.symbol_findings: dict[str, list[str]] = {}

    def record(self, name: str, outcome: Outcome, detail: str) -> None:
        self.recorded[name] = Check(name=name, outcome=outcome, detail=detail)

    def judge(self, name: str, fault: str | None, otherwise: str) -> None:
        self.record(name, "failed" if fault else "passed", fault or otherwise)

    @contextmanager
    def attempt(self, name: str, subject: str = "") -> Iterator[None]:
        """Code that does not build, crashes or hangs fails this check and ends the block."""
        try:
            yield
        except CheckFailed as error:
            self.record(name, "failed", f"{subject}{error}")

    def folder(self) -> Path:
        return self.folders.enter_context(workspace(self.module.c_files))

    def note_build(self, compiler: Compiler, **found: object) -> None:
        blank = Build(target=compiler.target.name, compiler=compiler.version, command=compiler.command)
        self.builds[blank.target] = self.builds.get(blank.target, blank).replace(**found)

    def compare(self, name: str, replies: Replies, expected: Replies, other: str) -> int:
        """The check fails if any bit differs. Gives the number of such cases."""
        differing, fault = replies.differences(expected), None
        if len(differing):
            # Case 0 is the self test, which tells less than a row does.
            example = replies.contrast(expected, next(iter(differing[differing > 0]), 0), other)
            fault = f"{len(differing):,} of {len(replies.cases):,} cases differ, such as {example}"
        self.judge(name, fault, f"the same bits as {other} on {replies.cases}")
        return len(differing)
