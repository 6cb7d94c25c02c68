"""The checks that a pack lists: the independence of its test data, those of `verify`, and MISRA."""

from plainsvm.project.definition import Project
from plainsvm.text import counted, some_of
from plainsvm.validation.evidence import (
    INDEPENDENCE,
    PackCheck,
)
from plainsvm.validation.metrics.evaluation import Evaluation
from plainsvm.validation.metrics.leakage import Leakage
from plainsvm.validation.verify.misra import Misra
from plainsvm.validation.verify.result import Verification


def all_checks(
    project: Project, leakage: Leakage | None, evaluation: Evaluation, verification: Verification, misra: Misra
) -> list[PackCheck]:
    return [
        independence(project, leakage, evaluation.rows_in_model),
        *(PackCheck(**dict(check)) for check in verification.checks),
        PackCheck(name="MISRA C:2012", outcome=misra.outcome, detail=misra.detail),
    ]


def independence(project: Project, leakage: Leakage | None, memorised: int) -> PackCheck:
    findings = _overlap(leakage) if leakage else ["the project names no training data to compare the test data with"]
    if memorised:
        findings.insert(0, f"{counted(memorised, 'test row')} are support vectors of the model")
    elif not project.trains:
        findings.append("the model's support vectors betray no test row, but what else it saw is not known here")
    detail = "; ".join(findings)
    if not (memorised or (leakage and leakage.found)):
        return PackCheck(name=INDEPENDENCE, outcome="passed" if leakage else "not run", detail=detail)
    if justification := project.data.accept_overlap:
        return PackCheck(name=INDEPENDENCE, outcome="accepted", detail=f"{detail}. The manufacturer: {justification}")
    remedy = "test on other runs, or give the reason why this may stand in data.accept_overlap"
    return PackCheck(name=INDEPENDENCE, outcome="failed", detail=f"{detail}; {remedy}")


def _overlap(leakage: Leakage) -> list[str]:
    runs = "training and test data share no run"
    if leakage.shared_runs is None:
        runs = "training and test data do not both name their runs, so only rows were compared"
    elif leakage.shared_runs:
        runs = (
            f"training and test data share {counted(len(leakage.shared_runs), 'run')} ({some_of(leakage.shared_runs)})"
        )
    if not leakage.shared_rows:
        return [runs, "no test row equals a training row"]
    return [
        runs,
        f"the measurements of {counted(leakage.shared_rows, 'test row')} are also in the training data, "
        f"{'more' if leakage.beyond_chance or leakage.copies else 'no more'} than chance would explain",
    ]
