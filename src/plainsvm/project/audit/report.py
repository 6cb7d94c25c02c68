"""Whether the verdict and the report follow from the evidence."""

from pathlib import Path

from plainsvm.files import read_file
from plainsvm.model import Model
from plainsvm.project import pack
from plainsvm.project.acceptance import costs_of, judge
from plainsvm.project.audit.differences import first_difference, judged
from plainsvm.project.definition import Project
from plainsvm.project.evidence import describe_model
from plainsvm.project.figures import all_checks
from plainsvm.validation.evidence import Evidence, overall_verdict
from plainsvm.validation.verify.result import Check


def check_report(folder: Path, listing: pack.Listing, evidence: Evidence, project: Project, model: Model) -> Check:
    from plainsvm.validation.report.rendering import follows_from
    from plainsvm.validation.report.sbom import bill_of_materials

    faults = [
        f"{file.path} is not the file that {pack.EVIDENCE} records"
        for file in evidence.files
        if listing.hashes.get(file.path) != file.sha256
    ]
    criteria = judge(project.criteria, evidence.performance.evaluation, costs_of(evidence.verification))
    expected = {
        "criteria": criteria,
        "checks": all_checks(project, evidence.data.leakage, evidence.verification, evidence.misra),
        "verdict": overall_verdict(criteria, evidence.checks, evidence.verification),
        "statements": project.statements,
        "model": describe_model(model, project.origin, None).replace(training_rows=evidence.model.training_rows),
    }
    places = (first_difference(value, getattr(evidence, key), key) for key, value in expected.items())
    faults += [f"{pack.EVIDENCE}: {place}" for place in places if place]
    if not faults:
        if not follows_from(read_file(folder / pack.HTML).decode(errors="replace"), evidence):
            faults.append(f"{pack.HTML} does not say what {pack.EVIDENCE} says")
        if read_file(folder / pack.SBOM) != bill_of_materials(evidence):
            faults.append(f"{pack.SBOM} does not say what {pack.EVIDENCE} says")
    fine = (
        f"the verdict and the text of {pack.HTML} follow from the evidence; pictures and PDF are checked by hash only"
    )
    return judged("report", faults, fine)
