"""The code of a pack: its files, its verification, its costs and its test vectors."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import numpy as np

from plainsvm.api.predict import predict_runs
from plainsvm.codegen.build import build
from plainsvm.codegen.generate import render_files
from plainsvm.codegen.program import Program
from plainsvm.dataset import Dataset
from plainsvm.errors import InputError
from plainsvm.files import write_files
from plainsvm.prediction.rows import Prediction
from plainsvm.prediction.runs import RunResult
from plainsvm.progress import say
from plainsvm.project import pack
from plainsvm.project.audit import costs, stored_code
from plainsvm.project.audit.differences import check_of
from plainsvm.project.audit.given_data import GivenData
from plainsvm.project.audit.opened import OpenedPack
from plainsvm.project.evidence import describe_code
from plainsvm.text import counted, some_of
from plainsvm.validation.exhaustive.inputs import count, possible_inputs
from plainsvm.validation.harness.interface import StoredCode
from plainsvm.validation.harness.module import Module
from plainsvm.validation.proof import eva
from plainsvm.validation.proof.harness import proof_files
from plainsvm.validation.report.worked_example import CANDIDATES, work_example
from plainsvm.validation.verify.checklist import Checklist
from plainsvm.validation.verify.checks.exhaustive import EVERY_INPUT, check_every_input
from plainsvm.validation.verify.checks.proof import NAME as PROOF
from plainsvm.validation.verify.misra import check_misra
from plainsvm.validation.verify.result import Check, Verification
from plainsvm.validation.verify.verify import verify

REPEATED_OPERATIONS = 2e10
"""An audit repeats the run of every input if it has at most so many operations, which take some seconds."""
EVERY_INPUT_LEFT_OUT = "the run of every input, which 'plainsvm verify --exhaustive' repeats"


class CodeUnderAudit:
    """C that this release generates again is verified as in the build. Any other is tested in the emulator."""

    def __init__(self, opened: OpenedPack, data: GivenData, temporary: Path) -> None:
        self.opened, self.data, self.temporary = opened, data, temporary

    @property
    def _c_names(self) -> list[str]:
        return [self.opened.project.name + suffix for suffix in (".h", ".c")]

    @cached_property
    def _program(self) -> Program:
        code = self.opened.project.code
        return build(self.opened.model, code.arithmetic, code.without, code.shortcut)

    @cached_property
    def _generated(self) -> dict[str, str]:
        return render_files(self._program, self.opened.project.name, firmware=True) | proof_files(self._module)

    @cached_property
    def _module(self) -> Module:
        return Module.generated(self._program, self.opened.project.name)

    @cached_property
    def regenerates(self) -> bool:
        opened = self.opened
        return opened.is_current and all(opened.holds(name, self._generated[name].encode()) for name in self._c_names)

    @cached_property
    def _stored(self) -> StoredCode:
        write_files({self.temporary / name: self.opened.read(name) for name in self._c_names})
        return StoredCode(self.temporary, self.opened.project.name, self.opened.model)

    @cached_property
    def _targets(self) -> list[str]:
        has_avr = shutil.which("avr-gcc") and shutil.which("simavr")
        return [target for target in self.opened.project.code.microcontrollers if target != "avr" or has_avr]

    @cached_property
    def _verification(self) -> Verification:
        """With the default compilers: the project's own command could be any program."""
        say(f"Verifying the regenerated code on {', '.join(['host', *self._targets])}")
        write_files({self.temporary / name: text for name, text in self._generated.items()})

        def verify_on(targets: list[str]) -> Verification:
            vectors = self.temporary / pack.VECTORS
            return verify(self.temporary, self.data.test_rows, targets=["host", *targets], board_test=vectors)

        try:
            return verify_on(self._targets)
        except InputError:  # the model may need the larger AVR that only the project's command selects
            if "avr" not in self._targets:
                raise
            return verify_on([target for target in self._targets if target != "avr"])

    def predict_runs(self, data: Dataset) -> tuple[Prediction, list[RunResult]]:
        if self.regenerates:
            return predict_runs(self.opened.model, data, self.opened.project.code.arithmetic)
        return self._stored.predict_runs(data)

    def check_files(self) -> Check:
        opened = self.opened
        if opened.is_current:
            edited = [name for name, text in self._generated.items() if not opened.holds(name, text.encode())]
            faults = [f"{some_of(edited)} is not what {pack.MODEL} generates"] if edited else self._listing_faults()
            fine = f"{pack.MODEL} generates the same {len(self._generated)} files, byte for byte"
        else:
            faults = list(stored_code.file_faults(opened, self._stored))
            fine = f"the header states {pack.MODEL}; the copies of the C and the tables of the Python agree with the C"
        return check_of("code", [*faults, *self._misra_faults()], fine)

    def _listing_faults(self) -> list[str]:
        """The build passes over an example that is a row of the data, and takes its next candidate."""
        passed_over, recorded = np.empty((0, self.opened.model.row_length)), self.opened.evidence.code.example.x
        while len(passed_over) < CANDIDATES and (x := work_example(self._program, passed_over).x) != recorded:
            passed_over = np.concatenate([passed_over, [x]])
        return self.opened.differences({"code": describe_code(self._program, self.opened.project.name, passed_over)})

    def _misra_faults(self) -> Iterator[str]:
        recorded = self.opened.evidence.misra
        if recorded.outcome == "not run":
            return
        found = check_misra({name: self.opened.read(name).decode(errors="replace") for name in self._c_names})
        if found.tool != recorded.tool or found.outcome == "not run":
            self.opened.left_out.append(f"MISRA, which needs {recorded.tool}")
            return
        here, there = (sorted((f.rule, f.place) for f in (*m.deviations, *m.violations)) for m in (found, recorded))
        if here != there or (self.opened.is_current and found != recorded):
            yield f"{pack.EVIDENCE}: misra is not what {found.tool} finds here"

    def check_verification(self) -> Check:
        opened, test = self.opened, self.data.test_rows
        if not self.regenerates:
            say("Running the pack's C in the emulator")
            opened.left_out += [EVERY_INPUT_LEFT_OUT] * opened.project.code.exhaustive
            opened.left_out += ["the proof by Frama-C"] * bool(opened.evidence.verification.proof)
            return stored_code.check_against_oracle(opened, self._stored, test)
        found, recorded = self._verification, opened.evidence.verification
        faults = [f"{check.name}: {check.detail}" for check in found.checks if check.outcome == "failed"]
        faults += self._proof_faults() + self._exhaustive_faults()
        if recorded.passed and found.passed:
            keys = ["operations", "fidelity.bound"] if recorded.fidelity else ["fidelity"]
            if opened.built_alike("numpy", "ziglang") and not opened.project.code.cc:
                keys += ["faults", "coverage", *(["inputs", "fidelity"] if test else ["inputs.made"])]
            else:
                opened.left_out.append("the counts of seeded faults and branches, which need the build's tools")
            faults += opened.differences({f"verification.{key}": attrgetter(key)(found) for key in keys})
        targets = [each.target for each in found.builds]
        opened.left_out += [f"the code on {t}" for t in opened.project.code.microcontrollers if t not in targets]
        inputs, places = counted(found.inputs.made, "synthetic input"), ", ".join(targets)
        return check_of("verification", faults, f"verified again on {inputs}, with the default compilers, on {places}")

    def _proof_faults(self) -> list[str]:
        """From the harness and the command that this release writes. The pack's own are compared, and never run."""
        recorded = self.opened.evidence.verification
        if not any(check.name == PROOF and check.outcome == "passed" for check in recorded.checks):
            return []
        if not eva.is_installed():
            self.opened.left_out.append("the proof, which needs Frama-C")
            return []
        found = eva.prove(self._module)
        if recorded.proof and found.tool != recorded.proof.tool:
            self.opened.left_out += [f"the proof, which needs {recorded.proof.tool}"] * bool(found.open)
            return []
        return [f"{PROOF}: {found}"] if found.open else self.opened.differences({"verification.proof": found})

    def _exhaustive_faults(self) -> list[str]:
        opened, recorded = self.opened, self.opened.evidence.verification
        if not opened.project.code.exhaustive:
            return opened.differences({"verification.exhaustive": None})
        if not (recorded.passed and self._verification.passed):
            return []
        axes = possible_inputs(self._program)
        if not recorded.exhaustive or recorded.exhaustive.inputs != count(axes):
            return [f"{pack.EVIDENCE} does not record a run of all {count(axes):,} possible inputs"]
        if count(axes) * self._module.operations > REPEATED_OPERATIONS:
            opened.left_out.append(EVERY_INPUT_LEFT_OUT)
            return []
        with ExitStack() as folders:
            checklist = Checklist(self._module, folders)
            if not (found := check_every_input(checklist, axes)):
                return [checklist.recorded[EVERY_INPUT].detail]
        # The errors are differences of nearly equal numbers, whose last digits depend on the platform.
        errors = () if opened.built_alike("numpy") else ("largest_error", "largest_share_of_bound")
        return opened.differences({"verification.exhaustive": found}, errors)

    def check_costs(self) -> Check:
        test = self.data.test_rows
        if self.regenerates:
            return costs.compare_builds(self.opened, self._verification.builds, same_rows=test is not None)
        return costs.measure_again(self.opened, self._stored, self._targets, test)

    def check_vectors(self) -> Check:
        opened = self.opened
        if not opened.evidence.verification.passed:
            return Check(name="vectors", outcome="not run", detail="code that is not verified gets no vectors")
        if not self.regenerates:
            return stored_code.check_vectors(opened, self._stored)
        if not self._verification.passed:
            return Check(name="vectors", outcome="not run", detail="the code did not verify here")
        made = {f"{pack.VECTORS}/{path.name}": path for path in sorted(self.temporary.glob(f"{pack.VECTORS}/*"))}
        faults = [
            f"{name} is not what is made here" for name in made if not opened.holds(name, made[name].read_bytes())
        ]
        check = check_of("vectors", faults, "the same test program and vectors are made here")
        if opened.built_alike("numpy") or not faults:
            return check
        # The vectors come from a seeded search, which another numpy or processor may steer elsewhere.
        return check.replace(outcome="incomplete", detail=f"{check.detail}, on another platform or numpy")
